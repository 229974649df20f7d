"""Files, bytes and pipes, decoded as a stream. Content decides the format, never the name."""

import io
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import BinaryIO

from voicenet_edge.audio import container, pcm, sndfile, wav
from voicenet_edge.audio.chunks import Chunk, Request
from voicenet_edge.audio.ffmpeg import decode_with_ffmpeg, has_ffmpeg
from voicenet_edge.audio.reader import BLOCK_BYTES, Part, Reader
from voicenet_edge.errors import AudioError
from voicenet_edge.results import DAMAGED, TRUNCATED

FileSource = str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryIO

MAX_HELD_BYTES = 512 << 20
_SMALL_PIPE_BYTES = 1 << 20


def decode_file(source: FileSource, request: Request) -> Iterator[Chunk]:
    try:
        with _opened(source) as file:
            reader = Reader(file)
            if not (hasattr(file, "seekable") and file.seekable()) or file.tell():
                yield from _from_pipe(reader, file, request)
            else:
                yield from _from_file(reader, file, request)
    except OSError as error:
        raise AudioError(f"cannot read it: {error.strerror or error}") from None


def name_of(source: object) -> str | None:
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return os.fsdecode(name) if isinstance(name, str | os.PathLike) else None


def _opened(source: FileSource) -> AbstractContextManager[BinaryIO]:
    if isinstance(source, bytes | bytearray | memoryview):
        return io.BytesIO(source)
    if isinstance(source, str | os.PathLike):
        if "://" in os.fspath(source) and not os.path.exists(source):  # noqa: PTH110
            raise AudioError("it is a URL, and nothing is ever fetched; download it first")
        try:
            return open(source, "rb")  # noqa: PTH123
        except ValueError as error:
            raise AudioError(f"it is not a valid path: {error}") from None
    if isinstance(source, io.TextIOBase):
        raise AudioError('it is open as text; open it with "rb"')
    if getattr(source, "closed", False):
        raise AudioError("it is closed")
    return nullcontext(source)


def _from_pipe(reader: Reader, file: BinaryIO, request: Request) -> Iterator[Chunk]:
    """A small input takes the same path as a file would, and so gives the very same result."""
    start = reader.peek(_SMALL_PIPE_BYTES)
    if not start and hasattr(file, "seekable") and file.seekable():
        raise AudioError("it is positioned at its end; call seek(0) first")
    streams = container.is_wav(start) or (has_ffmpeg() and not container.needs_seeking(start))
    if len(start) == _SMALL_PIPE_BYTES and streams:
        _check_head(start)
        return _in_turn(reader, request)
    if len(content := reader.read(MAX_HELD_BYTES + 1)) > MAX_HELD_BYTES:
        limit = MAX_HELD_BYTES >> 20
        raise AudioError(f"in this format, a pipe is limited to {limit} MB; pass its path")
    return decode_file(content, request)


def _from_file(reader: Reader, file: BinaryIO, request: Request) -> Iterator[Chunk]:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    _check_head(head := reader.peek(container.HEAD_BYTES))
    if form := wav.peek_format(reader):
        pcm.check_length(size // form.frame_bytes, form.rate)
        yield from _in_turn(reader, request)
        return
    if not has_ffmpeg():
        if container.is_cut_short(head, _tail(file, size), size):
            request.warnings.add(TRUNCATED)
        yield from sndfile.decode_alone(_Nameless(file), request)
        return
    own_bytes, markers = container.joints(head)
    if not (markers or container.is_aiff(head)):
        if container.is_cut_short(head, b"", size):
            request.warnings.add(TRUNCATED)
        file.seek(container.id3_bytes(head))
        head = file.read(container.HEAD_BYTES) or head
        yield from decode_with_ffmpeg(_Nameless(file), head, request)
        return
    # libsndfile opens a file in a fraction of FFmpeg's time, but knows neither joins nor layouts.
    first, seconds = Part(reader, own_bytes, markers), 0.0
    facts = first.finish() == size and (head, first.tail, size)
    if facts and container.counts_all_its_sound(*facts) and not container.is_cut_short(*facts):
        with suppress(sndfile.Unreadable):  # FFmpeg knows more codecs, and gets past damage
            for chunk in sndfile.decode_plain(_Nameless(file), request):
                seconds += len(chunk.samples) / chunk.rate
                yield chunk
            if seconds:
                return
    file.seek(0)
    for chunk in _in_turn(Reader(file), request):
        done = min(round(seconds * chunk.rate), len(chunk.samples))
        seconds -= done / chunk.rate
        yield chunk._replace(samples=chunk.samples[done:])


def _tail(file: BinaryIO, size: int) -> bytes:
    file.seek(max(size - BLOCK_BYTES, 0))
    return file.read()


def _in_turn(reader: Reader, request: Request) -> Iterator[Chunk]:
    """From front to back: one file, or several of a kind that were joined."""
    is_first = True
    while head := reader.peek(container.HEAD_BYTES):
        if tag := container.id3_bytes(head):
            reader.skip(tag)
            continue
        if form := wav.peek_format(reader):
            request.check_track(1)
            yield from wav.decode_wav(reader, form, request)
        else:
            part = Part(reader, *container.joints(head))
            try:
                yield from decode_with_ffmpeg(part, head, request)
            except AudioError:
                if is_first:
                    raise
                request.warnings.add(DAMAGED)  # what came before it is not lost
            size = part.finish()
            if container.is_cut_short(head, part.tail, size):
                request.warnings.add(TRUNCATED)
        is_first = False


def _check_head(head: bytes) -> None:
    if not head:
        raise AudioError("it is empty")
    if head[:4] == b"PAR1":
        raise AudioError("it is a Parquet file, which is not read; write its audio out as files")
    if kind := container.packed_as(head):
        raise AudioError(
            f"it is {kind}, not one recording; the commands read its members from a path that "
            f"ends in .zip, .tar or .tar.gz"
        )


class _Nameless:
    """A file from its start, less its name, from which both decoders would guess the format."""

    def __init__(self, file: BinaryIO) -> None:
        file.seek(0)
        self._file = file
        self.read, self.tell = file.read, file.tell
        if hasattr(file, "readinto"):
            self.readinto = file.readinto

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        try:
            return self._file.seek(offset, whence)
        except OSError, ValueError, OverflowError:
            return -1  # a damaged file's offset; an exception cannot pass through the decoder
