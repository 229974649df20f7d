"""A short clip held whole: for training, evaluation and the reference model."""

import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import soxr

from voicenet_edge.audio.chunks import Chunk
from voicenet_edge.audio.pcm import SAMPLE_RATE, Floats
from voicenet_edge.audio.source import Source
from voicenet_edge.errors import AudioError


class _FormatChange(AudioError):
    pass


def read_clip(source: Path | bytes, max_seconds: float = 60) -> Floats:
    try:
        return loudest_channel(Source(source), max_seconds)
    except _FormatChange as error:
        raise AudioError(f"{source}: {error}" if isinstance(source, Path) else error) from None


def loudest_channel(chunks: Iterable[Chunk], max_seconds: float = math.inf) -> Floats:
    """At 16 kHz, up to `max_seconds`, with any gaps closed."""
    rate, frames = SAMPLE_RATE, 0
    kept: list[Floats] = []
    for chunk_rate, chunk, _ in chunks:
        if kept and (chunk_rate, chunk.shape[1]) != (rate, kept[0].shape[1]):
            raise _FormatChange("its format changes partway; save it again in one format")
        rate, frames = chunk_rate, frames + len(chunk)
        kept.append(chunk)
        if frames >= max_seconds * rate:
            break
    if not frames:
        return np.zeros(0, np.float32)
    samples = np.concatenate(kept)[: round(min(max_seconds * rate, frames))]
    mono = np.ascontiguousarray(samples[:, samples.var(axis=0).argmax()])
    return mono if rate == SAMPLE_RATE else soxr.resample(mono, rate, SAMPLE_RATE)
