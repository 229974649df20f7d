"""The paper's features of a clip: dominant frequencies, MFCCs, and wav2vec2's pooled layers."""

from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from voicenet_edge.audio.pcm import SAMPLE_RATE, Floats
from voicenet_training.cache import cached, code_digest, digest
from voicenet_training.data.clips import read_speech
from voicenet_training.teachers.teacher import Teacher, load_teacher, weights_digest

_WINDOW_SAMPLES = SAMPLE_RATE // 5
_FREQUENCIES = 20  # those of the paper's example, a clip of 4 s
_LOWEST_HZ, _HIGHEST_HZ, _MAINS_HZ = 20, 280, 50


def dominant_frequencies(samples: Floats) -> Floats:
    """The peak of each 200 ms that lies in range and is not mains hum; repeated if too few."""
    windows = samples[: len(samples) - len(samples) % _WINDOW_SAMPLES].reshape(-1, _WINDOW_SAMPLES)
    hertz = np.abs(np.fft.rfft(windows)).argmax(1) * (SAMPLE_RATE / _WINDOW_SAMPLES)
    kept = hertz[(hertz >= _LOWEST_HZ) & (hertz <= _HIGHEST_HZ) & (np.abs(hertz - _MAINS_HZ) > 5)]
    return np.resize(kept, _FREQUENCIES).astype(np.float32)


class LayerMeans:
    """Each layer's output, averaged over a clip and kept on disk. Row 0 is the first's input."""

    def __init__(self, name: str, cache: Path, device: torch.device) -> None:
        self._name, self._device = name, device
        self.folder = cache / f"means-{digest(code_digest(__name__), weights_digest(name))}"

    @cached_property
    def _teacher(self) -> Teacher:
        return load_teacher(self._name, self._device)

    def __call__(self, path: Path) -> Floats:
        means = cached(
            self.folder / f"{digest(path)}.npy",
            lambda: self._teacher.states(read_speech(path)).mean(1).half().cpu().numpy(),
        )
        return means.astype(np.float32)
