"""The checkpoint that a run fine-tunes, and the settings that suit so short a run."""

import copy
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from voicenet_edge.errors import UsageError
from voicenet_edge.labels import GENDERS, AgeGroups
from voicenet_models import DEFAULT_CHECKPOINT
from voicenet_training.checkpoint import Checkpoint, load_checkpoint
from voicenet_training.config import Config, changed
from voicenet_training.data.views import Views
from voicenet_training.loop.validation import run_clip
from voicenet_training.model.network import EdgeModel

DEFAULT = "default"
_SURE = 0.98
_FINE_TUNING = {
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
        "colouring": 0.3,
        "synthetic_sounds": 150,
        "rooms": 12,
    },
    "loss": {"soft_labels": 0.3},
}


def checkpoint_path(name: str) -> Path:
    return DEFAULT_CHECKPOINT if name == DEFAULT else Path(name)


def fine_tuning_config(name: str) -> Config:
    start = name if name == DEFAULT else str(Path(name).resolve())
    return changed(load_checkpoint(checkpoint_path(name)).config, {**_FINE_TUNING, "start": start})


def starting_model(config: Config) -> EdgeModel:
    parent = load_checkpoint(checkpoint_path(config.start))
    if parent.config.network != config.network:
        raise UsageError("the network's settings cannot change in fine-tuning")
    return _for_ages(parent, config.age_groups)


def with_sure_speech(views: Views, start: EdgeModel) -> Views:
    """Speech is what either Silero or the starting model takes for it, with no doubt left.

    Silero alone misses much of what a poor channel carries, and would teach the model to as well.
    """
    heard = np.maximum(views.speech, run_clip(start, views.log_mel[0])[1].numpy())
    return replace(views, speech=np.where(heard > 0.5, _SURE, 0).astype(np.float32))


@torch.no_grad()
def _for_ages(parent: Checkpoint, ages: AgeGroups) -> EdgeModel:
    """A new age group starts as the mean of the old ones that it overlaps."""
    overlaps = torch.tensor([parent.ages.overlapping(group) for group in ages.ranges]).float()
    mix = torch.block_diag(torch.eye(len(GENDERS)), overlaps / overlaps.sum(1, keepdim=True))
    model = copy.deepcopy(parent.model)
    heads = model.classifier.heads
    heads.weight, heads.bias = (
        torch.nn.Parameter(mix @ part) for part in (heads.weight, heads.bias)
    )
    heads.out_features = len(mix)
    return model
