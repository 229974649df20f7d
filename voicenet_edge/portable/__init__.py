"""A bundle's portable models: where they lie, what they declare, and their calibration."""

from typing import Any

import numpy as np

from voicenet_edge.audio.pcm import SAMPLE_RATE, Floats
from voicenet_edge.errors import BundleError
from voicenet_edge.model.bundle import Bundle
from voicenet_edge.pipeline.decision import child_threshold
from voicenet_edge.pipeline.recording import SHORTEST_SECONDS
from voicenet_models import DEFAULT_BUNDLE, DEFAULT_PORTABLE

FOLDER = "portable"  # in a bundle
ONNX_FILE, TFLITE_FILE = "voicenet.onnx", "voicenet.tflite"
METADATA_NAME = "voicenet"
OUTPUTS = ("gender", "age", "years", "speech_seconds")
LONGEST_SECONDS = 30


def describe(bundle: Bundle) -> dict[str, Any]:
    return {
        "sample_rate": SAMPLE_RATE,
        "seconds": [SHORTEST_SECONDS, LONGEST_SECONDS],
        "labels": {name: head.labels for name, head in bundle.heads.items()},
        "age_starts": bundle.ages.starts,
        "thresholds": {name: head.threshold for name, head in bundle.heads.items()},
        "child": {
            "threshold": round(child_threshold(bundle.age.threshold, bundle.tuning), 6),
            "speech_seconds": bundle.tuning.child_seconds,
        },
        "licence": "Apache-2.0, and any terms of the data that it was trained on",
        "trained_on": bundle.provenance.get("corpora", []),
    }


def calibration_table(bundle: Bundle) -> Floats:
    """Both heads' side by side. Its bytes stand in each file, so it can change without torch."""
    tables = [np.concatenate(head.calibration["onnx"]) for head in bundle.heads.values()]
    return np.hstack(tables).astype("<f4")


def stored_files(bundle: Bundle) -> dict[str, bytes]:
    """Those that it has. The shipped bundle's lie beside it, so that it stays small to copy."""
    is_shipped = bundle.folder.resolve() == DEFAULT_BUNDLE.resolve()
    folder = DEFAULT_PORTABLE if is_shipped else bundle.folder / FOLDER
    paths = (folder / name for name in (ONNX_FILE, TFLITE_FILE))
    files = {path.name: path.read_bytes() for path in paths if path.exists()}
    for name, content in files.items():
        if content.count(calibration_table(bundle).tobytes()) != 1:
            raise BundleError(f"{folder / name} is damaged, or belongs to another bundle")
    return files


def recalibrated(before: Bundle, after: Bundle) -> dict[str, bytes]:
    old, new = (calibration_table(bundle).tobytes() for bundle in (before, after))
    return {name: content.replace(old, new) for name, content in stored_files(before).items()}
