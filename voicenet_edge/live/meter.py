"""How loud, bright and clear each utterance is: what the gain-blind model never sees."""

import math
from collections import deque
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from voicenet_edge.audio.level import clipped_share, decibels
from voicenet_edge.audio.pcm import Floats
from voicenet_edge.features import mel
from voicenet_edge.features.mel import STEP_SECONDS, STEP_WIDTH

_BASS_HZ, _TREBLE_HZ = (100, 1000), (2000, 6000)
_BACKGROUND_STEPS = 250  # 10 s
_BACKGROUND_PERCENTILE = 5
_CLEAREST_DB = 60  # over digital silence, any voice would be infinitely clear
_HOLD_BLOCKS = 3  # the soft sounds between a near voice's vowels stay in


@dataclass(frozen=True)
class Acoustics:
    level_db: float  # of the speech, under full scale
    treble_db: float  # 2 to 6 kHz, against 0.1 to 1 kHz
    clarity_db: float  # the speech, over the background
    clipped_share: float


@cache
def _weights() -> Floats:
    """To the variance of a step's samples: in all, in the bass, and in the treble."""
    return np.stack([mel.variance_weights(*hz) for hz in ((), _BASS_HZ, _TREBLE_HZ)], axis=1)


class Meter:
    """Follows one stream, a block at a time."""

    def __init__(self, min_level_db: float | None) -> None:
        self._min_level_db = -math.inf if min_level_db is None else min_level_db
        self._recent: deque[float] = deque(maxlen=_BACKGROUND_STEPS)
        self._block = np.zeros((0, 3), np.float32)
        self._held_blocks = 0
        self.clear()

    def clear(self) -> None:
        self._speech = np.zeros(3)
        self._speech_steps, self._clipped_seconds = 0, 0.0

    def add_samples(self, samples: Floats, sample_rate: int) -> None:
        self._clipped_seconds += clipped_share(samples) * len(samples) / sample_rate

    def admits(self, power: Floats, channels: int) -> bool:
        """Takes the next block, and says whether it is loud enough to be a visitor's."""
        self._block = power.reshape(-1, STEP_WIDTH) @ _weights() / np.float32(channels)
        self._recent.extend(levels := self._block[:, 0].tolist())
        is_loud = decibels(sum(levels) / len(levels)) >= self._min_level_db
        self._held_blocks = _HOLD_BLOCKS if is_loud else max(self._held_blocks - 1, 0)
        return bool(self._held_blocks)

    def add_speech(self, speech: NDArray[np.bool_]) -> None:
        """Marks the steps of that block that were speech."""
        self._speech += speech @ self._block
        self._speech_steps += int(np.count_nonzero(speech))

    def reading(self) -> Acoustics:
        level, bass, treble = map(decibels, self._speech / self._speech_steps)
        background = decibels(float(np.percentile(self._recent, _BACKGROUND_PERCENTILE)))
        return Acoustics(
            level_db=level,
            treble_db=treble - bass,
            clarity_db=min(level - background, _CLEAREST_DB),
            clipped_share=min(self._clipped_seconds / (self._speech_steps * STEP_SECONDS), 1),
        )
