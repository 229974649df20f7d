"""Whether two channels are the sides of a call, or one sound in stereo."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.features.framer import Frames, gathered
from voicenet_edge.features.mel import STEP_WIDTH

_WINDOW_STEPS = 400  # 16 s, and up to one more pass
_LOUD = 0.01  # of a side's loudest step
_MOST_LEAK = 0.01  # of a side's energy in the other channel, when it speaks alone
_MOST_SHARED = 0.25  # of the mel power, in both channels at once
_LEAK_MARGIN, _HIGHEST_GATE = 30, 0.15
_ECHO_STEPS = 8
_QUIET = 1e-3  # a window so far under the loudest one shows nothing of the voices


def with_sides(frames: Iterable[Frames]) -> Iterator[tuple[Frames, bool]]:
    """Each with whether its channels are sides. If so, what leaks between them is taken out."""
    is_call, loudest = False, 0.0
    for window in gathered(frames, _WINDOW_STEPS):
        if len(window.by_channel) != 2 or not window.real_steps:
            yield window, is_call and len(window.by_channel) == 2
            continue
        steps = window.by_channel.reshape(2, -1, STEP_WIDTH)
        energy = steps.sum(2)
        leaks = [_leak(own, other) for own, other in (energy, energy[::-1])]
        loudest = max(loudest, peak := float(energy.max()))
        if peak > _QUIET * loudest:
            shared = np.minimum(*steps).sum() / np.maximum(*steps).sum()
            is_call = bool(shared < _MOST_SHARED and (is_call or max(leaks) < _MOST_LEAK))
        if is_call:
            padded = np.pad(energy, ((0, 0), (_ECHO_STEPS, 0)))
            recent = sliding_window_view(padded, _ECHO_STEPS + 1, axis=1).max(2)
            gates = np.minimum(np.multiply(leaks, _LEAK_MARGIN), _HIGHEST_GATE)[:, None] * recent
            steps *= (energy >= gates[::-1])[:, :, None]
        yield window, is_call


def _leak(own: Floats, other: Floats) -> float:
    """The other channel's share of this one's energy, at the moments when that is least."""
    speaking = (own > _LOUD * own.max()) & (own >= other) & (own > _QUIET * other.max())
    return float(np.quantile(other[speaking] / own[speaking], 0.2)) if speaking.any() else 0.0
