"""From pooled speech to calibrated probabilities, to a label or an abstention, and to a result."""

import math
import numbers
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.errors import BundleError, UsageError
from voicenet_edge.features.mel import MEL_BANDS, STEP_SECONDS
from voicenet_edge.labels import CHILD, HEADS
from voicenet_edge.model.backends import Backend
from voicenet_edge.model.bundle import Bundle, Tuning
from voicenet_edge.model.calibration import CalibratedHead, Reals, calibration_inputs, conditions_of
from voicenet_edge.model.outputs import YEARS, Outputs
from voicenet_edge.model.site import Site
from voicenet_edge.pipeline.encoder import Encoder
from voicenet_edge.pipeline.pooling import COUNT, CUE, OVERLAP, WINDOW, statistics
from voicenet_edge.results import MIXED, AgeEstimate, Estimate, Event, EventKind, Origin, Result

_WINDOW_BLOCKS = 4
_MIXED_STEPS = 0.9 / STEP_SECONDS  # of each voice
_MIXED_SHARE = 0.1
_OVERLAP_STEPS = 0.4 / STEP_SECONDS
QUANTILES = np.array([0.5, 0.1, 0.9])  # years, low and high


class Tally:
    """Sums over all the speech, then over what sounds clearly female and clearly male."""

    def __init__(self, tuning: Tuning) -> None:
        self._clear_cue = tuning.clear_cue
        self.sums: Reals = np.zeros((3, 1))

    def add(self, blocks: Floats) -> Tally:
        starts = np.arange(0, len(blocks), _WINDOW_BLOCKS)
        counts, cues = np.add.reduceat(blocks[:, COUNT : CUE + 1 : CUE], starts).T
        clear = self._clear_cue * counts
        pools = np.array([counts > 0, cues > clear, cues < -clear])
        members = pools.repeat(_WINDOW_BLOCKS, axis=1)[:, : len(blocks)]
        self.sums = self.sums + members.astype(np.float32) @ blocks
        return self

    @property
    def speech_seconds(self) -> float:
        return round(float(self.sums[0, COUNT]) * STEP_SECONDS, 2)


class Decision(NamedTuple):
    speech_seconds: float
    gender: Estimate
    age: AgeEstimate
    warnings: tuple[str, ...]

    def result(self, origin: Origin, duration: float, warnings: Iterable[str]) -> Result:
        fields = self._replace(warnings=(*warnings, *self.warnings))._asdict()
        return Result(**origin._asdict(), status="ok", duration=duration, **fields)

    def event(
        self,
        origin: Origin,
        kind: EventKind,
        start: float,
        end: float,
        at: float,
    ) -> Event:
        result = self.result(origin, round(end - start, 6), ())
        return Event(**vars(result), event=kind, start=start, end=end, at=at)


