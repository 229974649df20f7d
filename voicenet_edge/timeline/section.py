"""The turns and gaps of a stretch with no break in its time, its format or its sides."""

import heapq
import math
from collections.abc import Iterator, Sequence
from itertools import count, pairwise

import numpy as np

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.features.framer import Frames
from voicenet_edge.features.mel import BLOCK_SECONDS, STEP_SECONDS
from voicenet_edge.pipeline.decision import Decider, Tally
from voicenet_edge.pipeline.pooling import COUNT
from voicenet_edge.pipeline.utterances import LONGEST_BLOCKS
from voicenet_edge.results import Event, Gap, Origin
from voicenet_edge.timeline.gaps import Gaps
from voicenet_edge.timeline.turns import Turn, Turns


class Section:
    """Each of `origins` is heard by itself: all channels together, or one."""

    def __init__(
        self, decider: Decider, voice_space: Floats | None, origins: Sequence[Origin], start: float
    ) -> None:
        self.origins, self._decider, self._start, self._end = origins, decider, start, start
        self._encoders = [decider.encoder() for _ in origins]
        self._turns = [Turns(decider.tuning, voice_space) for _ in origins]
        self._gaps, self._numbers = Gaps(), count()
        self._waiting: list[tuple[int, int, int, Event]] = []  # until no earlier one can come

    def follow(self, frames: Frames) -> Iterator[Event | Gap]:
        self._end = frames.end
        if not frames.real_steps:
            return
        powers, lanes = frames.by_channel if len(self.origins) > 1 else [frames.power], []
        for lane, power in enumerate(powers):
            lanes.append(blocks := self._encoders[lane].push(power, frames.real_steps))
            self._queue(lane, list(self._turns[lane].follow(blocks)))
        self._gaps.follow(frames, lanes)
        yield from self._before(min(turns.settled_steps for turns in self._turns))

    def finish(self) -> Iterator[Event | Gap]:
        self._gaps.flush()
        for lane, turns in enumerate(self._turns):
            turns.add_window(self._encoders[lane].end_window())
            self._queue(lane, list(turns.flush()))
            self._encoders[lane].forget()
        yield from self._before(math.inf)
        yield from self._gaps_before(self._turns[0].steps_seen, 0)

    def _before(self, step: float) -> Iterator[Event | Gap]:
        while self._waiting and self._waiting[0][0] <= step:
            start, _, end, event = heapq.heappop(self._waiting)
            yield from self._gaps_before(start, end)
            yield event

    def _gaps_before(self, step: int, resume_at: int) -> Iterator[Gap]:
        for start, end, kind in self._gaps.before(step, resume_at):
            yield Gap(self.origins[0].source, self._seconds(start), self._seconds(end), kind)

    def _queue(self, lane: int, turns: Sequence[Turn]) -> None:
        """As equal pieces of at most 10 s, as any event is, with the whole turn's decision."""
        for turn in turns:
            decision = self._decider.decide(Tally(self._decider.tuning).add(turn.rows))
            steps = turn.end_step - turn.start_step
            pieces = math.ceil(round(steps * STEP_SECONDS / (LONGEST_BLOCKS * BLOCK_SECONDS), 6))
            edges = (turn.start_step + steps * n // pieces for n in range(pieces + 1))
            for start, end in pairwise(edges):
                rows = turn.rows[slice(*np.searchsorted(turn.steps, (start, end)))]
                times = [*map(self._seconds, (start, end, self._turns[lane].steps_seen))]
                spoken = round(float(rows[:, COUNT].sum()) * STEP_SECONDS, 2)
                piece = decision._replace(speech_seconds=min(spoken, round(times[1] - times[0], 6)))
                event = piece.event(self.origins[lane], "final", *times)
                heapq.heappush(self._waiting, (start, next(self._numbers), end, event))

    def _seconds(self, step: int) -> float:
        return round(min(self._start + step * STEP_SECONDS, self._end), 6)
