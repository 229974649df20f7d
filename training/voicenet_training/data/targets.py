"""What the labels ask of the model, and how often each clip is drawn."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from voicenet_edge.corpus.manifest import Clip
from voicenet_edge.labels import CHILD, GENDERS, AgeGroups, AgeRange
from voicenet_training.data.augment import Voice


@dataclass(frozen=True)
class Labels:
    """Distributions over the classes, all zero where unknown, and the age groups not ruled out."""

    gender: NDArray[np.float64]
    age: NDArray[np.float64]
    possible_ages: NDArray[np.bool_]

    def after(self, voice: Voice, ages: AgeGroups) -> "Labels":
        """The labels that still hold once the voice has been edited."""
        child = np.array(ages.names) == CHILD
        if voice == Voice.SAME:
            return self
        if voice == Voice.STRAINED:
            return replace(self, age=0 * self.age, possible_ages=self.possible_ages & ~child)
        possible = child if voice == Voice.CHILD and child.any() else ~child
        return Labels(0 * self.gender, 0 * self.age, possible)


def labels_of(clip: Clip, ages: AgeGroups, blur: float, unknown_is_not_child: bool) -> Labels:
    child = np.array(ages.names) == CHILD
    group = ages.name_of(clip.age)
    # Before puberty a voice says little of gender, and the product gives a child no such label.
    gender = np.array([clip.truth("gender", ages) == name for name in GENDERS], float)
    if clip.age is None:
        return Labels(gender, np.zeros(len(child)), ~(child & unknown_is_not_child))
    if group is None:
        return Labels(gender, np.zeros(len(child)), np.array(ages.overlapping(clip.age)))
    if group == CHILD:
        return Labels(gender, child.astype(float), child)
    return Labels(gender, _blurred(clip.age, ages, blur), ~child)


def _blurred(age: AgeRange, ages: AgeGroups, blur: float) -> NDArray[np.float64]:
    """Ages are ordered, so someone of 55 is also partly an example of a senior."""
    years = (age.low + min(age.high, age.low + 30)) / 2
    starts = np.array(ages.starts, float)
    starts[: 1 + (ages.names[0] == CHILD)] = -np.inf
    return np.asarray(np.diff(ndtr((starts - years) / (blur * years + 1e-6)), append=1))


def sampling_weights(clips: Sequence[Clip], ages: AgeGroups, balance: float) -> NDArray[np.float64]:
    """By speaker, so that prolific ones do not dominate, then towards rare ages and genders."""
    clips_of = Counter(clip.speaker for clip in clips)
    weights = np.array([clips_of[clip.speaker] ** -0.75 if clip.speaker else 0.5 for clip in clips])
    for keys in ([ages.name_of(clip.age) for clip in clips], [clip.gender for clip in clips]):
        groups = [
            np.array([key == name for key in keys]) for name in sorted(filter(None, set(keys)))
        ]
        even = sum(weights[members].sum() for members in groups) / max(len(groups), 1)
        for members in groups:
            weights[members] *= (even / weights[members].sum()) ** balance
    return np.asarray(weights / weights.sum())
