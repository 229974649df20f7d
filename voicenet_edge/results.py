"""What callers get back. None of it holds samples or an embedding."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

from voicenet_edge.labels import HEADS

Status = Literal["ok", "no_speech", "too_short", "error"]
EventKind = Literal["partial", "final", "visit"]
GapKind = Literal["music", "noise", "other", "silence"]

UNSURE = "unsure"  # where abstentions are counted beside the labels

MIXED = "mixed"
TRUNCATED = "truncated"
DAMAGED = "damaged"
OTHER_TRACKS = "other_tracks"


class Origin(NamedTuple):
    source: str | None
    channel: int | None = None


@dataclass(frozen=True)
class Estimate:
    """The answer for gender or age. `label` is None where the model abstains."""

    label: str | None
    confidence: float
    probabilities: Mapping[str, float]
    likeliest: str = field(init=False)  # the most probable class, even where the model abstains

    def __post_init__(self) -> None:
        likeliest = max(self.probabilities, key=self.probabilities.__getitem__)
        object.__setattr__(self, "likeliest", likeliest)

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "probabilities": dict(self.probabilities)}


@dataclass(frozen=True)
class AgeEstimate(Estimate):
    """`years` is the median, and 80% of speakers are from `low` to `high` years old.

    They are None for a mixed recording, and with a bundle that knows only age groups.
    """

    years: int | None = None
    low: int | None = None
    high: int | None = None

    @property
    def in_words(self) -> str | None:
        return None if self.years is None else f"about {self.years} ({self.low} to {self.high})"


def label_of(estimate: Estimate | None) -> str:
    return (estimate and estimate.label) or UNSURE


@dataclass(frozen=True, kw_only=True)
class Result:
    """The answer for a recording. `gender` and `age` are None unless `status` is `ok`."""

    source: str | None = None
    channel: int | None = None  # from 1; None where all were heard together
    status: Status
    duration: float = 0.0
    speech_seconds: float = 0.0
    gender: Estimate | None = None
    age: AgeEstimate | None = None
    warnings: tuple[str, ...] = ()
    error: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values; `error` appears only where there is one."""
        fields = {
            **vars(self),
            "gender": self.gender and self.gender.to_dict(),
            "age": self.age and self.age.to_dict(),
            "warnings": list(self.warnings),
        }
        if self.error is None:
            del fields["error"]
        return fields

    def to_row(self) -> dict[str, Any]:
        """One flat dictionary, under the names of the CSV's columns: a row for pandas."""
        row = {**self.to_dict(), "warnings": " ".join(self.warnings), "error": self.error}
        for head in HEADS:
            if estimate := row.pop(head):
                chances = estimate.pop("probabilities")
                row |= {f"{head}_{name}": value for name, value in (estimate | chances).items()}
        return row

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        parts = {**fields, "warnings": tuple(fields["warnings"])}
        for head, kind in zip(HEADS, (Estimate, AgeEstimate), strict=True):
            if estimate := parts[head]:
                parts[head] = kind(**{k: v for k, v in estimate.items() if k != "likeliest"})
        return cls(**parts)


@dataclass(frozen=True, kw_only=True)
class Event(Result):
    """The answer so far, or at the end, for one utterance; times count from the stream's start."""

    event: EventKind
    start: float
    end: float
    at: float
    visit: int | None = None  # from 1, with visits on; the answer is then the visit's so far

    @property
    def speaker_key(self) -> tuple[int | None, float | None]:
        """The same for the events of one visit or, without visits, of one utterance."""
        return self.visit, None if self.visit else self.start

    def to_dict(self) -> dict[str, Any]:
        fields = super().to_dict()
        if self.visit is None:
            del fields["visit"]
        return fields


@dataclass(frozen=True)
class Gap:
    """A stretch of a timeline between turns. A bundle of format 1 calls all sound `other`."""

    source: str | None
    start: float
    end: float
    kind: GapKind

    def to_dict(self) -> dict[str, Any]:
        return {"event": "gap", **vars(self)}

    def to_row(self) -> dict[str, Any]:
        return {**self.to_dict(), "status": self.kind, "duration": round(self.end - self.start, 6)}
