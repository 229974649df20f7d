"""A quick score of the float model on held-out speakers, for the training curves."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from voicenet_edge.corpus.manifest import Clip
from voicenet_edge.evaluation.metrics import correlation, mean_recall
from voicenet_edge.features import mel
from voicenet_edge.labels import CHILDHOOD_YEARS, AgeGroups
from voicenet_edge.model.outputs import SPEECH, YEARS, by_step_head
from voicenet_training.cache import Halves
from voicenet_training.data.views import ViewMaker
from voicenet_training.model.network import EdgeModel, pool


@torch.inference_mode()
def run_clip(model: EdgeModel, log_mel: Halves) -> tuple[Tensor, Tensor]:
    """The clip's logits, and each step's probability of speech."""
    device = next(model.parameters()).device
    steps = torch.from_numpy(mel.normalise(np.exp(log_mel, dtype=np.float32))[0])
    steps = steps[None].to(device)
    embedding, step_logits, *_ = model.encoder(steps, model.encoder.initial_state(1))
    speech = by_step_head(step_logits)[SPEECH]
    logits: Tensor = model.classifier(pool(steps, embedding, (speech > 0) + 1e-4))
    return logits[0].cpu(), speech[0].float().sigmoid().cpu()


def validate(
    model: EdgeModel, clips: Sequence[Clip], maker: ViewMaker, ages: AgeGroups
) -> dict[str, float]:
    logits = torch.stack([run_clip(model, maker.views(c).log_mel[0])[0] for c in clips]).numpy()
    guesses = np.where(model.outputs.female_log_odds(logits) > 0, "female", "male")
    years = logits[:, model.outputs.column("age", YEARS)]
    genders = [
        (t, g) for c, g in zip(clips, guesses, strict=True) if (t := c.truth("gender", ages))
    ]
    gender = {"dev gender UAR": mean_recall(genders)} if genders else {}
    return gender | years_score(clips, years.tolist())


def years_score(clips: Sequence[Clip], years: Sequence[float]) -> dict[str, float]:
    """Empty where the clips' ages do not allow one."""
    score = correlation([
        (clip.age.middle, guess)
        for clip, guess in zip(clips, years, strict=True)
        if clip.age and clip.age.low >= CHILDHOOD_YEARS
    ])  # fmt: skip
    return {} if np.isnan(score) else {"dev correlation of years": score}
