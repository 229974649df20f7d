"""The losses that one batch gives: from its labels, and from a teacher or the starting model."""

import copy
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from voicenet_training.config import Config
from voicenet_training.data.batches import Batch
from voicenet_training.model.network import EdgeModel, pool
from voicenet_training.teachers.distillation import Lesson

_GENDER_SMOOTHING = 0.03  # about as many self-reported labels do not match the voice
_FEWEST_STEPS = 3


class _Pass(NamedTuple):
    """`step_logits` has every row; the rest have those with a voice."""

    embedding: Tensor
    step_logits: Tensor
    fused: Tensor
    logits: Tensor


class _Advice(NamedTuple):
    gender: Tensor  # targets
    age_logits: Tensor
    losses: dict[str, Tensor]


class Objective(nn.Module):
    """The model, with the parts that only training needs."""

    def __init__(self, model: EdgeModel, config: Config) -> None:
        super().__init__()
        self.model, self._weights = model.train(), config.loss

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """Each loss, already weighted."""
        own = self._run(self.model, batch)
        heard = (batch.pooling.sum(1) > _FEWEST_STEPS).float()
        advice, spoken = self._advise(batch, own, heard), batch.speech[: len(heard)]
        gender = advice.gender * (1 - 2 * _GENDER_SMOOTHING)
        gender = gender + _GENDER_SMOOTHING * advice.gender.sum(1, keepdim=True)
        soft_age = (advice.age_logits - 50 * (1 - batch.possible_ages)).softmax(1)
        share = self._weights.soft_labels * batch.unedited[:, None]
        age = batch.age * (1 - share) + soft_age * share
        log_age = own.logits[:, 2:].log_softmax(1)
        # Where only some groups are ruled out, the others together should get everything.
        ruled_out = -(log_age - 50 * (1 - batch.possible_ages)).logsumexp(1) * (1 - age.sum(1))
        cue = functional.binary_cross_entropy_with_logits(
            own.step_logits[: len(heard), :, 1], gender[:, :1].expand_as(spoken), reduction="none"
        )
        losses = {
            "gender": _mean(-(gender * own.logits[:, :2].log_softmax(1)).sum(1), heard),
            "age": _mean(ruled_out - (age * log_age).sum(1), heard),
            "speech": functional.binary_cross_entropy_with_logits(
                own.step_logits[..., 0], batch.speech
            ),
            "cue": _mean(cue, spoken * gender.sum(1, keepdim=True)),
            **advice.losses,
        }
        return {name: loss * getattr(self._weights, name) for name, loss in losses.items()}

    def _run(self, model: EdgeModel, batch: Batch) -> _Pass:
        encoder, classifier, voiced = model.encoder, model.classifier, len(batch.pooling)
        embedding, step_logits, *_ = encoder(batch.steps, encoder.initial_state(len(batch.steps)))
        embedding = embedding[:voiced].float()
        with torch.autocast(embedding.device.type, enabled=False):  # variances cancel in halves
            pooled = pool(batch.steps[:voiced], embedding, batch.pooling)
        fused = classifier.fuse(pooled)
        logits = classifier.decide(torch.lerp(fused.detach(), fused, self._weights.label_gradient))
        return _Pass(embedding, step_logits.float(), fused, logits.float())

    def _advise(self, batch: Batch, own: _Pass, heard: Tensor) -> _Advice:
        raise NotImplementedError


class Distillation(Objective):
    to_vector: Tensor
    to_age: Tensor

    def __init__(self, config: Config, lesson: Lesson) -> None:
        super().__init__(EdgeModel(config.network, len(config.ages)), config)
        self.to_steps = nn.Linear(config.network.embedding, len(lesson.to_vector))
        self.register_buffer("to_vector", torch.from_numpy(lesson.to_vector), persistent=False)
        self.register_buffer("to_age", torch.from_numpy(lesson.to_age), persistent=False)

    def _advise(self, batch: Batch, own: _Pass, heard: Tensor) -> _Advice:
        with torch.autocast(heard.device.type, enabled=False):
            taught = (batch.pooling[..., None] * batch.teacher).sum(1)
            taught = taught / batch.pooling.sum(1, keepdim=True).clamp(min=1e-3)
            age_logits = taught @ self.to_age[:-1] + self.to_age[-1]
        same, vector = heard * batch.unedited, own.fused[:, -self.to_vector.shape[1] :]
        frames = (self.to_steps(own.embedding) - batch.teacher).square().mean(2)
        losses = {
            "frames": _mean(frames, batch.speech[: len(heard)] * same[:, None]),
            "pooled": _mean((vector - taught @ self.to_vector).square().mean(1), same),
        }
        return _Advice(batch.gender, age_logits, losses)


class FineTuning(Objective):
    """A frozen copy of the starting model keeps what a little new data would let it forget."""

    def __init__(self, config: Config, start: EdgeModel) -> None:
        super().__init__(start, config)
        self.anchor = copy.deepcopy(start).eval().requires_grad_(False)
        for layer in start.modules():
            # A few voices in one room must not become the measure of all sound.
            if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
                layer.eval()

    def _advise(self, batch: Batch, own: _Pass, heard: Tensor) -> _Advice:
        with torch.no_grad():
            before = self._run(self.anchor, batch)
        unlabelled = (1 - batch.gender.sum(1, keepdim=True)) * batch.unedited[:, None]
        gender = batch.gender + unlabelled * before.logits[:, :2].softmax(1)
        return _Advice(gender, before.logits[:, 2:], {})


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)
