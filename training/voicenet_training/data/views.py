"""The features that training draws on: each clip and sound, in several versions."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from voicenet_edge.audio.pcm import SAMPLE_RATE, Floats
from voicenet_edge.corpus import acoustics
from voicenet_edge.corpus.manifest import Clip
from voicenet_edge.features import mel
from voicenet_edge.labels import CHILD, AgeGroups
from voicenet_training.cache import Halves, cached, code_digest, digest
from voicenet_training.data import channels
from voicenet_training.data.clips import read_speech
from voicenet_training.data.synthetic import synthetic_sound
from voicenet_training.data.voices import Edit, VoiceEditor

SYNTHETIC_NOISE, SYNTHETIC_MUSIC = "synthetic noise", "synthetic music"
_SILERO_SAMPLES = 512
_SOUND_SPEEDS = (1, 0.65, 0.8, 0.9, 1.15, 1.4)
_SUNG_SHARE, _SUNG_SECONDS = 0.25, 2.5  # of the clips that are so long


class Recipe(NamedTuple):
    seed: int
    channel_views: int
    voice_views: int
    rooms: int
    synthetic_sounds: int


@dataclass(frozen=True)
class Views:
    """`log_mel` is (views, frames, bands): the clip, its channel copies, then its voice copies."""

    log_mel: Halves
    edits: NDArray[np.int8]
    speech: Floats  # Silero VAD's probability for each step of the clip itself


def log_mel(samples: Floats) -> Halves:
    unit = samples / np.float32(acoustics.rms(samples))
    return np.asarray(np.log(mel.clip_mel_power(unit) + 1e-12), np.float16)


class ViewMaker:
    def __init__(self, recipe: Recipe, sounds: Sequence[acoustics.Sound], cache: Path) -> None:
        self._recipe, self._sounds = recipe, sounds
        listed = [digest(sound.path, sound.kind) for sound in sounds]
        self.folder = cache / f"views-{digest(code_digest(__name__), recipe, listed)}"

    def key(self, clip: Clip) -> str:
        return digest(clip.path, clip.gender, _is_child(clip))

    def views(self, clip: Clip) -> Views:
        key = self.key(clip)
        record = cached(self.folder / f"{key}.npy", lambda: self._render(clip, key))
        return Views(record["log_mel"], record["edits"], record["speech"])

    @property
    def sound_kinds(self) -> list[str]:
        """The kind of each array that `sounds` gives."""
        recorded = [s.kind for s in self._sounds if not s.is_response for _ in _SOUND_SPEEDS]
        count = self._recipe.synthetic_sounds
        return recorded + [(SYNTHETIC_NOISE, SYNTHETIC_MUSIC)[n % 2] for n in range(count)]

    def sounds(self) -> Iterator[Halves]:
        """Log-mel frames of what is not speech."""
        rng = np.random.default_rng([self._recipe.seed, 1])
        heard = partial(channels.change_channel, around=self._around, rng=rng, strength=0.5)
        for sound in self._sounds:
            if not sound.is_response:
                samples = sound.read()
                samples = np.pad(samples, (0, max(mel.BLOCK_SAMPLES - len(samples), 0)))
                yield from (
                    log_mel(heard(channels.change_speed(samples, s))) for s in _SOUND_SPEEDS
                )
        for number in range(self._recipe.synthetic_sounds):
            yield log_mel(heard(synthetic_sound(rng, is_music=bool(number % 2))))

    @cached_property
    def _around(self) -> channels.Surroundings:
        return channels.surroundings(self._sounds, self._recipe.rooms, self._recipe.seed)

    @cached_property
    def _silero(self) -> Any:
        import torch

        threads = torch.get_num_threads()
        from silero_vad import load_silero_vad

        torch.set_num_threads(threads)  # the import sets it to one
        return load_silero_vad(sequence=True)

    def _render(self, clip: Clip, key: str) -> NDArray[Any]:
        rng = np.random.default_rng([self._recipe.seed, int(key, 16)])
        samples = read_speech(clip.path)
        samples = samples * np.float32(0.7 / (np.abs(samples).max() + 1e-9))
        copies = [(samples, Edit.NONE)]
        for _ in range(self._recipe.channel_views):
            copies.append((channels.change_channel(samples, self._around, rng), Edit.NONE))
        for edited, edit in self._voices(samples, clip, rng):
            copies.append((channels.change_channel(edited, self._around, rng, strength=0.6), edit))
        steps = len(samples) // mel.STEP_SAMPLES
        # A copy at another speed goes back to the clip's timing, frame by frame.
        times = np.arange(steps * mel.FRAMES_PER_STEP) / len(samples)
        mels = np.stack([
            log_mel(copy).take((times * len(copy)).round().astype(int), 0, mode="clip")
            for copy, _ in copies
        ])  # fmt: skip
        speech = self._silero.audio_forward(samples)
        step_ends = (np.arange(steps) + 1) * mel.STEP_SAMPLES
        speech = np.interp(step_ends, (np.arange(len(speech)) + 1) * _SILERO_SAMPLES, speech)
        layout = [
            ("log_mel", "f2", mels.shape),
            ("edits", "i1", (len(copies),)),
            ("speech", "f4", speech.shape),
        ]
        return np.array((mels, [edit for _, edit in copies], speech), layout)

    def _voices(
        self, samples: Floats, clip: Clip, rng: np.random.Generator
    ) -> Iterator[tuple[Floats, Edit]]:
        if not (count := self._recipe.voice_views):
            return
        editor = VoiceEditor(samples, clip.gender, _is_child(clip), rng)
        if editor.is_voiced:
            # High voices are the fewer, and have more to be told apart from.
            for _ in range(count if editor.is_high else math.ceil(count / 2)):
                yield editor.edit()
            if len(samples) >= _SUNG_SECONDS * SAMPLE_RATE and rng.random() < _SUNG_SHARE:
                yield editor.sung(), Edit.SUNG


def _is_child(clip: Clip) -> bool:
    return AgeGroups().name_of(clip.age) == CHILD
