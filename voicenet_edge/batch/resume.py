"""A file of results that a later run brings up to date, with a hidden journal beside it.

The journal says which state of each recording its rows are for. It can always be deleted.
"""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import NoReturn, Self

import voicenet_edge
from voicenet_edge.batch.inputs import Item, is_manifest
from voicenet_edge.batch.jobs import Job, Record, record_from
from voicenet_edge.errors import UsageError
from voicenet_edge.report.rows import Printer
from voicenet_edge.results import Result

_LONGEST_LINE = 1 << 20
_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS runs (number INTEGER PRIMARY KEY, settings BLOB, inputs TEXT);
CREATE TABLE IF NOT EXISTS recordings (state BLOB PRIMARY KEY, records TEXT, run INTEGER);
CREATE TABLE IF NOT EXISTS lines (digest BLOB PRIMARY KEY, run INTEGER) WITHOUT ROWID;
"""


class ResultFile:
    """A file that already has rows is replaced only once the new one is whole."""

    def __init__(self, path: Path, printer: Printer, job: Job, inputs: Sequence[str]) -> None:
        self._name, self._path, self._printer = path, path.resolve(), printer
        self._inputs = [Path(name).resolve() for name in inputs]
        net, options = job.net, {**vars(job), "net": None}
        settings = net.bundle.describe(), net.backend, net.priors, net.thresholds
        self._settings = _digest(repr((settings, options, printer.form)))
        self._states: dict[int, bytes | None] = {}  # of the items under way

    def __enter__(self) -> Self:
        path = self._path
        if (path.exists() and not path.is_file()) or not path.parent.is_dir():
            raise UsageError(f"--output needs a regular file in a folder that exists: {self._name}")
        journal = path.with_name(f".{path.name}.journal")
        with ExitStack() as stack:
            try:
                self._journal = stack.enter_context(closing(sqlite3.connect(journal, timeout=0)))
                self._journal.executescript(_SCHEMA)
            except sqlite3.Error as error:
                if "locked" in str(error):
                    raise UsageError(f"another run is writing {self._name}") from None
                raise UsageError(f"cannot use {journal}: {error}; it can be deleted") from None
            has_rows = path.exists() and bool(path.stat().st_size)
            self._begin(has_rows)
            self._draft = path.with_name(f".{path.name}.draft") if has_rows else path
            self._file = stack.enter_context(self._draft.open("wb"))
            self._append(self._printer.header)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def earlier(self, item: Item) -> list[Record] | None:
        """Its records, if the recording has not changed since they were made."""
        state = self._states[item.number] = _state(item)
        query = "SELECT records FROM recordings WHERE state = ?"
        if not (found := self._journal.execute(query, (state,)).fetchone()):
            return None
        return [replace(record_from(fields), source=item.source) for fields in json.loads(found[0])]

    def write(self, item: Item, records: Sequence[Record]) -> None:
        state = self._states.pop(item.number)
        if state and not any(isinstance(record, Result) and record.error for record in records):
            row = state, json.dumps([record.to_dict() for record in records]), self._run
            self._journal.execute("REPLACE INTO recordings VALUES (?, ?, ?)", row)
        self._append("".join(self._printer.line(record, item.clip) for record in records))

    def finish(self) -> None:
        os.fsync(self._file.fileno())
        self._file.close()
        self._draft.replace(self._path)
        with self._journal:
            for table in ("recordings", "lines"):
                self._journal.execute(f"DELETE FROM {table} WHERE run < ?", (self._run,))

    def _append(self, text: str) -> None:
        """The journal first, so that it knows every line of the file, whenever a kill comes."""
        data = text.encode()
        with self._journal:
            lines = ((_digest(line), self._run) for line in data.splitlines())
            self._journal.executemany("REPLACE INTO lines VALUES (?, ?)", lines)
        self._file.write(data)
        self._file.flush()

    def _begin(self, has_rows: bool) -> None:
        query = "SELECT settings, inputs FROM runs ORDER BY number DESC"
        settings, inputs = self._journal.execute(query).fetchone() or (None, "[]")
        if has_rows:
            if settings not in (None, self._settings):
                self._refuse("it comes from another model, site, format or option")
            self._check_covered(json.loads(inputs))
            self._check_lines(has_journal=bool(settings))
        with self._journal:
            if settings != self._settings:
                self._journal.execute("DELETE FROM recordings")
            row = self._settings, json.dumps([*map(str, self._inputs)])
            self._run = self._journal.execute("INSERT INTO runs VALUES (NULL, ?, ?)", row).lastrowid

    def _check_lines(self, has_journal: bool) -> None:
        """Nothing but our own rows may be replaced, and not if someone has edited them."""
        with self._path.open("rb") as file:
            for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), b""), 1):
                digest = (_digest(line.rstrip(b"\r\n")),)
                if not line.endswith(b"\n"):  # a kill left it
                    is_ours = number > 1 or self._printer.could_start_with(line)
                elif has_journal:
                    query = "SELECT 1 FROM lines WHERE digest = ?"
                    is_ours = bool(self._journal.execute(query, digest).fetchone())
                elif is_ours := (source := self._printer.source_in(line, number)) is not None:
                    self._check_covered([source] if source else [], manifests_cover=True)
                    self._journal.execute("REPLACE INTO lines VALUES (?, 0)", digest)
                if not is_ours:
                    self._refuse(f"line {number} is not a row as this command wrote it")

    def _check_covered(self, earlier: Iterable[str], manifests_cover: bool = False) -> None:
        for name in earlier:
            if os.path.exists(name) and not any(  # noqa: PTH110 (never raises)
                Path(name).resolve().is_relative_to(path)
                or (manifests_cover and is_manifest(str(path)))
                for path in self._inputs
            ):
                self._refuse(f"it has rows for {name}, which is not among these inputs")

    def _refuse(self, reason: str) -> NoReturn:
        raise UsageError(f"{self._name} exists and cannot be resumed: {reason}; name another file")


def _state(item: Item) -> bytes | None:
    """It changes whenever the file does, even if the time of modification is put back."""
    try:
        path = os.path.realpath(item.archive or item.source)
        facts = Path(path).stat()
    except OSError, ValueError:
        return None
    times = facts.st_mtime_ns, facts.st_ctime_ns
    place = item.place if item.archive else None
    state = voicenet_edge.__version__, path, place, facts.st_size, times
    return _digest(repr(state)) if Path(path).is_file() and not item.problem else None


def _digest(text: str | bytes) -> bytes:
    return hashlib.sha256(text.encode() if isinstance(text, str) else text).digest()[:16]
