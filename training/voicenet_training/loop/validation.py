"""A quick score of the float model on held-out speakers, for the training curves."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from voicenet_edge.corpus.manifest import Clip
from voicenet_edge.features import mel
from voicenet_edge.labels import GENDERS, AgeGroups
from voicenet_training.data.views import Halves
from voicenet_training.model.network import EdgeModel, pool


@torch.inference_mode()
def run_clip(model: EdgeModel, log_mel: Halves) -> tuple[Tensor, Tensor]:
    """The clip's logits, and each step's probability of speech."""
    device = next(model.parameters()).device
    steps = torch.from_numpy(mel.normalise(np.exp(log_mel, dtype=np.float32))[0])
    steps = steps[None].to(device)
    embedding, step_logits, *_ = model.encoder(steps, model.encoder.initial_state(1))
    logits: Tensor = model.classifier(pool(steps, embedding, (step_logits[..., 0] > 0) + 1e-4))
    return logits[0].cpu(), step_logits[0, :, 0].float().sigmoid().cpu()


def validate(
    model: EdgeModel, clips: Sequence[Clip], log_mels: Sequence[Halves], ages: AgeGroups
) -> dict[str, float]:
    logits = torch.stack([run_clip(model, log_mel)[0] for log_mel in log_mels]).numpy()
    scores = {}
    for task, names, columns in (
        ("gender", GENDERS, logits[:, :2]),
        ("age", ages.names, logits[:, 2:]),
    ):
        truth = [clip.truth(task, ages) for clip in clips]
        known, guessed = np.array(truth), np.array(names)[columns.argmax(1)]
        recalls = [np.mean(guessed[known == name] == name) for name in names if name in truth]
        if recalls:
            scores[f"dev {task} UAR"] = float(np.mean(recalls))
    return scores
