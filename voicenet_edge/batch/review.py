"""The labels in a manifest that the model finds improbable."""

import heapq
import math
from statistics import NormalDist
from typing import Any

from voicenet_edge.batch.inputs import Item
from voicenet_edge.labels import CHILD, AgeGroups, AgeRange
from voicenet_edge.report.table import Table
from voicenet_edge.results import AgeEstimate, Estimate

MOST_LISTED = 1000
IMPROBABLE = {"gender": 0.1, "age": 0.02}
_INTERVAL_DEVIATIONS = NormalDist().inv_cdf(0.9)


class Review:
    def __init__(self, ages: AgeGroups) -> None:
        self._ages, self._checked, self._count = ages, 0, 0
        self._least_likely: list[tuple[float, int, dict[str, Any]]] = []

    def add(self, item: Item, gender: Estimate, age: AgeEstimate) -> None:
        if not (clip := item.clip):
            return
        if (listed := clip.truth("gender", self._ages)) and age.label != CHILD:
            self._check(item, "gender", listed, gender.probabilities[listed], gender)
        if clip.age:
            groups = zip(age.probabilities.values(), self._ages.overlapping(clip.age), strict=True)
            chance = min(sum(p for p, overlaps in groups if overlaps), _tail(clip.age, age))
            self._check(item, "age", self._ages.name_of(clip.age) or str(clip.age), chance, age)

    def _check(self, item: Item, head: str, listed: str, chance: float, said: Estimate) -> None:
        self._checked += 1
        if chance >= IMPROBABLE[head]:
            return
        self._count += 1
        row = {"source": item.source, "question": head, "listed": listed, "model": said.likeliest}
        facts: dict[str, Any] = {"confidence": said.confidence, "probability": round(chance, 6)}
        if isinstance(said, AgeEstimate) and item.clip:
            facts |= {"listed_years": str(item.clip.age), "model_years": said.in_words}
        heapq.heappush(self._least_likely, (-chance, -self._count, row | facts))
        if len(self._least_likely) > MOST_LISTED:
            heapq.heappop(self._least_likely)

    def to_dict(self) -> dict[str, Any]:
        return {
            "labels_checked": self._checked,
            "disagreement_count": self._count,
            "disagreements": [row for *_, row in sorted(self._least_likely, reverse=True)],
        }


def _tail(listed: AgeRange, age: AgeEstimate) -> float:
    """The chance of an age so far from the estimate, if its logarithm is normal on that side."""
    if not (age.years and age.low and age.high) or listed.low <= age.years < listed.high:
        return 1
    nearest, edge = (listed.low, age.high) if listed.low > age.years else (listed.high, age.low - 1)
    deviation = max(abs(math.log(max(edge, 1) / age.years)) / _INTERVAL_DEVIATIONS, 0.1)
    return 2 * NormalDist().cdf(-abs(math.log(nearest / age.years)) / deviation)


def review_table(summary: dict[str, Any]) -> Table:
    listed, count = summary["disagreements"], summary["disagreement_count"]
    title = f"Labels to review: {count or 'none'} of {summary['labels_checked']:,}"
    rows = [
        (
            row["source"],
            row.get("listed_years", row["listed"]),
            row.get("model_years") or row["model"],
            f"{row['probability']:.1%}",
        )
        for row in listed
    ]
    note = (
        f"A gender is listed if the model gives it under {IMPROBABLE['gender']:.0%}, and an age if "
        f"it gives under {IMPROBABLE['age']:.0%} to its group or to being so far off. Either can "
        f"be wrong, and a voice can differ from what its owner reports."
    )
    note += f" These are the {len(listed):,} least likely." * (count > len(listed))
    header = ("source", "listed as", "the model says", "chance of the label")
    return Table("Review", title, header if rows else (), rows, note)
