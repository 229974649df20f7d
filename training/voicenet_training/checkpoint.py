"""A float model and its description in one safetensors file, which cannot run code."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from voicenet_edge.errors import BundleError
from voicenet_edge.features import mel
from voicenet_edge.labels import AgeGroups
from voicenet_edge.model.bundle import VOICE_SPACE_FILE, Bundle, load_bundle, parse_bundle
from voicenet_edge.model.outputs import Outputs
from voicenet_models import DEFAULT_CHECKPOINT, FIRST_BUNDLE
from voicenet_training.config import Config
from voicenet_training.model.network import EdgeModel

FORMAT_VERSION = 2
DEFAULT = "default"
# The bundle that was made of it, and the one that its own calibration starts from.
OWN, INHERITED = "own", "inherited"


@dataclass(frozen=True)
class Checkpoint:
    model: EdgeModel
    config: Config
    ages: AgeGroups
    bundles: Mapping[str, Bundle] = field(default_factory=dict)  # without their networks

    def save(self, path: Path) -> None:
        description = {
            "format_version": FORMAT_VERSION,
            "features": mel.settings(),
            "ages": asdict(self.ages),
            "outputs": asdict(self.model.outputs),
            "config": msgspec.to_builtins(self.config),
            "bundles": {role: bundle.describe() for role, bundle in self.bundles.items()},
        }
        tensors = self.model.state_dict()
        for role, bundle in self.bundles.items():
            if VOICE_SPACE_FILE in bundle.checksums:
                content = bytearray(bundle.read(VOICE_SPACE_FILE))
                tensors[f"{role}/{VOICE_SPACE_FILE}"] = torch.frombuffer(content, dtype=torch.uint8)
        write_tensors(path, tensors, json.dumps(description))


def checkpoint_path(name: str) -> Path:
    return DEFAULT_CHECKPOINT if name == DEFAULT else Path(name)


def load_checkpoint(path: Path) -> Checkpoint:
    tensors, text = read_tensors(path)
    try:
        description = json.loads(text)
        if description["format_version"] > FORMAT_VERSION:
            raise BundleError(f"{path} is from a newer release; upgrade voicenet-edge")
        if description["features"] != mel.settings():
            raise BundleError(f"{path} was trained on other features than this release computes")
        bundles = {}
        if description["format_version"] == 1:
            description = _from_format_1(description)
            if description["config"].get("start") == DEFAULT:
                bundles[INHERITED] = load_bundle(FIRST_BUNDLE)
        for role, described in description["bundles"].items():
            voices = tensors.pop(f"{role}/{VOICE_SPACE_FILE}", None)
            held = {} if voices is None else {VOICE_SPACE_FILE: voices.numpy().tobytes()}
            bundles[role] = replace(parse_bundle(described, path), held=held)
        config = msgspec.convert(description["config"], Config)
        model = EdgeModel(config.network, Outputs(**_as_tuples(description["outputs"])))
        model.load_state_dict(tensors)
        return Checkpoint(
            model.eval(), config, AgeGroups(**_as_tuples(description["ages"])), bundles
        )
    except ValueError, KeyError, TypeError, RuntimeError:
        raise BundleError(f"{path} is not a VoiceNet checkpoint, or is damaged") from None


def _from_format_1(description: dict[str, Any]) -> dict[str, Any]:
    """It has a logit for each age group, and two settings that no longer exist."""
    config = description["config"]
    for name in ("label_gradient", "age_blur"):
        config["loss"].pop(name, None)
    config["distil"] = not config.get("start")
    return {**description, "outputs": {"age": description["ages"]["names"]}, "bundles": {}}


def _as_tuples(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: tuple(values) for name, values in fields.items()}


def write_tensors(path: Path, tensors: Mapping[str, Tensor], description: str) -> None:
    unfinished = path.with_suffix(".part")
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    save_file(plain, unfinished, {"voicenet": description})
    unfinished.replace(path)


def read_tensors(path: Path) -> tuple[dict[str, Tensor], str]:
    try:
        with safe_open(path, "pt") as file:
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            return tensors, (file.metadata() or {}).get("voicenet", "")
    except (OSError, SafetensorError) as error:
        raise BundleError(f"cannot read the checkpoint {path}: {error}") from None
