"""The date and time, as far as they can be believed. A Raspberry Pi has no clock battery."""

import math
from collections.abc import Callable
from typing import NamedTuple

SETTLE_SECONDS = 3600
_STEP_SECONDS = 3660  # an hour can close early by so much, but none that has not begun
_EARLIEST, _LATEST = 1.7e9, 1e11  # late in 2023, and long before `datetime` overflows
_DOWNTIME_SECONDS = 7 * 86400


class Reading(NamedTuple):
    elapsed: float  # by the steady clock
    now: float | None  # seconds since 1970, or None while the clock is in doubt


class Clock:
    """A reading is believed if it follows on from the last one that was, or has held for an hour.

    After a restart, it follows on if it is within a week after `last_seen`.
    """

    def __init__(
        self, wall: Callable[[], float], steady: Callable[[], float], last_seen: float | None
    ) -> None:
        self._wall, self._steady, self._last_seen = wall, steady, last_seen
        self._offset: float | None = None  # of the believed time from the steady clock
        self._rival, self._rival_since = math.inf, 0.0  # the offset of the latest readings

    def read(self) -> Reading:
        elapsed, now = self._steady(), self._wall()
        offset = now - elapsed
        if abs(offset - self._rival) > _STEP_SECONDS:
            self._rival_since = elapsed
        self._rival = offset
        has_held = elapsed - self._rival_since >= SETTLE_SECONDS
        if _EARLIEST < now < _LATEST and (has_held or self._follows_on(now, offset)):
            self._offset = offset
            return Reading(elapsed, now)
        return Reading(elapsed, None)

    def _follows_on(self, now: float, offset: float) -> bool:
        if self._offset is not None:
            return abs(offset - self._offset) <= _STEP_SECONDS
        seen = self._last_seen
        return seen is None or -_STEP_SECONDS <= now - seen <= _DOWNTIME_SECONDS
