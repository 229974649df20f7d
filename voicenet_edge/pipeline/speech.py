"""What counts as speech: in an utterance, in a whole recording, and in a turn of a timeline.

Each speech step adds evidence, and a lukewarm one takes some away.
"""

import numpy as np
from numpy.typing import NDArray

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.features.mel import STEP_SECONDS, STEPS_PER_BLOCK
from voicenet_edge.model.bundle import Tuning
from voicenet_edge.pipeline.pooling import EVIDENCE

# Each such stretch of other sound, as loud as the speech, asks for the evidence once more.
DOUBT_SECONDS = 4
_OCTAVES = 256  # of energy: one for each exponent of a float32


def speech_span(block: int, speech: list[bool]) -> tuple[int, int]:
    """The block's first step of speech, and the step after its last, counted from the start."""
    first = block * STEPS_PER_BLOCK
    return first + speech.index(True), first + STEPS_PER_BLOCK - speech[::-1].index(True)


def is_speech(evidence: float, tuning: Tuning) -> bool:
    """The rule for an utterance, which is all that a stream has."""
    return evidence >= tuning.speech_evidence


class RecordingEvidence:
    """A recording has that of its best utterance, discounted by the other sound in it.

    Minutes of music hold some moment that passes for speech, and it must not decide the file.
    Silence discounts nothing, and a slam counts by its length and not its force.
    """

    def __init__(self, tuning: Tuning) -> None:
        self._tuning = tuning
        self._best = 0.0
        # Other sound, then speech, by octave of energy: memory does not grow with the recording.
        self._steps, self._energies = np.zeros((2, 2 * _OCTAVES))

    def add_steps(self, energies: Floats, speech: NDArray[np.bool_]) -> None:
        bins = (energies.view(np.int32) >> 23) + _OCTAVES * speech
        self._steps += np.bincount(bins, minlength=2 * _OCTAVES)
        self._energies += np.bincount(bins, energies, 2 * _OCTAVES)

    def add_utterance(self, evidence: float) -> None:
        self._best = max(self._best, evidence)

    @property
    def value(self) -> float:
        if not (speech_energy := self._energies[_OCTAVES:].sum()):
            return 0.0
        as_loud = self._energies[:_OCTAVES] * (self._steps[_OCTAVES:].sum() / speech_energy)
        steps = np.minimum(as_loud, self._tuning.loudest_other * self._steps[:_OCTAVES]).sum()
        doubt = 1 + float(steps) * STEP_SECONDS / DOUBT_SECONDS
        return self._best / min(doubt, self._tuning.most_doubt)


def speech_in_turn(rows: Floats, tuning: Tuning) -> slice | None:
    """The blocks with the most evidence, which leaves out music before and after the voice."""
    totals = np.cumulative_sum(rows[:, EVIDENCE], dtype=np.float64, include_initial=True)
    gains = totals - np.minimum.accumulate(totals)
    end = int(gains.argmax())
    if not (end and is_speech(gains[end], tuning)):
        return None
    return slice(int(totals[:end].argmin()), end)
