"""The audio that an export measures ranges, agreement and calibration on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from voicenet_edge.audio.clip import read_clip
from voicenet_edge.audio.pcm import SAMPLE_RATE, Floats
from voicenet_edge.corpus.acoustics import EXCERPT_SAMPLES, excerpts, telephone
from voicenet_edge.corpus.manifest import Clip
from voicenet_edge.evaluation.stress import speech_onset
from voicenet_edge.features.framer import Frames, frames_of
from voicenet_edge.labels import CHILDHOOD_YEARS, AgeRange
from voicenet_export.calibration.fitting import MOST_CLIPS
from voicenet_training.config import Config
from voicenet_training.data import channels
from voicenet_training.data.clips import read_speech
from voicenet_training.data.splits import Splits
from voicenet_training.data.synthetic import synthetic_sound
from voicenet_training.data.voices import Edit, VoiceEditor

_MOST_ROOMS = 20
_MOST_VOICES = 1200


@dataclass(frozen=True)
class Version:
    clip: Clip  # with the labels that still hold
    frames: list[Frames]


class Audio:
    def __init__(self, splits: Splits, config: Config) -> None:
        self._splits, self._count = splits, config.export.range_clips
        self._seed, self._rng = config.seed, np.random.default_rng([config.seed, 2])
        rooms = min(config.data.rooms, _MOST_ROOMS)
        self._around = channels.surroundings(splits.train_sounds, rooms, config.seed)

    def for_ranges(self) -> Iterator[Floats]:
        clips = self._splits.train
        for turn, index in enumerate(self._rng.permutation(len(clips))[: self._count]):
            samples = read_speech(clips[index].path)
            yield channels.change_channel(samples, self._around, self._rng) if turn % 2 else samples
            if turn % 8 == 0:
                sound = channels.pick(self._around.backgrounds, self._rng)[:EXCERPT_SAMPLES]
                yield np.pad(sound, (SAMPLE_RATE // 2, 0))

    @cached_property
    def dev_clips(self) -> list[Clip]:
        order = np.random.default_rng([self._seed, 3]).permutation(len(self._splits.dev))
        return [self._splits.dev[index] for index in order[:MOST_CLIPS]]

    @cached_property
    def versions(self) -> list[Version]:
        """Each dev clip as it is; then cut short, through other channels, and in another manner."""
        rng, clean, harder = np.random.default_rng([self._seed, 4]), [], []
        for clip in self.dev_clips:
            samples = read_speech(clip.path)
            clean.append(Version(clip, frames_of(samples)))
            harder += [Version(c, frames_of(s)) for c, s in self._harder(clip, samples, rng)]
        return clean + harder

    def _harder(
        self, clip: Clip, samples: Floats, rng: np.random.Generator
    ) -> Iterator[tuple[Clip, Floats]]:
        def cut(heard: Floats) -> Floats:
            return heard[speech_onset(samples) :][: round(SAMPLE_RATE * 0.4 * 6 ** rng.random())]

        changed = channels.change_channel(samples, self._around, rng)
        narrow = read_clip(telephone(samples))
        for version in (changed, cut(samples), cut(narrow) if rng.random() < 0.5 else narrow):
            yield clip, version
        if not clip.age or clip.age.low >= CHILDHOOD_YEARS:
            editor = VoiceEditor(samples, clip.gender, False, rng)
            edited, edit = editor.edit() if editor.is_voiced else (samples, Edit.NONE)
            if edit == Edit.MANNER:
                yield replace(clip, age=clip.age and AgeRange(CHILDHOOD_YEARS)), edited

    def one_clip_a_speaker(self) -> Iterator[Floats]:
        clips = list({clip.speaker: clip for clip in self._splits.train if clip.speaker}.values())
        order = np.random.default_rng(0).permutation(len(clips))
        return (read_speech(clips[index].path) for index in order[:_MOST_VOICES])

    def dev_sounds(self) -> Iterator[Floats]:
        """Held-out sounds at three speeds, in short clips, and some made-up ones."""
        for sound in self._splits.dev_sounds:
            for speed in (0.8, 1, 1.25):
                yield from excerpts(channels.change_speed(sound.read(), speed))
        for _ in range(20 + len(self._splits.dev_sounds)):
            yield synthetic_sound(self._rng)
