"""The folder that a developer on another platform takes away."""

import json
from pathlib import Path

import numpy as np

from voicenet_edge import portable
from voicenet_edge.audio.clip import read_clip
from voicenet_edge.audio.pcm import SAMPLE_RATE, Floats
from voicenet_edge.errors import BundleError, UsageError
from voicenet_edge.model.backends.onnx import open_session
from voicenet_edge.model.bundle import Bundle
from voicenet_edge.samples import MAN, WOMAN

_VECTOR_SECONDS = 3


def write_kit(bundle: Bundle, out: Path) -> list[str]:
    """Gives the names of the files. It overwrites nothing that differs."""
    if portable.ONNX_FILE not in (files := portable.stored_files(bundle)):
        raise BundleError(
            f"{bundle.folder} has no portable model. `voicenet export` makes one with each small "
            f"model that gives years: run it on this bundle's checkpoint"
        )
    session, wanted = open_session(files[portable.ONNX_FILE], 1), {}
    for name, audio in _vectors().items():
        files[f"{name}.f32"] = audio.astype("<f4").tobytes()
        answers = session.run(portable.OUTPUTS, {"audio": audio[None]})
        wanted[f"{name}.f32"] = {
            output: values.ravel().astype(float).round(4).tolist()
            for output, values in zip(portable.OUTPUTS, answers, strict=True)
        }
    for name, fields in (("vectors.json", wanted), ("voicenet.json", portable.describe(bundle))):
        files[name] = (json.dumps(fields, indent=2) + "\n").encode()
    files["README.md"] = Path(__file__).with_name("README.md").read_bytes()
    for name, content in files.items():
        if (out / name).exists() and (out / name).read_bytes() != content:
            raise UsageError(f"{out / name} already exists; remove it, or choose another --out")
    out.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (out / name).write_bytes(content)
    return list(files)


def _vectors() -> dict[str, Floats]:
    noise = np.random.default_rng(0).normal(0, 0.05, _VECTOR_SECONDS * SAMPLE_RATE)
    voices = {
        name: read_clip(path, _VECTOR_SECONDS) for name, path in (("woman", WOMAN), ("man", MAN))
    }
    return {**voices, "noise": noise.astype(np.float32)}
