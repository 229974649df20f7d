"""The networks on LiteRT."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import numpy as np

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.errors import UsageError
from voicenet_edge.features.mel import STEPS_PER_BLOCK
from voicenet_edge.model.backends import State, WindowNetwork
from voicenet_edge.model.bundle import Bundle

MODEL_FILE = "model.tflite"
# TFLite's shapes are fixed, so the encoder comes in several lengths that share their weights.
ENCODER_STEPS = (10 * STEPS_PER_BLOCK, 3 * STEPS_PER_BLOCK, STEPS_PER_BLOCK)


class TfliteBackend:
    age_window: WindowNetwork | None = None

    def __init__(self, model: bytes, threads: int = 1) -> None:
        if not find_spec("ai_edge_litert"):
            raise UsageError('the tflite backend is not installed: pip install "ai-edge-litert"')
        from ai_edge_litert.interpreter import Interpreter

        self._interpreter = Interpreter
        self._model, self._threads = model, threads
        self._idle: deque[dict[str, Any]] = deque()
        with self._runners() as runners:
            shape = runners[f"encode{STEPS_PER_BLOCK}"].get_input_details()["state"]["shape"]
        self._zeros = {"state": np.zeros(shape, np.float32)}

    @contextmanager
    def _runners(self) -> Iterator[dict[str, Any]]:
        """An interpreter serves one thread at a time, so there are as many as were ever busy."""
        try:
            runners = self._idle.pop()
        except IndexError:
            interpreter = self._interpreter(model_content=self._model, num_threads=self._threads)
            interpreter.allocate_tensors()  # LiteRT logs a line here, and not amid the results
            names = interpreter.get_signature_list()
            runners = {name: interpreter.get_signature_runner(name) for name in names}
        yield runners
        self._idle.append(runners)

    def initial_state(self) -> State:
        return self._zeros

    def encode(self, steps: Floats, state: State) -> tuple[Floats, Floats, State]:
        parts = []
        with self._runners() as runners:
            for length in ENCODER_STEPS:
                while len(steps) >= length:
                    parts.append(runners[f"encode{length}"](steps=steps[None, :length], **state))
                    steps, state = steps[length:], {"state": parts[-1]["state"]}
        embedding, logits = (
            np.concatenate([part[name][0] for part in parts]) for name in ("embedding", "logits")
        )
        return embedding, logits, state

    def classify(self, statistics: Floats) -> Floats:
        with self._runners() as runners:
            logits: Floats = runners["classify"](statistics=statistics[None])["logits"][0]
        return logits


def load(bundle: Bundle, threads: int) -> TfliteBackend:
    return TfliteBackend(bundle.read(MODEL_FILE), threads)
