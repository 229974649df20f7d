"""Audio at any rate, in chunks of any size, to mel power in whole blocks aligned to its start."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import soxr

from voicenet_edge.audio.chunks import Chunk
from voicenet_edge.audio.pcm import SAMPLE_RATE, Floats
from voicenet_edge.features.mel import (
    BLOCK_SAMPLES,
    MEL_BANDS,
    OVERLAP_SAMPLES,
    STEP_SAMPLES,
    STEP_SECONDS,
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
        """Each channel's frames that a (frames, channels) chunk completes, and the real steps.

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
            return np.empty((self.channels, 0, MEL_BANDS), np.float32), 0
        whole = fresh + -fresh % BLOCK_SAMPLES if last else fresh - fresh % BLOCK_SAMPLES
        audio = np.empty((self.channels, max(total, OVERLAP_SAMPLES + whole)), np.float32)
        audio[:, : self._count] = self._held[:, : self._count]
        audio[:, self._count : total] = chunk.T
        audio[:, total:] = audio[:, total - 1, None]
        each = [mel_power(channel[: OVERLAP_SAMPLES + whole]) for channel in audio]
        power = np.stack(each) if len(each) > 1 else each[0][None]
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


def together(by_channel: Floats) -> Floats:
    """Channels add as power, not as waves, so that no phase between them can cancel a voice."""
    power: Floats = np.add.reduce(by_channel) if len(by_channel) > 1 else by_channel[0]
    return power


class Frames(NamedTuple):
    by_channel: Floats  # (channels, frames, bands), in whole blocks
    real_steps: int  # the rest is padding
    start: float  # in seconds, as a player shows them
    end: float  # of the audio that has been read
    is_last: bool  # of the recording, or before a gap or a change of format

    @property
    def power(self) -> Floats:
        return together(self.by_channel)


def framed(chunks: Iterable[Chunk]) -> Iterator[Frames]:
    """A whole recording, whose rate or channels may change partway."""
    framer, waiting, start, end = None, np.zeros((0, 1), np.float32), 0.0, 0.0
    # One chunk behind the decoder, so that a short file takes a single pass through the network.
    for rate, samples, gap in chunks:
        form = rate, samples.shape[1]
        is_break = not framer or gap > 0 or (framer.sample_rate, framer.channels) != form
        if framer:
            yield (frames := Frames(*framer.push(waiting, last=is_break), start, end, is_break))
            start += frames.real_steps * STEP_SECONDS
        if is_break:
            framer, start = Framer(*form), end + gap
        waiting, end = samples, end + gap + len(samples) / rate
    if framer:
        yield Frames(*framer.push(waiting, last=True), start, end, True)
