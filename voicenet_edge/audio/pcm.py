"""Samples in any of the forms that callers hold them, and the limits on what we accept."""

import numbers
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voicenet_edge.errors import AudioError, TooLongError

Floats = NDArray[np.float32]

SAMPLE_RATE = 16_000  # at which everything is analysed
MIN_RATE, MAX_RATE = 4_000, 768_000
MAX_CHANNELS = 256
MAX_HOURS = 168  # of one file or array; a stream has no limit
CHUNK_SAMPLES = 1 << 17  # over all channels: bounds the memory that one piece of work takes

_USUAL_CHANNELS = 8
_MAX_AMPLITUDE = 1e12  # beyond any PCM scale, and its square still fits a float32


def check_format(sample_rate: object, channels: object = 1) -> int:
    """The rate as an integer, if it and the channel count are within the limits."""
    if not isinstance(sample_rate, numbers.Real):
        raise AudioError(
            f"samples need their rate in Hz: pass, for example, sample_rate=16000, "
            f"not {sample_rate!r}"
        )
    if not MIN_RATE <= float(sample_rate) <= MAX_RATE:
        raise AudioError(
            f"the sample rate, {sample_rate} Hz, is outside the limits of {MIN_RATE} to {MAX_RATE}"
        )
    if not isinstance(channels, numbers.Integral) or not 1 <= int(channels) <= MAX_CHANNELS:
        raise AudioError(f"{channels} channels is outside the limits of 1 to {MAX_CHANNELS}")
    return round(float(sample_rate))


def check_length(frames: int, sample_rate: int) -> None:
    if frames > MAX_HOURS * 3600 * sample_rate:
        raise TooLongError(f"the audio is longer than the limit of {MAX_HOURS} hours; split it")


def limited(chunks: Iterable[tuple[int, Floats]], seconds: float) -> Iterator[tuple[int, Floats]]:
    """The chunks with their rates, until they pass `seconds`: a header's length can be false."""
    heard = 0.0
    for rate, chunk in chunks:
        heard += len(chunk) / rate
        if round(heard, 6) > seconds:
            raise TooLongError(f"it is longer than the limit of {seconds:g} s")
        yield rate, chunk


def as_array(samples: ArrayLike) -> NDArray[Any]:
    """`samples` as a numeric array of one or two axes, not copied if it already is one."""
    try:
        array = np.asarray(samples)
    except (ValueError, TypeError, RuntimeError):
        array = np.empty(0, object)
    if array.dtype.kind not in "fiu":
        held = array.dtype.name if isinstance(samples, np.ndarray) else type(samples).__name__
        raise AudioError(
            f"cannot use {held} as samples; pass a NumPy array of floats or integers "
            f'(for raw 16-bit bytes, numpy.frombuffer(data, "int16"))'
        )
    if array.ndim not in (1, 2):
        raise AudioError(
            f"samples shaped {array.shape} are ambiguous; pass (frames,) or (frames, channels)"
        )
    return array


def frames_first(array: NDArray[Any]) -> NDArray[Any]:
    """A whole recording as (frames, channels), taking the longer axis for time."""
    if array.ndim == 1 or array.size <= 1:
        return array.reshape(-1, 1)
    if array.shape[0] == array.shape[1] or min(array.shape) > MAX_CHANNELS:
        raise AudioError(
            f"samples shaped {array.shape} are ambiguous; pass (frames,) or (frames, channels), "
            f"with more frames than channels and at most {MAX_CHANNELS} channels"
        )
    return array if array.shape[0] > array.shape[1] else array.T


class Layout:
    """Which axis of a stream's chunks is time. The first settles it, so the rest may be short."""

    def __init__(self, channels: int | None) -> None:
        self._channels, self._channels_first = channels, False

    def frames_first(self, chunk: NDArray[Any]) -> NDArray[Any]:
        if chunk.ndim == 1:
            chunk = chunk[:, None]
        elif wanted := self._channels:
            if chunk.shape[0] == wanted and (self._channels_first or chunk.shape[1] != wanted):
                chunk, self._channels_first = chunk.T, True
        elif chunk.shape[1] > _USUAL_CHANNELS:
            self._channels_first = chunk.shape[0] < chunk.shape[1]
            chunk = frames_first(chunk)
        self._channels = self._channels or chunk.shape[1]
        if chunk.shape[1] != self._channels:
            raise AudioError(
                f"a chunk shaped {chunk.shape} does not fit this stream; "
                f"pass (frames, {self._channels})"
            )
        return chunk


def split(array: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Views of a (frames, channels) array, each small enough to work on at once."""
    frames = CHUNK_SAMPLES // array.shape[1]
    return (array[start : start + frames] for start in range(0, len(array), frames))


def check_values(array: NDArray[Any]) -> None:
    if array.dtype.kind == "f" and array.size:
        peak = max(float(np.maximum.reduce(array, None)), -float(np.minimum.reduce(array, None)))
        if not peak <= _MAX_AMPLITUDE:
            raise AudioError(
                f"the samples hold NaN, infinity or a value over {_MAX_AMPLITUDE:g}; "
                f"pass finite samples (see numpy.nan_to_num)"
            )


def to_float(array: NDArray[Any]) -> Floats:
    """Integer PCM goes to unit scale. Floats keep theirs, since results do not depend on gain."""
    if array.dtype.kind == "f":
        return array.astype(np.float32, copy=False)
    # No PCM is 64 bits wide: that is what Python's integers become.
    full_scale = 2.0 ** (8 * min(array.itemsize, 4) - 1)
    scaled = array.astype(np.float32)
    scaled *= 1 / full_scale
    if array.dtype.kind == "u":
        scaled -= 1
    return scaled
