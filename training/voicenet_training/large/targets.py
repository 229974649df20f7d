"""The ages that the second network learns: labels, blended with a larger teacher's estimates."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from tqdm import tqdm

from voicenet_edge.audio.pcm import SAMPLE_RATE, Floats
from voicenet_edge.corpus.manifest import Clip
from voicenet_edge.errors import DataError
from voicenet_training.cache import cached, digest
from voicenet_training.config import LargeConfig, changed
from voicenet_training.data.clips import read_speech
from voicenet_training.data.targets import Targets, sampling_weights, targets_of
from voicenet_training.teachers.probes import with_probes
from voicenet_training.teachers.teacher import load_teacher, weights_digest

Reals = NDArray[np.float64]

_TEACHER_SAMPLES = 5 * SAMPLE_RATE
_SHORTEST_SECONDS = 1.6
_FEWEST_AGES = 4


def years_and_weights(
    clips: Sequence[Clip], seconds: Reals, config: LargeConfig, folder: Path
) -> tuple[Reals, Reals]:
    """For each clip, its scaled years or NaN, and its weight.

    The teacher hears each speaker's longest clip, and model-labels those who have no age.
    """
    people = [clip.speaker or str(clip.path) for clip in clips]
    longest = {people[n]: n for n in seconds.argsort() if seconds[n] >= _SHORTEST_SECONDS}
    heard = [clips[n] for n in longest.values()]
    own = [targets_of(clip, config.age_groups, True) for clip in heard]
    if sum(not np.isnan(target.years) for target in own) < _FEWEST_AGES:
        raise DataError("the large model needs training speakers with ages, and 2 s of speech each")
    lengths = seconds[[*longest.values()]]
    settings = {"soft_labels": config.large.soft_labels, "teacher_genders": False}
    blended = with_probes(
        own,
        heard,
        teacher_summaries(heard, config, folder),
        lengths,
        sampling_weights(heard, lengths, config.age_groups, 0),
        changed(config, {"loss": settings}),
    )
    of_person = dict(zip(longest, blended, strict=True))
    years = np.array([of_person.get(person, Targets()).years for person in people])
    return years, sampling_weights(clips, seconds, config.age_groups, 0)


def teacher_summaries(clips: Sequence[Clip], config: LargeConfig, folder: Path) -> Floats:
    name, layers = config.large.teacher, config.large.teacher_layers
    teacher = cache(partial(load_teacher, name, torch.device("cpu"), max(layers)))
    folder /= f"summaries-{digest(weights_digest(name), layers)}"

    def summary(clip: Clip) -> Floats:
        states = teacher().states(read_speech(clip.path)[:_TEACHER_SAMPLES])
        return states[list(layers)].mean(1).flatten().numpy()

    return np.stack([
        cached(folder / f"{digest(clip.path)}.npy", partial(summary, clip))
        for clip in tqdm(clips, "teacher", disable=None)
    ])  # fmt: skip