class Heads:
    """A bundle's calibrated heads at one site, and when they abstain."""

    def __init__(self, bundle: Bundle, backend: str, site: Site) -> None:
        priors, thresholds, level = site.priors or {}, site.thresholds or {}, site.min_level_db
        if level is not None and not (isinstance(level, numbers.Real) and -math.inf < level < 0):
            raise UsageError(f"a minimum level is in dB under full scale, as in -45, not {level!r}")
        self.min_level_db: float | None = level
        for setting in (priors, thresholds):
            if not isinstance(setting, Mapping) or not set(setting) <= set(HEADS):
                raise UsageError(
                    f'priors and thresholds go under "gender" and "age", not {setting}'
                )
        if not all(backend in head.calibration for head in bundle.heads.values()):
            raise BundleError(f"the bundle {bundle.folder} is not calibrated for {backend}")
        self.tuning = bundle.tuning
        self.gender, self.age = (
            CalibratedHead(head, bundle.ages, backend, priors.get(name), thresholds.get(name))
            for name, head in bundle.heads.items()
        )

    def distributions(self, logits: Floats, conditions: Reals) -> tuple[Reals, Reals]:
        """Over the outcomes of gender, and of age."""
        inputs = calibration_inputs(logits, conditions)
        return self.gender.distribution(inputs), self.age.distribution(inputs)

    def decision(
        self, gender: Reals, age: Reals, speech_seconds: float, is_mixed: bool
    ) -> Decision:
        has_years = self.age.has_years and not is_mixed
        years = age.cumsum().searchsorted(QUANTILES).tolist() if has_years else []
        genders, ages = _by_label(self.gender, gender), _by_label(self.age, age)
        labels = self.labels(genders, ages, speech_seconds, is_mixed)
        return Decision(
            speech_seconds,
            Estimate(labels[0], max(genders.values()), genders),
            AgeEstimate(labels[1], max(ages.values()), ages, *years),
            (MIXED,) * is_mixed,
        )

    def labels(
        self,
        genders: Mapping[str, float],
        ages: Mapping[str, float],
        speech_seconds: float,
        is_mixed: bool,
    ) -> tuple[str | None, str | None]:
        """The one rule of abstention, for the probabilities of the genders and the age groups."""
        gender, age = (
            best if not is_mixed and chances[best := max(chances, key=chances.__getitem__)] >= least
            else None
            for chances, least in ((genders, self.gender.threshold), (ages, self.age.threshold))
        )  # fmt: skip
        if age != CHILD:
            return gender, age
        is_sure = ages[CHILD] >= child_threshold(self.age.threshold, self.tuning)
        is_long = speech_seconds >= self.tuning.child_seconds
        return (None, age) if is_sure and is_long else (gender, None)


class Decider(Heads):
    """The heads with the edge networks that feed them."""

    def __init__(self, bundle: Bundle, networks: Backend, backend: str, site: Site) -> None:
        super().__init__(bundle, backend, site)
        self.networks = networks

    def encoder(self) -> Encoder:
        return Encoder(self.networks, self.tuning)

    def decide(self, tally: Tally) -> Decision:
        everything, *voices = tally.sums
        steps, counts = everything[COUNT], tally.sums[1:, COUNT].tolist()
        if min(counts) >= max(_MIXED_STEPS, _MIXED_SHARE * steps):
            genders, ages = zip(*map(self._classify, voices), strict=True)
            if min(genders[0][0], genders[1][1]) >= self.tuning.mixed_confidence:
                gender, age = (np.average(each, 0, counts) for each in (genders, ages))
                return self.decision(gender, age, tally.speech_seconds, is_mixed=True)
        gender, age = self._classify(everything)
        both = everything[OVERLAP]
        if is_mixed := bool(both > max(_OVERLAP_STEPS, self.tuning.overlap_share * steps)):
            gender += (0.5 - gender) * both / steps
        return self.decision(gender, age, tally.speech_seconds, is_mixed)

    def _classify(self, sums: Reals) -> tuple[Reals, Reals]:
        pooled = statistics(sums)
        logits = logits_of(sums, pooled, self.networks)
        return self.distributions(logits, conditions_in(sums, pooled))


def logits_of(sums: Reals, pooled: Floats, networks: Backend) -> Floats:
    """Until a large model's first window has ended, the classifier's years stand in for it."""
    logits = networks.classify(pooled)
    if not networks.age_window:
        return logits
    weight, years = sums[WINDOW]
    own = logits[Outputs().column("age", YEARS)]
    return np.append(logits, np.float32(years / weight if weight else own))


def child_threshold(age_threshold: float, tuning: Tuning) -> float:
    """A false child also costs a woman her gender label, so it needs more than any other."""
    return 1 - (1 - age_threshold) * tuning.child_doubt


def conditions_in(sums: Reals, pooled: Floats) -> Reals:
    """`pooled` holds the statistics of `sums`."""
    return conditions_of(float(sums[COUNT]) * STEP_SECONDS, pooled[:MEL_BANDS])


def _by_label(head: CalibratedHead, distribution: Reals) -> dict[str, float]:
    chances = head.by_class(distribution).tolist()
    return {label: round(chance, 6) for label, chance in zip(head.labels, chances, strict=True)}
