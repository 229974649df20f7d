"""The operator's pause and a visitor's opt-out, which a file can carry over a restart."""

import json
import math
import os
import time
from pathlib import Path

from voicenet_edge.errors import DataError

FORMAT_VERSION = 1


class Pauses:
    """The file exists only while one of them lasts. Use it from one thread at a time."""

    def __init__(self, file: Path | None) -> None:
        self._file = file
        self.is_paused = False
        self._until = -math.inf
        self._stored: tuple[bool, float] | None = None
        if file and file.exists():
            self._load(file)

    @property
    def opt_out_seconds(self) -> int:
        return math.ceil(max(self._until - time.monotonic(), 0))

    def opt_out(self, seconds: float) -> None:
        self._until = time.monotonic() + seconds

    def save(self) -> None:
        """Writes only what has changed, so it can be called at any time."""
        state = self.is_paused, self._until if self.opt_out_seconds else -math.inf
        if not self._file or state == self._stored:
            return
        try:
            if self.is_paused or self.opt_out_seconds:
                self._write(self._file)
            elif self._file.exists():
                self._file.unlink()
        except OSError as error:
            raise DataError(f"cannot write {self._file}: {error.strerror}") from None
        self._stored = state

    def _write(self, path: Path) -> None:
        fields: dict[str, int] = {"format_version": FORMAT_VERSION, "paused": self.is_paused}
        if left := self.opt_out_seconds:
            fields |= {"opt_out_until": math.ceil(time.time()) + left, "opt_out_seconds": left}
        with (draft := path.with_name(f"{path.name}.draft")).open("w") as file:
            json.dump(fields, file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)

    def _load(self, path: Path) -> None:
        try:
            fields = json.loads(path.read_text())
            if fields["format_version"] > FORMAT_VERSION:
                raise DataError(f"{path} is from a newer release; upgrade voicenet-edge")
            self.is_paused = bool(fields["paused"])
            # A clock that has gone back, as a Pi's does at boot, cannot make it last for years.
            left = fields.get("opt_out_until", 0) - time.time()
            self.opt_out(min(left, fields.get("opt_out_seconds", 0)))
        except OSError, ValueError, LookupError, TypeError:
            raise DataError(f"{path} is not a file of pauses; name another, or delete it") from None
