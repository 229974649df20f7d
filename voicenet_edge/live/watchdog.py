"""A microphone that keeps going: unplugs, stalls and muting are noticed, reported and retried."""

import threading
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.errors import MicrophoneError
from voicenet_edge.live.microphone import Microphone

STALL_SECONDS = 2
MUTED_SECONDS = 3
_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 0.25, 5
# An unplugged stream may be moved to a silent source, so silence is retried too. But rarely: a
# noise gate gives the same zeros, and each retry is deaf for a moment.
_FIRST_SILENT_SECONDS, _LAST_SILENT_SECONDS = 5, 30
_CHECK_SECONDS = 0.5


@dataclass(frozen=True)
class Chunk:
    samples: Floats = field(repr=False)
    sample_rate: int
    start: Fraction  # seconds since listening began; it jumps over an outage


class WatchedMicrophone:
    """Opens the device at once, so that a wrong name fails in the caller's thread."""

    def __init__(self, wanted: int | str | None, report: Callable[[str], None]) -> None:
        self._report = report
        self._microphone = Microphone(wanted)
        try:
            self.device = self._microphone.open()
        except BaseException:
            self._microphone.close()
            raise
        self._wanted = None if wanted is None else self._microphone.identity
        self._stopped = threading.Event()
        self._waiting_since: float | None = None
        self._position, self._heard_at = Fraction(0), time.monotonic()
        self._silent_seconds = 0.0
        self._silent_limit = _FIRST_SILENT_SECONDS
        self._retry_seconds = _FIRST_RETRY_SECONDS

    def stop(self) -> None:
        self._stopped.set()
        self._microphone.interrupt()

    def chunks(self) -> Generator[Chunk | None]:
        """Audio until `stop`, with None at each break in it and after each failed retry."""
        threading.Thread(target=self._watch, name="voicenet watchdog", daemon=True).start()
        try:
            while not self._stopped.is_set():
                with self._microphone:
                    yield from self._connected()
                yield None
                while not self._stopped.wait(self._retry_seconds) and not self._reconnect():
                    yield None
        finally:
            self._stopped.set()
            self._microphone.close()

    @property
    def seconds(self) -> float:
        return float(self._position) + time.monotonic() - self._heard_at

    @property
    def is_silent(self) -> bool:
        return self._silent_seconds >= MUTED_SECONDS

    def _connected(self) -> Generator[Chunk]:
        rate, silent_here = self.device.sample_rate, 0.0
        while silent_here < self._silent_limit:
            self._waiting_since = time.monotonic()
            samples = self._microphone.read()
            self._waiting_since = None
            if samples is None:
                if not self._stopped.is_set():
                    self._report("lost")
                    self._back_off()
                return
            self._heard_at, self._retry_seconds = time.monotonic(), 0
            if samples[0, 0] == samples[-1, 0] and np.array_equal(samples[1:], samples[:-1]):
                silent_here += len(samples) / rate
                self._silent_seconds += len(samples) / rate
            else:
                silent_here = self._silent_seconds = 0
                self._silent_limit = _FIRST_SILENT_SECONDS
            self._report("muted" if self.is_silent else "listening")
            start = self._position
            self._position += Fraction(len(samples), rate)
            yield Chunk(samples, rate, start)
        self._silent_limit = min(2 * self._silent_limit, _LAST_SILENT_SECONDS)

    def _back_off(self) -> None:
        longer = max(2 * self._retry_seconds, _FIRST_RETRY_SECONDS)
        self._retry_seconds = min(longer, _LAST_RETRY_SECONDS)

    def _reconnect(self) -> bool:
        try:
            self._microphone = Microphone(self._wanted)
            if self._stopped.is_set():
                return False
            self.device = self._microphone.open()
        except MicrophoneError:
            self._microphone.close()
            if not self._stopped.is_set():
                self._report("lost")
            self._back_off()
            return False
        self._position, self._heard_at = (
            Fraction(round(self.seconds * 1000), 1000),
            time.monotonic(),
        )
        return True

    def _watch(self) -> None:
        while not self._stopped.wait(_CHECK_SECONDS):
            since = self._waiting_since
            if since is not None and time.monotonic() - since > STALL_SECONDS:
                self._microphone.interrupt()
