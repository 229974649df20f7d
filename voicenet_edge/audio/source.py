"""A recording in any form that callers hold one, as chunks of floats."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal

from numpy.typing import ArrayLike

from voicenet_edge.audio import pcm
from voicenet_edge.audio.chunks import Chunk, Request
from voicenet_edge.audio.files import FileSource, decode_file, name_of
from voicenet_edge.errors import AudioError, TooLongError
from voicenet_edge.results import Origin

Audio = FileSource | ArrayLike | Mapping[str, Any]
Channel = int | Literal["each"] | None

EACH = "each"


class Source:
    """`warnings` is complete once the chunks have ended."""

    def __init__(
        self,
        audio: Audio,
        sample_rate: int | None = None,
        max_seconds: float | None = None,
        channel: Channel = None,
        track: int | None = None,
        is_cancelled: Callable[[], bool] | None = None,
    ) -> None:
        self._is_cancelled = is_cancelled
        self._audio, self._sample_rate = pcm.unwrapped(audio, sample_rate)
        self._max_seconds, self.is_split = max_seconds, channel == EACH
        self.channel = None if self.is_split else pcm.check_number(channel, "channel")
        self._request = Request(pcm.check_number(track, "track"), favours_centre=channel is None)
        self.warnings = self._request.warnings
        if pcm.is_bytes(self._audio) and not isinstance(self._audio, bytes):
            self._audio = memoryview(self._audio)
        self._is_file = isinstance(self._audio, str | os.PathLike | bytes | memoryview) or hasattr(
            self._audio, "read"
        )
        self.name = name_of(self._audio) if self._is_file else None

    @property
    def origin(self) -> Origin:
        return Origin(self.name, self.channel)

    def __iter__(self) -> Iterator[Chunk]:
        try:
            yield from self._checked(
                decode_file(self._audio, self._request) if self._is_file else self._array_chunks()
            )
        except AudioError as error:
            if not self._is_file:
                raise
            hint = " (raw samples go in a NumPy array, or to a stream)" if self._sample_rate else ""
            raise type(error)(f"{self.name or 'the audio'}: {error}{hint}") from None

    def _array_chunks(self) -> Iterator[Chunk]:
        samples = pcm.frames_first(pcm.as_array(self._audio))
        rate = pcm.check_format(self._sample_rate)
        pcm.check_length(len(samples), rate)
        self._request.check_track(1)
        return (Chunk(rate, part) for part in pcm.split(samples))

    def _checked(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        """The limits count the sound itself: a header's length can be false, and a gap is free."""
        seconds = 0.0
        for rate, samples, gap_seconds in chunks:
            if self._is_cancelled and self._is_cancelled():
                raise AudioError("it was cancelled")
            seconds += len(samples) / rate
            pcm.check_length(int(seconds), 1)
            if self._max_seconds is not None and round(seconds, 6) > self._max_seconds:
                raise TooLongError(f"it is longer than the limit of {self._max_seconds:g} s")
            samples = pcm.one_channel(samples, self.channel)
            pcm.check_values(samples)
            yield Chunk(rate, pcm.to_float(samples), gap_seconds)
