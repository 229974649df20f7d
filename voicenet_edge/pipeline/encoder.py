"""The causal encoder with the little that it remembers: the level and its own state."""

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.features.mel import normalise
from voicenet_edge.model.backends import Backend
from voicenet_edge.model.bundle import Tuning
from voicenet_edge.pipeline.pooling import Blocks, sum_blocks
from voicenet_edge.pipeline.windows import Windows


class Encoder:
    """With a large model, it also holds a window of speech. See `Windows` for `thins`."""

    def __init__(self, backend: Backend, tuning: Tuning, thins: bool = False) -> None:
        self._backend, self._tuning = backend, tuning
        self._state = backend.initial_state()
        self._levels: Floats | None = None
        self._windows = Windows(backend.age_window, thins) if backend.age_window else None

    def push(self, power: Floats, real_steps: int) -> Blocks:
        steps, self._levels = normalise(power, self._levels)
        embedding, logits, self._state = self._backend.encode(steps, self._state)
        blocks = sum_blocks(steps, embedding, logits, real_steps, self._tuning)
        if self._windows:
            self._windows.follow(steps, blocks)
        return blocks

    def end_window(self) -> tuple[float, float]:
        """What the last block of speech still lacks, once the sound has ended."""
        return self._windows.end() if self._windows else (0, 0)

    def forget(self) -> None:
        if self._levels is not None:
            for memory in (self._levels, *self._state.values()):
                memory.fill(0)
        if self._windows:
            self._windows.clear()
        self._state, self._levels = self._backend.initial_state(), None
