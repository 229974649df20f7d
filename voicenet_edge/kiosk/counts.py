"""Visits counted by the hour and by the day, and published with noise once those have ended."""

import math
import numbers
import os
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from itertools import accumulate, pairwise
from pathlib import Path
from sqlite3 import Connection
from typing import Self

from voicenet_edge.errors import DataError, UsageError
from voicenet_edge.kiosk import noise
from voicenet_edge.kiosk.clock import Clock, Reading
from voicenet_edge.kiosk.ledger import MINUTES, Amounts, Entries, Ledger
from voicenet_edge.kiosk.periods import UTTERANCE, VISIT, Period, summed
from voicenet_edge.kiosk.store import DEFAULT_EXPIRY_DAYS, PassingError, Store
from voicenet_edge.kiosk.zone import DAY, HOUR, QUARTER_SECONDS, SPANS, Zone
from voicenet_edge.model.bundle import Bundle
from voicenet_edge.results import UNSURE, Event, label_of

DEFAULT_EPSILON = 1.0
FEEDBACK = ("corrected_gender", "corrected_age", "corrected_both", "opted_out")
_LEAST_EPSILON = 0.001
_LAST_PATIENCE_SECONDS = 10

_Published = dict[tuple[str, float, str], Period]  # by span, start and unit


