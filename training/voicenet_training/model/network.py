"""The edge model: a causal encoder, and an EfficientNet-Lite over its pooled output and MFCCs."""

import torch
from torch import Tensor, nn

from voicenet_edge.features.mel import FRAMES_PER_STEP, MEL_BANDS, MFCC_COUNT, dct_basis
from voicenet_edge.model.outputs import STEP_HEADS, Outputs
from voicenet_edge.pipeline.pooling import VARIANCE_FLOOR
from voicenet_training.config import NetworkConfig
from voicenet_training.model.efficientnet import efficientnet_lite, pointwise

SHORTCUT_GAIN = 0.05  # it sums 808 values, so at the shared learning rate it would thrash
_MAP_SIDE = 16
_LITE_BLOCKS = ((1, 8, 3, 1), (4, 16, 3, 2), (4, 24, 3, 2), (4, 24, 3, 1))
_LITE_STEM, _LITE_WIDTH = 16, 128


class _CausalBlock(nn.Module):
    """A residual block whose only memory is the last `context` steps of its own input."""

    def __init__(self, width: int, hidden: int, kernel: int) -> None:
        super().__init__()
        self.context = kernel - 1
        self.temporal = nn.Conv2d(width, width, (1, kernel), groups=width, bias=False)
        self.expand = pointwise(width, hidden)
        self.project = pointwise(hidden, width)

    def forward(self, steps: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        joined = torch.cat([state, steps], dim=3)
        change = self.project(self.expand(self.temporal(joined)).relu_())
        return steps + change, joined[..., -self.context :]


def _as_image(steps: Tensor) -> Tensor:
    """(batch, time, width) as an image one row high: int8 kernels exist for 2-D convolutions."""
    return steps[:, None].permute(0, 3, 1, 2)


def _as_steps(image: Tensor) -> Tensor:
    return image.permute(0, 2, 3, 1).squeeze(1)


class Encoder(nn.Module):
    """Log-mel steps to an embedding, and the logits of the step heads, for each step."""

    def __init__(self, config: NetworkConfig, step_heads: int) -> None:
        super().__init__()
        self._state_shape = (config.kernel - 1, config.width)
        self.stem = pointwise(MEL_BANDS * FRAMES_PER_STEP, config.width)
        self.blocks = nn.ModuleList(
            _CausalBlock(config.width, config.hidden, config.kernel) for _ in range(config.blocks)
        )
        self.embed = pointwise(config.width, config.embedding)
        self.heads = nn.Conv2d(config.embedding, step_heads, 1)

    def initial_state(self, batch: int) -> list[Tensor]:
        device = self.heads.weight.device
        return [torch.zeros(batch, *self._state_shape, device=device) for _ in self.blocks]

    def forward(self, steps: Tensor, state: list[Tensor]) -> tuple[Tensor, ...]:
        """Returns the embedding, the logits, then the next state; all (batch, time, width)."""
        hidden = self.stem(_as_image(steps))
        following = []
        for block, memory in zip(self.blocks, state, strict=True):
            hidden, memory = block(hidden, _as_image(memory))
            following.append(_as_steps(memory))
        embedding = self.embed(hidden).relu_()
        return _as_steps(embedding), _as_steps(self.heads(embedding)), *following


class Classifier(nn.Module):
    """Pooled statistics to gender and age logits, through the fused MFCC + encoder vector."""

    dct: Tensor

    def __init__(self, config: NetworkConfig, outputs: Outputs) -> None:
        super().__init__()
        self.register_buffer("dct", torch.from_numpy(dct_basis()) * config.mfcc, persistent=False)
        self.to_teacher = nn.Linear(2 * config.embedding, config.teacher_width)
        self.standardise = nn.BatchNorm1d(MFCC_COUNT + config.teacher_width, affine=False)
        self.to_map = nn.Linear(MFCC_COUNT + config.teacher_width, _MAP_SIDE**2)
        self.body = (
            nn.Identity()
            if not config.efficientnet
            else efficientnet_lite(_MAP_SIDE, _LITE_STEM, _LITE_BLOCKS, _LITE_WIDTH)
        )
        self.dropout = nn.Dropout(config.dropout)
        self.heads = nn.Linear(_LITE_WIDTH if config.efficientnet else _MAP_SIDE**2, len(outputs))
        # Age rests on small differences, which a straight line keeps best. Format 1 has none.
        self.shortcut = (
            nn.Linear(self.to_map.in_features, len(outputs)) if outputs.has_years else None
        )
        for parameter in self.shortcut.parameters() if self.shortcut else ():
            nn.init.zeros_(parameter)

    def fuse(self, pooled: Tensor) -> Tensor:
        """The MFCCs of the mean log-mel frame, joined to the vector that predicts the teachers."""
        mfcc = pooled[:, :MEL_BANDS] @ self.dct
        return torch.cat([mfcc, self.to_teacher(pooled[:, MEL_BANDS:])], dim=1)

    def teacher_part(self, fused: Tensor) -> Tensor:
        return fused[:, MFCC_COUNT:]

    def decide(self, fused: Tensor) -> Tensor:
        standard = self.dropout(self.standardise(fused))
        logits: Tensor = self.heads(self.dropout(self.body(self.to_map(standard))))
        return logits + self.shortcut(standard) * SHORTCUT_GAIN if self.shortcut else logits

    def forward(self, pooled: Tensor) -> Tensor:
        return self.decide(self.fuse(pooled))


class EdgeModel(nn.Module):
    def __init__(self, config: NetworkConfig, outputs: Outputs) -> None:
        super().__init__()
        self.outputs = outputs
        # Format 1 had neither years nor the last two step heads.
        self.encoder = Encoder(config, len(STEP_HEADS) if outputs.has_years else 2)
        self.classifier = Classifier(config, outputs)


def pool(steps: Tensor, embedding: Tensor, weights: Tensor) -> Tensor:
    """The differentiable twin of `voicenet_edge.pooling`: mean log-mel, mean and deviation."""
    shares = (weights / weights.sum(1, keepdim=True).clamp(min=1e-3))[:, None]
    mel = (shares @ steps)[:, 0].unflatten(1, (FRAMES_PER_STEP, MEL_BANDS)).mean(1)
    mean = (shares @ embedding)[:, 0]
    variance = (shares @ embedding.square())[:, 0] - mean.square()
    return torch.cat([mel, mean, (variance.clamp(min=0) + VARIANCE_FLOOR).sqrt()], dim=1)
