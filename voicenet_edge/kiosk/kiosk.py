"""Listens, counts and monitors in the background, and lets visitors correct it or opt out."""

import logging
import os
import threading
from collections import deque
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Self

from voicenet_edge.audio.level import SILENT_DB
from voicenet_edge.drift import DriftMonitor
from voicenet_edge.errors import DataError, UsageError
from voicenet_edge.kiosk.counts import Counts
from voicenet_edge.kiosk.pauses import Pauses
from voicenet_edge.live.listener import CLOSE_SECONDS, Listener
from voicenet_edge.live.meter import Acoustics
from voicenet_edge.net import VoiceNet
from voicenet_edge.results import Event

OPT_OUT_SECONDS = 300
_TICK_SECONDS = 1

_log = logging.getLogger("voicenet_edge")


class Kiosk:
    """With `counts_only`, no event is handed out, and nothing else that shows each utterance.

    That is the level, and the state `muted`, which a noise gate leaves at every voice. The caller
    keeps `counts`, and closes it after the kiosk. With `pauses_file`, a pause and an opt-out
    outlive the process.
    """

    def __init__(
        self,
        net: VoiceNet,
        counts: Counts | None = None,
        *,
        counts_only: bool = False,
        visits: bool = False,
        pauses_file: str | os.PathLike[str] | None = None,
    ) -> None:
        self.net, self.counts_only, self.visits = net, counts_only, visits
        self.counts = counts or Counts(net.bundle)
        self._monitor = DriftMonitor(net.bundle)
        self._subscribers: list[Callable[[Event], None]] = []
        self._listener: Listener | None = None
        self._threads: list[threading.Thread] = []
        self._closed, self._lock = threading.Event(), threading.RLock()
        self._pauses = Pauses(None if pauses_file is None else Path(pauses_file))
        self.interruptions = 0  # how many opt-outs there have been
        self._uncounted: deque[Event] = deque()
        self._speaker: object = None
        self._corrected: object = None
        self._faults: dict[str, str] = {}

    def subscribe(self, on_event: Callable[[Event], None]) -> None:
        """`on_event` runs on the kiosk's thread, and must return quickly."""
        if self.counts_only:
            raise UsageError("a counts-only kiosk hands out no events")
        self._subscribers.append(on_event)

    def start(self, device: int | str | None = None, *, channel: int | None = None) -> Self:
        """Opens the microphone, and returns at once."""
        if self._listener:
            raise UsageError("the kiosk has already been started")
        self._listener = self.net.listen(
            device, on_final=self._observe, channel=channel, visits=self.visits
        )
        self._apply_pauses()
        self._threads = [
            threading.Thread(target=job, name="voicenet kiosk", daemon=True)
            for job in (self._relay, self._keep_time)
        ]
        for thread in self._threads:
            thread.start()
        return self

    @property
    def state(self) -> str:
        """A listener's state, or `opted_out`; `off` before `start`; `closed` after a fault too."""
        if not self._listener:
            return "off"
        if not all(thread.is_alive() for thread in self._threads):
            return "closed"
        state = "opted_out" if self.opt_out_seconds else self._listener.state
        return "listening" if self.counts_only and state == "muted" else state

    @property
    def level_db(self) -> float:
        return self._listener.level_db if self._listener and not self.counts_only else SILENT_DB

    @property
    def warnings(self) -> Mapping[str, str]:
        return {**self._monitor.warnings, **self._faults}

    @property
    def opt_out_seconds(self) -> int:
        """How much longer a visitor's opt-out lasts."""
        return self._pauses.opt_out_seconds

    @property
    def is_paused(self) -> bool:
        return self._pauses.is_paused

    @property
    def is_stopped(self) -> bool:
        return self.is_paused or bool(self.opt_out_seconds)

    def pause(self) -> None:
        """For the operator. Neither `opt_in` nor the end of an opt-out undoes it."""
        self._pauses.is_paused = True
        self._apply_pauses()

    def resume(self) -> None:
        """Undoes `pause`, but not a visitor's opt-out."""
        self._pauses.is_paused = False
        self._apply_pauses()

    def opt_out(self, seconds: float = OPT_OUT_SECONDS) -> None:
        """Stops listening for a while. The open utterance is not counted, nor its visit kept."""
        with self._lock:
            is_new = not self.opt_out_seconds
            self._pauses.opt_out(seconds)
            self.interruptions += 1
            self.end_visit()
            self._apply_pauses()
        if is_new:
            self._record(self.counts.add_feedback, "opted_out")

    def opt_in(self) -> None:
        self._pauses.opt_out(0)
        self._apply_pauses()

    def end_visit(self) -> None:
        if self._listener:
            self._listener.end_visit()

    def correct(self, *, gender: bool = False, age: bool = False) -> None:
        """Counts that the latest estimate was wrong: once a visit, and not what would be right."""
        if not (gender or age):
            raise UsageError("a correction names the gender, the age or both")
        with self._lock:
            is_new, self._corrected = self._speaker != self._corrected, self._speaker
        if is_new:
            kind = "both" if gender and age else "gender" if gender else "age"
            self._record(self.counts.add_feedback, f"corrected_{kind}")

    def close(self) -> None:
        """Releases the microphone, after counting the open utterance."""
        self._closed.set()
        if self._listener:
            self._listener.close()
        for thread in self._threads:
            thread.join(CLOSE_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _apply_pauses(self) -> None:
        with self._lock:
            if listener := self._listener:
                (listener.pause if self.is_stopped else listener.resume)()
            try:
                self._pauses.save()
                self._faults.pop("pauses", None)
            except DataError as error:
                self._report("pauses", f"a restart would not keep a pause or an opt-out: {error}")

    def _observe(self, alone: Event, acoustics: Acoustics) -> None:
        """Counts take each utterance's own answer: a pooled one would let it move many of them."""
        self._monitor.observe(alone, acoustics)
        if not self.opt_out_seconds:
            self._uncounted.append(alone)

    def _relay(self) -> None:
        for event in self._listener or ():
            if not self.opt_out_seconds:
                self._speaker = event.speaker_key
                for on_event in self._subscribers:
                    on_event(event)
            while self._uncounted:
                self._record(self.counts.add, self._uncounted.popleft())

    def _keep_time(self) -> None:
        while not self._closed.wait(_TICK_SECONDS):
            self._apply_pauses()
            self._record(self.counts.roll)

    def _record(self, write: Callable[..., None], *what: object) -> None:
        """A full disk must not stop the kiosk, nor a visitor from opting out."""
        try:
            write(*what)
        except DataError as error:
            self._report("counts", f"some counts were lost: {error}")

    def _report(self, name: str, warning: str) -> None:
        if name not in self._faults:
            _log.error(warning)
        self._faults[name] = warning
