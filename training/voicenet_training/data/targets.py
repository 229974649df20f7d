"""What the labels ask of the model, and how often each clip is drawn."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from voicenet_edge.corpus.manifest import Clip
from voicenet_edge.labels import CHILDHOOD_YEARS, AgeGroups
from voicenet_edge.model.outputs import scaled_years
from voicenet_training.data.voices import Edit

_FULL_SECONDS = 2.5  # a shorter clip is drawn less often, or single words would crowd out the rest


@dataclass(frozen=True)
class Targets:
    """Two probabilities and the scaled years. NaN is not known."""

    female: float = math.nan
    child: float = math.nan
    years: float = math.nan
    years_weight: float = 1.0

    def after(self, edit: Edit) -> Targets:
        """Those that still hold once the voice has been edited."""
        if edit == Edit.NONE:
            return self
        if edit == Edit.MANNER:
            return replace(self, years=math.nan)
        return Targets(child=float(edit == Edit.CHILD))


def targets_of(clip: Clip, ages: AgeGroups, unknown_is_not_child: bool) -> Targets:
    # Before puberty a voice says little of gender, and the product gives a child no such label.
    gender, age = clip.truth("gender", ages), clip.age
    female = float(gender == "female") if gender else math.nan
    if age is None:
        return Targets(female, 0 if unknown_is_not_child else math.nan)
    if age.low < CHILDHOOD_YEARS < age.high:
        return Targets(female)
    years = float(scaled_years(age.middle)) if age.low >= CHILDHOOD_YEARS else math.nan
    # No voice breaks on a birthday.
    return Targets(female, float(expit(CHILDHOOD_YEARS - age.middle)), years)


def sampling_weights(
    clips: Sequence[Clip], seconds: NDArray[np.float64], ages: AgeGroups, balance: float
) -> NDArray[np.float64]:
    """By speaker, so that prolific ones do not dominate, then towards rare ages and genders."""
    clips_of = Counter(clip.speaker for clip in clips)
    weights = np.array([clips_of[clip.speaker] ** -0.75 if clip.speaker else 0.5 for clip in clips])
    weights *= np.minimum(seconds / _FULL_SECONDS, 1)
    for keys in ([ages.name_of(clip.age) for clip in clips], [clip.gender for clip in clips]):
        groups = [
            np.array([key == name for key in keys]) for name in sorted(filter(None, set(keys)))
        ]
        even = sum(weights[members].sum() for members in groups) / max(len(groups), 1)
        for members in groups:
            weights[members] *= (even / weights[members].sum()) ** balance
    return np.asarray(weights / weights.sum())
