"""The teacher's knowledge, in the compact form in which the student is shown it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.corpus.manifest import Clip
from voicenet_training.config import TeacherConfig
from voicenet_training.data.targets import Labels
from voicenet_training.data.views import Halves, Views
from voicenet_training.teachers.wav2vec2 import Teacher


@dataclass(frozen=True)
class Lesson:
    """Each step of each clip, along the principal directions in which whole clips differ.

    Those directions hold the speaker. The ones in which frames differ would hold mostly phonemes.
    """

    steps: list[Halves]  # each (steps, components), of unit variance
    to_vector: Floats  # (components, width): back to the teacher's standardised vector
    to_age: Floats  # (components + 1, groups): a linear probe for age, with its bias
    genders: Floats  # (clips, 2): a like probe's probabilities, for clips with no label


def prepare_lesson(
    teacher: Teacher,
    clips: Sequence[Clip],
    views: Sequence[Views],
    labels: Sequence[Labels],
    weights: NDArray[np.float64],
    config: TeacherConfig,
) -> Lesson:
    means = np.stack([
        np.average(teacher.steps(clip.path, len(view.speech)), 0, view.speech + 1e-3)
        for clip, view in zip(clips, views, strict=True)
    ])  # fmt: skip
    centre, spread = means.mean(0), means.std(0) + 1e-6
    standard = (means - centre) / spread
    directions = np.linalg.eigh(standard.T @ standard)[1][:, ::-1][:, : config.components]
    projection = np.asarray(directions / spread[:, None], np.float32)
    steps = [
        (teacher.steps(clip.path, len(view.speech)) - centre) @ projection
        for clip, view in zip(clips, views, strict=True)
    ]
    scale = np.sqrt(np.mean([np.square(clip).mean(0) for clip in steps], axis=0)) + 1e-6
    pooled = standard @ directions
    gender_probe, probe = (
        _probe(pooled, np.stack(targets) * weights[:, None] * len(clips), config.probe_freedom)
        for targets in ([label.gender for label in labels], [label.age for label in labels])
    )
    return Lesson(
        steps=[(clip / scale).astype(np.float16) for clip in steps],
        to_vector=np.asarray(directions.T * scale[:, None], np.float32),
        genders=softmax(pooled @ gender_probe[:-1] + gender_probe[-1], axis=1),
        to_age=probe * np.append(scale, 1).astype(np.float32)[:, None],
    )


def _probe(pooled: NDArray[np.float64], targets: NDArray[np.float64], freedom: float) -> Floats:
    """Logistic regression on soft targets: a clip counts once for each class that it partly is."""
    rows, classes = np.nonzero(targets > 1e-3)
    probe = np.zeros((pooled.shape[1] + 1, targets.shape[1]), np.float32)
    seen = np.unique(classes)
    probe[-1] = np.where(np.isin(np.arange(targets.shape[1]), seen), 0, -30)
    if len(seen) > 1:
        model = LogisticRegression(C=freedom, max_iter=500)
        model.fit(pooled[rows], classes, sample_weight=targets[rows, classes])
        probe[:, seen[-len(model.coef_) :]] = np.vstack([model.coef_.T, model.intercept_])
    return probe
