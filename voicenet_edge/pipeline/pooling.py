"""Sums over the speech in each block. Any set of blocks adds up to one input of the classifier."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.features.mel import MEL_BANDS, STEP_WIDTH, STEPS_PER_BLOCK
from voicenet_edge.model import outputs
from voicenet_edge.model.bundle import Tuning

VARIANCE_FLOOR = 1e-3
PAUSE_BLOCKS = 3  # 0.6 s without speech ends an utterance

# The columns of a row of sums. The log-mel step, the embedding and its square follow them.
COUNT, EVIDENCE, CUE, OVERLAP, WINDOW_WEIGHT, WINDOW_YEARS = range(6)
WINDOW = slice(WINDOW_WEIGHT, WINDOW_YEARS + 1)
_MEL = slice(WINDOW.stop, WINDOW.stop + STEP_WIDTH)


class Blocks(NamedTuple):
    sums: Floats  # (blocks, columns)
    speech: NDArray[np.bool_]  # (blocks, steps)
    music_logits: Floats | None  # for each step, where the encoder has that head


def sum_blocks(
    steps: Floats, embedding: Floats, logits: Floats, real_steps: int, tuning: Tuning
) -> Blocks:
    """Steps after the first `real_steps` are padding."""
    heads = outputs.by_step_head(
        np.maximum(np.minimum(logits, tuning.surest_step), -tuning.surest_step)
    )
    speech = heads[outputs.SPEECH] > 0
    speech[real_steps:] = False
    width = embedding.shape[1]
    values = np.empty((len(steps), _MEL.stop + 2 * width), np.float32)
    values[:, COUNT] = 1
    values[:, EVIDENCE] = heads[outputs.SPEECH] - tuning.lukewarm_step
    values[:, EVIDENCE] -= tuning.musical_doubt * (heads.get(outputs.MUSIC, 0) > 0)
    values[:, CUE] = heads[outputs.CUE]
    least = math.log(tuning.overlap_chance / (1 - tuning.overlap_chance))
    values[:, OVERLAP] = heads.get(outputs.OVERLAP, least) > least
    values[:, WINDOW] = 0
    values[:, _MEL] = steps
    values[:, _MEL.stop : -width] = embedding
    np.square(embedding, out=values[:, -width:])
    speech = speech.reshape(-1, STEPS_PER_BLOCK)
    sums = speech[:, None].astype(np.float32) @ values.reshape(len(speech), STEPS_PER_BLOCK, -1)
    return Blocks(sums[:, 0], speech, heads.get(outputs.MUSIC))


def block_means(rows: NDArray[np.floating]) -> NDArray[np.floating]:
    """For each row of sums, the mean log-mel step and embedding."""
    return rows[:, _MEL.start : (_MEL.stop + rows.shape[1]) // 2] / rows[:, COUNT, None]


def voice_points(
    rows: NDArray[np.floating], voice_space: Floats | None, tuning: Tuning
) -> NDArray[np.floating]:
    """For each row of sums, a point that lies near those of the same voice."""
    cue = tuning.change_cue_weight * rows[:, CUE, None] / rows[:, COUNT, None]
    others = [] if voice_space is None else [block_means(rows) @ voice_space]
    return np.hstack([cue, *others])


def statistics(sums: NDArray[np.floating]) -> Floats:
    """The mean log-mel frame, then the embedding's mean and deviation, from one row of sums."""
    means = sums / sums[COUNT]
    mel = (means[_MEL][:MEL_BANDS] + means[_MEL][MEL_BANDS:]) / 2
    mean, square = means[_MEL.stop :].reshape(2, -1)
    deviation = np.sqrt(np.maximum(square - mean * mean, 0) + VARIANCE_FLOOR)
    return np.concatenate([mel, mean, deviation], dtype=np.float32)
