"""Audio at any rate, in chunks of any size, to mel power in whole blocks aligned to its start."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import soxr

from voicenet_edge.audio.pcm import SAMPLE_RATE, Floats, check_length
from voicenet_edge.features.mel import (
    BLOCK_SAMPLES,
    MEL_BANDS,
    OVERLAP_SAMPLES,
    STEP_SAMPLES,
    mel_power,
)


class Framer:
    """Holds less than one block of audio between calls."""

    def __init__(self, sample_rate: int, channels: int) -> None:
        self.sample_rate, self.channels = sample_rate, channels
        self._held = np.zeros((channels, OVERLAP_SAMPLES + BLOCK_SAMPLES), np.float32)
        self._count = 0
        self._resampler = None
        if sample_rate != SAMPLE_RATE:
            self._resampler = soxr.ResampleStream(sample_rate, SAMPLE_RATE, channels)

    def push(self, chunk: Floats, last: bool = False) -> tuple[Floats, int]:
        """The frames that a (frames, channels) chunk completes, and how many steps are real.

        The `last` chunk is padded to a whole block, and leaves the framer as new.
        """
        if self._resampler:
            chunk = self._resampler.resample_chunk(np.ascontiguousarray(chunk), last)
        if not self._count and len(chunk):
            self._held[:, :OVERLAP_SAMPLES] = chunk[0, :, None]  # not zero: DC would click
            self._count = OVERLAP_SAMPLES
        total = self._count + len(chunk)
        fresh = max(total - OVERLAP_SAMPLES, 0)
        if fresh < (STEP_SAMPLES if last else BLOCK_SAMPLES):
            self._held[:, self._count : total] = chunk.T
            self._count = total
            if last:
                self.clear()
            return np.empty((0, MEL_BANDS), np.float32), 0
        whole = fresh + -fresh % BLOCK_SAMPLES if last else fresh - fresh % BLOCK_SAMPLES
        audio = np.empty((self.channels, max(total, OVERLAP_SAMPLES + whole)), np.float32)
        audio[:, : self._count] = self._held[:, : self._count]
        audio[:, self._count : total] = chunk.T
        audio[:, total:] = audio[:, total - 1, None]
        # Channels add as power, not as waves, so that no phase between them can cancel a voice.
        power = mel_power(audio[0, : OVERLAP_SAMPLES + whole])
        for channel in audio[1:]:
            power += mel_power(channel[: OVERLAP_SAMPLES + whole])
        if last:
            self.clear()
        else:
            self._count = total - whole
            self._held[:, : self._count] = audio[:, whole:]
            self._held[:, self._count :] = 0
        audio.fill(0)
        return power, min(fresh, whole) // STEP_SAMPLES

    def clear(self) -> None:
        self._held.fill(0)
        self._count = 0
        if self._resampler:
            self._resampler.clear()


class Frames(NamedTuple):
    power: Floats  # whole blocks
    real_steps: int  # the rest is padding
    heard_seconds: float  # of audio, up to here
    is_last: bool  # of the recording, or of its part in one format


def framed(chunks: Iterable[tuple[int, Floats]]) -> Iterator[Frames]:
    """A whole recording, whose rate or channels may change partway."""
    framer, waiting, seconds = None, np.zeros((0, 1), np.float32), 0.0
    # One chunk behind the decoder, so that a short file takes a single pass through the network.
    for rate, chunk in chunks:
        changed = not framer or (framer.sample_rate, framer.channels) != (rate, chunk.shape[1])
        if framer:
            yield Frames(*framer.push(waiting, last=changed), seconds, changed)
        if changed:
            framer = Framer(rate, chunk.shape[1])
        waiting, seconds = chunk, seconds + len(chunk) / rate
        check_length(int(seconds), 1)
    if framer:
        yield Frames(*framer.push(waiting, last=True), seconds, True)
