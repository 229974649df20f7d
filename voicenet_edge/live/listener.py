"""A microphone's events. Audio is analysed as it arrives, so only events ever wait in a queue."""

import logging
import math
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import closing
from fractions import Fraction
from typing import Self

from voicenet_edge.audio import pcm
from voicenet_edge.audio.level import SILENT_DB, level_db
from voicenet_edge.errors import MicrophoneError, UsageError
from voicenet_edge.live.event_queue import EventQueue
from voicenet_edge.live.microphone import Device
from voicenet_edge.live.stream import OnFinal, Stream
from voicenet_edge.live.visits import Visits
from voicenet_edge.live.watchdog import Chunk, WatchedMicrophone
from voicenet_edge.pipeline.decision import Decider
from voicenet_edge.results import Event

CLOSE_SECONDS = 2
_RESUME_SECONDS = 0.15  # what the kiosk said before `resume` is still in the device's buffer
_WAIT_SECONDS = 0.5  # a bounded wait lets Ctrl-C through on Windows
_NOTICES = {
    "lost": "the microphone was unplugged or has stalled; reconnecting",
    "muted": "the microphone gives only digital silence; is it muted?",
    "listening": "the microphone is back",
}

_log = logging.getLogger("voicenet_edge")


class Listener:
    """Made by `VoiceNet.listen`; iterate over it with `for` or `async for`.

    The microphone is released by `close`, at the end of a `with` block, or with the last reference.
    """

    def __init__(
        self,
        decider: Decider,
        device: int | str | None,
        seconds: float | None,
        on_state: Callable[[str], None] | None,
        on_final: OnFinal | None,
        channel: int | None,
        visits: Visits | None,
    ) -> None:
        if seconds is not None and not seconds > 0:
            raise UsageError(f"seconds must be more than 0, not {seconds}")
        self._worker = _Worker(
            decider, device, seconds or math.inf, on_state, on_final, channel, visits
        )
        self._worker.start()
        self._close = weakref.finalize(self, self._worker.close)

    @property
    def device(self) -> Device:
        return self._worker.microphone.device

    @property
    def state(self) -> str:
        """`listening`, `paused`, `muted`, `lost` or `closed`."""
        worker = self._worker
        if worker.queue.ended:
            return "closed"
        return "paused" if worker.deaf_until == math.inf else worker.state

    @property
    def level_db(self) -> float:
        """The level of the last tenth of a second, in decibels under full scale."""
        return self._worker.level_db

    @property
    def dropped(self) -> int:
        """How many events were dropped because they were not taken in time."""
        return self._worker.queue.dropped

    def pause(self) -> None:
        """Ends the open utterance and discards audio until `resume`. The clock runs on."""
        self._worker.deaf_until = math.inf

    def resume(self, after_seconds: float = _RESUME_SECONDS) -> None:
        """Hears what reaches the microphone from so long after now: an echo's, or a prompt's."""
        worker = self._worker
        worker.deaf_until = min(worker.deaf_until, time.monotonic() + after_seconds)

    def end_visit(self) -> None:
        """Closes the open visit before any further audio is heard."""
        self._worker.ends_visit = True

    def stop(self) -> None:
        """Makes iteration end after the last event. It does not wait: safe in a signal handler."""
        self._worker.microphone.stop()

    def close(self) -> None:
        """Stops, and waits up to two seconds for the release. Events not yet taken remain."""
        self._close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        while not (event := self._take(StopIteration)):
            self._worker.queue.wait(_WAIT_SECONDS)
        return event

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        import asyncio

        # The thread only waits and takes nothing, so a cancelled call loses no event.
        while not (event := self._take(StopAsyncIteration)):
            await asyncio.to_thread(self._worker.queue.wait, _WAIT_SECONDS)
        return event

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        import asyncio

        await asyncio.to_thread(self.close)

    def __repr__(self) -> str:
        return f"Listener({self.device.name!r}, state={self.state!r})"

    def _take(self, end: type[Exception]) -> Event | None:
        ended = self._worker.queue.ended
        event = self._worker.queue.take()
        if ended and not event:
            raise self._worker.failure or end
        return event


