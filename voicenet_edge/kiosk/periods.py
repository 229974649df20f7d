"""What is published: the noised figures of an hour or a day that has ended."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from voicenet_edge.kiosk.noise import GROUPS

VISIT, UTTERANCE = "visit", "utterance"
# Laplace noise has long tails. It passes this about once in 300 figures.
_NOISE_DEVIATIONS = 3.5


@dataclass(frozen=True)
class Period:
    """Noised counts, which can be negative: cutting them at zero would bias their sums."""

    start: datetime
    end: datetime
    unit: str  # what is counted: visit or utterance
    epsilon: float  # infinite, and null in JSON, where there is no noise
    minutes: int | None  # of listening; not known for the hours of format 1
    total: int
    gender: Mapping[str, int]
    age: Mapping[str, int]
    feedback: Mapping[str, int]
    deviations: Mapping[str, float]  # of the noise in the total, and in each count of a group

    def to_dict(self) -> dict[str, Any]:
        return {
            **vars(self),
            "start": self.start.isoformat(),
            "end": self.end.isoformat(),
            "epsilon": self.epsilon if self.epsilon < math.inf else None,
            "deviations": {name: round(value, 1) for name, value in self.deviations.items()},
        }

    @property
    def has_crowd(self) -> bool:
        return is_beyond_noise(self.total, self.deviations["total"])


def noise_limit(deviation: float) -> float:
    return _NOISE_DEVIATIONS * deviation


def is_beyond_noise(value: float, deviation: float) -> bool:
    return value > noise_limit(deviation)


def best_total(
    counts: Mapping[str, Mapping[str, float]], deviations: Mapping[str, float]
) -> tuple[float, float]:
    """The genders and the ages each add up to it. Gives their weighted mean and its deviation."""
    sums = [sum(counts[group].values()) for group in ("gender", "age")]
    if not deviations["gender"] * deviations["age"]:
        return sums[0], 0.0
    weights = [1 / (len(counts[group]) * deviations[group] ** 2) for group in ("gender", "age")]
    mean = sum(value * weight for value, weight in zip(sums, weights, strict=True)) / sum(weights)
    return mean, sum(weights) ** -0.5


def summed(periods: Sequence[Period]) -> Period:
    """They hold different visits, so each visit keeps its own epsilon, and the worst is given."""
    if len(periods) == 1:
        return periods[0]
    groups: dict[str, Any] = {group: {} for group in GROUPS}
    for period in periods:
        for group, counts in groups.items():
            for label, count in getattr(period, group).items():
                counts[label] = counts.get(label, 0) + count
    minutes = [period.minutes for period in periods]
    return replace(
        periods[0],
        end=periods[-1].end,
        unit=VISIT if all(period.unit == VISIT for period in periods) else UTTERANCE,
        epsilon=max(period.epsilon for period in periods),
        minutes=None if None in minutes else sum(filter(None, minutes)),
        total=sum(period.total for period in periods),
        deviations={
            name: math.hypot(*(period.deviations[name] for period in periods))
            for name in periods[0].deviations
        },
        **groups,
    )
