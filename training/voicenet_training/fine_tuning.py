"""The checkpoint that a run starts from, and the settings that suit a short run with no teacher."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from voicenet_edge.errors import UsageError
from voicenet_edge.labels import CHILD, CHILDHOOD_YEARS
from voicenet_edge.model.outputs import YEARS, Outputs, scaled_years
from voicenet_training.cache import Packed, code_digest, digest
from voicenet_training.checkpoint import DEFAULT, Checkpoint, checkpoint_path, load_checkpoint
from voicenet_training.config import Config, changed
from voicenet_training.data.material import Material
from voicenet_training.loop.validation import run_clip
from voicenet_training.model.network import EdgeModel

_SURE = 0.98
_UNLIKELY = -3.0  # the first logit of a step head that the starting model lacks
_FINE_TUNING = {
    "distil": False,
    "steps": 400,
    "batch": 48,
    "learning_rate": 0.0015,
    "weight_decay": 0.01,
    "averaging": 0.98,
    "save_every": 200,
    "data": {
        "channel_views": 1,
        "voice_views": 0,
        "clean_share": 0.7,
        "noise_share": 0.3,
        "not_speech_share": 0.14,
        "colouring": 0.3,
        "synthetic_sounds": 150,
        "rooms": 12,
    },
    "loss": {"soft_labels": 0.3},
}


def fine_tuning_config(name: str) -> Config:
    start = name if name == DEFAULT else str(Path(name).resolve())
    return changed(load_checkpoint(checkpoint_path(name)).config, {**_FINE_TUNING, "start": start})


def starting_checkpoint(config: Config) -> Checkpoint:
    start = load_checkpoint(checkpoint_path(config.start))
    if start.config.network != config.network:
        raise UsageError("the network's settings cannot change in fine-tuning")
    return start if start.model.outputs.has_years else _with_years(start)


def with_sure_speech(material: Material, start: EdgeModel, folder: Path) -> Material:
    """Speech is what either Silero or the starting model takes for it, with no doubt left.

    Silero alone misses much of what a poor channel carries, and would teach the model to as well.
    """
    weights = (tensor.cpu().numpy().tobytes() for tensor in start.state_dict().values())
    key = digest(code_digest(__name__), material.speech.key, *weights)
    chances = (
        np.maximum(material.speech[n][:, 0], run_clip(start, material.view(n, 0))[1].numpy())
        for n in range(len(material.speech))
    )
    sure = (np.where(chance > 0.5, _SURE, 0) for chance in chances)
    return replace(material, speech=Packed(folder / f"sure-speech-{key}.f16", 1, sure))


@torch.no_grad()
def _with_years(start: Checkpoint) -> Checkpoint:
    """A model of format 1 with today's heads, which start from what its age groups' logits say."""
    old, new = start.model.outputs, Outputs()
    mix, groups = np.zeros((len(new), len(old))), old.columns("age")
    mix[new.columns("gender"), old.columns("gender")] = 1
    is_child = np.array([group.high <= CHILDHOOD_YEARS for group in start.ages.ranges])
    grown, years = (
        ~is_child / (~is_child).sum(),
        scaled_years([g.middle for g in start.ages.ranges]),
    )
    mix[new.column("age", CHILD), groups] = (
        is_child / is_child.sum() - grown if any(is_child) else 0
    )
    mix[new.column("age", YEARS), groups] = grown * (years - grown @ years)
    model = EdgeModel(start.config.network, new)
    tensors, trained = model.state_dict(), start.model.state_dict()
    tensors["encoder.heads.weight"].zero_()
    tensors["encoder.heads.bias"].fill_(_UNLIKELY)
    for name, tensor in trained.items():
        if name.startswith("classifier.heads"):
            tensors[name] = torch.from_numpy(mix).float() @ tensor
        elif name.startswith("encoder.heads"):
            tensors[name][: len(tensor)] = tensor
        else:
            tensors[name] = tensor
    model.load_state_dict(tensors)
    return replace(start, model=model.eval(), bundles={})
