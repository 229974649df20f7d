"""Events from audio that arrives in pieces."""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import Self

import numpy as np

from voicenet_edge.audio import pcm
from voicenet_edge.audio.pcm import SAMPLE_RATE, Floats
from voicenet_edge.audio.source import Audio
from voicenet_edge.errors import UsageError
from voicenet_edge.features.framer import Framer, together
from voicenet_edge.features.mel import FRAMES_PER_STEP, STEP_SAMPLES, STEPS_PER_BLOCK
from voicenet_edge.live.meter import Acoustics, Meter
from voicenet_edge.live.stillness import Stillness
from voicenet_edge.live.visits import Visits
from voicenet_edge.pipeline.decision import Decider, Tally
from voicenet_edge.pipeline.speech import is_speech
from voicenet_edge.pipeline.utterances import Utterance
from voicenet_edge.results import Event, EventKind, Origin

_FIRST_PARTIAL_STEPS = 10  # 0.4 s of speech
_PARTIAL_EVERY_BLOCKS = 2

OnFinal = Callable[[Event, Acoustics], None]


class Stream:
    """Made by `VoiceNet.stream`. The events do not depend on how the audio is cut into chunks.

    Use each stream from one thread at a time.
    """

    def __init__(
        self,
        decider: Decider,
        sample_rate: int,
        channels: int | None = None,
        source: str | None = None,
        start: Fraction = Fraction(0),
        on_final: OnFinal | None = None,
        channel: int | None = None,
        visits: Visits | None = None,
    ) -> None:
        self.sample_rate = pcm.check_format(sample_rate, 1 if channels is None else channels)
        self._decider, self._start, self._visits = decider, start, visits
        self._origin = Origin(source, pcm.check_number(channel, "channel"))
        self._framer: Framer | None = None
        self._layout = pcm.Layout(self.sample_rate, channels, channel)
        self._encoder, self._utterance = decider.encoder(), Utterance()
        is_metered = on_final or decider.min_level_db is not None
        self._meter, self._on_final = Meter(decider.min_level_db) if is_metered else None, on_final
        self._stillness = Stillness()
        self._frames = self._next_partial = 0
        self._closed = False

    def feed(self, chunk: Audio) -> list[Event]:
        """Takes samples shaped (frames,) or (frames, channels); returns the events they complete.

        Raw bytes are 16-bit little-endian PCM. A chunk that is refused changes nothing.
        """
        self._check_open()
        if not (samples := self._layout.frames(chunk)).size:
            return []
        # For a block at a time, comparing the channels costs as much as it could save.
        framer = self._framer = self._framer or Framer(self.sample_rate, samples.shape[1], True)
        events = []
        for part in pcm.split(samples):
            self._frames += len(part)
            floats = pcm.to_float(part)
            if self._meter:
                self._meter.add_samples(floats, self.sample_rate)
            power, real_steps = framer.push(floats)
            if real_steps:
                events += self._advance(power, real_steps)
        return events

    def flush(self) -> list[Event]:
        """Ends the open utterance and visit. The stream can be fed again, and its clock runs on."""
        events = self.skip(0)
        return events + (self._visits.close(self._origin, self._now) if self._visits else [])

    def end_visit(self) -> list[Event]:
        """For a program that knows that the visitor has gone. Without visits it is `flush`."""
        return self.flush()

    def skip(self, frames: int | Fraction) -> list[Event]:
        """Ends the open utterance, then moves the clock over audio that will never be fed."""
        self._check_open()
        if frames < 0:
            raise UsageError(f"cannot skip backwards: {frames} frames")
        events = []
        if (framer := self._framer) and self._frames:
            nothing = np.zeros((0, framer.channels), np.float32)
            events = self._advance(*framer.push(nothing, last=True))
            self._utterance.add_window(self._encoder.end_window())
            events += self._finish()
        self._start, self._frames = self.position + Fraction(frames) / self.sample_rate, 0
        self._forget()
        return events + self._leave_if_over()

    @property
    def position(self) -> Fraction:
        """The exact time, in seconds, after the last sample fed or skipped."""
        return self._start + Fraction(self._frames, self.sample_rate)

    def close(self) -> None:
        """Zeroes what the stream holds. Call `flush` first for the open utterance's event."""
        self._closed = True
        if self._visits:
            self._visits.forget()
        self._forget()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Stream(sample_rate={self.sample_rate}, position={float(self.position):.3f})"

    def _check_open(self) -> None:
        if self._closed:
            raise UsageError("the stream is closed; open another with VoiceNet.stream")

    def _forget(self) -> None:
        if self._framer:
            self._framer.clear()
        if self._meter:
            self._meter.clear()
        self._layout.clear()
        self._stillness.clear()
        self._encoder.forget()
        self._utterance.clear()
        self._utterance.blocks_seen = self._next_partial = 0

    def _advance(self, by_channel: Floats, real_steps: int) -> list[Event]:
        # A block at a time: the network's rounding cannot then depend on the size of a chunk, and
        # the encoder can forget a speaker before the very next block.
        events, utterance, power = [], self._utterance, together(by_channel)
        for step in range(0, real_steps, STEPS_PER_BLOCK):
            block = power[step * FRAMES_PER_STEP : (step + STEPS_PER_BLOCK) * FRAMES_PER_STEP]
            is_near = not self._meter or self._meter.admits(block, len(by_channel))
            if self._stillness.holds(block) and not utterance.speech_steps:
                utterance.blocks_seen += 1
            else:
                blocks = self._encoder.push(block, (real_steps - step) * is_near)
                if self._meter:
                    self._meter.add_speech(blocks.speech[0])
                for _ in utterance.follow(blocks):
                    events += self._finish()
            if (
                utterance.has_just_grown
                and utterance.blocks_seen >= self._next_partial
                and utterance.speech_steps >= _FIRST_PARTIAL_STEPS
                and self._is_speech()
            ):
                self._next_partial = utterance.blocks_seen + _PARTIAL_EVERY_BLOCKS
                events += self._events("partial")
            events += self._leave_if_over()
        return events

    def _is_speech(self) -> bool:
        utterance = self._utterance
        return bool(utterance.speech_steps) and is_speech(utterance.evidence, self._decider.tuning)

    def _finish(self) -> list[Event]:
        events = []
        if self._is_speech():
            self._encoder.forget()
            self._stillness.clear()
            events = self._events("final")
        if self._meter:
            self._meter.clear()
        return events

    def _events(self, kind: EventKind) -> list[Event]:
        """The utterance's, after that of a visit which it shows to be over."""
        utterance, visits, events = self._utterance, self._visits, []
        tally = Tally(self._decider.tuning).add(utterance.sums)
        times = self._seconds(utterance.start_step), self._seconds(utterance.end_step), self._now
        if visits:
            if visits.is_another_voice(tally):
                events += visits.close(self._origin, self._now)
            event = visits.decide(tally).event(self._origin, kind, *times)
            events.append(replace(event, visit=visits.number))
        if not visits or (kind == "final" and self._on_final):
            alone = self._decider.decide(tally).event(self._origin, kind, *times)
            events = events or [alone]
            if kind == "final" and self._on_final and self._meter:
                self._on_final(alone, self._meter.reading())
        if visits and kind == "final":
            visits.add(tally, *times[:2])
        tally.sums.fill(0)
        return events

    def _leave_if_over(self) -> list[Event]:
        if not (visits := self._visits):
            return []
        utterance, now = self._utterance, self._now
        quiet_until = self._seconds(utterance.start_step) if utterance.speech_steps else now
        return visits.close(self._origin, now) if visits.is_over(quiet_until, now) else []

    @property
    def _now(self) -> float:
        return self._seconds(self._utterance.blocks_seen * STEPS_PER_BLOCK)

    def _seconds(self, step: int) -> float:
        since = min(step * STEP_SAMPLES / SAMPLE_RATE, self._frames / self.sample_rate)
        return round(float(self._start) + since, 6)
