"""ONNX Runtime."""

import numpy as np
import onnxruntime

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.model.backends import State, WindowNetwork
from voicenet_edge.model.bundle import Bundle

ENCODER_FILE, CLASSIFIER_FILE = "encoder.onnx", "classifier.onnx"
WINDOWS_FILE = "windows.onnx"


def open_session(network: bytes, threads: int) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()  # Windows has a second, older channel
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.enable_mem_pattern = False  # it would keep a plan for every length of input
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(network, options, providers=["CPUExecutionProvider"])


def window_network(network: bytes, threads: int = 1) -> WindowNetwork:
    session = open_session(network, threads)
    return lambda steps: float(session.run(None, {"steps": steps[None]})[0][0, 0])


class OnnxBackend:
    age_window: WindowNetwork | None = None

    def __init__(self, encoder: bytes, classifier: bytes, threads: int = 1) -> None:
        self._encoder, self._classifier = (open_session(n, threads) for n in (encoder, classifier))
        self._outputs = [output.name for output in self._encoder.get_outputs()]
        self._zeros = {
            state.name: np.zeros(state.shape, np.float32)
            for state in self._encoder.get_inputs()[1:]
        }

    def initial_state(self) -> State:
        return self._zeros

    def encode(self, steps: Floats, state: State) -> tuple[Floats, Floats, State]:
        inputs = {"steps": steps[None], **state}
        embedding, logits, *following = self._encoder.run(self._outputs, inputs)
        return embedding[0], logits[0], dict(zip(state, following, strict=True))

    def classify(self, statistics: Floats) -> Floats:
        logits: Floats = self._classifier.run(["logits"], {"statistics": statistics[None]})[0][0]
        return logits


def load(bundle: Bundle, threads: int) -> OnnxBackend:
    backend = OnnxBackend(bundle.read(ENCODER_FILE), bundle.read(CLASSIFIER_FILE), threads)
    if bundle.outputs.has_windows:
        backend.age_window = window_network(bundle.read(WINDOWS_FILE), threads)
    return backend
