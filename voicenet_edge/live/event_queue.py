"""Events on their way to a consumer that may be slow."""

import threading
from collections import deque

from voicenet_edge.results import Event

CAPACITY = 64


class EventQueue:
    """Never blocks the producer and never grows: the oldest partial, or else final, is dropped."""

    def __init__(self) -> None:
        self.dropped = 0
        self.ended = False
        self._events: deque[Event] = deque()
        self._changed = threading.Condition()

    def put(self, events: list[Event]) -> None:
        for event in events:
            with self._changed:
                self._events.append(event)
                if len(self._events) > CAPACITY:
                    partials = (old for old in self._events if old.event == "partial")
                    self._events.remove(next(partials, self._events[0]))
                    self.dropped += 1
                self._changed.notify_all()

    def end(self) -> None:
        with self._changed:
            self.ended = True
            self._changed.notify_all()

    def wait(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._events or self.ended, seconds)

    def take(self) -> Event | None:
        with self._changed:
            return self._events.popleft() if self._events else None
