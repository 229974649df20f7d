"""Fits what turns the int8 network's logits into probabilities, and sets the speech threshold."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.corpus.manifest import Clip
from voicenet_edge.labels import CHILD, GENDERS, AgeGroups
from voicenet_edge.model.bundle import Calibration

MOST_CLIPS = 3000
_CHILD_PRIOR = 0.1
_PULL = 0.002  # towards no change, so that a handful of speakers cannot bend it far
_EVIDENCE_CHOICES = np.geomspace(3, 40, 60)
_MISS_COST = 2  # against a noise taken for speech


def age_priors(ages: AgeGroups) -> dict[str, float]:
    others = [name for name in ages.names if name != CHILD]
    share = (1 - _CHILD_PRIOR * (CHILD in ages.names)) / len(others)
    return {name: _CHILD_PRIOR if name == CHILD else round(share, 6) for name in ages.names}


class Examples(NamedTuple):
    logits: NDArray[Any]
    classes: Sequence[int]
    speakers: Sequence[str]


def labelled(
    task: str, clips: Sequence[Clip], logits: Sequence[Floats | None], ages: AgeGroups
) -> Examples:
    """The clips that were heard, and whose class is known."""
    labels = GENDERS if task == "gender" else ages.names
    known = [
        (row, labels.index(truth), clip.speaker)
        for clip, row in zip(clips, logits, strict=True)
        if row is not None and (truth := clip.truth(task, ages))
    ]
    return Examples(np.array([k[0] for k in known]), [k[1] for k in known], [k[2] for k in known])


def fit_on_top(base: Calibration, examples: Examples) -> Calibration:
    """A correction to what `base` gives, which little data leaves near to no change."""
    scores = examples.logits @ base.weights + base.bias
    return fit_calibration(examples._replace(logits=scores), slice(None))


def chain(first: Calibration, second: Calibration) -> Calibration:
    weights, bias = np.dot(first.weights, second.weights), np.dot(first.bias, second.weights)
    return Calibration(weights.round(6).tolist(), (bias + second.bias).round(6).tolist())


def fit_calibration(examples: Examples, own: slice, child: int | None = None) -> Calibration:
    """A scale and a bias for each of a head's `own` logits; classes and speakers count equally.

    The class `child` also weighs the gender logits. Before puberty a voice sounds female to that
    head, which keeps a man's from passing for a child's on the strength of its corpus.
    """
    logits, classes, speakers = examples
    # A class with no examples is left as it is, and not taught that it never occurs.
    absent = np.where(np.isin(np.arange(logits[:, own].shape[1]), classes), 0, -1e3)
    count, truth, clips_of = logits[:, own].shape[1], np.array(classes), Counter(speakers)
    weights = np.array([1 / clips_of[speaker] for speaker in speakers])
    weights /= np.bincount(truth, weights)[truth]

    def unpack(values: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        matrix = np.zeros((logits.shape[1], count))
        matrix[own] = (np.eye(count) - 1 / count) * np.exp(values[0] + values[2 : count + 2])
        if child is not None:
            matrix[:2, child] = values[1], -values[1]
        return matrix, values[count + 2 :]

    def loss(values: NDArray[np.float64]) -> float:
        matrix, bias = unpack(values)
        scores = log_softmax(logits @ matrix + bias + absent, axis=1)
        fit = -np.average(scores[np.arange(len(truth)), truth], weights=weights)
        return float(fit + _PULL * (values @ values + 20 * np.square(values[2 : count + 2]).sum()))

    matrix, bias = unpack(minimize(loss, np.zeros(2 * count + 2)).x)
    return Calibration(matrix.round(6).tolist(), bias.round(6).tolist())


def choose_speech_evidence(speech: Sequence[float], sounds: Sequence[float]) -> float:
    """The threshold with the fewest errors, counted softly so that no single clip decides it."""
    choices = np.log(_EVIDENCE_CHOICES)[:, None]

    def share_above(evidence: Sequence[float]) -> NDArray[np.float64]:
        margins = np.log(np.array(evidence) + 1e-3) - choices
        return np.asarray((0.5 + 0.5 * np.tanh(3 * margins)).mean(axis=1))

    cost = _MISS_COST * (1 - share_above(speech)) + share_above(sounds)
    return round(float(_EVIDENCE_CHOICES[cost.argmin()]), 2)
