"""The losses that one batch gives: from its labels, and from teachers or the starting model."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from voicenet_edge.labels import CHILD
from voicenet_edge.model.bundle import Tuning
from voicenet_edge.model.outputs import CUE, SPEECH, YEARS, by_step_head
from voicenet_training.config import Config
from voicenet_training.data.batches import Batch
from voicenet_training.model.network import EdgeModel, pool

_FEWEST_STEPS = 3
_WORD_STEPS = 6
_AIM = Tuning(speech_evidence=7)


class _Pass(NamedTuple):
    """`step_logits` has every row; the rest have those with a voice."""

    embedding: Tensor
    step_logits: dict[str, Tensor]
    fused: Tensor
    female: Tensor  # log-odds
    child: Tensor  # likewise
    years: Tensor


class Objective(nn.Module):
    """The model, with the parts that only training needs."""

    def __init__(self, model: EdgeModel, config: Config) -> None:
        super().__init__()
        self.model, self._weights = model.train(), config.loss

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """Each loss, already weighted."""
        own = self._run(self.model, batch)
        has_voice = (batch.pooling.sum(1) > _FEWEST_STEPS).float()
        targets = self._targets(batch)
        step_targets = {**batch.step_targets, CUE: self._smoothed(batch.step_targets[CUE])}
        years_weights = has_voice * targets["years_weight"] * ~targets["years"].isnan()
        losses = {
            "gender": _surprise(own.female, self._smoothed(targets["female"]), has_voice),
            "child": _surprise(own.child, targets["child"], has_voice),
            "age": _mean((own.years - targets["years"].nan_to_num()).square(), years_weights),
            **{name: _surprise(own.step_logits[name], step_targets[name]) for name in step_targets},
            "evidence": _evidence_loss(own.step_logits[SPEECH], step_targets[SPEECH]),
            **self._further_losses(batch, own, has_voice),
        }
        return {name: loss * getattr(self._weights, name) for name, loss in losses.items()}

    def _smoothed(self, female: Tensor) -> Tensor:
        return female + self._weights.gender_smoothing * (1 - 2 * female)

    def _run(self, model: EdgeModel, batch: Batch) -> _Pass:
        encoder, classifier, voiced = model.encoder, model.classifier, len(batch.pooling)
        embedding, step_logits, *_ = encoder(batch.steps, encoder.initial_state(len(batch.steps)))
        embedding = embedding[:voiced].float()
        with torch.autocast(embedding.device.type, enabled=False):  # variances cancel in halves
            pooled = pool(batch.steps[:voiced], embedding, batch.pooling)
        fused = classifier.fuse(pooled)
        logits, outputs = classifier.decide(fused).float(), model.outputs
        child, years = (logits[:, outputs.column("age", name)] for name in (CHILD, YEARS))
        female = outputs.female_log_odds(logits)
        return _Pass(embedding, by_step_head(step_logits.float()), fused, female, child, years)

    def _targets(self, batch: Batch) -> dict[str, Tensor]:
        return batch.targets

    def _further_losses(self, batch: Batch, own: _Pass, has_voice: Tensor) -> dict[str, Tensor]:
        return {}


class Distillation(Objective):
    """The student predicts each teacher step by step, and its mean over the crop."""

    def __init__(self, model: EdgeModel, config: Config, widths: Sequence[int]) -> None:
        super().__init__(model, config)
        network = config.network
        self.to_steps = nn.ModuleList(nn.Linear(network.embedding, width) for width in widths)
        self.to_means = nn.ModuleList(nn.Linear(network.teacher_width, width) for width in widths)
        for layer in (*self.to_steps, *self.to_means):  # so that they leave a trained start alone
            for parameter in layer.parameters():
                nn.init.zeros_(parameter)

    def _further_losses(self, batch: Batch, own: _Pass, has_voice: Tensor) -> dict[str, Tensor]:
        vector = self.model.classifier.teacher_part(own.fused)
        shares = batch.pooling / batch.pooling.sum(1, keepdim=True).clamp(min=1e-3)
        frames, pooled = [], []
        for steps, to_steps, to_mean in zip(
            batch.teachers, self.to_steps, self.to_means, strict=True
        ):
            frames.append((to_steps(own.embedding) - steps).square().mean(2))
            pooled.append((to_mean(vector) - (shares[..., None] * steps).sum(1)).square().mean(1))
        taught = torch.stack(batch.taught)
        return {
            "frames": _mean(torch.stack(frames), taught),
            "pooled": _mean(torch.stack(pooled), has_voice * (taught.sum(2) > 0)),
        }


class FineTuning(Objective):
    """A frozen copy of the starting model keeps what a little new data would let it forget."""

    def __init__(self, model: EdgeModel, config: Config) -> None:
        super().__init__(model, config)
        self.anchor = copy.deepcopy(model).eval().requires_grad_(False)
        for layer in model.modules():
            # A few voices in one room must not become the measure of all sound.
            if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
                layer.eval()

    def _targets(self, batch: Batch) -> dict[str, Tensor]:
        with torch.no_grad():
            before = self._run(self.anchor, batch)
        targets, share = dict(batch.targets), self._weights.soft_labels
        for name, guess, weight in (
            ("female", before.female.sigmoid(), 0),
            ("child", before.child.sigmoid(), share),
            ("years", before.years, share),
        ):
            label = targets[name]
            blend = torch.where(label.isnan(), guess, label.lerp(guess, weight))
            targets[name] = torch.where(batch.unedited > 0, blend, label)
        return targets


def _evidence_loss(logits: Tensor, speech: Tensor) -> Tensor:
    """The runtime's rule, made smooth: a word must gather the evidence, and a laugh must not."""
    each = torch.sigmoid(3 * logits) * (logits.clamp(0, _AIM.surest_step) - _AIM.lukewarm_step)
    margins = (each.sum(1) - _AIM.speech_evidence) / 3
    steps = speech.sum(1)
    # A long false run would otherwise outweigh many short ones.
    return _surprise(
        margins.asinh() * 2, (steps > 0).float(), (steps == 0) | (steps >= _WORD_STEPS)
    )


def _surprise(logits: Tensor, targets: Tensor, weights: Tensor | float = 1.0) -> Tensor:
    """Cross-entropy where the target is known."""
    each = functional.binary_cross_entropy_with_logits(
        logits, targets.nan_to_num(), reduction="none"
    )
    return _mean(each, weights * ~targets.isnan())


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)
