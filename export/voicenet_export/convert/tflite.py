"""TFLite with int8 weights and arithmetic, its activations quantised as they come.

Fully static int8 would give the state one scale on the way in and another on the way out.
"""

import tempfile
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.features.mel import STEP_WIDTH
from voicenet_edge.model.backends.tflite import ENCODER_STEPS, MODEL_FILE
from voicenet_export.convert.float_backend import Folded
from voicenet_training.model.network import EdgeModel, Encoder


class _NamedEncoder(nn.Module):
    """One state tensor, since each input and output costs a call into the interpreter."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, steps: Tensor, state: Tensor) -> dict[str, Tensor]:
        memories = list(state.chunk(len(self.encoder.blocks), dim=1))
        embedding, logits, *following = self.encoder(steps, memories)
        return {"embedding": embedding, "logits": logits, "state": torch.cat(following, dim=1)}


class _NamedClassifier(nn.Module):
    def __init__(self, layers: nn.Module) -> None:
        super().__init__()
        self.layers = layers

    def forward(self, statistics: Tensor) -> dict[str, Tensor]:
        return {"logits": self.layers(statistics)}


def can_convert() -> bool:
    """The converter has wheels for Linux on x86-64 and for Apple silicon only."""
    return find_spec("litert_torch") is not None


def to_tflite(model: EdgeModel, statistics: Floats, quantise: bool) -> dict[str, bytes]:
    import litert_torch
    from ai_edge_quantizer import qtyping, quantizer

    encoder = _NamedEncoder(model.encoder).eval()
    converter = litert_torch.signature(
        "classify",
        _NamedClassifier(Folded(model.classifier)).eval(),
        sample_kwargs={"statistics": torch.from_numpy(statistics)[None]},
    )
    state = torch.cat(model.encoder.initial_state(1), dim=1)
    for length in ENCODER_STEPS:
        inputs = {"steps": torch.zeros(1, length, STEP_WIDTH), "state": state}
        converter = converter.signature(f"encode{length}", encoder, sample_kwargs=inputs)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, MODEL_FILE)
        converter.convert().export(str(path))
        if not quantise:
            return {MODEL_FILE: path.read_bytes()}
        # Dense layers stay in float, as in ONNX. Quantised per channel, they would also give
        # garbage on TFLite 2.14.
        recipe = quantizer.Quantizer(str(path))
        recipe.add_dynamic_config(".*", qtyping.TFLOperationName.CONV_2D, num_bits=8)
        result = recipe.quantize(enable_progress_bar=False, enable_progress_report=False)
        return {MODEL_FILE: bytes(result.quantized_model)}
