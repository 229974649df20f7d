"""A float model and its description in one safetensors file, which cannot run code."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from voicenet_edge.errors import BundleError
from voicenet_edge.features import mel
from voicenet_edge.labels import AgeGroups
from voicenet_training.config import Config
from voicenet_training.model.network import EdgeModel

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Checkpoint:
    model: EdgeModel
    config: Config
    ages: AgeGroups

    def save(self, path: Path) -> None:
        description = {
            "format_version": FORMAT_VERSION,
            "features": mel.settings(),
            "ages": asdict(self.ages),
            "config": self.config.model_dump(),
        }
        write_tensors(path, self.model.state_dict(), json.dumps(description))


def load_checkpoint(path: Path) -> Checkpoint:
    tensors, text = read_tensors(path)
    try:
        description = json.loads(text)
        if description["format_version"] > FORMAT_VERSION:
            raise BundleError(f"{path} is from a newer release; upgrade voicenet-edge")
        if description["features"] != mel.settings():
            raise BundleError(f"{path} was trained on other features than this release computes")
        config = Config.model_validate(description["config"])
        ages = AgeGroups(**{key: tuple(value) for key, value in description["ages"].items()})
        model = EdgeModel(config.network, len(ages.names))
        model.load_state_dict(tensors)
    except (ValueError, KeyError, TypeError, RuntimeError):
        raise BundleError(f"{path} is not a VoiceNet checkpoint, or is damaged") from None
    return Checkpoint(model.eval(), config, ages)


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
