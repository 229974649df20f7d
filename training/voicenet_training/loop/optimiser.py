"""AdamW, with Muon's orthogonalised steps for the encoder's matrices."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

_MOMENTUM = 0.95
_FEWEST_ROWS = 4  # which leaves out the depthwise convolutions and the step heads
# The quintic Newton-Schulz iteration of Jordan et al., "Muon: an optimizer for hidden layers".
_COEFFICIENTS, _ITERATIONS = (3.4445, -4.7750, 2.0315), 5


class Muon(torch.optim.Optimizer):
    """torch's own Muon takes no convolutions, and works in bfloat16, which most CPUs emulate."""

    def __init__(self, parameters: Iterable[nn.Parameter], weight_decay: float) -> None:
        super().__init__([{"params": list(parameters)}], {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for parameter in group["params"]:
            gradient = parameter.grad.flatten(1)
            momentum = self.state[parameter].setdefault("momentum", torch.zeros_like(gradient))
            momentum.lerp_(gradient, 1 - _MOMENTUM)
            change = _orthogonalise(gradient.lerp(momentum, _MOMENTUM))
            size = 0.2 * max(change.shape) ** 0.5  # as large as AdamW's step, to share its rate
            parameter.mul_(1 - group["lr"] * group["weight_decay"])
            parameter.sub_(change.reshape(parameter.shape), alpha=group["lr"] * size)


def _orthogonalise(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonalise(matrix.T).T
    a, b, c = _COEFFICIENTS
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


def make_optimisers(
    objective: nn.Module, encoder: nn.Module | None, weight_decay: float
) -> list[torch.optim.Optimizer]:
    """Without an `encoder`, AdamW takes everything."""
    own = encoder.parameters() if encoder else ()
    matrices = [p for p in own if p.ndim > 1 and min(p.shape[:2]) > _FEWEST_ROWS]
    rest = [
        p
        for p in objective.parameters()
        if p.requires_grad and not any(p is matrix for matrix in matrices)
    ]
    groups: list[dict[str, Any]] = [
        {"params": [p for p in rest if p.ndim > 1]},
        {"params": [p for p in rest if p.ndim <= 1], "weight_decay": 0},
    ]
    adam = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=weight_decay, fused=True)
    return [adam, Muon(matrices, weight_decay)]
