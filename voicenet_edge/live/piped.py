"""Events from a pipe of raw PCM, or of WAV, as the sound arrives."""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any

from voicenet_edge.audio import container, wav
from voicenet_edge.audio.chunks import Chunk, Request
from voicenet_edge.audio.reader import Reader
from voicenet_edge.errors import AudioError, UsageError
from voicenet_edge.live.stream import Stream
from voicenet_edge.results import Event

_CODED = (b"fLaC", b"OggS", b"FORM", b"caff", b"\x1aE\xdf\xa3")


def piped_events(
    file: Any,
    open_stream: Callable[[int, int], Stream],
    raw: wav.Format | None,
    seconds: float | None,
    favours_centre: bool,
) -> Iterator[Event]:
    """`file.read` gives what has arrived. A WAV header overrules the format `raw`."""
    reader = Reader(file, eager=True)
    head = reader.peek(12)
    if head.startswith(_CODED) or container.is_mp4(head) or container.id3_bytes(head):
        raise AudioError("--stdin takes raw PCM or WAV, and this is coded; use voicenet segment -")
    if not (raw or container.is_wav(head)):
        raise UsageError("--stdin needs a WAV header, or --rate, such as --rate 16000")
    chunks = _chunks(reader, None if container.is_wav(head) else raw, favours_centre)
    return _events(chunks, open_stream, seconds)


def _events(
    chunks: Iterator[Chunk], open_stream: Callable[[int, int], Stream], seconds: float | None
) -> Iterator[Event]:
    stream, form = None, None
    try:
        for rate, samples, _ in chunks:
            if not stream or form != (rate, samples.shape[1]):
                position = stream.position if stream else Fraction(0)
                yield from stream.flush() if stream else ()
                stream = open_stream(*(form := (rate, samples.shape[1])))
                stream.skip(round(position * rate))
            left = round((seconds - stream.position) * rate) if seconds else math.inf
            yield from stream.feed(samples[: min(left, len(samples))])
            if left <= len(samples):
                break
        yield from stream.flush() if stream else ()
    finally:
        if stream:
            stream.close()


def _chunks(reader: Reader, raw: wav.Format | None, favours_centre: bool) -> Iterator[Chunk]:
    while reader.peek(1):
        if not (form := raw or wav.peek_format(reader)):
            raise AudioError("the WAV is compressed or damaged; use voicenet segment -")
        yield from wav.decode_wav(reader, form, Request(favours_centre=favours_centre))
        raw = None
