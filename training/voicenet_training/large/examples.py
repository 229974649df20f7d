"""What the second network learns from: windows of speech, and a larger teacher's view of each."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale
from torch.utils.data import Dataset
from tqdm import tqdm

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.corpus.acoustics import Sound
from voicenet_edge.corpus.manifest import Clip
from voicenet_edge.errors import DataError
from voicenet_edge.features.framer import frames_of
from voicenet_edge.features.mel import STEP_SECONDS, STEP_WIDTH
from voicenet_edge.model.backends import load_backend
from voicenet_edge.model.bundle import Bundle
from voicenet_edge.pipeline.recording import pool_recording
from voicenet_training.cache import Packed, code_digest, digest
from voicenet_training.config import LargeConfig
from voicenet_training.data import channels
from voicenet_training.data.clips import read_speech
from voicenet_training.data.targets import sampling_weights, targets_of
from voicenet_training.teachers.probes import with_probes
from voicenet_training.teachers.teacher import TeacherStates

_LENGTHS = (20, 35, 45, 50)  # in steps: a window can end early, at a pause
_SHORTEST_STEPS = 30  # of speech, in a clip that is learned from
_FEWEST_AGES = 4


class WindowCutter:
    """Cuts windows just as the runtime does, with the small model to find the speech."""

    def __init__(self, small: Bundle) -> None:
        self._networks, self._tuning = load_backend("onnx", small, 1), small.tuning

    def __call__(self, samples: Floats) -> list[Floats]:
        found = []

        def keep(steps: Floats) -> float:
            found.append(steps.copy())
            return 0

        self._networks.age_window = keep
        pool_recording(frames_of(samples), self._networks, self._tuning)
        return found


def speech_of(
    clips: Sequence[Clip], sounds: Sequence[Sound], small: Bundle, config: LargeConfig, cache: Path
) -> tuple[Packed, Packed]:
    """Each clip's steps of speech, as recorded and through another room, noise or codec."""
    cut = WindowCutter(small)
    files = [clip.path for clip in clips] + [sound.path for sound in sounds]
    key = digest(code_digest(__name__), small.checksums, config.seed, config.data.rooms, *files)

    def recorded() -> Iterator[Floats]:
        for clip in tqdm(clips, "windows", disable=None):
            yield read_speech(clip.path)

    def changed() -> Iterator[Floats]:
        rng = np.random.default_rng(config.seed)
        around = channels.surroundings(sounds, config.data.rooms, config.seed)
        for samples in recorded():
            yield channels.change_channel(samples, around, rng)

    def packed(name: str, versions: Iterator[Floats]) -> Packed:
        none = np.zeros((0, STEP_WIDTH), np.float32)
        steps = (np.concatenate([none, *cut(samples)]) for samples in versions)
        return Packed(cache / f"windows-{key}" / f"{name}.f16", STEP_WIDTH, steps)

    return packed("recorded", recorded()), packed("changed", changed())


class Batch(NamedTuple):
    steps: Floats
    targets: Floats  # the scaled years, and then any of the teacher's components
    weights: Floats


class Examples(Dataset[Batch]):
    """Random windows with the teacher's targets. A batch depends on nothing but its index."""

    def __init__(
        self,
        clips: Sequence[Clip],
        speech: tuple[Packed, Packed],
        teacher: TeacherStates,
        config: LargeConfig,
    ) -> None:
        self._speech, self._config, ages = speech, config, config.age_groups
        lengths = np.array([len(speech[0][n]) for n in range(len(clips))])
        is_grown = np.array([not targets_of(clip, ages, True).child > 0.5 for clip in clips])
        self._clips = np.flatnonzero(is_grown & (lengths >= _SHORTEST_STEPS)).tolist()
        clips, seconds = [clips[n] for n in self._clips], lengths[self._clips] * STEP_SECONDS
        own = [replace(targets_of(clip, ages, True), female=np.nan) for clip in clips]
        if sum(not np.isnan(target.years) for target in own) < _FEWEST_AGES:
            raise DataError("the large model needs clips with ages, and 2 s of speech in each")
        summaries = np.stack([
            teacher.steps(clip.path).mean(0, np.float32)
            for clip in tqdm(clips, "teacher", disable=None)
        ])  # fmt: skip
        self._weights = sampling_weights(clips, seconds, ages, config.data.balance)
        blended = with_probes(own, clips, summaries, seconds, self._weights, config)
        count = min(config.teacher.components, len(clips) - 1, summaries.shape[1])
        voices = PCA(count, whiten=True, svd_solver="full").fit_transform(scale(summaries))
        self._targets = np.c_[[t.years for t in blended], voices].astype("f4")
        self._weights *= ~np.isnan(self._targets[:, 0])
        self._labels = np.array([target.years for target in own], np.float32)
        self._label_weights = sampling_weights(clips, seconds, ages, config.large.balance).astype(
            "f4"
        )

    def __getitem__(self, index: int) -> Batch:
        rng, config = np.random.default_rng([self._config.seed, index]), self._config
        shares, length = self._weights / self._weights.sum(), int(rng.choice(_LENGTHS))
        rows = rng.choice(len(shares), config.batch, p=shares)
        windows = [
            self._window(n, rng.random() < config.data.clean_share, length, rng) for n in rows
        ]
        return Batch(np.stack(windows), self._targets[rows], np.ones(len(rows), np.float32))

    def labelled(self) -> Iterator[Batch]:
        """Each clip that has an age of its own, once as recorded and once changed."""
        rng, known = (
            np.random.default_rng(self._config.seed),
            np.flatnonzero(~np.isnan(self._labels)),
        )
        for rows in np.array_split(known, len(known) // self._config.batch + 1):
            for is_clean in (True, False):
                windows = np.stack([self._window(n, is_clean, max(_LENGTHS), rng) for n in rows])
                yield Batch(windows, self._labels[rows, None], self._label_weights[rows])

    def _window(
        self, row: np.intp, is_clean: bool, length: int, rng: np.random.Generator
    ) -> Floats:
        recorded, changed = (version[self._clips[row]] for version in self._speech)
        steps = recorded if is_clean or len(changed) < _SHORTEST_STEPS else changed
        start = rng.integers(max(len(steps) - length, 0) + 1)
        return steps.take(range(start, start + length), 0, mode="wrap").astype(np.float32)
