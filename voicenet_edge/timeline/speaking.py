"""How long each group speaks."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from voicenet_edge.labels import GENDERS
from voicenet_edge.results import UNSURE, Event, Gap, label_of


@dataclass
class SpeakingTime:
    """Seconds under each label, and under `unsure` where there is none."""

    source: str | None
    gender: dict[str, float]
    age: dict[str, float]
    duration: float = 0.0  # of the recording, as far as it has been read
    warnings: tuple[str, ...] = ()
    gaps: dict[str, float] = field(default_factory=dict)  # seconds of each kind between the turns

    @classmethod
    def empty(cls, source: str | None, genders: Sequence[str], ages: Sequence[str]) -> Self:
        gender, age = (dict.fromkeys([*labels, UNSURE], 0.0) for labels in (genders, ages))
        return cls(source, gender, age)

    def add(self, event: Event) -> None:
        for seconds, estimate in ((self.gender, event.gender), (self.age, event.age)):
            label = label_of(estimate)
            seconds[label] = round(seconds[label] + event.duration, 6)

    def add_all(self, other: SpeakingTime) -> None:
        for own, theirs in (
            (self.gender, other.gender),
            (self.age, other.age),
            (self.gaps, other.gaps),
        ):
            own.update({name: round(own.get(name, 0) + s, 6) for name, s in theirs.items()})
        self.duration = round(self.duration + other.duration, 6)
        self.warnings = tuple(sorted({*self.warnings, *other.warnings}))

    def add_gap(self, gap: Gap) -> None:
        self.gaps[gap.kind] = round(self.gaps.get(gap.kind, 0) + gap.end - gap.start, 6)

    @property
    def speech_seconds(self) -> float:
        return round(sum(self.gender.values()), 6)

    @property
    def female_share(self) -> float | None:
        """Of the time that has a gender label."""
        labelled = sum(self.gender[label] for label in GENDERS)
        return round(self.gender["female"] / labelled, 4) if labelled else None

    def to_dict(self) -> dict[str, Any]:
        return {
            "event": "summary",
            **asdict(self),
            "warnings": list(self.warnings),
            "speech_seconds": self.speech_seconds,
            "female_share": self.female_share,
        }
