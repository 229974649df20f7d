"""One result for a whole recording, pooled over all of its utterances."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.features.framer import Frames
from voicenet_edge.model.backends import Backend
from voicenet_edge.model.bundle import Tuning
from voicenet_edge.pipeline.decision import Decider, Tally
from voicenet_edge.pipeline.encoder import Encoder
from voicenet_edge.pipeline.speech import RecordingEvidence, is_speech
from voicenet_edge.pipeline.utterances import Utterance
from voicenet_edge.results import Result, Status

SHORTEST_SECONDS = 0.3


@dataclass(frozen=True)
class Recording:
    """The speech in a recording, before any decision."""

    duration: float
    tally: Tally
    evidence: float


def pool_recording(
    frames: Iterable[Frames],
    networks: Backend,
    tuning: Tuning,
    on_utterance: Callable[[Utterance], None] | None = None,
) -> Recording:
    """`on_utterance` is shown each one that counts as speech, before it is forgotten."""
    encoder, utterance = Encoder(networks, tuning), Utterance()
    duration, tally, evidence = 0.0, Tally(tuning), RecordingEvidence(tuning)

    def close_utterance() -> None:
        evidence.add_utterance(utterance.evidence)
        if utterance.speech_steps and is_speech(utterance.evidence, tuning):
            tally.add(utterance.sums)
            if on_utterance:
                on_utterance(utterance)

    for power, real_steps, seconds, _ in frames:
        duration = seconds
        if real_steps:
            blocks = encoder.push(power, real_steps)
            speech = blocks.speech.ravel()
            evidence.add_steps(np.add.reduce(power.reshape(len(speech), -1), 1), speech)
            for _ in utterance.follow(blocks):
                close_utterance()
    close_utterance()
    utterance.clear()
    encoder.forget()
    return Recording(duration, tally, evidence.value)


def pool_by_block(
    frames: Iterable[Frames], networks: Backend, tuning: Tuning
) -> tuple[Recording, dict[int, Floats]]:
    """Also the sums of each block with speech, by its number. Only for short recordings."""
    blocks: dict[int, Floats] = {}

    def keep(utterance: Utterance) -> None:
        blocks.update(zip(utterance.blocks, utterance.sums.copy(), strict=True))

    return pool_recording(frames, networks, tuning, keep), blocks


def result_of(
    recording: Recording, decider: Decider, source: str | None, warnings: Iterable[str]
) -> Result:
    duration, flags = round(recording.duration, 6), tuple(sorted(warnings))
    status: Status = "too_short" if duration < SHORTEST_SECONDS else "no_speech"
    has_speech = recording.tally.speech_seconds and is_speech(recording.evidence, decider.tuning)
    if status == "too_short" or not has_speech:
        return Result(source=source, status=status, duration=duration, warnings=flags)
    return decider.decide(recording.tally).result(source, duration, flags)
