"""Audio at any rate, in chunks of any size, to mel power in whole blocks aligned to its start."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from voicenet_edge.audio.chunks import Chunk
from voicenet_edge.audio.pcm import SAMPLE_RATE, Floats
from voicenet_edge.features.channels import copies
from voicenet_edge.features.mel import (
    FRAMES_PER_STEP,
    HOP_SAMPLES,
    MEL_BANDS,
    STEP_SECONDS,
    analysis,
)

_HIGHEST_OWN_RATE = 48_000  # over it, resampling is the cheaper way
_PASS_STEPS = 200  # each pass through the network has a fixed cost, so it takes 8 s at once


class Framer:
    """Holds less than one block of audio between calls.

    Unless the channels are wanted `apart`, one that is only a copy borrows another's spectrum.
    """

    def __init__(self, sample_rate: int, channels: int, apart: bool = False) -> None:
        self.sample_rate, self.channels = sample_rate, channels
        self._borrows, self._resampler = channels > 1 and not apart, None
        if sample_rate > _HIGHEST_OWN_RATE or sample_rate * HOP_SAMPLES % SAMPLE_RATE:
            import soxr

            self._resampler = soxr.ResampleStream(sample_rate, SAMPLE_RATE, channels)
        self._analysis = analysis(SAMPLE_RATE if self._resampler else sample_rate)
        self._held = np.zeros((channels, self._analysis.overlap + self._analysis.block), np.float32)
        self._count = 0
        self._nothing = np.empty((channels, 0, MEL_BANDS), np.float32), 0

    def push(self, chunk: Floats, last: bool = False) -> tuple[Floats, int]:
        """Each channel's frames that a (frames, channels) chunk completes, and the real steps.

        The `last` chunk is padded to a whole block, and leaves the framer as new.
        """
        if self._resampler:
            chunk = self._resampler.resample_chunk(np.ascontiguousarray(chunk), last)
        overlap, block = self._analysis.overlap, self._analysis.block
        if not self._count and len(chunk):
            self._held[:, :overlap] = chunk[0, :, None]  # not zero: DC would click
            self._count = overlap
        total, step = self._count + len(chunk), FRAMES_PER_STEP * self._analysis.hop
        fresh = max(total - overlap, 0)
        if fresh < (step if last else block):
            self._held[:, self._count : total] = chunk.T
            self._count = total
            if last:
                self.clear()
            return self._nothing
        whole = fresh + -fresh % block if last else fresh - fresh % block
        audio = np.empty((self.channels, max(total, overlap + whole)), np.float32)
        audio[:, : self._count] = self._held[:, : self._count]
        audio[:, self._count : total] = chunk.T
        if last:
            audio[:, total:] = audio[:, total - 1, None]
            self.clear()
        else:
            self._count = total - whole
            self._held[:, : self._count] = audio[:, whole:]
            self._held[:, self._count :] = 0
        power = self._power(audio, whole // block)
        audio.view(np.uint8).fill(0)  # bytes are the fastest to fill
        return power.reshape(self.channels, -1, MEL_BANDS), min(fresh, whole) // step

    def _power(self, audio: Floats, blocks: int) -> Floats:
        frames = self._analysis.frames(audio, blocks)
        if not self._borrows:
            return self._analysis.power(frames)
        fresh = audio[:, self._analysis.overlap :][:, : blocks * self._analysis.block]
        lenders, gains = copies(fresh.reshape(self.channels, blocks, -1))
        is_own = lenders == np.arange(self.channels)[:, None]
        if is_own.all():
            return self._analysis.power(frames)
        places = is_own.cumsum().reshape(is_own.shape)[lenders, np.arange(blocks)] - 1
        power: Floats = self._analysis.power(frames[is_own])[places] * gains[..., None, None]
        return power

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


def framed(chunks: Iterable[Chunk], apart: bool = False) -> Iterator[Frames]:
    """A whole recording, whose rate or channels may change partway."""
    return gathered(_by_chunk(chunks, apart), _PASS_STEPS)


def frames_of(samples: Floats) -> list[Frames]:
    """A mono clip at the model's own rate."""
    return list(framed([Chunk(SAMPLE_RATE, samples[:, None])]))


def gathered(frames: Iterable[Frames], steps: int) -> Iterator[Frames]:
    """Joined until there are so many steps, or a break."""
    held, count = [], 0
    for some in frames:
        held.append(some)
        if (count := count + some.real_steps) >= steps or some.is_last:
            if len(held) > 1:
                power = np.concatenate([part.by_channel for part in held], axis=1)
                some = some._replace(by_channel=power, real_steps=count, start=held[0].start)
            held, count = [], 0
            yield some


def _by_chunk(chunks: Iterable[Chunk], apart: bool) -> Iterator[Frames]:
    framer, waiting, start, end = None, np.zeros((0, 1), np.float32), 0.0, 0.0
    # One chunk behind the decoder, so that the last is known to be the last.
    for rate, samples, gap in chunks:
        form = rate, samples.shape[1]
        is_break = not framer or gap > 0 or (framer.sample_rate, framer.channels) != form
        if framer:
            yield (frames := Frames(*framer.push(waiting, last=is_break), start, end, is_break))
            start += frames.real_steps * STEP_SECONDS
        if is_break:
            framer, start = Framer(*form, apart), end + gap
        waiting, end = samples, end + gap + len(samples) / rate
    if framer:
        yield Frames(*framer.push(waiting, last=True), start, end, True)