class _Worker(threading.Thread):
    """Apart from `Listener`, so that the thread does not keep an abandoned one alive."""

    def __init__(
        self,
        decider: Decider,
        device: int | str | None,
        seconds: float,
        on_state: Callable[[str], None] | None,
        on_final: OnFinal | None,
        channel: int | None,
        visits: Visits | None,
    ) -> None:
        super().__init__(name="voicenet listener", daemon=True)
        self._decider, self._seconds, self._on_state = decider, seconds, on_state
        self._on_final, self._channel = on_final, pcm.check_number(channel, "channel")
        self._stream: Stream | None = None
        self._visits, self.ends_visit, self._format = visits, False, (0, 0)
        self._was_muted = False
        self.queue = EventQueue()
        self.state, self.level_db, self.deaf_until = "listening", SILENT_DB, 0.0
        self.failure: Exception | None = None
        self.microphone = WatchedMicrophone(device, self._report)
        if channel and channel > (opened := self.microphone.device).channels:
            self.microphone.stop()
            self.run()  # which releases it
            raise MicrophoneError(
                f"{opened.name} has no channel {channel}: it has {opened.channels}"
            )

    def run(self) -> None:
        try:
            with closing(self.microphone.chunks()) as chunks:
                for chunk in chunks:
                    self._hear(chunk)
                    if self.microphone.seconds >= self._seconds:
                        break
        except Exception as error:
            self.failure = error
        finally:
            self._close_stream()
            self.queue.end()

    def close(self) -> None:
        self.microphone.stop()
        if threading.current_thread() is not self:
            self.join(CLOSE_SECONDS)

    def _hear(self, chunk: Chunk | None) -> None:
        """The stream lives through pauses and outages, and so does a visit that they interrupt."""
        if self.ends_visit:
            self.ends_visit = False
            self.queue.put(self._stream.end_visit() if self._stream else [])
        if chunk is None:
            self.level_db = SILENT_DB
            self._skip_to(Fraction(self.microphone.seconds))
            return
        rate, samples = chunk.sample_rate, chunk.samples
        if not self._stream or self._format != (rate, samples.shape[1]):
            self._close_stream()
            self._format, name = (rate, samples.shape[1]), self.microphone.device.name
            self._stream = Stream(
                self._decider,
                *self._format,
                name,
                chunk.start,
                self._on_final,
                self._channel,
                self._visits,
            )
        # Its last sample has only just been captured.
        heard = round(min(max(time.monotonic() - self.deaf_until, 0) * rate, len(samples)))
        deaf = len(samples) - heard
        self._skip_to(chunk.start + Fraction(deaf, rate) if deaf else chunk.start)
        self.level_db = level_db(pcm.one_channel(samples, self._channel)) if heard else SILENT_DB
        if heard:
            self.queue.put(self._stream.feed(samples[-heard:]))

    def _skip_to(self, seconds: Fraction) -> None:
        if (stream := self._stream) and seconds > stream.position:
            self.queue.put(stream.skip((seconds - stream.position) * stream.sample_rate))

    def _close_stream(self) -> None:
        if self._stream:
            with self._stream as stream:
                self._stream = None
                self.queue.put(stream.flush())

    def _report(self, state: str) -> None:
        if state == self.state:
            return
        before, self.state = self.state, state
        # A noise gate mutes between voices, and a line for each change would list the utterances.
        if state == "muted" and not self._was_muted:
            self._was_muted = True
            _log.warning(_NOTICES[state])
        elif "lost" in (before, state):
            _log.warning(_NOTICES["lost" if state == "lost" else "listening"])
        if self._on_state:
            self._on_state(state)
