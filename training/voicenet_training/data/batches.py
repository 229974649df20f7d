"""Random scenes of voices and other sounds. A batch depends on nothing but its index."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import Dataset, default_collate

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.corpus.acoustics import MUSICAL_KINDS
from voicenet_edge.features.mel import FRAMES_PER_STEP
from voicenet_edge.model import outputs
from voicenet_training.cache import Halves
from voicenet_training.config import Config
from voicenet_training.data.material import Material
from voicenet_training.data.scenes import Scene
from voicenet_training.data.targets import Targets
from voicenet_training.data.views import SYNTHETIC_MUSIC, SYNTHETIC_NOISE
from voicenet_training.data.voices import Edit

Rng = np.random.Generator

_SUNG = "sung speech"
_BANDS, _SONGS = ("music", SYNTHETIC_MUSIC), ("singing", _SUNG)
# How often each kind of sound is drawn, by itself and behind a voice. Any other kind has 1.
_ALONE = {"noise": 3, "vocal": 6, "music": 2, "singing": 3.5, _SUNG: 3.5, "babble": 0.1}
_BEHIND = {"noise": 5, "vocal": 0.5, "music": 2.5, _SUNG: 0.2, SYNTHETIC_NOISE: 2, "babble": 0.5}
_SHORTEST_STEPS = 8
_SPEECH_CHANCES = (0.2, 0.5)  # by Silero, that stand for none and for certainty


class Batch(NamedTuple):
    """The rows with a voice come first. `steps` and `step_targets` have more, without one."""

    steps: Tensor
    step_targets: dict[str, Tensor]  # by step head; NaN where there is none
    pooling: Tensor
    targets: dict[str, Tensor]  # the fields of `Targets`
    unedited: Tensor  # whether it is the clip's own voice
    teachers: list[Tensor]  # each one's steps
    taught: list[Tensor]  # and how far each of those counts


class _Crop(NamedTuple):
    scene: Scene
    targets: Targets
    edit: Edit
    source_steps: NDArray[np.intp]  # where in the clip each step comes from


class Batches(Dataset[Batch]):
    def __init__(self, material: Material, config: Config) -> None:
        self._material, self._config, self._length = material, config, config.crop_steps
        self._clip_shares = material.weights.cumsum()
        self._sounds: dict[str, list[tuple[int, int | None]]] = defaultdict(list)
        for index, kind in enumerate(material.sound_kinds):
            self._sounds[kind].append((index, None))
        for clip, edits in enumerate(material.edits):
            if Edit.SUNG in edits:
                self._sounds[_SUNG].append((clip, edits.index(Edit.SUNG)))

    def __getitem__(self, index: int) -> Batch:
        rng, config = np.random.default_rng([self._config.seed, index]), self._config
        silent = max(round(config.data.not_speech_share * config.batch), 1)
        rows = [self._voice_row(rng) for _ in range(config.batch - silent)]
        shown = [row[:2] for row in rows]
        shown += [self._shown(self._not_speech(rng), rng) for _ in range(silent)]
        return Batch(*default_collate(shown), *default_collate([row[2:] for row in rows]))

    def _voice_row(self, rng: Rng) -> tuple[Any, ...]:
        clip = self._draw_clip(rng)
        crop = self._crop(clip, rng)
        scene = self._with_background(self._in_company(crop, rng), rng)
        own_speech = crop.scene.speech * scene.own
        pooling = (own_speech > 0.5) * (rng.random(self._length) > 0.1) + 1e-3 * own_speech
        if rng.random() < 0.25:  # a stream's first answer rests on very little
            pooling *= np.cumsum(pooling) <= rng.integers(_SHORTEST_STEPS, self._length)
        is_unedited = crop.edit == Edit.NONE
        late = crop.source_steps - self._config.teacher.delay_steps
        teachers = [teacher[clip] for teacher in self._material.teachers]
        return (
            *self._shown(scene, rng),
            pooling.astype(np.float32),
            {name: np.float32(value) for name, value in vars(crop.targets).items()},
            np.float32(is_unedited),
            [_rows_at(steps, late) for steps in teachers],
            [own_speech * (is_unedited and len(steps) > 0) for steps in teachers],
        )

    def _shown(self, scene: Scene, rng: Rng) -> tuple[Floats, dict[str, Floats]]:
        if rng.random() < self._config.data.gate_share:
            scene = scene.gated(rng)
        is_speech = scene.speech > 0.5
        targets = {
            outputs.SPEECH: scene.speech,
            outputs.CUE: np.where(is_speech, scene.female, np.nan),
            outputs.OVERLAP: np.where(is_speech, scene.overlap, np.nan),
            outputs.MUSIC: scene.music,
        }
        return scene.steps(rng, self._config.data.colouring), targets

    def _draw_clip(self, rng: Rng) -> int:
        return int(self._clip_shares.searchsorted(rng.random() * self._clip_shares[-1]))

    def _crop(self, clip: int, rng: Rng) -> _Crop:
        data, material, length = self._config.data, self._material, self._length
        edits = material.edits[clip]
        edited = len(edits) - 1 - data.channel_views - (Edit.SUNG in edits)
        if edited and rng.random() < data.voice_share * edited / data.voice_views:
            view = 1 + data.channel_views + int(rng.integers(edited))
        else:
            is_clean = not data.channel_views or rng.random() < data.clean_share
            view = 0 if is_clean else 1 + int(rng.integers(data.channel_views))
        targets, pace = material.targets[clip].after(Edit(edits[view])), 1.0
        if rng.random() < data.pace_share:
            targets, pace = replace(targets, years=math.nan), rng.uniform(0.65, 1.2)
        speech = material.speech[clip]
        start = self._start(len(speech), rng)
        frames = start * FRAMES_PER_STEP + (np.arange(length * FRAMES_PER_STEP) * pace).astype(int)
        steps = frames[::FRAMES_PER_STEP] // FRAMES_PER_STEP
        power = _power_at(material.view(clip, view), frames)
        # Silero's doubts about short, sad or angry speech are not for the student to learn.
        sure = np.interp(_rows_at(speech, steps)[:, 0], _SPEECH_CHANCES, (0, 1)).astype(np.float32)
        scene = Scene.of_voice(power, sure, targets.female)
        if rng.random() < data.fragment_share:
            scene = scene.fragment(rng)
        return _Crop(scene, targets, Edit(edits[view]), steps)

    def _start(self, steps: int, rng: Rng) -> int:
        """Mostly inside a long clip, and anywhere around a short one."""
        spare, margin = steps - self._length, min(self._length, steps) // 4
        start = int(rng.integers(min(spare, 0) - margin, max(spare, 0) + margin + 1))
        return min(max(start, 0), spare) if spare >= 0 and rng.random() < 0.6 else start

    def _in_company(self, crop: _Crop, rng: Rng) -> Scene:
        """At times another voice joins it, or takes turns with it, or a sound does."""
        data, scene, length = self._config.data, crop.scene, self._length
        chance = rng.random()
        if chance >= data.overlap_share + data.dialogue_share + data.interruption_share:
            return scene
        edge = int(rng.integers(length // 6, 2 * length // 3))
        steps = slice(0, edge) if rng.random() < 0.7 else slice(length - edge, length)
        if chance >= data.overlap_share + data.dialogue_share:
            return scene.giving_way(self._not_speech(rng), steps, rng.uniform(-10, 30))
        for _ in range(3):  # mostly of the other gender
            other = self._crop(self._draw_clip(rng), rng)
            if abs(other.targets.female - crop.targets.female) > 0.5:
                break
        if chance < data.overlap_share:
            return scene.with_voice(other.scene, rng.uniform(-5, 5), rng)
        return scene.giving_way(other.scene, steps, rng.normal(0, 6))

    def _with_background(self, scene: Scene, rng: Rng) -> Scene:
        if rng.random() >= self._config.data.noise_share:
            return scene
        if rng.random() < 0.12:
            clips = rng.integers(len(self._material.edits), size=5)
            babble = sum(self._looped(self._material.view(clip, 0), rng) for clip in clips)
            return scene.over(Scene.of_sound(np.asarray(babble), False), rng.uniform(8, 30), rng)
        sound, snr_db = self._sound(self._kind(_BEHIND, rng), rng), rng.uniform(2, 30)
        return (scene.denoised if rng.random() < 0.15 else scene.over)(sound, snr_db, rng)

    def _not_speech(self, rng: Rng) -> Scene:
        kind = self._kind(_ALONE, rng)
        scene = self._sound(kind, rng, once=rng.random() < 0.8)
        if kind in _SONGS and rng.random() < 0.6:
            bands = [band for band in _BANDS if band in self._sounds] or [kind]
            scene = scene.over(self._sound(rng.choice(bands), rng), rng.uniform(-4, 12), rng)
        elif rng.random() < 0.4:
            scene = scene.over(self._sound(self._kind(_BEHIND, rng), rng), rng.uniform(2, 30), rng)
        return scene

    def _kind(self, weights: dict[str, float], rng: Rng) -> str:
        kinds = list(self._sounds)
        shares = np.cumsum([weights.get(kind, 1) for kind in kinds])
        return kinds[int(shares.searchsorted(rng.random() * shares[-1]))]

    def _sound(self, kind: str, rng: Rng, once: bool = False) -> Scene:
        """Looped; or else `once`, with silence around it as around a word."""
        index, view = self._sounds[kind][rng.integers(len(self._sounds[kind]))]
        log_mel = self._material.sounds[index] if view is None else self._material.view(index, view)
        is_music = kind in (*MUSICAL_KINDS, *_BANDS, *_SONGS)
        if not once:
            return Scene.of_sound(self._looped(log_mel, rng), is_music)
        start = self._start(len(log_mel) // FRAMES_PER_STEP, rng) * FRAMES_PER_STEP
        power = _power_at(log_mel, start + np.arange(self._length * FRAMES_PER_STEP))
        scene = Scene.of_sound(power, is_music)
        return replace(scene, music=scene.music * (power[::FRAMES_PER_STEP, 0] > 0))

    def _looped(self, log_mel: Halves, rng: Rng) -> Floats:
        frames = np.arange(self._length * FRAMES_PER_STEP)
        start = rng.integers(max(len(log_mel) - len(frames), 0) + 1)
        return _power_at(log_mel, (start + frames) % len(log_mel))


def _rows_at(rows: Halves, places: NDArray[np.intp], outside: float = 0) -> Floats:
    """`outside` stands in for the places that lie off either end."""
    inside = (places >= 0) & (places < len(rows))
    taken = np.full((len(places), rows.shape[1]), outside, np.float32)
    taken[inside] = torch.from_numpy(rows[places[inside]]).float().numpy()  # NumPy's cast is slow
    return taken


def _power_at(log_mel: Halves, frames: NDArray[np.intp]) -> Floats:
    return np.exp(_rows_at(log_mel, frames, -np.inf))