class Counts:
    """Nothing is written unless `file` is named. Safe to use from many threads.

    Without `expiry_days`, a file keeps the expiry that it was last given: at first, 90 days.
    Counts that cannot be written wait in memory, and `fault` says why.
    """

    def __init__(
        self,
        bundle: Bundle,
        file: str | os.PathLike[str] | None = None,
        *,
        epsilon: float = DEFAULT_EPSILON,
        expiry_days: float | None = None,
        timezone: str | None = None,
        clock: Callable[[], float] = time.time,
        steady_clock: Callable[[], float] = time.monotonic,
    ) -> None:
        if not (isinstance(epsilon, numbers.Real) and epsilon >= _LEAST_EPSILON):
            raise UsageError(f"epsilon must be {_LEAST_EPSILON} or more, not {epsilon!r}")
        if expiry_days is not None and not 0 < expiry_days < math.inf:
            raise UsageError(f"the expiry must be over 0 days, not {expiry_days!r}")
        self.epsilon: float = float(epsilon)
        self.expiry_days: float = expiry_days or DEFAULT_EXPIRY_DAYS
        self.zone: Zone = Zone(timezone)
        self.is_listening: bool = True  # whether the minutes that pass are recorded as listened to
        self.fault: str | None = None
        self.is_dated: bool = True  # false while counts wait for a clock that can be believed
        labels = {"gender": (*bundle.gender.labels, UNSURE), "feedback": FEEDBACK}
        layout = {(span, group): names for span in SPANS for group, names in labels.items()}
        layout |= {(HOUR, "age"): (*bundle.age.labels, UNSURE), (DAY, "age"): bundle.age.labels}
        self._ledger: Ledger = Ledger(layout, self.zone, self.epsilon, VISIT)
        self._store: Store = Store(None if file is None else Path(file), self.epsilon)
        self._wanted_expiry: float | None = expiry_days
        self._entries: Entries = Entries()
        self._published: _Published = {}
        self._closings: int = 0
        self._lock: threading.Lock = threading.Lock()  # never held while the disk is waited for
        self._writing: threading.Lock = threading.Lock()
        self._quarter: float | None = None  # of the last write
        self._is_due: bool = True  # a minute has passed since then
        self._is_closed: bool = False
        self._clock: Clock = Clock(clock, steady_clock, self._open())
        self._minute: int = int(steady_clock() // 60)
        self.roll()

    @property
    def unit(self) -> str:
        """`visit`, or `utterance` from the first one that is counted by itself."""
        return self._ledger.unit

    @unit.setter
    def unit(self, unit: str) -> None:
        self._ledger.unit = unit

    @property
    def deviation(self) -> float:
        """The standard deviation of the noise in an hour's count of one gender."""
        return noise.deviation(self.epsilon * noise.SHARES[HOUR, "gender"])

    @property
    def now(self) -> float | None:
        """Seconds since 1970, or None while the clock is in doubt."""
        with self._lock:
            return self._tick().now

    def add(self, event: Event, *, wait: bool = True) -> None:
        """Counts a `visit` event, or a `final` one that belongs to no visit, and no other.

        Without `wait`, it is written by the next `roll`.
        """
        if event.event != ("visit" if event.visit else "final") or not event.age:
            return
        if not event.visit:
            self.unit = UTTERANCE
        amounts = Counter(f"{span}/gender/{label_of(event.gender)}" for span in SPANS)
        amounts[f"{HOUR}/age/{label_of(event.age)}"] = 1
        chances = event.age.probabilities
        whole = sum(chances.values()) / noise.AGE_PARTS
        edges = [round(edge / whole) for edge in accumulate(chances.values(), initial=0)]
        for label, (low, high) in zip(chances, pairwise(edges), strict=True):
            amounts[f"{DAY}/age/{label}"] = high - low
        self._add(amounts, wait)

    def add_feedback(self, kind: str, *, wait: bool = True) -> None:
        """Counts one of `FEEDBACK`. The privacy holds for one correction of each visit."""
        if kind not in FEEDBACK:
            raise UsageError(f'there is no feedback "{kind}"; choose from: {", ".join(FEEDBACK)}')
        self._add(Counter(f"{span}/feedback/{kind}" for span in SPANS), wait)

    def published(self, last: int | None = None, *, span: str = HOUR) -> list[Period]:
        """The closed hours or days, oldest first. Asking again gives the same.

        The `last` few are the last before now, whatever a wrong clock has left in the future.
        """
        if span not in SPANS:
            raise UsageError(f'the span is "{HOUR}" or "{DAY}", not {span!r}')
        now = self.now
        if _quarter_of(now) != self._quarter:  # or else the time taken could show a visit's write
            self.roll()
        every, until = self._published, math.inf if last is None or now is None else now
        keys = sorted(key for key in every if key[0] == span and key[1] < until)
        return [every[key] for key in keys[0 if last is None else max(len(keys) - last, 0) :]]

    def roll(self) -> None:
        """Writes what waits, closes the periods that have ended, and deletes the expired ones."""
        with self._writing:
            if not self._is_closed:
                with suppress(DataError):
                    self._write()

    def close(self) -> None:
        """Raises if counts could still not be written."""
        with self._writing:
            if self._is_closed:
                return
            try:
                if self._entries.has_counts:
                    self._store.patience_seconds = _LAST_PATIENCE_SECONDS
                self._write(is_last=True)
            except DataError as error:
                if self._entries.has_counts:
                    raise DataError(f"the latest counts are lost: {error}") from None
            finally:
                self._is_closed = True
                self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self) -> float | None:
        """Reads what it can, and gives the last time that the file has seen."""
        try:
            with self._store.transaction("DEFERRED") as database:
                found = self._read(database)
                seen: float | None = database.execute("SELECT seen FROM settings").fetchone()[0]
        except DataError as error:
            self._store.close()
            if isinstance(error, PassingError):
                return None
            raise
        self._published, self._closings = found
        return seen

    def _add(self, amounts: Amounts, wait: bool) -> None:
        if self._is_closed:
            raise UsageError("the counts are closed")
        with self._lock:
            self._entries.at(self._tick()).update(amounts)
        if wait:
            self.roll()

    def _tick(self) -> Reading:
        """Every minute makes an entry, so that a period is there whether or not anyone spoke."""
        elapsed, now = reading = self._clock.read()
        while 60 * (self._minute + 1) <= elapsed:
            self._minute, self._is_due = self._minute + 1, True
            then = Reading(60 * self._minute, now and now - (elapsed - 60 * self._minute))
            self._entries.at(then)[MINUTES] += self.is_listening
        return reading

    def _write(self, is_last: bool = False) -> None:
        with self._lock:
            reading = self._tick()
            self._is_due |= is_last or _quarter_of(reading.now) != self._quarter
            if not (self._is_due or self._entries):
                return
            self._entries.at(reading)
            entries, self._entries = self._entries, Entries()
            was_due, self._is_due = self._is_due, False
        try:
            with self._store.transaction() as database:
                if self._wanted_expiry:
                    database.execute("UPDATE settings SET expiry_days = ?", [self._wanted_expiry])
                is_dated = self._ledger.write(database, entries, reading)
                found = self._read(database)
        except DataError as error:
            with self._lock:
                self._entries.take_back(entries)
            if was_due:  # a warning that came with a visit's own write would give it away
                self.fault = str(error)
            raise
        # Only now: noise that had been seen and was then rolled back would be drawn again.
        self._published, self._closings = found
        self._quarter, self.is_dated, self.fault = _quarter_of(reading.now), is_dated, None

    def _read(self, database: Connection) -> tuple[_Published, int]:
        """What is published, brought up to date in a new dictionary: other threads read the old."""
        expiry, closings = database.execute("SELECT expiry_days, closings FROM settings").fetchone()
        self.expiry_days = self._wanted_expiry or expiry
        if closings == self._closings:
            return self._published, closings
        oldest = database.execute("SELECT min(start) FROM periods").fetchone()[0]
        published = {key: period for key, period in self._published.items() if key[1] >= oldest}
        for span, period in self._ledger.closed_after(database, self._closings):
            key = span, period.start.timestamp(), period.unit
            published[key] = summed([published[key], period]) if key in published else period
        return published, closings


def _quarter_of(now: float | None) -> float | None:
    return now and now // QUARTER_SECONDS
