"""A recording's turns as events."""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Self

import numpy as np

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.audio.source import Source
from voicenet_edge.features.framer import framed
from voicenet_edge.features.mel import BLOCK_SECONDS, STEP_SECONDS
from voicenet_edge.pipeline.decision import Decider, Tally
from voicenet_edge.pipeline.encoder import Encoder
from voicenet_edge.pipeline.pooling import COUNT
from voicenet_edge.pipeline.utterances import LONGEST_BLOCKS
from voicenet_edge.results import Event
from voicenet_edge.timeline.speaking import SpeakingTime
from voicenet_edge.timeline.turns import Turn, Turns


class Timeline:
    """Made by `VoiceNet.segment`. It reads as it is iterated over, once, and keeps no events."""

    def __init__(self, source: Source, decider: Decider, voice_space: Floats | None) -> None:
        self._source, self._decider, self._voice_space = source, decider, voice_space
        self.speaking_time = SpeakingTime.empty(
            source.name, decider.gender.labels, decider.age.labels
        )
        self.on_event: Callable[[Event], None] | None = None
        self._events = self._read()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        event = next(self._events)
        self.speaking_time.add(event)
        if self.on_event:
            self.on_event(event)
        return event

    def _read(self) -> Iterator[Event]:
        decider, totals, origin = self._decider, self.speaking_time, 0.0
        encoder, turns = Encoder(decider.backend), Turns(decider.speech_evidence, self._voice_space)
        for frames in framed(self._source):
            totals.duration = round(frames.heard_seconds, 6)
            ended: list[Turn] = []
            if frames.real_steps:
                ended += turns.follow(encoder.push(frames.power, frames.real_steps))
            if frames.is_last:
                ended += turns.flush()
            for turn in ended:
                yield from self._pieces(turn, origin, turns.steps_seen)
            if frames.is_last:  # of this format: its padding must not shift what follows
                origin, turns.steps_seen = frames.heard_seconds, 0
        encoder.forget()
        totals.warnings = tuple(sorted(self._source.warnings))

    def _pieces(self, turn: Turn, origin: float, steps_seen: int) -> Iterator[Event]:
        """Equal pieces of at most 10 s, as any event is, that share the whole turn's decision."""

        def seconds(step: int) -> float:
            return round(min(origin + step * STEP_SECONDS, self.speaking_time.duration), 6)

        decision = self._decider.decide(Tally().add(turn.rows))
        steps = turn.end_step - turn.start_step
        count = math.ceil(round(steps * STEP_SECONDS / (LONGEST_BLOCKS * BLOCK_SECONDS), 6))
        for start, end in pairwise(turn.start_step + steps * n // count for n in range(count + 1)):
            rows = turn.rows[slice(*np.searchsorted(turn.steps, (start, end)))]
            duration = round(seconds(end) - seconds(start), 6)
            yield Event(
                source=self._source.name,
                status="ok",
                duration=duration,
                speech_seconds=min(round(float(rows[:, COUNT].sum()) * STEP_SECONDS, 2), duration),
                **decision._asdict(),
                event="final",
                start=seconds(start),
                end=seconds(end),
                at=seconds(steps_seen),
            )
