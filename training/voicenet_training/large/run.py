"""Fine-tunes Whisper's first layers to say of a window what a larger Whisper says of its clip."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from sklearn.linear_model import Ridge
from torch import Tensor, nn
from tqdm import tqdm

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.corpus.manifest import Clip
from voicenet_edge.model.bundle import Bundle
from voicenet_training.config import LargeConfig
from voicenet_training.data.clips import read_speech
from voicenet_training.data.splits import Splits
from voicenet_training.large.examples import Batch, Examples, WindowCutter, speech_of
from voicenet_training.large.network import WindowModel
from voicenet_training.loop.fit import fit
from voicenet_training.loop.validation import years_score
from voicenet_training.run import claim
from voicenet_training.teachers.teacher import TeacherStates

_FIRST_SHARE = 0.05  # of the run's batches, on which a head is fitted beforehand
_PENALTY = 0.5  # of a head's ridge regression, for each unit of weight


class _Objective(nn.Module):
    """The teacher's other components say far more of a voice than one age does."""

    def __init__(self, model: WindowModel, config: LargeConfig) -> None:
        super().__init__()
        self.model, self._weights = model, config.loss

    def forward(self, batch: Sequence[Tensor]) -> dict[str, Tensor]:
        errors = (self.model(batch[0]).float() - batch[1]).square()
        return {
            "age": self._weights.age * errors[:, 0].mean(),
            "pooled": self._weights.pooled * errors[:, 1:].mean(),
        }


def train_windows(
    small: Bundle,
    splits: Splits,
    config: LargeConfig,
    folder: Path,
    cache: Path,
    accelerator: Accelerator,
) -> WindowModel:
    """Trains, or goes on with the run that `folder` holds."""
    teacher = TeacherStates(config.teacher.name, config.teacher.layers, cache, accelerator.device)
    claim(folder, config, splits, accelerator)
    with accelerator.main_process_first():
        speech = speech_of(splits.train, splits.train_sounds, small, config, cache)
        examples = Examples(splits.train, speech, teacher, config)
    model = WindowModel(config.large.whisper, config.large.layers)
    pretrained = [parameter.detach().clone() for parameter in model.pretrained()]
    # A head that began at random would spoil the pretrained layers while it learned.
    first = range(round(_FIRST_SHARE * config.steps) + 1)
    _fit_head(model, (examples[n] for n in first), accelerator)
    dev, cut = [clip for clip in splits.dev if clip.age], WindowCutter(small)
    score = partial(_validate, clips=dev, windows=[cut(read_speech(c.path))[:1] for c in dev])
    tuned: WindowModel = fit(
        _Objective(model, config), examples, config, accelerator, folder, score
    )
    # Wholly fine-tuned layers do better on the training corpora, and worse on any other.
    for parameter, own in zip(tuned.pretrained(), pretrained, strict=True):
        parameter.detach().lerp_(own, 1 - config.large.tuned_share)
    _fit_head(tuned, examples.labelled(), accelerator)
    return tuned.cpu()


@torch.no_grad()
def _fit_head(model: WindowModel, batches: Iterable[Batch], accelerator: Accelerator) -> None:
    model.to(device := accelerator.device)
    with accelerator.autocast():
        parts = [
            (model.means(torch.from_numpy(steps).to(device)).cpu().numpy(), *rest)
            for steps, *rest in tqdm(batches, "head", disable=None)
        ]
    means, targets, weights = (np.concatenate(part) for part in zip(*parts, strict=True))
    centre, spread = means.mean(0), means.std(0) + 1e-6
    ridge = Ridge(_PENALTY * weights.sum()).fit((means - centre) / spread, targets, weights)
    model.centre[:], model.spread[:] = torch.from_numpy(centre), torch.from_numpy(spread)
    model.head = nn.Linear(len(centre), targets.shape[1], device=device)
    model.head.weight[:] = torch.from_numpy(ridge.coef_)
    model.head.bias[:] = torch.from_numpy(ridge.intercept_)


def _validate(
    model: WindowModel, clips: Sequence[Clip], windows: Sequence[Sequence[Floats]]
) -> dict[str, float]:
    heard = [(clip, some[0]) for clip, some in zip(clips, windows, strict=True) if some]
    return years_score([clip for clip, _ in heard], [model.years(steps) for _, steps in heard])
