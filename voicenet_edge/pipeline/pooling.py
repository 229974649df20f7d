"""Sums over the speech in each block. Any set of blocks adds up to one input of the classifier."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.features.mel import MEL_BANDS, STEP_WIDTH, STEPS_PER_BLOCK

VARIANCE_FLOOR = 1e-3

# The columns of a row of sums. The log-mel step, the embedding and its square follow them.
COUNT, EVIDENCE, CUE = range(3)
_MEL = slice(3, 3 + STEP_WIDTH)
# No single step is surer than this, so that evidence takes time to build.
_SUREST = 4.0
# A step less sure than this counts against its utterance: noises are lukewarm throughout.
_LUKEWARM = 1.0


class Blocks(NamedTuple):
    sums: Floats  # (blocks, columns)
    speech: NDArray[np.bool_]  # (blocks, steps)


def sum_blocks(steps: Floats, embedding: Floats, logits: Floats, real_steps: int) -> Blocks:
    """Steps after the first `real_steps` are padding. `logits` are speech, then the gender cue."""
    speech = logits[:, 0] > 0
    speech[real_steps:] = False
    width = embedding.shape[1]
    values = np.empty((len(steps), _MEL.stop + 2 * width), np.float32)
    values[:, COUNT] = 1
    values[:, EVIDENCE : CUE + 1] = np.maximum(np.minimum(logits, _SUREST), -_SUREST)
    values[:, EVIDENCE] -= _LUKEWARM
    values[:, _MEL] = steps
    values[:, _MEL.stop : -width] = embedding
    np.square(embedding, out=values[:, -width:])
    speech = speech.reshape(-1, STEPS_PER_BLOCK)
    sums = speech[:, None].astype(np.float32) @ values.reshape(len(speech), STEPS_PER_BLOCK, -1)
    return Blocks(sums[:, 0], speech)


def block_means(rows: Floats) -> Floats:
    """For each row of sums, the mean log-mel step and embedding."""
    return rows[:, _MEL.start : (_MEL.stop + rows.shape[1]) // 2] / rows[:, COUNT, None]


def statistics(sums: NDArray[np.floating]) -> Floats:
    """The mean log-mel frame, then the embedding's mean and deviation, from one row of sums."""
    means = sums / sums[COUNT]
    mel = (means[_MEL][:MEL_BANDS] + means[_MEL][MEL_BANDS:]) / 2
    mean, square = means[_MEL.stop :].reshape(2, -1)
    deviation = np.sqrt(np.maximum(square - mean * mean, 0) + VARIANCE_FLOOR)
    return np.concatenate([mel, mean, deviation], dtype=np.float32)
