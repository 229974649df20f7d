"""The portable network as ONNX and TFLite, in float32, so that every runtime gives one answer."""

import json
import tempfile
from pathlib import Path

import numpy as np
import onnx
import torch

from voicenet_edge import portable
from voicenet_edge.audio.pcm import SAMPLE_RATE
from voicenet_edge.model.bundle import Bundle
from voicenet_export.convert.onnx import serialise, trace
from voicenet_export.portable.graph import Portable
from voicenet_training.model.network import EdgeModel
from voicenet_training.quiet import quiet


def portable_files(model: EdgeModel, bundle: Bundle, with_tflite: bool) -> dict[str, bytes]:
    """There are none for a model of format 1, which has no years."""
    if not bundle.outputs.has_years:
        return {}
    network, facts = Portable(model, bundle), json.dumps(portable.describe(bundle))
    with quiet():
        files = {portable.ONNX_FILE: _to_onnx(network, facts)}
        if with_tflite:
            files[portable.TFLITE_FILE] = _to_tflite(network, facts)
    return files


def _to_onnx(network: Portable, facts: str) -> bytes:
    traced = trace(
        network,
        (torch.zeros(1, SAMPLE_RATE),),
        input_names=["audio"],
        output_names=portable.OUTPUTS,
        dynamic_shapes=({1: "samples"},),
    )
    onnx.helper.set_model_props(traced, {portable.METADATA_NAME: facts})
    traced.graph.ClearField("value_info")  # runtimes work the shapes out again
    return serialise(traced)


def _to_tflite(network: Portable, facts: str) -> bytes:
    import litert_torch
    from ai_edge_litert import schema_py_generated as schema
    from ai_edge_litert.tools import flatbuffer_utils

    inputs = {
        "audio": torch.zeros(1, portable.LONGEST_SECONDS * SAMPLE_RATE),
        "samples": torch.zeros(1, dtype=torch.int32),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, portable.TFLITE_FILE)
        litert_torch.convert(network, sample_kwargs=inputs).export(str(path))
        model = flatbuffer_utils.read_model_from_bytearray(bytearray(path.read_bytes()))
    buffer, entry = schema.BufferT(), schema.MetadataT()
    buffer.data = np.frombuffer(facts.encode(), np.uint8)
    entry.name, entry.buffer = portable.METADATA_NAME, len(model.buffers)
    model.buffers.append(buffer)
    model.metadata = [*(model.metadata or ()), entry]
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))
