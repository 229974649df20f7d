"""The figures for one head, gender or age, over a set of clips."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voicenet_edge.labels import CHILD
from voicenet_edge.results import Estimate

Reals = NDArray[np.float64]

NO_RESULT = "no result"
_RESAMPLES = 1000
_BINS = 5
_COVERAGE_THRESHOLDS = (0, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98)


@dataclass(frozen=True)
class Answer:
    """What the model said about one clip whose true class is known."""

    truth: str
    estimate: Estimate | None
    speaker: str

    @property
    def guess(self) -> str:
        return self.estimate.likeliest if self.estimate else NO_RESULT

    @property
    def is_labelled(self) -> bool:
        return bool(self.estimate and self.estimate.label)


def number(value: Any) -> float | None:
    """For JSON, which has no NaN: a figure with nothing behind it is null."""
    return None if np.isnan(value) else round(float(value), 4)


def mean_recall(pairs: Iterable[tuple[Hashable, Hashable]]) -> float:
    """UAR, over the true classes that occur in the pairs of a truth and a guess."""
    counts = Counter(pairs)
    classes = list(dict.fromkeys(name for pair in counts for name in pair))
    confusion = np.array([[counts[truth, guess] for guess in classes] for truth in classes])
    return float(_mean_of_defined(_recalls(confusion))) if classes else np.nan


def correlation(pairs: Sequence[tuple[float, float]]) -> float:
    sides = np.array(pairs).T
    return float(np.corrcoef(sides)[0, 1]) if len(pairs) > 2 and np.ptp(sides, 1).all() else np.nan


def classification(answers: Sequence[Answer], labels: Sequence[str]) -> dict[str, Any]:
    """By the likeliest class, abstention aside; a clip with no result is wrong.

    Each figure has a 95% interval from resampling speakers, and the score of always guessing the
    commonest class.
    """
    columns = [*labels, NO_RESULT]
    speakers = {name: index for index, name in enumerate(sorted({a.speaker for a in answers}))}
    by_speaker = np.zeros((len(speakers), len(labels), len(columns)))
    for answer in answers:
        by_speaker[
            speakers[answer.speaker], labels.index(answer.truth), columns.index(answer.guess)
        ] += 1
    confusion = by_speaker.sum(0)
    control = np.zeros_like(confusion)
    control[:, confusion.sum(1).argmax()] = confusion.sum(1)
    rng, even = np.random.default_rng(0), np.full(len(speakers), 1 / len(speakers))
    resampled = [
        np.tensordot(rng.multinomial(len(even), even), by_speaker, 1) for _ in range(_RESAMPLES)
    ]
    spread, majority = _rates(np.stack(resampled), labels), _rates(control, labels)
    return {
        "clips": len(answers),
        "speakers": len(speakers),
        "scores": {
            name: {
                "value": number(value),
                "interval": _interval(spread[name]),
                "majority": number(majority[name]),
            }
            for name, value in _rates(confusion, labels).items()
        },
        "confusion": {
            label: dict(zip(columns, row, strict=True))
            for label, row in zip(labels, confusion.astype(int).tolist(), strict=True)
        },
    }


def _interval(values: Reals) -> list[float | None]:
    defined = values[~np.isnan(values)]
    return [number(np.percentile(defined, q) if defined.size else np.nan) for q in (2.5, 97.5)]


@np.errstate(invalid="ignore", divide="ignore")
def _rates(confusion: Reals, labels: Sequence[str]) -> dict[str, Reals]:
    """For one confusion matrix or a stack of them. Means are over the classes that are present."""
    right = np.diagonal(confusion, axis1=-2, axis2=-1)
    true, guessed = confusion.sum(-1), confusion.sum(-2)[..., :-1]
    per_class = {
        "precision": np.where(true > 0, right / np.maximum(guessed, 1), np.nan),
        "recall": _recalls(confusion),
        "f1": np.where(true > 0, 2 * right / (true + guessed), np.nan),
    }
    mean = _mean_of_defined
    rates = {"accuracy": right.sum(-1) / true.sum(-1), "uar": mean(per_class["recall"])}
    if CHILD in labels:
        rates["uar_without_child"] = mean(per_class["recall"][..., np.array(labels) != CHILD])
    rates |= {name: mean(per_class[name]) for name in ("precision", "f1")}
    for name, values in per_class.items():
        rates |= {f"{name}_{label}": values[..., index] for index, label in enumerate(labels)}
    return rates


@np.errstate(invalid="ignore")
def _recalls(confusion: Reals) -> Reals:
    return np.asarray(np.diagonal(confusion, axis1=-2, axis2=-1) / confusion.sum(-1))


def _mean_of_defined(values: Reals) -> Reals:
    return np.asarray(np.nansum(values, -1) / (~np.isnan(values)).sum(-1))


def class_weights(answers: Sequence[Answer], priors: Mapping[str, float]) -> Reals:
    """Weights under which each true class has its prior's share of the clips."""
    _, classes, counts = np.unique(
        [a.truth for a in answers], return_inverse=True, return_counts=True
    )
    return np.asarray(np.array([priors[answer.truth] for answer in answers]) / counts[classes])


def calibration(answers: Sequence[Answer], priors: Mapping[str, float]) -> dict[str, Any]:
    """The gap between confidence and accuracy, over five equal bins of the top probability."""
    answers = [answer for answer in answers if answer.estimate]
    if not answers:
        return {"error": None, "reliability": []}
    confidence, right = _confidence(answers), _right(answers)
    weights = class_weights(answers, priors)
    bins = np.minimum(confidence * _BINS, _BINS - 1).astype(int)
    error, reliability = 0.0, []
    for index in np.unique(bins):
        inside = bins == index
        said, was = (_share(values[inside], weights[inside]) for values in (confidence, right))
        error += np.nan_to_num(abs(said - was)) * weights[inside].sum() / weights.sum()
        reliability.append(
            {"clips": int(inside.sum()), "confidence": number(said), "accuracy": number(was)}
        )
    return {"error": number(error), "reliability": reliability}


def coverage(answers: Sequence[Answer], priors: Mapping[str, float]) -> dict[str, Any]:
    """The shares of clips labelled and of labels right, as run and at other thresholds."""
    right, confidence = _right(answers), _confidence(answers)
    weights = {"": np.ones(len(answers)), "_under_priors": class_weights(answers, priors)}

    def figures(given: NDArray[np.bool_]) -> dict[str, float | None]:
        return {
            name + suffix: number(_share(values, weight * among))
            for suffix, weight in weights.items()
            for name, values, among in (("given", given, 1), ("right", right, given))
        }

    return {
        **figures(np.array([answer.is_labelled for answer in answers])),
        "curve": [{"threshold": at, **figures(confidence >= at)} for at in _COVERAGE_THRESHOLDS],
    }


def _confidence(answers: Sequence[Answer]) -> Reals:
    return np.array([answer.estimate.confidence if answer.estimate else -1 for answer in answers])


def _right(answers: Sequence[Answer]) -> NDArray[np.bool_]:
    return np.array([answer.guess == answer.truth for answer in answers])


def _share(values: NDArray[Any], weights: Reals) -> float:
    return float(np.average(values, weights=weights)) if weights.sum() else np.nan
