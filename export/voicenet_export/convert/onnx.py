"""Static int8 ONNX."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx
import torch
from onnxruntime import quantization

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.features.mel import STEP_WIDTH, STEPS_PER_BLOCK
from voicenet_edge.model.backends.onnx import CLASSIFIER_FILE, ENCODER_FILE
from voicenet_export.convert.float_backend import FloatBackend, Folded
from voicenet_training.large.network import WindowModel
from voicenet_training.model.network import EdgeModel

Feed = Mapping[str, Floats]


def to_onnx(
    model: EdgeModel,
    steps: Sequence[Floats],
    statistics: Sequence[Floats],
    quantise: bool,
    narrow: bool,
) -> dict[str, bytes]:
    """The bundle's ONNX files. The examples set the ranges of the activations.

    `narrow` gives the encoder the examples' mean extremes and not the widest. For a model that
    hears one site, that takes two fifths off the error in the gender logits.
    """
    backend = FloatBackend(model)
    names = list(backend.initial_state())
    encoder = trace(
        model.encoder,
        (torch.zeros(1, STEPS_PER_BLOCK, STEP_WIDTH), model.encoder.initial_state(1)),
        input_names=["steps", *names],
        output_names=["embedding", "logits", *(f"next_{name}" for name in names)],
        dynamic_shapes=({1: torch.export.Dim("time")}, [None] * len(names)),
    )
    classifier = trace(
        Folded(model.classifier),
        (torch.from_numpy(statistics[0])[None],),
        input_names=["statistics"],
        output_names=["logits"],
    )
    if not quantise:
        return {
            ENCODER_FILE: encoder.SerializeToString(),
            CLASSIFIER_FILE: classifier.SerializeToString(),
        }
    # Age rests on small differences that 8 bits lose, so the dense layers stay in float.
    convolutions = [node.name for node in classifier.graph.node if node.op_type == "Conv"]
    last = [node.name for node in classifier.graph.node if "logits" in node.output]
    return {
        ENCODER_FILE: _quantise(
            encoder, _encoder_feeds(backend, steps), extra_options={"CalibMovingAverage": narrow}
        ),
        CLASSIFIER_FILE: _quantise(
            classifier,
            ({"statistics": row[None]} for row in statistics),
            op_types_to_quantize=["Conv", "Clip", "Add"],
            nodes_to_exclude=convolutions[-1:] + last,
        ),
    }


def to_window_network(model: WindowModel) -> bytes:
    """Its ranges are found as it runs, since a transformer's activations have far outliers."""
    network = trace(
        model,
        (torch.zeros(1, 2 * STEPS_PER_BLOCK, STEP_WIDTH),),
        input_names=["steps"],
        output_names=["outputs"],
        dynamic_shapes=({1: "time"},),
    )
    network.graph.ClearField("value_info")  # the quantiser works them out again
    moves_bands = [node.name for node in network.graph.node if node.op_type == "MatMul"][:1]
    with tempfile.TemporaryDirectory() as folder:
        quantization.quantize_dynamic(
            network,
            path := Path(folder, "int8.onnx"),
            ["MatMul"],
            per_channel=True,
            reduce_range=True,
            nodes_to_exclude=moves_bands,
        )
        return serialise(onnx.load(path))


def _encoder_feeds(backend: FloatBackend, examples: Sequence[Floats]) -> Iterator[Feed]:
    state = backend.initial_state()
    for steps in examples:
        yield {"steps": steps[None], **state}
        state = backend.encode(steps, state)[2]


def trace(module: torch.nn.Module, inputs: tuple[Any, ...], **options: Any) -> onnx.ModelProto:
    program = torch.onnx.export(module, inputs, opset_version=18, verbose=False, **options)
    assert program is not None
    return _without_traces(program.model_proto)


def serialise(network: onnx.ModelProto) -> bytes:
    return bytes(_without_traces(network).SerializeToString())


def _without_traces(network: onnx.ModelProto) -> onnx.ModelProto:
    graph = network.graph
    for part in (
        graph,
        *graph.node,
        *graph.input,
        *graph.output,
        *graph.value_info,
        *graph.initializer,
    ):
        part.ClearField("metadata_props")  # stack traces, with this machine's paths
        part.ClearField("doc_string")
    return network


class _Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, feeds: Iterable[Feed]) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self._feeds, None)


def _quantise(network: onnx.ModelProto, feeds: Iterable[Feed], **options: Any) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        prepared, quantised = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        onnx.save(network, prepared)
        quantization.quant_pre_process(prepared, prepared, skip_symbolic_shape=True)
        quantization.quantize_static(
            prepared,
            quantised,
            _Reader(feeds),
            per_channel=True,
            reduce_range=True,  # full-range weights saturate on x86 processors without VNNI
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
            **options,
        )
        return quantised.read_bytes()
