"""One person's utterances, pooled until that person has gone. Nothing outlives a visit."""

from dataclasses import replace

import numpy as np

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.features.mel import STEPS_PER_BLOCK
from voicenet_edge.pipeline.decision import Decider, Decision, Tally
from voicenet_edge.pipeline.pooling import COUNT, voice_points
from voicenet_edge.results import Event, Origin

SILENCE_SECONDS, LONGEST_SECONDS = 8, 120
# One person's utterances differ however long they are, so no voice is known better than from this.
_SUREST_BLOCKS = np.array([16, 4])  # of the visit, then of the utterance
_VAGUENESS = np.array([3, 1])  # likewise: most false splits come early in a visit


class Visits:
    def __init__(self, decider: Decider, voice_space: Floats | None) -> None:
        self._decider, self._voice_space = decider, voice_space
        self.number = 1  # of the open visit, or else of the next
        self._tally: Tally | None = None
        self._start = self._end = 0.0

    def is_over(self, quiet_until: float, now: float) -> bool:
        return bool(self._tally) and (
            quiet_until - self._end >= SILENCE_SECONDS or now - self._start >= LONGEST_SECONDS
        )

    def is_another_voice(self, utterance: Tally) -> bool:
        """By the scatter that two voices would explain and one does not, as in `segment`."""
        if not self._tally:
            return False
        tuning, both = self._decider.tuning, np.stack([self._tally.sums[0], utterance.sums[0]])
        theirs, own = voice_points(both, self._voice_space, tuning)
        vagueness = (
            _VAGUENESS / np.minimum(both[:, COUNT] / STEPS_PER_BLOCK, _SUREST_BLOCKS)
        ).sum()
        both.fill(0)
        return bool(np.square(theirs - own).sum() / vagueness > tuning.visit_change)

    def decide(self, utterance: Tally) -> Decision:
        """For the visit so far, with the utterance that is under way."""
        pooled = Tally(self._decider.tuning)
        pooled.sums = utterance.sums + (self._tally.sums if self._tally else 0)
        decision = self._decider.decide(pooled)
        pooled.sums.fill(0)
        return decision

    def add(self, utterance: Tally, start: float, end: float) -> None:
        if self._tally:
            self._tally.sums += utterance.sums
        else:
            self._tally, self._start = Tally(self._decider.tuning), start
            self._tally.sums = utterance.sums.copy()
        self._end = end

    def close(self, origin: Origin, now: float) -> list[Event]:
        if not self._tally:
            return []
        event = self._decider.decide(self._tally).event(
            origin, "visit", self._start, self._end, now
        )
        self.forget()
        return [replace(event, visit=self.number - 1)]

    def forget(self) -> None:
        if self._tally:
            self._tally.sums.fill(0)
            self._tally, self.number = None, self.number + 1
