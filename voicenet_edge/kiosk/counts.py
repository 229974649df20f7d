"""Utterances counted by the hour, and published with noise once the hour has closed."""

import json
import math
import numbers
import os
import sqlite3
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from voicenet_edge.errors import UsageError
from voicenet_edge.kiosk.noise import mechanism
from voicenet_edge.kiosk.store import Store
from voicenet_edge.model.bundle import Bundle
from voicenet_edge.results import UNSURE, Event, label_of

DEFAULT_EPSILON = 1.0
FEEDBACK = ("corrected_gender", "corrected_age", "corrected_both", "opted_out")
# An utterance adds one to a gender, to an age group, and at most to one kind of correction.
SENSITIVITY = 3
_LEAST_EPSILON = 0.001
_HOUR_SECONDS = 3600


@dataclass(frozen=True)
class Hour:
    """Noised counts, which can be negative: cutting them at zero would bias their sums."""

    start: datetime
    epsilon: float  # infinite, and null in JSON, where there is no noise
    gender: Mapping[str, int]
    age: Mapping[str, int]
    feedback: Mapping[str, int]

    def to_dict(self) -> dict[str, Any]:
        epsilon = self.epsilon if self.epsilon < math.inf else None
        return {**vars(self), "start": self.start.isoformat(), "epsilon": epsilon}


class Counts:
    """Nothing is written unless `file` is named. Safe to use from many threads.

    Without `expiry_days`, a file keeps the expiry that it was last given: at first, 90 days.
    """

    def __init__(
        self,
        bundle: Bundle,
        file: str | os.PathLike[str] | None = None,
        *,
        epsilon: float = DEFAULT_EPSILON,
        expiry_days: float | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        if not (isinstance(epsilon, numbers.Real) and epsilon >= _LEAST_EPSILON):
            raise UsageError(f"epsilon must be {_LEAST_EPSILON} or more, not {epsilon!r}")
        if expiry_days is not None and not 0 < expiry_days < math.inf:
            raise UsageError(f"the expiry must be over 0 days, not {expiry_days!r}")
        self.epsilon: float = epsilon
        self._noised: Callable[[list[int]], list[int]] = mechanism(epsilon, SENSITIVITY)
        self._clock: Callable[[], float] = clock
        self._names: list[str] = [
            *(f"gender/{label}" for label in (*bundle.gender.labels, UNSURE)),
            *(f"age/{label}" for label in (*bundle.age.labels, UNSURE)),
            *(f"feedback/{kind}" for kind in FEEDBACK),
        ]
        self._store: Store = Store(None if file is None else Path(file))
        with self._store.transaction() as database:
            if expiry_days:
                database.execute("UPDATE settings SET expiry_days = ?", [expiry_days])
            self.expiry_days: float = database.execute("SELECT * FROM settings").fetchone()[0]
        self._hour: int | None = None
        self._lock: threading.Lock = threading.Lock()
        self.roll()

    @property
    def deviation(self) -> float:
        """The standard deviation of the noise in one published count."""
        ratio = math.exp(-self.epsilon / SENSITIVITY)
        return math.sqrt(2 * ratio) / (1 - ratio)

    def add(self, event: Event) -> None:
        """Counts a `final` event; a partial is passed over."""
        if event.event == "final":
            self._add(f"gender/{label_of(event.gender)}", f"age/{label_of(event.age)}")

    def add_feedback(self, kind: str) -> None:
        """Counts one of `FEEDBACK`. The privacy holds for one correction of each utterance."""
        if kind not in FEEDBACK:
            raise UsageError(f'there is no feedback "{kind}"; choose from: {", ".join(FEEDBACK)}')
        self._add(f"feedback/{kind}")

    def published(self, last: int | None = None) -> list[Hour]:
        """The closed hours, or the `last` few, oldest first. Asking again gives the same."""
        hours = "SELECT DISTINCT hour FROM closed ORDER BY hour DESC LIMIT ?"
        with self._now() as database:
            query = f"SELECT * FROM closed WHERE hour IN ({hours}) ORDER BY hour"
            rows = database.execute(query, [-1 if last is None else last]).fetchall()
        totals: dict[int, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
        epsilons: dict[int, float] = defaultdict(float)
        for hour, epsilon, counts in rows:
            epsilons[hour] = max(epsilons[hour], epsilon)
            for name, count in json.loads(counts).items():
                group, label = name.split("/", 1)
                totals[hour][group][label] += count
        return [
            Hour(
                datetime.fromtimestamp(hour * _HOUR_SECONDS, UTC),
                epsilons[hour],
                **{group: dict(counts) for group, counts in groups.items()},
            )
            for hour, groups in totals.items()
        ]

    def roll(self) -> None:
        """Closes the hours that have ended and deletes the expired ones, as every call does."""
        with self._now():
            pass

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _add(self, *names: str) -> None:
        with self._now() as database:
            database.executemany(
                "INSERT INTO open VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET count = count + 1",
                [(self._hour, name) for name in names],
            )

    @contextmanager
    def _now(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            if (hour := int(self._clock() // _HOUR_SECONDS)) != self._hour:
                # By itself, so that a later failure cannot undo it: an hour without its rows of
                # zeros would show which labels were heard.
                with self._store.transaction() as database:
                    self._turn_to(hour, database)
                self._hour = hour
            with self._store.transaction() as database:
                yield database

    def _turn_to(self, now: int, database: sqlite3.Connection) -> None:
        oldest = now - math.ceil(24 * self.expiry_days)
        # Hours in which no one spoke are published too: a missing one would be an exact zero.
        first = now if self._hour is None else min(max(self._hour + 1, oldest), now)
        database.executemany(
            "INSERT OR IGNORE INTO open VALUES (?, ?, 0)",
            [(hour, name) for hour in range(first, now + 1) for name in self._names],
        )
        ended: dict[int, dict[str, int]] = defaultdict(dict)
        query = "SELECT * FROM open WHERE hour != ? ORDER BY rowid"
        for hour, name, count in database.execute(query, [now]):
            ended[hour][name] = count
        for hour, counts in ended.items():
            noised = dict(zip(counts, self._noised(list(counts.values())), strict=True))
            row = (hour, self.epsilon, json.dumps(noised))
            database.execute("INSERT INTO closed VALUES (?, ?, ?)", row)
        database.execute("DELETE FROM open WHERE hour != ?", [now])
        database.execute("DELETE FROM closed WHERE hour < ?", [oldest])
