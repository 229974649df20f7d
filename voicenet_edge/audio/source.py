"""A recording in any form that callers hold one, as chunks with their rates."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

from numpy.typing import ArrayLike

from voicenet_edge.audio import pcm
from voicenet_edge.audio.files import Decoding, FileSource, name_of
from voicenet_edge.audio.pcm import Floats
from voicenet_edge.errors import AudioError

Audio = FileSource | ArrayLike


class Source:
    """`warnings` is complete once the chunks have ended."""

    def __init__(
        self, audio: Audio, sample_rate: int | None = None, max_seconds: float | None = None
    ) -> None:
        self._audio: Any = audio
        self._sample_rate, self._max_seconds = sample_rate, max_seconds
        self._is_file = isinstance(
            audio, str | os.PathLike | bytes | bytearray | memoryview
        ) or hasattr(audio, "read")
        self.name = name_of(audio) if self._is_file else None
        self.warnings: set[str] = set()

    def __iter__(self) -> Iterator[tuple[int, Floats]]:
        chunks: Iterable[tuple[int, Floats]]
        chunks = Decoding(self._audio, self.warnings) if self._is_file else self._array_chunks()
        if self._max_seconds is not None:
            chunks = pcm.limited(chunks, self._max_seconds)
        try:
            yield from chunks
        except AudioError as error:
            if not self._is_file:
                raise
            hint = " (raw samples go in a NumPy array)" if self._sample_rate else ""
            raise type(error)(f"{self.name or 'the audio'}: {error}{hint}") from None

    def _array_chunks(self) -> Iterator[tuple[int, Floats]]:
        samples = pcm.frames_first(pcm.as_array(self._audio))
        rate = pcm.check_format(self._sample_rate)
        pcm.check_length(len(samples), rate)
        for part in pcm.split(samples):
            pcm.check_values(part)
            yield rate, pcm.to_float(part)
