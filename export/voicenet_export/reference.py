"""The reference model as a bundle. optimum exports its wav2vec2 and quantises it."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import onnx
import torch
from optimum.exporters.onnx import onnx_export_from_model
from optimum.onnxruntime import AutoQuantizationConfig, ORTQuantizer
from tqdm import tqdm
from transformers.modeling_outputs import BaseModelOutput

from voicenet_edge.errors import UsageError
from voicenet_edge.model.backends.onnx import CLASSIFIER_FILE, ENCODER_FILE
from voicenet_edge.model.bundle import REFERENCE, Bundle
from voicenet_edge.model.calibration import BEST_CONDITIONS, calibration_inputs
from voicenet_edge.model.outputs import Outputs
from voicenet_edge.pipeline.reference import Networks
from voicenet_export.convert.onnx import serialise, trace
from voicenet_export.destination import write_bundle
from voicenet_export.heads import calibrated, first_that_agrees, uncalibrated
from voicenet_training.config import Config, TeacherConfig
from voicenet_training.data.clips import read_speech
from voicenet_training.data.splits import Splits
from voicenet_training.paper.dataset import AGES, SEED
from voicenet_training.paper.reference import Trained
from voicenet_training.quiet import quiet
from voicenet_training.teachers.teacher import load_teacher
from voicenet_training.teachers.wav2vec2 import Wav2Vec2


def export_reference(trained: Trained, splits: Splits, config: Config, out: Path) -> Bundle:
    """The encoder is int8 if that agrees with the float model on dev, and float32 if not."""
    bundle = replace(uncalibrated(out, Outputs(age=AGES.names), config, splits), kind=REFERENCE)
    facts = {name: value for name, value in bundle.provenance.items() if name != "steps"}
    example = (trained.network.centre[None],)
    with quiet():
        classifier = serialise(trace(trained.network, example, input_names=["fused"]))
        encoders = _encoders(config.teacher)
    facts |= {"seed": SEED, "layers": list(config.teacher.layers)}

    def attempt(precision: str) -> Bundle:
        networks = Networks(encoders[precision], classifier, torch.get_num_threads())
        logits = [
            networks.classify(networks.fuse(read_speech(clip.path)))
            for clip in tqdm(splits.dev, "calibrating", disable=None)
        ]
        described = replace(bundle, provenance={**facts, "precision": precision})
        inputs, wanted = (
            [calibration_inputs(row, BEST_CONDITIONS) for row in rows]
            for rows in (logits, trained.dev_logits)
        )
        return calibrated(described, "onnx", splits.dev, inputs, wanted)

    precision, bundle = first_that_agrees(encoders, attempt)
    return write_bundle(bundle, {ENCODER_FILE: encoders[precision], CLASSIFIER_FILE: classifier})


class _MeanOfLayers(torch.nn.Module):
    """In place of the transformer, since optimum exports the last hidden state alone."""

    def __init__(self, transformer: torch.nn.Module, layers: tuple[int, ...]) -> None:
        super().__init__()
        self.transformer, self._layers = transformer, layers

    def forward(self, frames: torch.Tensor, **_: Any) -> Any:
        states = self.transformer(frames, output_hidden_states=True).hidden_states
        mean: Any = sum(states[layer] for layer in self._layers) / len(self._layers)
        return BaseModelOutput(mean)


def _encoders(teacher: TeacherConfig) -> dict[str, bytes]:
    # Whole, since some models normalise their last layer; the export drops the unused ones.
    if not isinstance(loaded := load_teacher(teacher.name, torch.device("cpu")), Wav2Vec2):
        raise UsageError(f"the reference model needs a wav2vec2-like teacher, not {teacher.name}")
    model = loaded.model
    model.encoder = _MeanOfLayers(model.encoder, teacher.layers)
    with tempfile.TemporaryDirectory() as folder:
        onnx_export_from_model(model, folder, head="feature-extraction", do_validation=False)
        # Its convolutions stay in float: the quantiser fails on them.
        recipe = AutoQuantizationConfig.avx2(
            is_static=False, reduce_range=True, operators_to_quantize=["MatMul"]
        )
        ORTQuantizer.from_pretrained(folder, "model.onnx").quantize(recipe, folder)
        names = {"int8": "model_quantized.onnx", "float32": "model.onnx"}
        return {kind: serialise(onnx.load(Path(folder, name))) for kind, name in names.items()}
