"""The causal encoder with the little that it remembers: the level and its own state."""

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.features.mel import normalise
from voicenet_edge.model.backends import Backend
from voicenet_edge.model.bundle import Tuning
from voicenet_edge.pipeline.pooling import Blocks, sum_blocks


class Encoder:
    def __init__(self, backend: Backend, tuning: Tuning) -> None:
        self._backend, self._tuning = backend, tuning
        self._state = backend.initial_state()
        self._levels: Floats | None = None

    def push(self, power: Floats, real_steps: int) -> Blocks:
        steps, self._levels = normalise(power, self._levels)
        embedding, logits, self._state = self._backend.encode(steps, self._state)
        return sum_blocks(steps, embedding, logits, real_steps, self._tuning)

    def forget(self) -> None:
        if self._levels is not None:
            for memory in (self._levels, *self._state.values()):
                memory.fill(0)
        self._state, self._levels = self._backend.initial_state(), None
