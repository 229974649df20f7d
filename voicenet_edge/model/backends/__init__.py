"""What runs the networks. Features, state handling and decisions are shared by all."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Protocol

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.errors import UsageError
from voicenet_edge.model.bundle import REFERENCE, Bundle

BACKENDS = ("onnx", "tflite")

State = Mapping[str, Floats]
WindowNetwork = Callable[[Floats], float]  # a large model's second: from steps to scaled years


class Backend(Protocol):
    """Safe to call from many threads at once."""

    age_window: WindowNetwork | None

    def initial_state(self) -> State: ...

    def encode(self, steps: Floats, state: State) -> tuple[Floats, Floats, State]:
        """For whole blocks of steps: each step's embedding and two logits, and the next state."""

    def classify(self, statistics: Floats) -> Floats:
        """For one row of pooled statistics: the gender logits, then the age logits."""


def load_backend(name: str, bundle: Bundle, threads: int) -> Backend:
    if name not in BACKENDS:
        raise UsageError(f'there is no backend "{name}"; choose from: {", ".join(BACKENDS)}')
    if bundle.kind == REFERENCE:
        raise UsageError(f"{bundle.folder} is a {bundle.kind} bundle; this needs an edge one")
    backend: Backend = import_module(f"{__name__}.{name}").load(bundle, threads)
    return backend
