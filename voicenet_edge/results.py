"""What callers get back. None of it holds samples or an embedding."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

Status = Literal["ok", "no_speech", "too_short", "error"]

UNSURE = "unsure"  # where abstentions are counted beside the labels

MIXED = "mixed"
TRUNCATED = "truncated"
DAMAGED = "damaged"


@dataclass(frozen=True)
class Estimate:
    """One question's answer. `label` is None where the model abstains."""

    label: str | None
    confidence: float
    probabilities: Mapping[str, float]

    @property
    def likeliest(self) -> str:
        """The most probable class, whether or not the model abstains."""
        return max(self.probabilities, key=self.probabilities.__getitem__)

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "probabilities": dict(self.probabilities)}


def label_of(estimate: Estimate | None) -> str:
    return (estimate and estimate.label) or UNSURE


@dataclass(frozen=True, kw_only=True)
class Result:
    """The answer for a recording. `gender` and `age` are None unless `status` is `ok`."""

    source: str | None = None
    status: Status
    duration: float = 0.0
    speech_seconds: float = 0.0
    gender: Estimate | None = None
    age: Estimate | None = None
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


@dataclass(frozen=True, kw_only=True)
class Event(Result):
    """The answer so far, or at the end, for one utterance; times count from the stream's start."""

    event: Literal["partial", "final"]
    start: float
    end: float
    at: float
