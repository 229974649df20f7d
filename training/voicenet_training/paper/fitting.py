"""The paper's recipe: Adam at 1e-4, batches of 64, ReduceLROnPlateau and early stopping."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from voicenet_edge.audio.pcm import Floats
from voicenet_training.paper.dataset import SEED, Indices
from voicenet_training.paper.networks import MAP_SIDE, PaperNetwork

LEARNING_RATE, BATCH, EPOCHS, PATIENCE = 1e-4, 64, 50, 8
_PLATEAU_EPOCHS = 3  # the paper names none, and torch's 10 would come after the early stop
_AVERAGED_BATCHES = 10


class Budget(NamedTuple):
    steps: float = math.inf
    map_side: int = MAP_SIDE


class Rows(NamedTuple):
    inputs: Floats
    classes: Indices  # (rows, heads), with -1 where unknown


def fit(
    name: str, heads: Sequence[int], train: Rows, validation: Rows, budget: Budget
) -> PaperNetwork:
    """The network at its least validation loss."""
    torch.manual_seed(SEED)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network = PaperNetwork(name, train.inputs, sum(heads), budget.map_side).to(device)
    if device.type == "cpu":
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d):  # several times faster for the depthwise ones
                layer.to(memory_format=torch.channels_last)
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimiser = torch.optim.Adam(trained, LEARNING_RATE, fused=True)
    plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser, patience=_PLATEAU_EPOCHS)
    inputs, classes = (torch.from_numpy(part).to(device) for part in train)
    best: dict[str, Tensor] = {}
    least, best_epoch, steps = math.inf, 0, 0
    for epoch in range(EPOCHS):
        network.train()
        for rows in torch.randperm(len(inputs)).split(BATCH):
            if steps < budget.steps and len(rows) > 1:  # batch norm cannot take a single row
                if steps < _AVERAGED_BATCHES:  # or its starting values linger, in a short run
                    network.renew_statistics_by(1 / (steps + 1))
                optimiser.zero_grad()
                _loss(network(inputs[rows]), classes[rows], heads).backward()
                optimiser.step()
                steps += 1
        logits = torch.from_numpy(predict(network, validation.inputs))
        loss = _loss(logits, torch.from_numpy(validation.classes), heads).item()
        plateau.step(loss)
        if loss < least or not best:
            least, best_epoch = loss, epoch
            best = {key: value.detach().clone() for key, value in _state(network).items()}
        if steps >= budget.steps or epoch - best_epoch >= PATIENCE:
            break
    with torch.no_grad():
        for key, value in _state(network).items():
            value.copy_(best[key])
    return network.eval()


@torch.no_grad()
def predict(network: PaperNetwork, inputs: Floats) -> Floats:
    batches = torch.from_numpy(inputs).to(network.centre.device).split(BATCH)
    return torch.cat([network.eval()(batch) for batch in batches]).cpu().numpy()


def _state(network: nn.Module) -> dict[str, Tensor]:
    return {**dict(network.named_parameters()), **dict(network.named_buffers())}


def _loss(logits: Tensor, classes: Tensor, heads: Sequence[int]) -> Tensor:
    losses = [
        nn.functional.cross_entropy(own, truth, ignore_index=-1, reduction="sum")
        / (truth >= 0).sum().clamp(min=1)
        for own, truth in zip(logits.split(list(heads), 1), classes.T, strict=True)
    ]
    return torch.stack(losses).sum()
