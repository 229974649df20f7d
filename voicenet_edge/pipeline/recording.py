"""One result for a whole recording, pooled over all of its utterances."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.features.framer import Frames
from voicenet_edge.features.mel import STEP_SECONDS
from voicenet_edge.model.backends import Backend
from voicenet_edge.pipeline.decision import Decider, Tally
from voicenet_edge.pipeline.encoder import Encoder
from voicenet_edge.pipeline.utterances import Utterance
from voicenet_edge.results import Result

SHORTEST_SECONDS = 0.3
# Each such stretch of other sound, as loud as the speech, asks for the speech threshold once more.
_DOUBT_SECONDS = 4
_MOST_DOUBT = 10


@dataclass
class Hearing:
    """What was heard in a recording, before any decision."""

    duration: float = 0.0
    tally: Tally = field(default_factory=Tally)
    best_evidence: float = 0.0
    speech_steps: int = 0
    speech_energy: float = 0.0
    other_energy: float = 0.0

    @property
    def evidence(self) -> float:
        """That of the best utterance, discounted by the other sound. Silence discounts nothing.

        Minutes of music hold some moment that passes for speech, and it must not decide the file.
        """
        if not self.speech_energy:
            return 0.0
        other_seconds = self.speech_steps * STEP_SECONDS * self.other_energy / self.speech_energy
        return self.best_evidence / min(1 + other_seconds / _DOUBT_SECONDS, _MOST_DOUBT)


def hear(
    frames: Iterable[Frames],
    backend: Backend,
    speech_evidence: float,
    on_utterance: Callable[[Utterance], None] | None = None,
) -> Hearing:
    """`on_utterance` is shown each one that counts as speech, before it is forgotten."""
    hearing, encoder, utterance = Hearing(), Encoder(backend), Utterance()

    def close_utterance() -> None:
        hearing.best_evidence = max(hearing.best_evidence, utterance.evidence)
        if utterance.speech_steps and utterance.evidence >= speech_evidence:
            hearing.tally.add(utterance.sums)
            if on_utterance:
                on_utterance(utterance)

    for power, real_steps, seconds, _ in frames:
        hearing.duration = seconds
        if real_steps:
            blocks = encoder.push(power, real_steps)
            speech = blocks.speech.ravel()
            energies = np.bincount(speech, np.add.reduce(power.reshape(len(speech), -1), 1), 2)
            hearing.other_energy += float(energies[0])
            hearing.speech_energy += float(energies[1])
            hearing.speech_steps += int(np.count_nonzero(speech))
            for _ in utterance.follow(blocks):
                close_utterance()
    close_utterance()
    utterance.clear()
    encoder.forget()
    return hearing


def hear_blocks(
    frames: Iterable[Frames], backend: Backend, speech_evidence: float
) -> tuple[Hearing, dict[int, Floats]]:
    """Also the sums of each block with speech, by its number. Only for short recordings."""
    blocks: dict[int, Floats] = {}

    def keep(utterance: Utterance) -> None:
        blocks.update(zip(utterance.blocks, utterance.sums.copy(), strict=True))

    return hear(frames, backend, speech_evidence, keep), blocks


def conclude(
    hearing: Hearing, decider: Decider, source: str | None, warnings: Iterable[str]
) -> Result:
    duration, flags = round(hearing.duration, 6), tuple(sorted(warnings))
    if duration < SHORTEST_SECONDS:
        return Result(source=source, status="too_short", duration=duration, warnings=flags)
    if not hearing.tally.speech_seconds or hearing.evidence < decider.speech_evidence:
        return Result(source=source, status="no_speech", duration=duration, warnings=flags)
    decision = decider.decide(hearing.tally)
    return Result(
        source=source,
        status="ok",
        duration=duration,
        speech_seconds=hearing.tally.speech_seconds,
        gender=decision.gender,
        age=decision.age,
        warnings=flags + decision.warnings,
    )
