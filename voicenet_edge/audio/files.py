"""Files, bytes and pipes, decoded as a stream. Content decides the format, never the name."""

import io
import os
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import soundfile
from numpy.typing import NDArray

from voicenet_edge.audio import container, pcm
from voicenet_edge.audio.ffmpeg import decode_with_ffmpeg
from voicenet_edge.audio.pcm import Floats
from voicenet_edge.errors import AudioError
from voicenet_edge.results import TRUNCATED

FileSource = str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryIO

MAX_HELD_BYTES = 512 << 20
_SMALL_PIPE_BYTES = 1 << 20
_UNKNOWN_LENGTH = 1 << 62


@dataclass
class Decoding:
    """Iterates over (sample rate, chunk); `warnings` is complete once it has ended."""

    source: FileSource
    warnings: set[str] = field(default_factory=set)

    def __repr__(self) -> str:
        return f"Decoding({name_of(self.source)!r})"

    def __iter__(self) -> Generator[tuple[int, Floats]]:
        try:
            with ExitStack() as stack:
                for rate, chunk in self._chunks(self._open(stack)):
                    pcm.check_values(chunk)
                    yield rate, pcm.to_float(chunk)
        except OSError as error:
            raise AudioError(f"cannot read it: {error.strerror or error}") from None

    def _open(self, stack: ExitStack) -> BinaryIO:
        source = self.source
        if isinstance(source, bytes | bytearray | memoryview):
            return io.BytesIO(source)
        if isinstance(source, str | os.PathLike):
            if "://" in os.fspath(source) and not os.path.exists(source):  # noqa: PTH110
                raise AudioError("it is a URL, and nothing is ever fetched; download it first")
            try:
                return stack.enter_context(open(source, "rb"))  # noqa: PTH123
            except ValueError as error:
                raise AudioError(f"it is not a valid path: {error}") from None
        if isinstance(source, io.TextIOBase):
            raise AudioError('it is open as text; open it with "rb"')
        if getattr(source, "closed", False):
            raise AudioError("it is closed")
        return source

    def _chunks(self, file: BinaryIO) -> Iterator[tuple[int, NDArray[Any]]]:
        seekable = hasattr(file, "seekable") and file.seekable()
        if not seekable or file.tell():
            # Small inputs take the same path as a file would, and so give the very same result.
            head = _read_up_to(file, _SMALL_PIPE_BYTES)
            if seekable and not head:
                raise AudioError("it is positioned at its end; call seek(0) first")
            if container.needs_seeking(head):
                head += _read_up_to(file, MAX_HELD_BYTES + 1 - len(head))
                if len(head) > MAX_HELD_BYTES:
                    raise AudioError(
                        f"MP4 and CAF from a pipe are limited to {MAX_HELD_BYTES >> 20} MB; "
                        f"pass its path"
                    )
            elif len(head) == _SMALL_PIPE_BYTES:
                pipe = _Pipe(head, file)
                yield from decode_with_ffmpeg(pipe, head[: container.HEAD_BYTES], self.warnings)
                if container.is_cut_short(head, pipe.size):
                    self.warnings.add(TRUNCATED)
                return
            file = io.BytesIO(head)
        yield from self._seekable_chunks(file)

    def _seekable_chunks(self, file: BinaryIO) -> Iterator[tuple[int, NDArray[Any]]]:
        head = file.read(container.HEAD_BYTES)
        if not head:
            raise AudioError("it is empty")
        if container.is_cut_short(head, file.seek(0, os.SEEK_END)):
            self.warnings.add(TRUNCATED)
        file.seek(0)
        # libsndfile opens a file in a fraction of FFmpeg's time. It does not get MP3, whose length
        # it may guess too short, or chained Ogg, of which it reads the first link only.
        simple = container.is_pcm(head) or head[:4] == b"fLaC"
        if head[:4] == b"OggS":
            ended, unchained = container.ogg_ending(file, head)
            simple = ended and unchained
            if not ended:
                self.warnings.add(TRUNCATED)
        seconds = 0.0
        if simple:
            try:
                for rate, chunk in _decode_with_soundfile(self._for_soundfile(file)):
                    seconds += len(chunk) / rate
                    yield rate, chunk
            except soundfile.SoundFileError:
                pass  # FFmpeg knows more codecs and reads on past damage: it takes over from here
            else:
                if seconds:
                    return
            file.seek(0)
        for rate, chunk in decode_with_ffmpeg(_Nameless(file), head, self.warnings):
            done = min(round(seconds * rate), len(chunk))
            seconds -= done / rate
            yield rate, chunk[done:]

    def _for_soundfile(self, file: BinaryIO) -> object:
        """A path spares it many calls into Python; but it believes the ending `.raw`."""
        is_path = isinstance(self.source, str | os.PathLike) and not isinstance(file, io.BytesIO)
        if (
            is_path
            and not (name := os.fsdecode(file.name)).lower().endswith(".raw")
            and name != "-"
        ):
            return name if os.name == "nt" else os.fsencode(name)
        return _Nameless(file)


def name_of(source: object) -> str | None:
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return os.fsdecode(name) if isinstance(name, str | os.PathLike) else None


def _decode_with_soundfile(file: object) -> Iterator[tuple[int, NDArray[Any]]]:
    with soundfile.SoundFile(file) as sound:
        rate = pcm.check_format(sound.samplerate, sound.channels)
        if (left := sound.frames) >= _UNKNOWN_LENGTH:
            return
        pcm.check_length(left, rate)
        # NumPy turns 16-bit samples to float several times faster than libsndfile does.
        dtype = "int16" if sound.subtype == "PCM_16" else "float32"
        while left:
            frames = min(left, pcm.CHUNK_SAMPLES // sound.channels)
            chunk = sound.read(frames, dtype, always_2d=True)
            if not len(chunk):
                raise soundfile.SoundFileError
            left -= len(chunk)
            yield rate, chunk


def _read_up_to(file: BinaryIO, size: int) -> bytes:
    parts = []
    while size and (part := file.read(min(size, _SMALL_PIPE_BYTES))):
        parts.append(part)
        size -= len(part)
    return b"".join(parts)


class _Nameless:
    """A file less its name, from which both decoders would guess the format."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.read, self.tell = file.read, file.tell
        if hasattr(file, "readinto"):
            self.readinto = file.readinto

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        try:
            return self._file.seek(offset, whence)
        except (OSError, ValueError, OverflowError):
            return -1  # a damaged file's offset; an exception cannot pass through the decoder


class _Pipe:
    """Bytes that were already read, then the rest."""

    def __init__(self, head: bytes, rest: BinaryIO) -> None:
        self._head, self._rest = io.BytesIO(head), rest
        self.size = 0

    def read(self, size: int) -> bytes:
        data = self._head.read(size)
        if not data:
            self._head.truncate(0)
            data = self._rest.read(size)
        self.size += len(data)
        return data
