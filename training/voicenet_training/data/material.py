"""Everything that batches are cut from. What grows with the hours of audio stays on disk."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from voicenet_edge.corpus.manifest import Clip
from voicenet_edge.features.mel import MEL_BANDS, STEP_SECONDS
from voicenet_training.cache import Halves, Packed, digest
from voicenet_training.config import Config
from voicenet_training.data.targets import Targets, sampling_weights, targets_of
from voicenet_training.data.views import ViewMaker


@dataclass(frozen=True)
class Material:
    """All but the sounds have one entry for each clip."""

    log_mels: Packed  # each of a clip's views in turn
    speech: Packed  # the probability of each step
    edits: Sequence[Sequence[int]]  # of each view
    targets: Sequence[Targets]
    weights: NDArray[np.float64]
    sounds: Packed
    sound_kinds: Sequence[str]
    teachers: Sequence[Packed] = ()

    def view(self, clip: int, view: int) -> Halves:
        frames = len(views := self.log_mels[clip]) // len(self.edits[clip])
        return views[view * frames : (view + 1) * frames]


def gather(clips: Sequence[Clip], maker: ViewMaker, config: Config) -> Material:
    folder, ages = maker.folder, config.age_groups
    key = digest([maker.key(clip) for clip in clips])
    log_mels, speech, edits = (
        Packed(folder / f"{part}-{key}.f16", width, (vars(maker.views(c))[part] for c in clips))
        for part, width in (("log_mel", MEL_BANDS), ("speech", 1), ("edits", 1))
    )
    seconds = np.array([len(speech[n]) for n in range(len(clips))]) * STEP_SECONDS
    return Material(
        log_mels=log_mels,
        speech=speech,
        edits=[edits[n][:, 0].astype(int).tolist() for n in range(len(clips))],
        targets=[targets_of(clip, ages, config.data.unknown_age_is_not_child) for clip in clips],
        weights=sampling_weights(clips, seconds, ages, config.data.balance),
        sounds=Packed(folder / "sounds.f16", MEL_BANDS, maker.sounds()),
        sound_kinds=maker.sound_kinds,
    )
