"""The SQLite database behind the counts, in a file or in memory."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from voicenet_edge.errors import DataError

FORMAT_VERSION = 1
_APPLICATION_ID = 0x564E4554  # "VNET"
_DEFAULT_EXPIRY_DAYS = 90
_SCHEMA = (
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
    f"CREATE TABLE settings AS SELECT {_DEFAULT_EXPIRY_DAYS} AS expiry_days",
    # `hour` counts from 1970, in UTC. An open hour's counts are exact, and are never published.
    "CREATE TABLE open (hour INTEGER, name TEXT, count INTEGER, PRIMARY KEY (hour, name))",
    # An hour has more than one row if the clock was set back. `counts` is a JSON object.
    "CREATE TABLE closed (hour INTEGER, epsilon REAL, counts TEXT)",
)


class Store:
    def __init__(self, path: Path | None) -> None:
        self._path, self._lock = path, threading.Lock()
        with self._reporting():
            if path:
                os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
            name = path.absolute() if path else ":memory:"
            self._database = sqlite3.connect(name, isolation_level=None, check_same_thread=False)
            self._database.execute("PRAGMA secure_delete = ON")
            self._database.execute("PRAGMA temp_store = MEMORY")
        try:
            with self.transaction() as database:
                self._prepare(database)
        except DataError:
            self.close()
            raise

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """All or nothing, and on the disk by the time that it ends."""
        with self._lock, self._reporting(), self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield self._database

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def _prepare(self, database: sqlite3.Connection) -> None:
        application, version, changes = (
            database.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("application_id", "user_version", "schema_version")
        )
        if not changes:
            for statement in _SCHEMA:
                database.execute(statement)
        elif application != _APPLICATION_ID:
            raise DataError(f"{self._path} is another program's database; name a new file")
        elif version > FORMAT_VERSION:
            raise DataError(f"{self._path} is from a newer release; upgrade voicenet-edge")

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise DataError(f"cannot keep counts in {self._path or 'memory'}: {error}") from None
