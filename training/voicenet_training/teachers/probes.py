"""Model-labelled genders and ages, from linear probes on the teachers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.preprocessing import scale

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.corpus.manifest import Clip
from voicenet_training.config import Config
from voicenet_training.data.targets import Targets

Reals = NDArray[np.float64]

# Leaving out one clip leaves its speaker's others in, so the search would choose too little.
_PENALTIES_A_CLIP = np.geomspace(0.5, 8, 5)
_FULL_SECONDS = 3  # of speech, from which the probe's age counts as a label does


def with_probes(
    targets: Sequence[Targets],
    clips: Sequence[Clip],
    summaries: Floats,
    seconds: Reals,
    weights: Reals,
    config: Config,
) -> list[Targets]:
    """Labels alone make the student memorise its few seniors, and most clips have none.

    Childhood is never taken from a teacher: a probe for it learns the children's corpus.
    """
    inputs, weights = scale(summaries.astype(np.float64)), weights * len(weights)
    female, years = np.array([(target.female, target.years) for target in targets]).T
    is_child = np.array([target.child > 0.5 for target in targets])
    if config.loss.teacher_genders and len(set(female[known := ~np.isnan(female)])) > 1:
        probe = LogisticRegression(alpha=1 / config.teacher.probe_freedom, class_weight="balanced")
        probe.fit(inputs[known], female[known], weights[known])
        female = np.where(known | is_child, female, probe.predict_proba(inputs)[:, 1])
    trust, known = np.minimum(seconds / _FULL_SECONDS, 1), ~np.isnan(years)
    ridge = RidgeCV(_PENALTIES_A_CLIP * known.sum())
    ridge.fit(inputs[known], years[known], (weights * trust)[known])
    people = np.unique([c.speaker or f" {n}" for n, c in enumerate(clips)], return_inverse=True)[1]
    # All of a speaker's clips together say more of their age than any one does.
    said = np.bincount(people, ridge.predict(inputs) * trust) / np.bincount(people, trust)
    share = config.loss.soft_labels
    years = np.where(known, (1 - share) * years + share * said[people], said[people])
    years[is_child | (~known & (not share))] = np.nan
    return [
        replace(target, female=female[n], years=years[n], years_weight=trust[n])
        for n, target in enumerate(targets)
    ]
