"""Model-labelled genders and ages, from linear probes on the teachers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.preprocessing import scale

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.corpus.manifest import Clip
from voicenet_training.config import Config
from voicenet_training.data.targets import Targets

Reals = NDArray[np.float64]

# Leaving out one clip leaves its speaker's others in, so the search would choose too little.
_PENALTIES_A_CLIP = np.geomspace(0.5, 8, 5)
_FULL_SECONDS = 3  # of speech, from which the probe's age counts as a label does
_FOLDS = 5
_FEWEST_TO_DOUBT = 50  # speakers of each gender; a probe on fewer is no judge of a label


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
    people = np.unique([c.speaker or f" {n}" for n, c in enumerate(clips)], return_inverse=True)[1]
    probe = LogisticRegression(alpha=1 / config.teacher.probe_freedom, class_weight="balanced")
    doubted = _credibility(probe, inputs, female, people, weights) < config.loss.least_credible
    female[doubted] = years[doubted] = np.nan
    if config.loss.teacher_genders and len(set(female[known := ~np.isnan(female)])) > 1:
        probe.fit(inputs[known], female[known], weights[known])
        female = np.where(known | is_child, female, probe.predict_proba(inputs)[:, 1])
    trust, known = np.minimum(seconds / _FULL_SECONDS, 1), ~np.isnan(years)
    ridge = RidgeCV(_PENALTIES_A_CLIP * known.sum())
    ridge.fit(inputs[known], years[known], (weights * trust)[known])
    # All of a speaker's clips together say more of their age than any one does.
    said = np.bincount(people, ridge.predict(inputs) * trust) / np.bincount(people, trust)
    share = config.loss.soft_labels
    years = np.where(known, (1 - share) * years + share * said[people], said[people])
    years[is_child | (~known & (not share))] = np.nan
    return [
        replace(target, female=female[n], years=years[n], years_weight=trust[n])
        for n, target in enumerate(targets)
    ]


def _credibility(
    probe: LogisticRegression,
    inputs: Reals,
    female: Reals,
    people: NDArray[np.intp],
    weights: Reals,
) -> Reals:
    """The chance that a probe which never heard the speaker gives their label; NaN with none.

    A shared account or a slip of the form would otherwise be the student's largest error, which it
    can only mend by memorising the speaker.
    """
    if min(len(set(people[female == gender])) for gender in (0, 1)) < _FEWEST_TO_DOUBT:
        return np.full(len(female), np.nan)
    known, log_odds = ~np.isnan(female), np.zeros(len(female))
    log_odds[known] = cross_val_predict(
        probe,
        inputs[known],
        female[known],
        groups=people[known],
        cv=GroupKFold(_FOLDS),
        method="decision_function",
        params={"sample_weight": weights[known]},
    )
    by_speaker = np.bincount(people, log_odds) / np.bincount(people, known).clip(min=1)
    return np.asarray(expit(by_speaker[people] * (2 * female - 1)))
