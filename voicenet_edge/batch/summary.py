"""The balance of a collection, with its labels to review and its failures."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from voicenet_edge.batch.inputs import Item
from voicenet_edge.batch.jobs import Record
from voicenet_edge.batch.prevalence import Reals, shares
from voicenet_edge.batch.review import MOST_LISTED, Review, review_table
from voicenet_edge.labels import CHILD, HEADS
from voicenet_edge.model.calibration import Head
from voicenet_edge.net import VoiceNet
from voicenet_edge.report.table import Table
from voicenet_edge.results import MIXED, Estimate, Result

_WIDEST_INTERVAL = 0.35  # any wider, and the estimate inside it means nothing


class _Balance:
    """One head's totals by likeliest class. Only named speakers take memory."""

    def __init__(self, head: Head, priors: dict[str, float]) -> None:
        self._head, self._labels = head, head.labels
        # The errors were measured under the bundle's priors, so a site's are taken out again.
        self._reweigh = {name: p and head.priors[name] / p for name, p in priors.items()}
        self._speakers: dict[str, Reals] = {}
        self._others = np.zeros((2, len(self._labels)))  # clips, then seconds
        self._other_squares = np.zeros(2)

    def add(self, estimate: Estimate, seconds: float, speaker: str) -> None:
        scores = [estimate.probabilities[name] * self._reweigh[name] for name in self._labels]
        if speaker:
            totals = self._speakers.setdefault(speaker, np.zeros_like(self._others))
        else:
            totals = self._others
            self._other_squares += 1, seconds**2
        totals[:, scores.index(max(scores))] += 1, seconds

    def to_dict(self) -> dict[str, Any]:
        named = np.array(list(self._speakers.values())).reshape(-1, *self._others.shape)
        totals = self._others + named.sum(0)
        # Kish's effective size: a speaker's clips are not independent, nor equally long.
        squares = self._other_squares + np.square(named.sum(2)).sum(0)
        units = np.square(totals.sum(1)) / np.maximum(squares, 1e-12)
        people = (named[:, 0] / named[:, 0].sum(1, keepdims=True)).sum(0)
        return {
            "corrected": bool(self._head.confusion),
            "by_clip": self._shares(totals[0], units[0]),
            "by_hour": self._shares(totals[1] / 3600, units[1]),
            "by_speaker": self._shares(people, len(named)),
        }

    def _shares(self, said: Reals, units: float) -> dict[str, Any] | None:
        if not said.sum():
            return None
        confusion = np.array(self._head.confusion) if self._head.confusion else None
        columns = np.round([said, *shares(said, units, confusion)], 4).T.tolist()
        return {
            name: {
                "counted": counted,
                "share": share,
                "interval": [low, high],
                "meaningful": high - low <= _WIDEST_INTERVAL and (share > 0.005 or high < 0.1),
            }
            for name, (counted, share, low, high) in zip(self._labels, columns, strict=True)
        }


class Summary:
    def __init__(self, net: VoiceNet) -> None:
        self._balances = {
            name: _Balance(head, dict(net.priors[name])) for name, head in net.bundle.heads.items()
        }
        self._review = Review(net.bundle.ages)
        self._statuses: Counter[str] = Counter()
        self._seconds = 0.0
        self._errors: list[str] = []

    def add(self, item: Item, result: Record) -> None:
        assert isinstance(result, Result)
        self._statuses[MIXED if MIXED in result.warnings else result.status] += 1
        self._seconds += result.duration
        if result.error and len(self._errors) < MOST_LISTED:
            self._errors.append(result.error)
        if not (result.gender and result.age) or MIXED in result.warnings:
            return
        speaker = item.clip.speaker if item.clip else ""
        for head in ["age"] if result.age.label == CHILD else self._balances:
            self._balances[head].add(getattr(result, head), result.duration, speaker)
        self._review.add(item, result.gender, result.age)

    def to_dict(self) -> dict[str, Any]:
        return {
            "event": "summary",
            "clips": self._statuses.total(),
            "hours": round(self._seconds / 3600, 4),
            "statuses": dict(self._statuses),
            "errors": self._errors,
            **{head: balance.to_dict() for head, balance in self._balances.items()},
            **self._review.to_dict(),
        }


def tables(summary: dict[str, Any]) -> Iterator[Table]:
    counts = {"clips": summary["clips"], "hours": summary["hours"], **summary["statuses"]}
    rows = [(name.replace("_", " "), f"{count:,}") for name, count in counts.items()]
    yield Table("Balance", "The collection", ("", ""), rows)
    for head in HEADS:
        note = "Corrected for the model's errors on held-out speakers; yours can differ."
        if not summary[head]["corrected"]:
            note = "Not corrected: this bundle has no record of its errors."
        for unit in ("clip", "hour", "speaker"):
            if classes := summary[head][f"by_{unit}"]:
                header = ("", f"{unit}s likeliest", "share", "95% interval")
                lines = [
                    (
                        name,
                        f"{c['counted']:,.{3 if unit == 'hour' else 0}f}",
                        f"{c['share']:.1%}" if c["meaningful"] else "too uncertain",
                        "{:.1%} to {:.1%}".format(*c["interval"]),
                    )
                    for name, c in classes.items()
                ]
                yield Table("Balance", f"{head.capitalize()} by {unit}", header, lines, note)
                note = ""
    if summary["labels_checked"]:
        yield review_table(summary)
    if errors := summary["errors"]:
        title = f"Files that could not be read: {summary['statuses']['error']:,}"
        yield Table("Failures", title, ("",), [(error,) for error in errors])
