"""Samples in any of the forms that callers hold them, and the limits on what we accept."""

import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voicenet_edge.errors import AudioError, TooLongError, UsageError

Floats = NDArray[np.float32]

SAMPLE_RATE = 16_000  # at which the features are defined
MIN_RATE, MAX_RATE = 4_000, 768_000
MAX_CHANNELS = 256
MAX_HOURS = 168  # of one file or array; a stream has no limit
CHUNK_SAMPLES = 1 << 17  # over all channels: bounds the memory that one piece of work takes

_USUAL_CHANNELS = 8
# By the bytes of a sample. No PCM is 64 bits wide: that is what Python's integers become.
_UNITS = {size: np.array(2.0 ** (1 - 8 * min(size, 4)), np.float32) for size in (1, 2, 4, 8)}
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


def check_number(number: object, name: str) -> int | None:
    if number is None:
        return None
    if not isinstance(number, numbers.Integral) or int(number) < 1:
        raise UsageError(f"a {name} is a number that counts from 1, not {number!r}")
    return int(number)


def one_channel(samples: NDArray[Any], channel: int | None) -> NDArray[Any]:
    if channel and channel > samples.shape[1]:
        raise AudioError(f"there is no channel {channel}: it has {samples.shape[1]}")
    return samples[:, channel - 1 : channel] if channel else samples


def is_bytes(audio: Any) -> bool:
    """Whether it is a buffer with no type of sample, as microphone libraries give."""
    try:
        return not isinstance(audio, np.ndarray) and memoryview(audio).itemsize == 1
    except TypeError:
        return False


def unwrapped(audio: Any, sample_rate: int | None) -> tuple[Any, int | None]:
    """The samples and rate, or else the file, in one of Hugging Face's audio dictionaries."""
    if hasattr(audio, "get_all_samples"):  # what datasets 4 gives in their place
        audio = {
            "array": (all_of_it := audio.get_all_samples()).data,
            "sampling_rate": all_of_it.sample_rate,
        }
    if not isinstance(audio, Mapping):
        return audio, sample_rate
    rate = audio.get("sampling_rate") or sample_rate
    if sample_rate not in (None, rate):
        raise AudioError(
            f"its sampling_rate is {rate} Hz, and not the {sample_rate} that was given"
        )
    for key in ("array", "raw", "bytes", "path"):
        if audio.get(key) is not None:
            return audio[key], rate
    raise AudioError('a dictionary needs "array" and "sampling_rate", or "bytes", or "path"')


def as_array(samples: Any) -> NDArray[Any]:
    """`samples` as a numeric array of one or two axes, not copied if it already is one."""
    if hasattr(samples, "detach"):  # a torch tensor, which may be on a GPU or in bfloat16
        samples = (samples.float() if samples.is_floating_point() else samples).detach().cpu()
    try:
        array = np.asarray(samples)
    except ValueError, TypeError, RuntimeError:
        array = np.empty(0, object)
    if array.dtype.kind not in "fiu":
        held = array.dtype.name if isinstance(samples, np.ndarray) else type(samples).__name__
        raise AudioError(f"cannot use {held} as samples; pass a NumPy array of floats or integers")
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
    """A stream's chunks as (frames, channels). The first settles it, so the rest may be short."""

    def __init__(self, sample_rate: int, channels: int | None, channel: int | None) -> None:
        self._sample_rate, self._channels, self._channel = sample_rate, channels, channel
        self._channels_first = False
        self._usual: object = None  # the last chunk's shape and type, if it needed no change
        self._part_of_a_frame = b""
        if channels:
            one_channel(np.empty((0, channels)), channel)

    def frames(self, chunk: Any) -> NDArray[Any]:
        """A chunk that is refused changes nothing."""
        if type(chunk) is np.ndarray and (chunk.shape, chunk.dtype) == self._usual:
            check_values(chunk)
            return chunk if chunk.ndim == 2 else chunk[:, None]
        if not isinstance(chunk, np.ndarray):
            chunk = unwrapped(chunk, self._sample_rate)[0]
            if is_bytes(chunk):
                return self._from_bytes(self._part_of_a_frame + bytes(chunk))
        if not (samples := as_array(chunk)).size:
            return np.empty((0, 1), np.float32)
        check_values(samples)
        frames = self._frames_first(samples)
        is_as_given = frames.size == samples.size and not self._channels_first
        self._usual = (samples.shape, samples.dtype) if is_as_given else None
        return frames

    def clear(self) -> None:
        self._part_of_a_frame = b""

    def _from_bytes(self, data: bytes) -> NDArray[Any]:
        """Interleaved 16-bit little-endian PCM, which may be cut anywhere."""
        channels = self._channels or 1
        count = len(data) // (2 * channels) * channels
        samples = one_channel(
            np.frombuffer(data, "<i2", count).reshape(-1, channels), self._channel
        )
        self._channels, self._part_of_a_frame = channels, data[2 * count :]
        return samples

    def _frames_first(self, chunk: NDArray[Any]) -> NDArray[Any]:
        if chunk.ndim == 1:
            chunk = chunk[:, None]
        elif wanted := self._channels:
            if chunk.shape[0] == wanted and (self._channels_first or chunk.shape[1] != wanted):
                chunk, self._channels_first = chunk.T, True
        elif chunk.shape[1] > _USUAL_CHANNELS:
            self._channels_first = chunk.shape[0] < chunk.shape[1]
            chunk = frames_first(chunk)
        if self._channels not in (None, chunk.shape[1]):
            raise AudioError(
                f"a chunk shaped {chunk.shape} does not fit this stream; "
                f"pass (frames, {self._channels})"
            )
        chosen, self._channels = one_channel(chunk, self._channel), chunk.shape[1]
        return chosen


def split(array: NDArray[Any]) -> Iterable[NDArray[Any]]:
    """Views of a (frames, channels) array, each small enough to work on at once."""
    frames = CHUNK_SAMPLES // array.shape[1]
    if 0 < len(array) <= frames:
        return (array,)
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
    scaled = array.astype(np.float32)
    scaled *= _UNITS[array.itemsize]
    if array.dtype.kind == "u":
        scaled -= 1
    return scaled
