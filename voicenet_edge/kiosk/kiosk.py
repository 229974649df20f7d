"""Listens, counts and monitors in the background, and lets visitors correct it or opt out."""

import os
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Self

from voicenet_edge.audio.level import SILENT_DB
from voicenet_edge.errors import DataError, UsageError
from voicenet_edge.kiosk.counts import Counts
from voicenet_edge.kiosk.pauses import Pauses
from voicenet_edge.kiosk.periods import UTTERANCE, VISIT
from voicenet_edge.kiosk.watch import Watch
from voicenet_edge.kiosk.zone import SPANS
from voicenet_edge.live.listener import CLOSE_SECONDS, Listener
from voicenet_edge.net import VoiceNet
from voicenet_edge.results import Event

OPT_OUT_SECONDS = 300
TICK_SECONDS = 1.0
_LOST = (
    "the microphone is unplugged or has stalled; check its cable and its power. "
    "This clears within seconds of its return"
)
_CLOSED = "listening has stopped after a fault; read the log, and restart the server"
_UNWRITTEN = "counts are waiting in memory: {}. This clears as soon as they have been written"
_UNDATED = (
    "the clock is unset or has jumped, so counts are waiting for a date; set the clock. "
    "This clears within an hour of that, or on the next day if this one has been published"
)


class Kiosk:
    """With `counts_only`, no event is handed out, and nothing else that shows each utterance.

    That is the level, and the state `muted`, which a noise gate leaves at every voice. The caller
    keeps `counts`, and closes it after the kiosk. With `pauses_file`, a pause and an opt-out
    outlive the process. A counts-only kiosk always counts visits.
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
        self.net, self.counts_only, self.visits = net, counts_only, visits or counts_only
        self.counts = counts or Counts(net.bundle)
        self.counts.unit, self.counts.is_listening = VISIT if self.visits else UTTERANCE, False
        self._watch = Watch(net, counts_only)
        self._subscribers: list[Callable[[Event], None]] = []
        self._listener: Listener | None = None
        self._threads: list[threading.Thread] = []
        self._closed, self._lock = threading.Event(), threading.RLock()
        self._pauses = Pauses(None if pauses_file is None else Path(pauses_file))
        self.interruptions = 0  # how many opt-outs there have been
        self._has_counted = threading.Event()
        self._speaker: object = None
        self._corrected: object = None
        self._follow_counts()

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
            device, on_final=self._watch.observe, channel=channel, visits=self.visits
        )
        self._apply_pauses()
        self._threads = [
            threading.Thread(target=job, name="voicenet kiosk", daemon=True)
            for job in (self._relay, self._keep_time, self._keep_counts)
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
        fault = {"lost": _LOST, "closed": _CLOSED}.get(self.state)
        is_sick = fault and not self._closed.is_set()
        return {**self._watch.warnings, **({"microphone": str(fault)} if is_sick else {})}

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
        """Stops listening for a while. The open visit is forgotten, and not counted."""
        with self._lock:
            is_new = not self.opt_out_seconds
            self._pauses.opt_out(seconds)
            self.interruptions += 1
            self.end_visit()
            self._apply_pauses()
        if is_new:
            self._count_feedback("opted_out")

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
            self._count_feedback(f"corrected_{kind}")

    def close(self) -> None:
        """Releases the microphone, after counting the open visit."""
        self._closed.set()
        self._has_counted.set()
        if self._listener:
            self._listener.close()
        for thread in self._threads:
            thread.join(CLOSE_SECONDS)
        self.counts.roll()
        self.counts.is_listening = False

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
                warning = None
            except DataError as error:
                warning = (
                    f"a restart would not keep a pause or an opt-out: {error}. "
                    f"This clears when it can be written"
                )
            self._watch.set("pauses", warning)

    def _count_feedback(self, kind: str) -> None:
        """Without waiting for the disk, whose delay would show that someone had spoken."""
        self.counts.add_feedback(kind, wait=not self._listener)
        self._has_counted.set()

    def _relay(self) -> None:
        for event in self._listener or ():
            if not self.opt_out_seconds:
                self._speaker = event.speaker_key
                self.counts.add(event, wait=False)
                self._has_counted.set()
                for on_event in self._subscribers:
                    on_event(event)

    def _keep_time(self) -> None:
        while (listener := self._listener) and not self._closed.wait(TICK_SECONDS):
            self._apply_pauses()
            self._watch.tick(listener.state, listener.level_db)

    def _keep_counts(self) -> None:
        """The only one of the threads that waits for the file of counts."""
        minute = None
        while not self._closed.is_set():
            # An opt-out's minutes count, or they would be published without noise. And any part
            # of a minute does, so that a kiosk that pauses for its prompts has whole days.
            is_open = self.state in ("listening", "muted", "opted_out")
            self.counts.is_listening = is_open or self.counts.is_listening
            self.counts.roll()
            self._follow_counts()
            if minute != (minute := time.monotonic() // 60):
                self.counts.is_listening = is_open
                for span in SPANS:
                    for latest in self.counts.published(last=1, span=span):
                        self._watch.follow(span, latest)
            self._has_counted.wait(TICK_SECONDS)
            self._has_counted.clear()

    def _follow_counts(self) -> None:
        self._watch.set("counts", self.counts.fault and _UNWRITTEN.format(self.counts.fault))
        self._watch.set("clock", None if self.counts.is_dated else _UNDATED)
