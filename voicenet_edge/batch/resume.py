"""A file of results that is only ever appended to, so that a killed run can go on in it."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NoReturn, Self

from voicenet_edge.batch.inputs import Item
from voicenet_edge.batch.workers import classify_item
from voicenet_edge.errors import UsageError
from voicenet_edge.net import VoiceNet
from voicenet_edge.report.rows import Printer
from voicenet_edge.results import MIXED, Result

_LONGEST_LINE = 1 << 20


class ResultFile:
    """What it holds must be the start of what this run would write. If not, it is left alone."""

    def __init__(self, path: Path, printer: Printer, net: VoiceNet) -> None:
        self._path, self._printer, self._net = path, printer, net
        self._unfinished = b""  # the part of a line that a kill left

    def __enter__(self) -> Self:
        if self._path.exists() and not self._path.is_file():
            raise UsageError(f"--output needs a regular file, not {self._path}")
        self._file: BinaryIO = self._path.open("a+b")
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self._file.close()
                raise UsageError(f"another run is writing {self._path}") from None
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def earlier(self, items: Iterator[Item]) -> Iterator[tuple[Item, Result]]:
        """The rows that are already there, each with the item that it uses up."""
        self._file.seek(0)
        header, is_checked = self._printer.header.encode(), False
        for number, line in enumerate(iter(lambda: self._file.readline(_LONGEST_LINE), b""), 1):
            if not line.endswith(b"\n"):
                self._unfinished = line
                break
            if header:
                if line != header:
                    self._refuse("its header is another")
                header = b""
                continue
            item = next(items, None)
            result = item and self._printer.parse(line.decode(errors="replace"), item.source)
            if not (item and result):
                self._refuse(f"line {number} is not the result for the next of these inputs")
            if not self._fits_thresholds(result) or (
                result.gender and not is_checked and classify_item(self._net, item) != result
            ):
                self._refuse(f"line {number} comes from another model, site or recording")
            is_checked |= bool(result.gender)
            yield item, result
        if header:
            self._append(header)

    def write(self, result: Result) -> None:
        self._append(self._printer.line(result).encode())

    def finish(self) -> None:
        if self._unfinished:
            self._append(b"")

    def _append(self, line: bytes) -> None:
        if not line.startswith(self._unfinished):
            self._refuse("its last line is not the start of the next result")
        self._file.write(line[len(self._unfinished) :])
        self._file.flush()
        self._unfinished = b""

    def _fits_thresholds(self, result: Result) -> bool:
        if not (result.gender and result.age):
            return True
        chances = result.gender.probabilities, result.age.probabilities
        labels = self._net.heads.labels(*chances, result.speech_seconds, MIXED in result.warnings)
        return labels == (result.gender.label, result.age.label)

    def _refuse(self, reason: str) -> NoReturn:
        raise UsageError(f"{self._path} exists and cannot be resumed: {reason}; name another file")
