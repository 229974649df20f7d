"""Random crops with a background and a microphone's colouring. A batch depends on its index."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import default_collate

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.features import mel
from voicenet_edge.features.mel import FRAMES_PER_STEP, MEL_BANDS
from voicenet_edge.labels import AgeGroups
from voicenet_training.config import Config
from voicenet_training.data.augment import Voice
from voicenet_training.data.targets import Labels
from voicenet_training.data.views import Halves, Views
from voicenet_training.teachers.distillation import Lesson

_NOT_SPEECH_SHARE = 0.14
_KIND_WEIGHTS = {"noise": 4, "music": 3, "synthetic": 3, "babble": 0.2}
_SHORTEST_STEPS = 10
_RIPPLES = mel.dct_basis().T[1:9] * np.sqrt(MEL_BANDS / 2)  # cosines of unit height
_CENTRES_HZ = mel.band_edges_hz()[1:-1]


@dataclass(frozen=True)
class Material:
    """Everything that batches are cut from; the first four run parallel, one entry a clip."""

    views: Sequence[Views]
    labels: Sequence[Labels]
    weights: NDArray[np.float64]
    lesson: Lesson | None  # none in fine-tuning
    sounds: Mapping[str, Sequence[Halves]]
    ages: AgeGroups


class Batch(NamedTuple):
    """The rows with a voice come first. `steps` and `speech` have further rows without one."""

    steps: Tensor
    speech: Tensor
    pooling: Tensor
    teacher: Tensor
    unedited: Tensor  # whether the teacher heard this same voice
    gender: Tensor
    age: Tensor
    possible_ages: Tensor


class Batches:
    def __init__(self, material: Material, config: Config) -> None:
        self._material, self._config = material, config
        self._frames = config.crop_steps * FRAMES_PER_STEP
        self._kinds = sorted(material.sounds)
        weights = np.array([_KIND_WEIGHTS.get(kind, 1) for kind in self._kinds])
        self._kind_shares = np.cumsum(weights / weights.sum())

    def __getitem__(self, index: int) -> Batch:
        rng = np.random.default_rng([self._config.seed, index])
        silent = max(round(_NOT_SPEECH_SHARE * self._config.batch), 1)
        weights = self._material.weights
        clips = rng.choice(len(weights), self._config.batch - silent, p=weights)
        voiced = Batch(*default_collate([self._voice(clip, rng) for clip in clips]))
        steps = torch.from_numpy(np.stack([self._not_speech(rng) for _ in range(silent)]))
        return voiced._replace(
            steps=torch.cat([voiced.steps, steps]),
            speech=torch.cat([voiced.speech, torch.zeros(steps.shape[:2])]),
        )

    def _voice(self, clip: int, rng: np.random.Generator) -> list[Floats]:
        data, length = self._config.data, self._config.crop_steps
        views = self._material.views[clip]
        if data.voice_views and rng.random() < data.voice_share:
            view = 1 + data.channel_views + int(rng.integers(data.voice_views))
        else:
            clean = not data.channel_views or rng.random() < data.clean_share
            view = 0 if clean else 1 + int(rng.integers(data.channel_views))
        spare, margin = len(views.speech) - length, length // 4
        start = int(rng.integers(min(spare, 0) - margin, max(spare, 0) + margin + 1))
        if spare >= 0 and rng.random() < 0.6:
            start = min(max(start, 0), spare)
        power = _power(views.log_mel[view], start * FRAMES_PER_STEP, self._frames)
        speech = _window(views.speech, start, length)
        if rng.random() < data.noise_share:
            is_babble = rng.random() < 0.15
            sound = self._babble(rng) if is_babble else self._sound(rng)
            power = _mix(power, sound, rng.uniform(7 if is_babble else 2, 30))
        pooling = (speech > 0.5) * (rng.random(length) > 0.1) + 1e-3 * speech
        if rng.random() < 0.25:  # a stream's first answer rests on very little
            pooling *= np.cumsum(pooling) <= rng.integers(_SHORTEST_STEPS, length)
        voice = Voice(views.voices[view])
        labels = self._material.labels[clip].after(voice, self._material.ages)
        lesson = self._material.lesson
        taught = lesson.steps[clip] if lesson else np.zeros((0, 0))
        row = (
            _finish(power, rng, data.colouring),
            speech,
            pooling,
            _window(taught, start - self._config.teacher.delay_steps, length),
            voice == Voice.SAME,
            labels.gender,
            labels.age,
            labels.possible_ages,
        )
        return [np.asarray(part, np.float32) for part in row]

    def _not_speech(self, rng: np.random.Generator) -> Floats:
        power = self._sound(rng)
        if rng.random() < 0.3:
            power = _mix(power, self._sound(rng), rng.uniform(0, 20))
        if rng.random() < 0.25:  # digital silence before or after it
            edge = rng.integers(self._frames)
            power[slice(edge) if rng.random() < 0.5 else slice(edge, None)] = 0
        return _finish(power, rng, 1.5)

    def _sound(self, rng: np.random.Generator) -> Floats:
        sounds = self._material.sounds[
            self._kinds[np.searchsorted(self._kind_shares, rng.random())]
        ]
        return self._looped(sounds[int(rng.integers(len(sounds)))], rng)

    def _babble(self, rng: np.random.Generator) -> Floats:
        views = self._material.views
        talkers = [views[clip].log_mel[0] for clip in rng.integers(len(views), size=5)]
        return np.asarray(sum(self._looped(talker, rng) for talker in talkers))

    def _looped(self, log_mel: Halves, rng: np.random.Generator) -> Floats:
        start = rng.integers(max(len(log_mel) - self._frames, 0) + 1)
        return _exp(log_mel.take(start + np.arange(self._frames), 0, mode="wrap"))


def _exp(log_mel: Halves) -> Floats:
    return torch.from_numpy(log_mel).float().exp_().numpy()  # NumPy is slow with halves


def _window(rows: NDArray[np.floating], start: int, length: int) -> Floats:
    """`length` rows from `start`, with zeros where that runs off either end."""
    window = np.zeros((length, *rows.shape[1:]), np.float32)
    inside = rows[max(start, 0) : max(start + length, 0)]
    window[max(-start, 0) :][: len(inside)] = torch.from_numpy(inside).float().numpy()
    return window


def _power(log_mel: Halves, start: int, length: int) -> Floats:
    first = max(start, 0)
    return _window(_exp(log_mel[first : max(start + length, 0)]), start - first, length)


def _mix(power: Floats, sound: Floats, snr_db: float) -> Floats:
    return power + sound * np.float32(power.mean() / (sound.mean() + 1e-12) / 10 ** (snr_db / 10))


def _finish(power: Floats, rng: np.random.Generator, colouring: float) -> Floats:
    """Colours the sound as some microphone would, and normalises it as the runtime does."""
    gain = np.ones(MEL_BANDS)
    if rng.random() < 0.7:
        gain = np.exp(colouring * (rng.normal(size=8) / np.arange(1, 9) ** 0.7) @ _RIPPLES)
    if rng.random() < 0.2:
        gain /= 1 + (rng.uniform(60, 400) / _CENTRES_HZ) ** rng.choice([4, 8])
    if rng.random() < 0.15:
        gain /= 1 + (_CENTRES_HZ / rng.uniform(3000, 7500)) ** rng.choice([8, 60])
    return mel.normalise(power * gain.astype(np.float32))[0]
