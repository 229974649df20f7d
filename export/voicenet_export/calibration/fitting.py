"""Fits what turns the int8 network's logits into probabilities, and sets the speech threshold."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import minimize

from voicenet_edge.corpus.manifest import Clip
from voicenet_edge.labels import CHILD
from voicenet_edge.model.bundle import Bundle
from voicenet_edge.model.calibration import CONDITIONS, YEAR_SCORES, Classes, Reals, outcomes_of
from voicenet_edge.model.outputs import WINDOWS, YEARS

MOST_CLIPS = 1500
_SPEAKERS_WORTH = 3  # a speaker's clips in all their versions, against one clip of theirs
# In nats: what chance alone gains a correction in about one site of twenty.
_CHANCE_GAIN = 1.5
_EVIDENCE_CHOICES = np.geomspace(3, 40, 60)
_MISS_COST = 2  # against a noise taken for speech
_NUDGE = 1e-5


class Examples(NamedTuple):
    inputs: Reals
    possible: NDArray[np.bool_]  # (examples, outcomes): a decade allows ten years
    weights: Reals  # 1 for each speaker, on average
    outcomes: Classes


def examples_for(
    head: str, bundle: Bundle, clips: Sequence[Clip], inputs: Sequence[Reals | None]
) -> Examples | None:
    """The clips that have speech and a label, if they differ in it."""
    described = bundle.heads[head]
    years = np.arange(len(described.crowd))

    def possible(clip: Clip) -> NDArray[np.bool_]:
        if described.crowd and clip.age:
            return (clip.age.low <= years) & (years < clip.age.high)
        return np.array([name == clip.truth(head, bundle.ages) for name in described.labels])

    known = [
        (row, allowed, clip.speaker, clip.corpus)
        for clip, row in zip(clips, inputs, strict=True)
        if row is not None and (allowed := possible(clip)).any()
    ]
    if len({allowed.tobytes() for _, allowed, *_ in known}) < 2:
        return None
    rows, allowed_rows, speakers, corpora = zip(*known, strict=True)
    clips_of = Counter(speakers)
    weights = np.array([1 / clips_of[speaker] for speaker in speakers])
    # The largest corpus, which is calm read speech, must not speak for all the others.
    corpus = np.unique(corpora, return_inverse=True)[1]
    weights /= np.sqrt(np.bincount(corpus, weights))[corpus]
    weights *= len(clips_of) / weights.sum()
    return Examples(
        np.array(rows), np.array(allowed_rows), weights, outcomes_of(described, bundle.ages)
    )


def fit_calibration(head: str, bundle: Bundle, examples: Examples) -> Reals:
    """From nothing. Each scale and bias may depend on how brief and how narrow the speech was.

    Less to go on can only lower a scale, or the odds of a child, whatever a small dev set suggests.
    """
    outputs, described = bundle.outputs, bundle.heads[head]
    rows, conditions = np.eye(len(outputs) + 1), np.eye(len(CONDITIONS))
    bias, always, female = rows[-1], conditions[0], outputs.female_log_odds(rows)

    def term(condition: Reals, row: Reals, scores: Reals) -> Reals:
        return np.asarray(np.einsum("c,r,s->crs", condition, row, scores))

    if described.crowd:
        child, slope, curvature = np.eye(len(YEAR_SCORES))
        own = [
            term(always, rows[outputs.column(head, CHILD)], child),
            term(always, rows[outputs.column(head, YEARS)], slope),
        ]
        biases = [term(always, bias, score) for score in (2 * child, slope, curvature / 2)]
        if outputs.has_windows:
            own.append(term(always, rows[outputs.column(head, WINDOWS)], slope))
        start = own[0] + 2 * sum(own[1:]) / len(own[1:]) - biases[2]
    else:
        scores = np.eye(len(described.labels))
        child = np.array(described.labels) == CHILD
        each = [
            term(always, rows[c], s) for c, s in zip(outputs.columns(head), scores, strict=True)
        ]
        start = np.sum(each, axis=0)
        own, biases = [start / 2], [term(always, bias, score / 2) for score in scores]
    # Before puberty a voice sounds female, which keeps a man's from passing for a child's.
    free, falling = [*own, *biases, term(always, female, child / 2)], []
    for shift in range(1, len(CONDITIONS)):
        falling += [np.roll(part, shift, 0) for part in own]
        for part in biases:
            (falling if (part @ child).any() else free).append(np.roll(part, shift, 0))
    return start + _likeliest_change(start, free, examples, _SPEAKERS_WORTH, falling)[0]


def corrected(calibration: ArrayLike, examples: Examples, freedom: float = 1) -> Reals:
    """What to add to a calibration so that it fits the examples, as far as they prove the need.

    `freedom` is 1 for a new site, and more for a network that has changed.
    """
    start = np.array(calibration)
    change, gain = _likeliest_change(
        start, [freedom * d for d in _leeway(start, examples)], examples
    )
    return change * max(1 - _CHANCE_GAIN / max(gain, 1e-9), 0)


def _leeway(start: Reals, examples: Examples) -> Iterator[Reals]:
    """How far sites differ, in one deviation: in how sure the model is, and which way it errs."""
    has_years = len(examples.outcomes.shares) > start.shape[2]
    scores = np.eye(start.shape[2])
    for together in (scores[0], 1 - scores[0]) if has_years else (scores.sum(0),):
        yield 0.2 * start * together
    for score in (1.5 * scores[0], 0.5 * scores[1]) if has_years else 0.6 * scores:
        shift = np.zeros_like(start)
        shift[0, -1] = score
        yield shift


def _likeliest_change(
    start: Reals,
    directions: Sequence[Reals],
    examples: Examples,
    worth: float = 1,
    falling: Sequence[Reals] = (),
) -> tuple[Reals, float]:
    """The sum of `directions`, each with a standard normal prior, and the log-odds that it gains.

    The outcomes are as common as among the examples, so that the fit learns nothing from that, and
    an outcome with no example is left as it is. The `falling` directions can only be subtracted.
    """
    bounds = [(None, None)] * len(directions) + [(None, 0)] * len(falling)
    directions = [*directions, *falling]
    inputs, possible, weights, outcomes = examples
    spread = possible * outcomes.shares
    shares = weights @ (spread / spread.sum(1, keepdims=True))
    base = inputs @ np.concatenate(start)
    effects = np.stack([inputs @ np.concatenate(direction) for direction in directions], axis=2)

    def surprise(scores: Reals) -> Reals:
        odds = (outcomes.likelihoods(scores) + 1e-300) * shares
        return np.asarray(worth * weights * np.log(odds.sum(1) / (odds * possible).sum(1)))

    def loss(amounts: Reals) -> tuple[float, Reals]:
        each = surprise(scores := base + effects @ amounts)
        slopes = [
            (surprise(scores + _NUDGE * unit) - each) / _NUDGE for unit in np.eye(base.shape[1])
        ]
        gradient = np.einsum("se,esd->d", slopes, effects) + amounts
        return float(each.sum() + amounts @ amounts / 2), gradient

    best = minimize(loss, np.zeros(len(directions)), jac=True, method="L-BFGS-B", bounds=bounds)
    return np.tensordot(best.x, directions, 1), float(surprise(base).sum() - best.fun)


def choose_speech_evidence(speech: Sequence[float], sounds: Sequence[float]) -> float:
    """The threshold with the fewest errors, counted softly so that no single clip decides it."""
    choices = np.log(_EVIDENCE_CHOICES)[:, None]

    def share_above(evidence: Sequence[float]) -> NDArray[np.float64]:
        margins = np.log(np.array(evidence) + 1e-3) - choices
        return np.asarray((0.5 + 0.5 * np.tanh(3 * margins)).mean(axis=1))

    cost = _MISS_COST * (1 - share_above(speech)) + share_above(sounds)
    return round(float(_EVIDENCE_CHOICES[cost.argmin()]), 2)
