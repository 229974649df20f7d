"""The directions in which speakers differ more than one speaker's sounds do, for `segment`."""

import io
from collections.abc import Iterable

import numpy as np
from scipy.linalg import eigh

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.features.framer import frames_of
from voicenet_edge.features.mel import STEPS_PER_BLOCK
from voicenet_edge.model.backends import Backend
from voicenet_edge.model.bundle import Tuning
from voicenet_edge.pipeline.pooling import COUNT, block_means
from voicenet_edge.pipeline.recording import pool_by_block

_DIRECTIONS, _FEWEST_SPEAKERS = 24, 50
_WINDOW_BLOCKS = 4
_SHRINKAGE = 0.01
_TURN_BLOCKS = 10  # a direction is weighted by how well so much speech places a voice along it


def fit_voice_space(networks: Backend, tuning: Tuning, clips: Iterable[Floats]) -> bytes | None:
    """Linear discriminant analysis, as a `.npy` file. Each clip is another speaker's."""
    voices, offsets = [], []
    for samples in clips:
        rows = _speech_rows(networks, tuning, samples)
        if len(rows) >= 2 * _WINDOW_BLOCKS:
            windows = np.add.reduceat(
                rows, np.arange(0, len(rows) - _WINDOW_BLOCKS + 1, _WINDOW_BLOCKS)
            )
            voices.append(block_means(rows.sum(0, keepdims=True))[0])
            blocks = windows[:, COUNT, None] / STEPS_PER_BLOCK * len(windows) / (len(windows) - 1)
            offsets.append((block_means(windows) - voices[-1]) * np.sqrt(blocks))
    if len(voices) < _FEWEST_SPEAKERS:
        return None
    within = np.cov(np.concatenate(offsets).T)
    within += _SHRINKAGE * np.diag(within.diagonal() + 1e-3 * within.diagonal().mean())
    ratios, directions = (
        part[..., -_DIRECTIONS:] for part in eigh(np.cov(voices, rowvar=False), within)
    )
    trust = 1 - 1 / (1 + _TURN_BLOCKS * ratios.clip(min=0))
    np.save(file := io.BytesIO(), (directions * np.sqrt(trust / trust.sum())).astype(np.float32))
    return file.getvalue()


def _speech_rows(networks: Backend, tuning: Tuning, samples: Floats) -> Floats:
    _, blocks = pool_by_block(frames_of(samples), networks, tuning)
    return np.array(list(blocks.values()))
