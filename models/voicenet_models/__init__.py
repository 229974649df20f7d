"""The models that ship in the package."""

from pathlib import Path

DEFAULT_BUNDLE = Path(__file__).parent / "default"
LARGE_BUNDLE = Path(__file__).parent / "large"
DEFAULT_CHECKPOINT = Path(__file__).parent / "default.safetensors"
DEFAULT_PORTABLE = Path(__file__).parent / "portable"
# The model that was shipped with format 1, for ONNX alone. It never changes, since stored files
# lean on it: a reference bundle for finding speech, a bundle without norms for drift, and a
# checkpoint of format 1 that was fine-tuned from "default" for its calibration.
FIRST_BUNDLE = Path(__file__).parent / "first"
