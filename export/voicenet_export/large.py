"""A large bundle: a small model's networks, and a second one for age, calibrated together."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from voicenet_edge.labels import CHILD
from voicenet_edge.model.backends import load_backend
from voicenet_edge.model.backends.onnx import WINDOWS_FILE, window_network
from voicenet_edge.model.backends.tflite import MODEL_FILE
from voicenet_edge.model.bundle import LARGE, Bundle
from voicenet_edge.model.calibration import YEAR_SCORES, Head, Reals
from voicenet_edge.model.outputs import WINDOWS
from voicenet_export.calibration.norms import with_confusions
from voicenet_export.calibration.outputs import output_for
from voicenet_export.convert.onnx import to_window_network
from voicenet_export.destination import write_bundle
from voicenet_export.examples import Audio
from voicenet_export.heads import calibrated, uncalibrated
from voicenet_training.config import LargeConfig
from voicenet_training.data.splits import Splits
from voicenet_training.large.network import WindowModel
from voicenet_training.quiet import quiet

_COMPARED_CLIPS = 200  # with the float network, which is slow


def export_large(
    model: WindowModel, small: Bundle, splits: Splits, config: LargeConfig, out: Path
) -> Bundle:
    with quiet():
        network = to_window_network(model)
    files = {name: small.read(name) for name in small.checksums if name != MODEL_FILE}
    bundle = _calibrated(model, network, small, splits, config, out)
    return write_bundle(bundle, {**files, WINDOWS_FILE: network})


def _calibrated(
    model: WindowModel,
    network: bytes,
    small: Bundle,
    splits: Splits,
    config: LargeConfig,
    out: Path,
) -> Bundle:
    """Only the years are calibrated anew. Gender and childhood stay the small model's own."""
    outputs = replace(small.outputs, age=(*small.outputs.age, WINDOWS))
    facts = uncalibrated(out, outputs, config, splits).provenance
    facts |= {"built_on": Path(config.large.whisper).name, "layers": config.large.layers}
    facts |= {"precision": "int8"}
    networks, audio = load_backend("onnx", small, torch.get_num_threads()), Audio(splits, config)

    def inputs_of(count: int | None) -> list[Reals | None]:
        versions = tqdm(audio.versions[:count], "calibrating", disable=None)
        return [output_for(version.frames, networks, small.tuning).inputs for version in versions]

    networks.age_window = model.years
    wanted = inputs_of(min(_COMPARED_CLIPS, len(audio.dev_clips)))
    networks.age_window = window_network(network, torch.get_num_threads())
    inputs, gender, own_age = inputs_of(None), _widened(small.gender), _widened(small.age)
    bundle = replace(small, folder=out, kind=LARGE, outputs=outputs, provenance=facts)
    bundle = replace(bundle, gender=gender, age=replace(own_age, confusion=[]))
    bundle = calibrated(bundle, "onnx", [v.clip for v in audio.versions], inputs, wanted)
    table, child = np.array(bundle.age.calibration["onnx"]), YEAR_SCORES.index(CHILD)
    table[..., child] = np.array(own_age.calibration["onnx"])[..., child]
    age = replace(bundle.age, calibration={"onnx": table.tolist()})
    counted = with_confusions(
        replace(bundle, gender=gender, age=age), audio.dev_clips, inputs[: len(audio.dev_clips)]
    )
    return replace(counted, gender=gender)


def _widened(head: Head) -> Head:
    """For ONNX alone, with a row of zeros for the new output, before that of the bias."""
    table = np.insert(head.calibration["onnx"], -1, 0, axis=1)
    return replace(head, calibration={"onnx": table.tolist()})
