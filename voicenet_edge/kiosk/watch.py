"""Whether the kiosk can still hear, told so that no warning gives a visit away."""

import logging
import math
import threading
from collections import Counter
from collections.abc import Mapping

from voicenet_edge.audio.level import SILENT_DB
from voicenet_edge.drift import SIGNALS, DriftMonitor
from voicenet_edge.kiosk.periods import Period
from voicenet_edge.live.meter import Acoustics
from voicenet_edge.live.visits import LONGEST_SECONDS
from voicenet_edge.net import VoiceNet
from voicenet_edge.results import Event

WINDOW_SECONDS = 300  # one visit fills less than half of it
DAY_SECONDS = 86400
_FAINT_DB = 45  # under the minimum level; a room's own sound is seldom so far under its voices
_FAINT_SHARE = 0.1  # of a window: the pauses between words
_DEAFNESS = {
    "muted": "the microphone gives mostly digital silence; unmute it, or turn its noise gate off. "
    "This clears within ten minutes of that",
    "gain": "the room sounds far quieter than the minimum level assumes; raise the gain, or "
    "lower min_level_db. This clears within ten minutes of that",
    "unheard": "for a whole day, almost nothing has reached the minimum level; if the site was "
    "open, raise the gain, or lower min_level_db. This clears once visitors are counted",
}
NAMES = (*SIGNALS, *_DEAFNESS, "microphone", "counts", "clock", "pauses")

_log = logging.getLogger("voicenet_edge")


class Watch:
    """Deafness is judged on fixed windows of time, by shares that one visit cannot turn.

    With `counts_only`, what depends on voices shows only when a published period has a crowd.
    """

    def __init__(self, net: VoiceNet, counts_only: bool) -> None:
        self._counts_only = counts_only
        self._min_level_db = -math.inf if net.min_level_db is None else net.min_level_db
        self._monitor = DriftMonitor(net.bundle, logs=False)
        self._lock = threading.RLock()
        self._window: Counter[str] = Counter()
        self._day: Counter[str] = Counter()
        self._latest: dict[str, Period] = {}
        self.warnings: Mapping[str, str] = {}

    def set(self, name: str, warning: str | None) -> None:
        with self._lock:
            if warning and name not in self.warnings:
                _log.warning(warning)
            others = {key: text for key, text in self.warnings.items() if key != name}
            if warning != self.warnings.get(name):
                self.warnings = {**others, name: warning} if warning else others

    def observe(self, event: Event, acoustics: Acoustics) -> None:
        self._monitor.observe(event, acoustics)
        if not self._counts_only:
            with self._lock:
                self._window["voices"] = 1
                self._hear_voices(*_DEAFNESS)

    def follow(self, span: str, latest: Period) -> None:
        """Takes the last published hour or day, as often as you like."""
        if self._counts_only and self._latest.setdefault(span, latest) != latest:
            self._latest[span] = latest
            if latest.has_crowd:
                self._hear_voices("unheard")

    def tick(self, state: str, level_db: float) -> None:
        """Once a second, with the listener's state and level."""
        if state not in ("listening", "muted"):
            return
        is_faint = SILENT_DB < level_db < self._min_level_db - _FAINT_DB
        with self._lock:
            window, day = self._window, self._day
            window.update(seconds=1, muted=int(state == "muted"), faint=int(is_faint))
            day.update(seconds=1, loud=int(level_db >= self._min_level_db))
            if window["seconds"] >= WINDOW_SECONDS:
                self._judge("gain", window["faint"] > _FAINT_SHARE * WINDOW_SECONDS, window)
                # Behind a noise gate, it must not come and go with the visitors.
                most = 0 if "muted" in self.warnings else WINDOW_SECONDS / 2
                self._judge("muted", window["muted"] > most, window)
                window.clear()
            if day["seconds"] >= DAY_SECONDS:
                self._judge("unheard", day["loud"] <= LONGEST_SECONDS, day)
                day.clear()

    def _judge(self, name: str, is_deaf: bool, spell: Counter[str]) -> None:
        self.set(name, _DEAFNESS[name] if is_deaf and not spell["voices"] else None)

    def _hear_voices(self, *disproved: str) -> None:
        with self._lock:
            self._day["voices"] = 1
            for name in (*SIGNALS, *disproved):
                self.set(name, self._monitor.warnings.get(name))
