"""A file or a pipe read from front to back, with a look ahead."""

import re
from collections.abc import Sequence
from typing import Any

Markers = Sequence[re.Pattern[bytes]]

BLOCK_BYTES = 1 << 18
_LONGEST_MARKER = 16


class Reader:
    """An `eager` one hands over what has arrived, and does not wait for all that was asked."""

    def __init__(self, file: Any, eager: bool = False) -> None:
        self._file, self._eager = file, eager
        self._ahead = bytearray()
        self.position = 0

    def peek(self, size: int) -> bytes:
        """The next `size` bytes, or fewer at the end."""
        self._fill(size, size)
        return bytes(self._ahead[:size])

    def read(self, size: int, until: Markers = ()) -> bytes:
        """Nothing at the end, or where one of the markers starts."""
        if not (until or self._ahead) and size <= 4 * BLOCK_BYTES:  # it need not be copied
            data: bytes = self._file.read(size) or b""
            if self._eager or len(data) in (0, size):
                self.position += len(data)
                return data
            self._ahead += data
        margin = _LONGEST_MARKER * bool(until)
        has_more = self._fill((1 if self._eager else size) + margin, size + margin)
        size = min(size, len(self._ahead) - margin * has_more)
        for marker in until:
            if found := marker.search(self._ahead, 0, size + margin):
                size = min(size, found.start())
        data = bytes(memoryview(self._ahead)[:size])
        del self._ahead[:size]
        self.position += size
        return data

    def skip(self, size: int) -> None:
        while size and (data := self.read(min(size, BLOCK_BYTES))):
            size -= len(data)

    def skip_to(self, markers: Markers) -> None:
        while self.read(BLOCK_BYTES, markers):
            pass

    def _fill(self, least: int, most: int) -> bool:
        while len(self._ahead) < least:
            if not (data := self._file.read(min(most - len(self._ahead), 4 * BLOCK_BYTES))):
                return False
            self._ahead += data
        return True


class Part:
    """One of several files that were joined, as a file of its own that cannot seek."""

    def __init__(self, reader: Reader, own_bytes: int, markers: Markers) -> None:
        """A marker within its first `own_bytes` does not end it."""
        self._reader, self._markers = reader, markers
        self._start, self._own_end = reader.position, reader.position + own_bytes
        self.tail = b""

    def read(self, size: int) -> bytes:
        own = self._own_end - self._reader.position
        data = (
            self._reader.read(min(size, own)) if own > 0 else self._reader.read(size, self._markers)
        )
        self.tail = self.tail[-BLOCK_BYTES // 4 :] + data
        return data

    def finish(self) -> int:
        """Reads the rest, and gives its size."""
        while self.read(BLOCK_BYTES):
            pass
        return self._reader.position - self._start
