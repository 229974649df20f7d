"""From the classifier's logits to probabilities, given how much of the voice was heard."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.errors import UsageError
from voicenet_edge.features.mel import band_edges_hz
from voicenet_edge.labels import CHILDHOOD_YEARS, AgeGroups
from voicenet_edge.model.outputs import scaled_years

Reals = NDArray[np.float64]

# What a calibration may depend on. The first is always 1, and the others run from 0 to 1.
CONDITIONS = ("always", "brevity", "narrowness")
BEST_CONDITIONS = np.array([1.0, 0, 0])
YEAR_SCORES = ("child", "slope", "curvature")

_HALF_BRIEF_SECONDS = 0.8
FIRST_TREBLE_BAND = int(np.searchsorted(band_edges_hz(), 4300))
# The mean log-mel value of those bands down a telephone line, and in all but the dullest speech.
_NO_TREBLE, _SOME_TREBLE = -13.0, -10.0


def conditions_of(speech_seconds: float, mean_log_mel: Floats) -> Reals:
    treble = mean_log_mel[FIRST_TREBLE_BAND:].tolist()
    narrowness = min(max(dullness(sum(treble) / len(treble)), 0), 1)
    return np.array([1, brevity(speech_seconds), narrowness])


def brevity[Array: Any](speech_seconds: Array) -> Array:
    return _HALF_BRIEF_SECONDS / (speech_seconds + _HALF_BRIEF_SECONDS)  # type: ignore[no-any-return]


def dullness[Array: Any](treble: Array) -> Array:
    return (treble - _SOME_TREBLE) / (_NO_TREBLE - _SOME_TREBLE)  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Head:
    """Gender or age: its classes with their priors, and the confidence that a label needs."""

    priors: dict[str, float]
    threshold: float
    # By backend: (conditions, logits + 1, scores), the last row being the bias. The scores are
    # each class's log-likelihood or, with a crowd, YEAR_SCORES.
    calibration: dict[str, list[list[list[float]]]]
    # Held-out speakers by true class (rows) and likeliest class; empty where it is not known.
    confusion: list[list[float]] = field(default_factory=list)
    crowd: list[float] = field(default_factory=list)  # the share of people of each age, from 0

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.priors)


class Classes:
    """The outcomes of a head that scores each class."""

    def __init__(self, count: int) -> None:
        self.members: Reals = np.eye(count)  # (outcomes, classes)
        self.shares: Reals = np.full(count, 1 / count)

    def likelihoods(self, scores: Reals) -> Reals:
        """For one row of scores or a stack of them, each up to a factor."""
        return np.asarray(np.exp(scores - scores.max(-1, keepdims=True)))


class Years(Classes):
    """The outcomes of a head that scores each year of age.

    One score is the log-likelihood ratio of a child. The other two bend the crowd's older years
    by a bell curve in scaled years.
    """

    def __init__(self, crowd: list[float], ages: AgeGroups) -> None:
        years = np.arange(len(crowd))
        self.members = np.eye(len(ages.names))[np.searchsorted(ages.starts, years, "right") - 1]
        self.shares = np.array(crowd)
        scaled = scaled_years(years[CHILDHOOD_YEARS:] + 0.5)
        self.powers = np.stack([scaled, scaled**2])
        self.grown_shares = self.shares[CHILDHOOD_YEARS:] / self.shares[CHILDHOOD_YEARS:].sum()

    def likelihoods(self, scores: Reals) -> Reals:
        child, bend = scores[..., :1], scores[..., 1:]
        grown = super().likelihoods(bend @ self.powers)
        grown /= (grown @ self.grown_shares)[..., None]
        children = np.exp(np.minimum(child, 50)).repeat(CHILDHOOD_YEARS, axis=-1)
        return np.concatenate([children, grown], axis=-1)


def outcomes_of(head: Head, ages: AgeGroups) -> Classes:
    return Years(head.crowd, ages) if head.crowd else Classes(len(head.labels))


def calibration_inputs(logits: NDArray[np.floating], conditions: Reals) -> Reals:
    """What a flattened calibration multiplies, for one row or a stack of them."""
    with_bias = np.ones((*logits.shape[:-1], 1, logits.shape[-1] + 1))
    with_bias[..., 0, :-1] = logits
    return (conditions[..., None] * with_bias).reshape(*logits.shape[:-1], -1)


class CalibratedHead:
    """A head as one backend runs it at one site."""

    def __init__(
        self,
        head: Head,
        ages: AgeGroups,
        backend: str,
        priors: Mapping[str, float] | None = None,
        threshold: float | None = None,
    ) -> None:
        self.labels, self.has_years = head.labels, bool(head.crowd)
        priors = head.priors if priors is None else priors
        threshold = head.threshold if threshold is None else threshold
        if not (
            isinstance(priors, Mapping)
            and set(priors) == set(self.labels)
            and all(isinstance(p, numbers.Real) and 0 <= p < math.inf for p in priors.values())
            and any(priors.values())
        ):
            raise UsageError(f"priors need a share for each of {', '.join(self.labels)}: {priors}")
        if not (isinstance(threshold, numbers.Real) and 0 <= threshold <= 1):
            raise UsageError(f"a threshold is a probability from 0 to 1, not {threshold!r}")
        total = sum(priors.values())
        self.priors: dict[str, float] = {name: priors[name] / total for name in self.labels}
        self.threshold: float = threshold
        self._weights: Reals = np.concatenate(head.calibration[backend])
        outcomes = outcomes_of(head, ages)
        self._outcomes: Classes = outcomes
        own_priors = outcomes.shares @ outcomes.members
        self.shares: Reals = outcomes.shares * (
            outcomes.members @ ([*self.priors.values()] / own_priors)
        )

    def distribution(self, inputs: Reals) -> Reals:
        """Over the outcomes, from `calibration_inputs`."""
        odds = (self._outcomes.likelihoods(inputs @ self._weights) + 1e-300) * self.shares
        return np.asarray(odds / odds.sum(-1, keepdims=True))

    def by_class(self, distribution: Reals) -> Reals:
        return distribution @ self._outcomes.members
