"""From a recording's blocks to turns, looking at most half a minute of speech ahead."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.features.mel import STEPS_PER_BLOCK
from voicenet_edge.model.bundle import Tuning
from voicenet_edge.pipeline.pooling import WINDOW, WINDOW_WEIGHT, Blocks
from voicenet_edge.pipeline.speech import speech_in_turn, speech_span
from voicenet_edge.timeline.changes import turn_starts

_PAUSE_STEPS = 40  # 1.6 s; a shorter pause is part of someone's speaking time
_WINDOW_BLOCKS = 150


class _Block(NamedTuple):
    start_step: int  # of its speech
    end_step: int
    sums: Floats


@dataclass
class Turn:
    start_step: int
    end_step: int
    rows: Floats  # the sums of each block with speech
    steps: list[int]  # where each row starts


class Turns:
    def __init__(self, tuning: Tuning, voice_space: Floats | None) -> None:
        self._tuning, self._voice_space = tuning, voice_space
        self.steps_seen = 0
        self._run: list[_Block] = []
        self._last: Turn | None = None  # it waits to meet the next one halfway

    @property
    def settled_steps(self) -> int:
        """No turn that is still to come starts before this."""
        if self._last:
            return self._last.start_step
        return self._run[0].start_step if self._run else self.steps_seen

    def follow(self, blocks: Blocks) -> Iterator[Turn]:
        for sums, speech in zip(blocks.sums, blocks.speech.tolist(), strict=True):
            if any(speech):
                span = speech_span(self.steps_seen // STEPS_PER_BLOCK, speech)
                self._run.append(_Block(*span, sums))
            elif sums[WINDOW_WEIGHT]:
                self.add_window(sums[WINDOW])
            self.steps_seen += STEPS_PER_BLOCK
            if self._run and self.steps_seen - self._run[-1].end_step >= _PAUSE_STEPS:
                yield from self.flush()
            elif len(self._run) >= _WINDOW_BLOCKS:
                yield from self._settle(more_follows=True)

    def add_window(self, window: ArrayLike) -> None:
        """For one that ended after its last block of speech."""
        if self._run:
            self._run[-1].sums[WINDOW] += np.asarray(window)

    def flush(self) -> Iterator[Turn]:
        if self._run:
            yield from self._settle(more_follows=False)
        if last := self._last:
            self._last = None
            yield last

    def _settle(self, more_follows: bool) -> Iterator[Turn]:
        rows = np.array([block.sums for block in self._run])
        edges = turn_starts(rows, self._voice_space, self._tuning)
        if not more_follows:
            edges.append(len(rows))
        elif edges[-1] < len(rows) // 3:  # the last turn waits for its rest, unless it is very long
            edges.append(2 * len(rows) // 3)
        for start, end in pairwise(edges):
            if turn := self._speech_within(self._run[start:end], rows[start:end]):
                if last := self._last:
                    if turn.start_step - last.end_step < _PAUSE_STEPS:
                        last.end_step = turn.start_step = (last.end_step + turn.start_step) // 2
                    yield last
                self._last = turn
        del self._run[: edges[-1]]

    def _speech_within(self, run: list[_Block], rows: Floats) -> Turn | None:
        if not (kept := speech_in_turn(rows, self._tuning)):
            return None
        steps = [block.start_step for block in run[kept]]
        return Turn(steps[0], run[kept][-1].end_step, rows[kept], steps)
