"""The members of a zip or tar archive, each read as a stream. Nothing is ever unpacked."""

import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from voicenet_edge.errors import AudioError

MOST_MEMBERS = 1_000_000
MOST_GROWTH, ALWAYS_ALLOWED_BYTES = 100, 10**9
# zipfile raises RuntimeError for a password, and NotImplementedError for a method it lacks.
_FAULTS = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, RuntimeError)


class Member(NamedTuple):
    name: str
    size: int
    file: _Stream  # can be read until the next member is asked for


def members(path: Path) -> Iterator[Member]:
    """Its regular files in their stored order. The limits are checked as early as they can be."""
    allowed = max(MOST_GROWTH * path.stat().st_size, ALWAYS_ALLOWED_BYTES)

    def check(count: int, size: int) -> None:
        if count > MOST_MEMBERS:
            raise AudioError(f"it has more than the limit of {MOST_MEMBERS:,} members; split it")
        if size > allowed:
            raise AudioError(f"it unpacks to over {MOST_GROWTH} times its size, which is the limit")

    try:
        with path.open("rb") as file:
            is_zip = file.read(2) == b"PK"
        yield from (_zip_members if is_zip else _tar_members)(path, check)
    except _FAULTS as error:
        raise AudioError(f"it is a damaged archive, or not one of zip or tar: {error}") from None


def _zip_members(path: Path, check: Callable[[int, int], None]) -> Iterator[Member]:
    with zipfile.ZipFile(path) as archive:
        entries = [entry for entry in archive.infolist() if not entry.is_dir()]
        check(len(entries), sum(entry.file_size for entry in entries))
        for entry in entries:
            yield Member(entry.filename, entry.file_size, _Stream(partial(archive.open, entry)))


def _tar_members(path: Path, check: Callable[[int, int], None]) -> Iterator[Member]:
    count = size = 0
    with tarfile.open(path) as archive:
        while entry := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # it would keep them all
            check(count := count + 1, size := size + entry.size)
            if entry.isfile():
                file = _Stream(partial(archive.extractfile, entry))
                yield Member(entry.name.removeprefix("./"), entry.size, file)


class _Stream(io.RawIOBase):
    """Opened on first use. It cannot seek, which in a compressed archive would start it again."""

    def __init__(self, opener: Callable[[], Any]) -> None:
        self._opener = opener
        self._file: IO[bytes] | None = None

    def read(self, size: int = -1) -> bytes:
        try:
            self._file = self._file or self._opener()
            return self._file.read(size)
        except _FAULTS as error:
            raise OSError(str(error)) from None
