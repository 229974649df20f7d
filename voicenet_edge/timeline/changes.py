"""Where the voice changes in a run of speech: the cheapest partition of its blocks."""

import numpy as np

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.features.mel import STEPS_PER_BLOCK
from voicenet_edge.model.bundle import Tuning
from voicenet_edge.pipeline.pooling import COUNT, voice_points

_SHORTEST_BLOCKS = 4


def turn_starts(rows: Floats, voice_space: Floats | None, tuning: Tuning) -> list[int]:
    """The first row of each turn. Without a `voice_space`, only a change of gender shows."""
    count = len(rows)
    if count < 2 * _SHORTEST_BLOCKS:
        return [0]
    voices = voice_points(rows, voice_space, tuning)
    weights = rows[:, COUNT, None].astype(np.float64) / STEPS_PER_BLOCK
    sums = np.vstack([np.zeros(voices.shape[1]), (voices * weights).cumsum(0)])
    sizes = np.cumulative_sum(weights[:, 0], include_initial=True)
    products = sums @ sums.T
    norms = products.diagonal()
    # explained[end, start]: how much of the scatter one mean over those rows accounts for.
    explained = (norms[:, None] + norms - 2 * products) / (np.abs(sizes[:, None] - sizes) + 1e-9)
    best, start_of = np.full(count + 1, -np.inf), [0] * (count + 1)
    best[0] = 0
    for end in range(_SHORTEST_BLOCKS, count + 1):
        latest = end - _SHORTEST_BLOCKS + 1
        scores = best[:latest] + explained[end, :latest]
        start_of[end] = int(scores.argmax())
        best[end] = scores[start_of[end]] - tuning.change_penalty
    starts = [start_of[count]]
    while starts[-1]:
        starts.append(start_of[starts[-1]])
    return starts[::-1]
