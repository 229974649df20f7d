"""The features that training draws on: each clip and sound, in several versions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from voicenet_edge.audio.clip import read_clip
from voicenet_edge.audio.pcm import SAMPLE_RATE, Floats
from voicenet_edge.corpus import acoustics
from voicenet_edge.corpus.manifest import Clip
from voicenet_edge.errors import DataError
from voicenet_edge.features import mel
from voicenet_edge.labels import CHILD, AgeGroups
from voicenet_training.cache import cached, digest
from voicenet_training.config import Config
from voicenet_training.data import augment
from voicenet_training.data.augment import Surroundings, Voice
from voicenet_training.data.synthetic import synthetic_sound

Halves = NDArray[np.float16]

MAX_CLIP_SECONDS = 20
_MIN_CLIP_SECONDS = 0.2
_SILERO_SAMPLES = 512
_SOUND_SPEEDS = (1, 0.6, 0.75, 0.88, 1.15, 1.35, 1.6)


@dataclass(frozen=True)
class Views:
    """`log_mel` is (views, frames, bands): the clip, its channel copies, then its voice copies."""

    log_mel: Halves
    voices: NDArray[np.int8]
    speech: Floats  # Silero VAD's probability for each step of the clip itself


def log_mel(samples: Floats) -> Halves:
    unit = samples / np.float32(acoustics.rms(samples))
    return np.asarray(np.log(mel.clip_mel_power(unit) + 1e-12), np.float16)


def read_speech(path: Path) -> Floats:
    samples = read_clip(path, MAX_CLIP_SECONDS)
    if len(samples) < _MIN_CLIP_SECONDS * SAMPLE_RATE:
        raise DataError(
            f"{path} is shorter than {_MIN_CLIP_SECONDS} s; remove it from the manifest"
        )
    return samples


class ViewMaker:
    def __init__(self, config: Config, sounds: Sequence[acoustics.Sound], cache: Path) -> None:
        self._data, self._seed, self._sounds = config.data, config.seed, sounds
        recipe = (
            mel.settings(),
            [digest(sound.path.read_bytes()) for sound in sounds],
            (self._seed, self._data.channel_views, self._data.voice_views),
            (self._data.rooms, self._data.synthetic_sounds),
        )
        self._folder = cache / f"views-{digest(repr(recipe).encode())}"

    def views(self, clip: Clip) -> Views:
        is_child = AgeGroups().name_of(clip.age) == CHILD
        key = digest(clip.path.read_bytes() + repr((clip.gender, is_child)).encode())
        record = cached(self._folder / f"{key}.npy", lambda: self._render(clip, is_child, key))
        return Views(record["log_mel"], record["voices"], record["speech"])

    def sounds(self) -> dict[str, list[Halves]]:
        """Log-mel frames of what is not speech, by kind."""
        kinds: dict[str, list[Halves]] = {}
        for index, sound in enumerate(tqdm(self._sounds, "sounds", disable=None)):
            if sound.kind != "loudspeaker_response":
                for speed in _SOUND_SPEEDS:
                    kinds.setdefault(sound.kind, []).append(self._recorded(index, speed))
        kinds["synthetic"] = list(cached(self._folder / "synthetic.npy", self._synthetic))
        return kinds

    def _recorded(self, index: int, speed: float) -> Halves:
        def render() -> Halves:
            rng = np.random.default_rng([self._seed, index, round(100 * speed)])
            samples = augment.change_speed(self._sounds[index].read(), speed)
            return log_mel(augment.change_channel(samples, self._around, rng, strength=0.4))

        return cached(self._folder / f"sound-{index}-{speed}.npy", render)

    def _synthetic(self) -> Halves:
        rng = np.random.default_rng([self._seed, 1])
        return np.stack([
            log_mel(augment.change_channel(synthetic_sound(rng), self._around, rng, strength=0.5))
            for _ in tqdm(range(self._data.synthetic_sounds), "synthetic sounds", disable=None)
        ])  # fmt: skip

    @cached_property
    def _around(self) -> Surroundings:
        return augment.surroundings(self._sounds, self._data.rooms, self._seed)

    @cached_property
    def _silero(self) -> Any:
        import torch

        threads = torch.get_num_threads()
        from silero_vad import load_silero_vad

        torch.set_num_threads(threads)  # the import sets it to one
        return load_silero_vad(sequence=True)

    def _render(self, clip: Clip, is_child: bool, key: str) -> NDArray[Any]:
        rng = np.random.default_rng([self._seed, int(key, 16)])
        samples = read_speech(clip.path)
        samples = samples * np.float32(0.7 / (np.abs(samples).max() + 1e-9))
        copies = [(samples, Voice.SAME)]
        for _ in range(self._data.channel_views):
            copies.append((augment.change_channel(samples, self._around, rng), Voice.SAME))
        for _ in range(self._data.voice_views):
            edited, voice = augment.change_voice(samples, clip.gender, is_child, rng)
            copies.append((augment.change_channel(edited, self._around, rng, strength=0.5), voice))
        mels = np.stack([log_mel(copy) for copy, _ in copies])
        speech = self._silero.audio_forward(samples)
        step_ends = (np.arange(len(samples) // mel.STEP_SAMPLES) + 1) * mel.STEP_SAMPLES
        speech = np.interp(step_ends, (np.arange(len(speech)) + 1) * _SILERO_SAMPLES, speech)
        layout = [
            ("log_mel", "f2", mels.shape),
            ("voices", "i1", (len(copies),)),
            ("speech", "f4", speech.shape),
        ]
        return np.array((mels, [voice for _, voice in copies], speech), layout)
