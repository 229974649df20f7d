"""The audio that an export measures ranges, agreement and calibration on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from voicenet_edge.audio.pcm import SAMPLE_RATE, Floats
from voicenet_edge.corpus.acoustics import EXCERPT_SAMPLES, excerpts
from voicenet_edge.corpus.manifest import Clip
from voicenet_edge.evaluation.stress import speech_onset
from voicenet_export.calibration.fitting import MOST_CLIPS
from voicenet_training.config import Config
from voicenet_training.data import augment
from voicenet_training.data.splits import Splits
from voicenet_training.data.synthetic import synthetic_sound
from voicenet_training.data.views import read_speech

_MOST_ROOMS = 20
_MOST_VOICES = 1200


@dataclass(frozen=True)
class DevClip:
    clip: Clip
    clean: Floats
    harder: Floats  # through another channel, or cut short


class Audio:
    def __init__(self, splits: Splits, config: Config) -> None:
        self._splits, self._count = splits, config.export.range_clips
        self._seed, self._rng = config.seed, np.random.default_rng([config.seed, 2])
        rooms = min(config.data.rooms, _MOST_ROOMS)
        self._around = augment.surroundings(splits.train_sounds, rooms, config.seed)

    def for_ranges(self) -> Iterator[Floats]:
        clips = self._splits.train
        for turn, index in enumerate(self._rng.permutation(len(clips))[: self._count]):
            samples = read_speech(clips[index].path)
            yield augment.change_channel(samples, self._around, self._rng) if turn % 2 else samples
            if turn % 8 == 0:
                sound = augment.pick(self._around.backgrounds, self._rng)[:EXCERPT_SAMPLES]
                yield np.pad(sound, (SAMPLE_RATE // 2, 0))

    def dev_clips(self) -> Iterator[DevClip]:
        """The same ones each time."""
        clips, rng = self._splits.dev, np.random.default_rng([self._seed, 3])
        for turn, index in enumerate(rng.permutation(len(clips))[:MOST_CLIPS]):
            clean = read_speech(clips[index].path)
            if turn % 2:
                harder = augment.change_channel(clean, self._around, rng)
            else:
                seconds = 0.5 * 4 ** rng.random()
                harder = clean[speech_onset(clean) :][: round(SAMPLE_RATE * seconds)]
            yield DevClip(clips[index], clean, harder)

    def one_clip_a_speaker(self) -> Iterator[Floats]:
        clips = list({clip.speaker: clip for clip in self._splits.train if clip.speaker}.values())
        order = np.random.default_rng(0).permutation(len(clips))
        return (read_speech(clips[index].path) for index in order[:_MOST_VOICES])

    def dev_sounds(self) -> Iterator[Floats]:
        """Held-out sounds at three speeds, in short clips, and some made-up ones."""
        for sound in self._splits.dev_sounds:
            for speed in (0.8, 1, 1.25):
                yield from excerpts(augment.change_speed(sound.read(), speed))
        for _ in range(20 + len(self._splits.dev_sounds)):
            yield synthetic_sound(self._rng)
