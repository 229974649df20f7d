"""From pooled speech to calibrated probabilities, and from those to a label or an abstention."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.errors import BundleError, UsageError
from voicenet_edge.features.mel import STEP_SECONDS
from voicenet_edge.labels import CHILD
from voicenet_edge.model.backends import Backend
from voicenet_edge.model.bundle import Bundle, Head
from voicenet_edge.model.site import Site
from voicenet_edge.pipeline.pooling import COUNT, CUE, statistics
from voicenet_edge.results import MIXED, Estimate

_WINDOW_BLOCKS = 4
_CLEAR_CUE = 1.0
_MIXED_STEPS = 0.9 / STEP_SECONDS  # of each voice
_MIXED_SHARE = 0.1
_MIXED_CONFIDENCE = 0.9


class Tally:
    """Sums over all the speech, then over what sounds clearly female and clearly male."""

    def __init__(self) -> None:
        self.sums: NDArray[np.float64] = np.zeros((3, 1))

    def add(self, blocks: Floats) -> "Tally":
        starts = np.arange(0, len(blocks), _WINDOW_BLOCKS)
        counts, cues = np.add.reduceat(blocks[:, COUNT : CUE + 1 : CUE], starts).T
        pools = np.array([counts > 0, cues > _CLEAR_CUE * counts, cues < -_CLEAR_CUE * counts])
        members = pools.repeat(_WINDOW_BLOCKS, axis=1)[:, : len(blocks)]
        self.sums = self.sums + members.astype(np.float32) @ blocks
        return self

    @property
    def speech_seconds(self) -> float:
        return round(float(self.sums[0, COUNT]) * STEP_SECONDS, 2)


class Decision(NamedTuple):
    gender: Estimate
    age: Estimate
    warnings: tuple[str, ...]


class Decider:
    def __init__(self, bundle: Bundle, backend: Backend, name: str, site: Site) -> None:
        priors, thresholds, level = site.priors or {}, site.thresholds or {}, site.min_level_db
        if level is not None and not (isinstance(level, numbers.Real) and -math.inf < level < 0):
            raise UsageError(f"a minimum level is in dB under full scale, as in -45, not {level!r}")
        self.min_level_db: float | None = level
        for setting in (priors, thresholds):
            if not isinstance(setting, Mapping) or not set(setting) <= {"gender", "age"}:
                raise UsageError(
                    f'priors and thresholds go under "gender" and "age", not {setting}'
                )
        self.backend, self.speech_evidence = backend, bundle.speech_evidence
        if not all(name in head.calibration for head in (bundle.gender, bundle.age)):
            raise BundleError(f"the bundle {bundle.folder} is not calibrated for {name}")
        self.gender, self.age = (
            Question(
                head, name, priors.get(task, head.priors), thresholds.get(task, head.threshold)
            )
            for task, head in (("gender", bundle.gender), ("age", bundle.age))
        )

    def decide(self, tally: Tally) -> Decision:
        everything, *voices = tally.sums
        counts = tally.sums[1:, COUNT].tolist()
        if min(counts) >= max(_MIXED_STEPS, _MIXED_SHARE * everything[COUNT]):
            genders, ages = zip(*(self.probabilities(statistics(v)) for v in voices), strict=True)
            if min(genders[0][0], genders[1][1]) >= _MIXED_CONFIDENCE:
                gender = self.gender.estimate(np.average(genders, 0, counts).tolist())
                age = self.age.estimate(np.average(ages, 0, counts).tolist())
                return Decision(replace(gender, label=None), replace(age, label=None), (MIXED,))
        gender_probabilities, age_probabilities = self.probabilities(statistics(everything))
        gender = self.gender.estimate(gender_probabilities)
        age = self.age.estimate(age_probabilities)
        return Decision(replace(gender, label=None) if age.label == CHILD else gender, age, ())

    def probabilities(self, pooled: Floats) -> tuple[list[float], list[float]]:
        """Of the genders, and of the age groups."""
        logits = self.backend.classify(pooled)
        return self.gender.calibrate(logits), self.age.calibrate(logits)


class Question:
    def __init__(
        self, head: Head, backend: str, priors: Mapping[str, float], threshold: float
    ) -> None:
        self.labels = head.labels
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
        calibration = head.calibration[backend]
        self._weights: NDArray[np.float64] = np.array(calibration.weights)
        with np.errstate(divide="ignore"):
            self._bias: NDArray[np.float64] = calibration.bias + np.log(list(self.priors.values()))

    def calibrate(self, logits: Floats) -> list[float]:
        scores = (logits @ self._weights + self._bias).tolist()
        top = max(scores)
        total = sum(odds := [math.exp(score - top) for score in scores])
        return [value / total for value in odds]

    def estimate(self, probabilities: list[float]) -> Estimate:
        named = {label: round(p, 6) for label, p in zip(self.labels, probabilities, strict=True)}
        best = max(named, key=named.__getitem__)
        return Estimate(best if named[best] >= self.threshold else None, named[best], named)
