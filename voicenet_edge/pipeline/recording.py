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
from voicenet_edge.results import Origin, Result, Status

SHORTEST_SECONDS = 0.3

OnUtterance = Callable[[Utterance], None]


@dataclass(frozen=True)
class Recording:
    """The speech in a recording, before any decision."""

    duration: float
    tally: Tally
    evidence: float


class _Pool:
    """Gathers the speech of one channel, or of all together."""

    def __init__(self, networks: Backend, tuning: Tuning, on_utterance: OnUtterance | None) -> None:
        self._tuning, self._on_utterance = tuning, on_utterance
        self._encoder, self._utterance = Encoder(networks, tuning, thins=True), Utterance()
        self._tally, self._evidence = Tally(tuning), RecordingEvidence(tuning)

    def add(self, power: Floats, real_steps: int) -> None:
        if real_steps:
            blocks = self._encoder.push(power, real_steps)
            speech = blocks.speech.ravel()
            self._evidence.add_steps(np.add.reduce(power.reshape(len(speech), -1), 1), speech)
            for _ in self._utterance.follow(blocks):
                self._close_utterance()

    def finish(self, duration: float) -> Recording:
        self._utterance.add_window(self._encoder.end_window())
        self._close_utterance()
        self._utterance.clear()
        self._encoder.forget()
        return Recording(duration, self._tally, self._evidence.value)

    def _close_utterance(self) -> None:
        utterance = self._utterance
        self._evidence.add_utterance(utterance.evidence)
        if utterance.speech_steps and is_speech(utterance.evidence, self._tuning):
            self._tally.add(utterance.sums)
            if self._on_utterance:
                self._on_utterance(utterance)


def pool_recording(
    frames: Iterable[Frames],
    networks: Backend,
    tuning: Tuning,
    on_utterance: OnUtterance | None = None,
) -> Recording:
    """`on_utterance` is shown each one that counts as speech, before it is forgotten."""
    pool, duration = _Pool(networks, tuning, on_utterance), 0.0
    for some in frames:
        pool.add(some.power, some.real_steps)
        duration = some.end
    return pool.finish(duration)


def pool_each_channel(
    frames: Iterable[Frames], networks: Backend, tuning: Tuning
) -> list[Recording]:
    pools, duration = [_Pool(networks, tuning, None)], 0.0
    for some in frames:
        pools += [_Pool(networks, tuning, None) for _ in some.by_channel[len(pools) :]]
        for pool, power in zip(pools, some.by_channel, strict=False):
            pool.add(power, some.real_steps)
        duration = some.end
    return [pool.finish(duration) for pool in pools]


def pool_by_block(
    frames: Iterable[Frames], networks: Backend, tuning: Tuning
) -> tuple[Recording, dict[int, Floats]]:
    """Also the sums of each block with speech, by its number. Only for short recordings."""
    blocks: dict[int, Floats] = {}

    def keep(utterance: Utterance) -> None:
        blocks.update(zip(utterance.blocks, utterance.sums.copy(), strict=True))

    return pool_recording(frames, networks, tuning, keep), blocks


def result_of(
    recording: Recording, decider: Decider, origin: Origin, warnings: Iterable[str]
) -> Result:
    duration, flags = round(recording.duration, 6), tuple(sorted(warnings))
    status: Status = "too_short" if duration < SHORTEST_SECONDS else "no_speech"
    has_speech = recording.tally.speech_seconds and is_speech(recording.evidence, decider.tuning)
    if status == "too_short" or not has_speech:
        return Result(**origin._asdict(), status=status, duration=duration, warnings=flags)
    return decider.decide(recording.tally).result(origin, duration, flags)
