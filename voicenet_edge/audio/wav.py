"""WAV with plain samples, read for as long as there is sound, whatever its header counts.

Neither libsndfile nor FFmpeg can do that and still leave out the tags that follow the sound.
"""

import io
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voicenet_edge.audio import container, pcm
from voicenet_edge.audio.chunks import Chunk, Request
from voicenet_edge.audio.reader import Reader
from voicenet_edge.results import TRUNCATED

# By the format's tag and the bytes of a sample.
_SUBTYPES = {
    (1, 1): "PCM_U8", (1, 2): "PCM_16", (1, 3): "PCM_24", (1, 4): "PCM_32",
    (3, 4): "FLOAT", (3, 8): "DOUBLE", (6, 1): "ALAW", (7, 1): "ULAW",
}  # fmt: skip
_EXTENSIBLE, _CENTRE_BIT = 0xFFFE, 4
_LONGEST_HEADER = 1 << 24
_SHORTEST_SURPLUS = 1024  # bytes; any fewer after the counted sound are padding or a small tag
_TAGS = [re.compile(tag, re.S) for tag in (rb"LIST....INFO", rb"id3 ....ID3", rb"APETAGEX")]
# After a byte of padding: a chunk's name and a size under 16 MB, another file, or a tag.
_NOT_SOUND = re.compile(
    rb"\0?([\w ]{4}(...\0|\0\0)|RIF[FX]....WAVE|ID3[\x02-\x04]\0|APETAGEX)", re.S
)


@dataclass(frozen=True)
class Format:
    rate: int
    channels: int
    subtype: str = "PCM_16"
    sample_bytes: int = 2
    order: str = "<"
    centre: int | None = None
    counted_bytes: int | None = None  # of sound, by the header
    header_bytes: int = 0

    @property
    def frame_bytes(self) -> int:
        return self.channels * self.sample_bytes

    def samples(self, data: bytes) -> NDArray[Any]:
        if self.subtype == "PCM_16":  # NumPy is several times faster at it than libsndfile
            return np.frombuffer(data, f"{self.order}i2").reshape(-1, self.channels)
        import soundfile  # slow to import

        raw = {"samplerate": self.rate, "channels": self.channels, "subtype": self.subtype}
        endian = "BIG" if self.order == ">" else "LITTLE"
        samples: NDArray[Any] = soundfile.read(
            io.BytesIO(data), dtype="float32", always_2d=True, format="RAW", endian=endian, **raw
        )[0]
        return samples


def peek_format(reader: Reader) -> Format | None:
    """None for any other kind of file, or of samples."""
    if not container.is_wav(head := reader.peek(12)):
        return None
    order, start, chunks = ">" if head[:4] == b"RIFX" else "<", 12, {}
    try:
        while True:
            name, size = struct.unpack_from(
                f"{order}4sI", head := _ahead(reader, head, start), start
            )
            if name == b"data":
                break
            chunks[name] = _ahead(reader, head, start + 40)[start + 8 : start + 8 + min(size, 40)]
            if (start := start + 8 + size + size % 2) > _LONGEST_HEADER:
                return None
        tag, channels, rate, _, align, bits = struct.unpack_from(f"{order}HHIIHH", chunks[b"fmt "])
        mask = 0
        if tag == _EXTENSIBLE:
            mask, tag = struct.unpack_from(f"{order}II", chunks[b"fmt "], 20)
        if b"ds64" in chunks:
            (size,) = struct.unpack_from("<Q", chunks[b"ds64"], 8)
        pcm.check_format(rate, channels)
        # Writers get the alignment wrong more often than the bits, but some pad 24 bits to 32.
        sample_bytes = 4 if (bits, align) == (24, 4 * channels) else (bits + 7) // 8
        subtype = _SUBTYPES[tag, sample_bytes]
    except struct.error, KeyError:
        return None
    centre = (mask % _CENTRE_BIT).bit_count() if mask & _CENTRE_BIT else None
    counted = None if container.is_placeholder(size) else size
    return Format(rate, channels, subtype, sample_bytes, order, centre, counted, start + 8)


def _ahead(reader: Reader, head: bytes, start: int) -> bytes:
    return head if len(head) >= start + 8 else reader.peek(max(start + 8, 2 * len(head)))


def decode_wav(reader: Reader, form: Format, request: Request) -> Iterator[Chunk]:
    """Ends where another WAV file starts, if one was joined to it."""
    reader.skip(form.header_bytes)
    rest = b""
    for data in _sound(reader, form, request):
        data = rest + data
        end = len(data) - len(data) % form.frame_bytes
        rest = data[end:]
        if end:
            yield Chunk(form.rate, request.balanced(form.samples(data[:end]), form.centre))
    reader.skip_to(container.WAV_STARTS)


def _sound(reader: Reader, form: Format, request: Request) -> Iterator[bytes]:
    block = pcm.CHUNK_SAMPLES // form.channels * form.frame_bytes
    if (left := form.counted_bytes) is not None:
        while left and (data := reader.read(min(left, block))):
            left -= len(data)
            yield data
        if left > 8:  # some writers count the chunk's own name and size
            request.warnings.add(TRUNCATED)
        after = reader.peek(_SHORTEST_SURPLUS)
        if len(after) < _SHORTEST_SURPLUS or _NOT_SOUND.match(after):
            return
    # The count was a placeholder, was never brought up to date, or has wrapped at 4 GiB.
    while data := reader.read(block, [*container.WAV_STARTS, *_TAGS]):
        yield data
