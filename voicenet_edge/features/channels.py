"""Which channels need a spectrum of their own. Waves are never added, so no phase can cancel."""

import numpy as np
from numpy.typing import NDArray

from voicenet_edge.audio.pcm import Floats

_PROBES = 400  # samples of a block that are compared
_OWN_SHARE = 0.016  # of a channel's energy, 18 dB under it: any more is a sound of its own


def copies(blocks: Floats) -> tuple[NDArray[np.intp], Floats]:
    """For (channels, blocks, samples): whose spectrum serves for each, and times what.

    That is the block's loudest channel for one that is only a copy of it, at any gain or in
    opposite phase, and for a dead one. Both results are (channels, blocks).
    """
    channels, count, samples = blocks.shape
    stride = samples // _PROBES | 1  # odd, so that it does not keep step with a hum
    # Differences over half a millisecond, so that no shared offset or rumble outweighs a voice.
    probes = blocks[:, :, stride::stride] - blocks[:, :, :-stride:stride]
    energy = np.einsum("cbs,cbs->cb", probes, probes).astype(np.float64)
    loudest, each = energy.argmax(0), np.arange(count)
    shared = np.einsum("cbs,bs->cb", probes, probes[loudest, each]).astype(np.float64)
    most = energy[loudest, each]
    is_copy = shared * shared >= (1 - _OWN_SHARE) * energy * most
    is_copy &= most > 0
    gains = np.divide(energy, most, np.ones(energy.shape, np.float32), where=is_copy)
    return np.where(is_copy, loudest, np.arange(channels)[:, None]), gains
