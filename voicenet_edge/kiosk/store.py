"""The SQLite database behind the counts, in a file or in memory, and its formats."""

import errno
import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from voicenet_edge.errors import DataError
from voicenet_edge.kiosk import noise
from voicenet_edge.kiosk.periods import UTTERANCE
from voicenet_edge.kiosk.zone import HOUR

FORMAT_VERSION = 2
DEFAULT_EXPIRY_DAYS = 90
_APPLICATION_ID = 0x564E4554  # "VNET"
_SCHEMA = (
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
    # `seen` is the last time that was believed, and `closings` how often periods have closed.
    "ALTER TABLE settings ADD COLUMN seen REAL",
    "ALTER TABLE settings ADD COLUMN closings INTEGER DEFAULT 1",
    # Times are seconds since 1970. `counts` and `deviations` are JSON objects by group, and the
    # counts carry their noise from the start. `closing` is null while the period is open.
    """CREATE TABLE periods (span TEXT, start INTEGER, end INTEGER, unit TEXT, epsilon REAL,
        minutes INTEGER, counts TEXT, deviations TEXT, closing INTEGER)""",
    "CREATE INDEX by_start ON periods (start)",
    "CREATE INDEX by_closing ON periods (closing)",
    # Exact counts that wait for a clock, by the steady clock of the run that made them.
    "CREATE TABLE undated (run TEXT, elapsed INTEGER, counts TEXT, PRIMARY KEY (run, elapsed))",
)
_FORMAT_1_SENSITIVITY = 3  # an utterance added one to each group
_PASSING_CODES = {
    getattr(sqlite3, f"SQLITE_{name}")
    for name in ("BUSY", "LOCKED", "READONLY", "FULL", "IOERR", "CANTOPEN")
}
_PASSING_ERRNOS = (errno.EROFS, errno.ENOSPC, errno.EDQUOT, errno.EIO)


class PassingError(DataError):
    """The file is locked, or its disk is full or read-only. Nothing has been written."""


class Store:
    """It connects when it can. Use it from one thread at a time."""

    def __init__(self, path: Path | None, epsilon: float) -> None:
        """`epsilon` is for the exact hours that a file of format 1 holds."""
        self._path, self._epsilon = path and path.absolute(), epsilon
        self._database: sqlite3.Connection | None = None
        self.patience_seconds = 0.2  # with another program's lock

    @contextmanager
    def transaction(self, mode: str = "IMMEDIATE") -> Iterator[sqlite3.Connection]:
        """All or nothing, and on the disk by the time that it ends. A DEFERRED one can read."""
        try:
            database = self._database = self._database or self._connect()
            database.execute(f"PRAGMA busy_timeout = {round(1000 * self.patience_seconds)}")
            with database:
                database.execute(f"BEGIN {mode}")
                self._prepare(database)
                yield database
        except (sqlite3.Error, OSError) as error:
            if self._path:  # SQLite never tries again to write a file that it found read-only
                self.close()
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            passes = code in _PASSING_CODES or getattr(error, "errno", 0) in _PASSING_ERRNOS
            cause = f"cannot keep counts in {self._path or 'memory'}: {error}"
            raise (PassingError if passes else DataError)(cause) from None

    def close(self) -> None:
        if self._database:
            self._database.close()
            self._database = None

    def _connect(self) -> sqlite3.Connection:
        if self._path and not self._path.is_file():
            os.close(os.open(self._path, os.O_CREAT | os.O_RDWR, 0o600))
        database = sqlite3.connect(
            self._path or ":memory:", isolation_level=None, check_same_thread=False
        )
        database.row_factory = sqlite3.Row
        database.execute("PRAGMA secure_delete = ON")
        database.execute("PRAGMA temp_store = MEMORY")
        return database

    def _prepare(self, database: sqlite3.Connection) -> None:
        application, version, changes = (
            database.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("application_id", "user_version", "schema_version")
        )
        if not changes:
            database.execute(f"CREATE TABLE settings AS SELECT {DEFAULT_EXPIRY_DAYS} expiry_days")
        elif application != _APPLICATION_ID:
            raise DataError(f"{self._path} is another program's database; name a new file")
        elif version > FORMAT_VERSION:
            raise DataError(f"{self._path} is from a newer release; upgrade voicenet-edge")
        if version < FORMAT_VERSION:
            for statement in _SCHEMA:
                database.execute(statement)
        if version == 1:
            _migrate_format_1(database, self._epsilon)


def _migrate_format_1(database: sqlite3.Connection, own_epsilon: float) -> None:
    """Its closed hours keep their figures. Its open ones are noised as it would have, and close."""
    hours = [
        (row[0], row[1], json.loads(row[2])) for row in database.execute("SELECT * FROM closed")
    ]
    exact: dict[int, dict[str, int]] = defaultdict(dict)
    for hour, name, count in database.execute("SELECT * FROM open ORDER BY rowid"):
        exact[hour][name] = count
    noised = noise.mechanism(own_epsilon, _FORMAT_1_SENSITIVITY)
    for hour, flat in exact.items():
        hours.append((hour, own_epsilon, dict(zip(flat, noised([*flat.values()]), strict=True))))
    for hour, epsilon, flat in hours:
        counts: dict[str, dict[str, int]] = {group: {} for group in noise.GROUPS}
        for name, count in flat.items():
            group, label = name.split("/", 1)
            counts[group][label] = count
        deviations = dict.fromkeys(counts, noise.deviation(epsilon, _FORMAT_1_SENSITIVITY))
        times, texts = (3600 * hour, 3600 * (hour + 1)), map(json.dumps, (counts, deviations))
        database.execute(
            "INSERT INTO periods VALUES (?, ?, ?, ?, ?, NULL, ?, ?, 1)",
            (HOUR, *times, UTTERANCE, epsilon, *texts),
        )
    database.execute("DROP TABLE open")
    database.execute("DROP TABLE closed")
