"""The optimisation, on whatever device Accelerate finds, resumable at every save."""

import json
import math
import sys
from collections import defaultdict
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Any, cast

import torch
from accelerate import Accelerator, InitProcessGroupKwargs
from accelerate.utils import send_to_device
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from voicenet_training.checkpoint import read_tensors, write_tensors
from voicenet_training.config import Config
from voicenet_training.loop.curves import plot_curves
from voicenet_training.loop.optimiser import make_optimisers

PROGRESS_FILE = "progress.safetensors"
_WARM_UP_SHARE = 0.04
_LOADERS_FOR_A_GPU = 4  # on a CPU they would only take its cores


def make_accelerator() -> Accelerator:
    # The others wait while one process fills a cache or scores the dev speakers.
    patience = [InitProcessGroupKwargs(timeout=timedelta(hours=12))]
    if not torch.cuda.is_available():
        return Accelerator(cpu=True, kwargs_handlers=patience)
    precision = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    return Accelerator(mixed_precision=precision, kwargs_handlers=patience)


def fit[Model: nn.Module](
    objective: nn.Module,
    batches: Dataset[Any],
    config: Config,
    accelerator: Accelerator,
    folder: Path,
    score: Callable[[Model], dict[str, float]],
) -> Model:
    """The moving average of `objective.model` after `config.steps`, scored at each save."""
    model = objective.to(accelerator.device).get_submodule("model")
    averaged = AveragedModel(model, multi_avg_fn=_averager(config.averaging), use_buffers=True)
    encoder = model.get_submodule("encoder") if config.muon else None
    average = cast(Model, averaged.module.eval())
    optimisers = make_optimisers(objective, encoder, config.weight_decay)
    progress = _Progress(folder / PROGRESS_FILE, objective, averaged, optimisers)
    history = progress.restore()
    done = int(history[-1]["step"]) if history else 0
    prepared, *steppers = accelerator.prepare(objective, *optimisers)
    processes = accelerator.num_processes
    indices = range(
        done * processes + accelerator.process_index, config.steps * processes, processes
    )
    workers = 0 if accelerator.device.type == "cpu" else _LOADERS_FOR_A_GPU
    loader = DataLoader(batches, None, sampler=indices, num_workers=workers)
    recent: dict[str, list[float]] = defaultdict(list)
    hidden = None if accelerator.is_main_process else True
    bar = tqdm(range(done, config.steps), "training", config.steps, initial=done, disable=hidden)
    for step, index, batch in zip(bar, indices, loader, strict=True):
        torch.manual_seed(config.seed + index)  # so that a resumed run drops out the same units
        for group in (group for optimiser in optimisers for group in optimiser.param_groups):
            group["lr"] = config.learning_rate * _schedule((step + 1) / (config.steps + 1))
        losses = prepared(send_to_device(batch, accelerator.device))
        accelerator.backward(sum(losses.values()))
        accelerator.clip_grad_norm_(objective.parameters(), 5)
        for stepper in steppers:
            stepper.step()
            stepper.zero_grad()
        averaged.update_parameters(model)
        for name, loss in losses.items():
            recent[name].append(loss.item())
        if (step + 1) % config.save_every == 0 or step + 1 == config.steps:
            means = {f"loss {name}": sum(values) / len(values) for name, values in recent.items()}
            recent.clear()
            if accelerator.is_main_process:
                scores = score(average)
                history.append({"step": step + 1, **means, **scores})
                progress.save(history)
                plot_curves(history, folder)
                figures = ", ".join(f"{name} {value:.3f}" for name, value in scores.items())
                bar.write(f"step {step + 1} of {config.steps}: {figures}", sys.stderr)
    return average.cpu()


def _schedule(share: float) -> float:
    return min(share / _WARM_UP_SHARE, 1) * (0.02 + 0.49 * (1 + math.cos(math.pi * share)))


def _averager(decay: float) -> Callable[..., None]:
    def update(averages: list[Tensor], weights: list[Tensor], count: Tensor) -> None:
        if averages[0].is_floating_point():
            # Early on the average is short, so that it forgets the random start.
            share = max(1 - decay, 10 / (10 + int(count)))
            for average, weight in zip(averages, weights, strict=True):
                average.lerp_(weight, share)

    return update


class _Progress:
    """Everything needed to go on after a kill. Accelerate's own files are pickles."""

    def __init__(
        self,
        path: Path,
        objective: nn.Module,
        averaged: AveragedModel,
        optimisers: list[torch.optim.Optimizer],
    ) -> None:
        self._path, self._optimisers = path, optimisers
        self._modules = nn.ModuleDict({"objective": objective, "averaged": averaged})

    def save(self, history: list[dict[str, float]]) -> None:
        tensors = self._modules.state_dict()
        for number, optimiser in enumerate(self._optimisers):
            for index, moments in optimiser.state_dict()["state"].items():
                tensors.update({f"{number}/{index}/{key}": value for key, value in moments.items()})
        write_tensors(self._path, tensors, json.dumps(history))

    def restore(self) -> list[dict[str, float]]:
        if not self._path.exists():
            return []
        tensors, history = read_tensors(self._path)
        for number, optimiser in enumerate(self._optimisers):
            state: dict[int, dict[str, Tensor]] = defaultdict(dict)
            for key in [key for key in tensors if key.startswith(f"{number}/")]:
                _, index, name = key.split("/")
                state[int(index)][name] = tensors.pop(key)
            optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
        self._modules.load_state_dict(tensors)
        return list(json.loads(history))
