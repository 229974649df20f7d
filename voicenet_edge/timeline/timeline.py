"""A recording's turns as events."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Self

import numpy as np

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.audio.source import Source
from voicenet_edge.features.framer import framed
from voicenet_edge.features.mel import BLOCK_SECONDS, STEP_SECONDS
from voicenet_edge.pipeline.decision import Decider, Tally
from voicenet_edge.pipeline.pooling import COUNT
from voicenet_edge.pipeline.utterances import LONGEST_BLOCKS
from voicenet_edge.results import Event, Gap, GapKind
from voicenet_edge.timeline.gaps import Gaps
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
        self.on_gap: Callable[[Gap], None] | None = None  # called before the next turn is given
        self._origin = 0.0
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
        decider, totals = self._decider, self.speaking_time
        encoder, turns, gaps = decider.encoder(), Turns(decider.tuning, self._voice_space), Gaps()
        for frames in framed(self._source):
            totals.duration = round(frames.heard_seconds, 6)
            ended: list[Turn] = []
            if frames.real_steps:
                blocks = encoder.push(frames.power, frames.real_steps)
                gaps.follow(frames.power, frames.real_steps, blocks.music_logits)
                ended += turns.follow(blocks)
            if frames.is_last:
                gaps.flush()
                ended += turns.flush()
            for turn in ended:
                self._report(gaps.before(turn.start_step, turn.end_step))
                yield from self._pieces(turn, turns.steps_seen)
            if frames.is_last:  # of this format: its padding must not shift what follows
                self._report(gaps.before(turns.steps_seen, 0))
                self._origin, turns.steps_seen, gaps = frames.heard_seconds, 0, Gaps()
        encoder.forget()
        totals.warnings = tuple(sorted(self._source.warnings))

    def _seconds(self, step: int) -> float:
        return round(min(self._origin + step * STEP_SECONDS, self.speaking_time.duration), 6)

    def _report(self, stretches: Iterable[tuple[int, int, GapKind]]) -> None:
        for start, end, kind in stretches:
            gap = Gap(self._source.name, self._seconds(start), self._seconds(end), kind)
            self.speaking_time.add_gap(gap)
            if self.on_gap:
                self.on_gap(gap)

    def _pieces(self, turn: Turn, steps_seen: int) -> Iterator[Event]:
        """Equal pieces of at most 10 s, as any event is, that share the whole turn's decision."""
        decision = self._decider.decide(Tally(self._decider.tuning).add(turn.rows))
        steps = turn.end_step - turn.start_step
        count = math.ceil(round(steps * STEP_SECONDS / (LONGEST_BLOCKS * BLOCK_SECONDS), 6))
        for start, end in pairwise(turn.start_step + steps * n // count for n in range(count + 1)):
            rows = turn.rows[slice(*np.searchsorted(turn.steps, (start, end)))]
            times = self._seconds(start), self._seconds(end), self._seconds(steps_seen)
            spoken = round(float(rows[:, COUNT].sum()) * STEP_SECONDS, 2)
            piece = decision._replace(speech_seconds=min(spoken, round(times[1] - times[0], 6)))
            yield piece.event(self._source.name, "final", *times)
