"""Whisper's first layers, on the small model's own log-mel steps, with a linear head."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.errors import UsageError
from voicenet_edge.features.mel import FRAMES_PER_STEP, MEL_BANDS, STEPS_PER_BLOCK, band_edges_hz
from voicenet_edge.pipeline.windows import WINDOW_BLOCKS
from voicenet_training.teachers.teacher import load_teacher
from voicenet_training.teachers.whisper import Whisper

_LEVEL = -0.25  # the log10 of Whisper's mean band, for speech at a usual level


class WindowModel(nn.Module):
    """Sharing the features keeps one path for audio. Whisper's own gave no clearly better ages."""

    def __init__(self, name: str, depth: int) -> None:
        super().__init__()
        if not isinstance(whisper := load_teacher(name, torch.device("cpu"), depth), Whisper):
            raise UsageError(f"the large model starts from a Whisper, not {name}")
        encoder: Any = whisper.encoder
        self.first, self.second, self.layers = encoder.conv1, encoder.conv2, encoder.layers[:depth]
        frames = WINDOW_BLOCKS * STEPS_PER_BLOCK * FRAMES_PER_STEP
        self.positions = nn.Buffer(encoder.embed_positions.weight[:frames].detach().clone())
        self.to_bands = nn.Buffer(_to_whispers_bands(self.first.in_channels))
        width = depth * self.positions.shape[1]
        self.centre, self.spread = nn.Buffer(torch.zeros(width)), nn.Buffer(torch.ones(width))
        self.head = nn.Linear(width, 1)
        self.eval()

    def forward(self, steps: Tensor) -> Tensor:
        """The scaled years come first. In fine-tuning, the head has more outputs."""
        outputs: Tensor = self.head((self.means(steps) - self.centre) / self.spread)
        return outputs

    def pretrained(self) -> list[nn.Parameter]:
        return [p for part in (self.first, self.second, self.layers) for p in part.parameters()]

    @torch.inference_mode()
    def years(self, steps: Floats) -> float:
        return float(self(torch.from_numpy(steps)[None].to(self.centre.device))[0, 0])

    def means(self, steps: Tensor) -> Tensor:
        """Each layer's output, averaged over the window. Learned attention only overfitted."""
        frames = steps.reshape(steps.shape[0], -1, MEL_BANDS) @ self.to_bands
        frames = (frames / math.log(10) + _LEVEL + 4) / 4
        # Its frames are 10 ms apart, and ours 20.
        padded = torch.cat([frames[:, :1], frames, frames[:, -1:]], dim=1)
        halves = [0.75 * frames + 0.25 * beside for beside in (padded[:, :-2], padded[:, 2:])]
        frames = torch.stack(halves, dim=2).flatten(1, 2)
        hidden = gelu(self.second(gelu(self.first(frames.mT)))).mT
        hidden, means = hidden + self.positions[: hidden.shape[1]], []
        for layer in self.layers:
            hidden = layer(hidden, None)
            means.append(hidden.mean(1))
        return torch.cat(means, dim=1).float()


def _to_whispers_bands(count: int) -> Tensor:
    """Its bands lie on the same scale as ours, but from 0 to 8 kHz."""
    theirs, ours = band_edges_hz(0, 8000, count)[1:-1], band_edges_hz()[1:-1]
    places = np.interp(theirs, ours, np.arange(MEL_BANDS))
    return torch.tensor(np.maximum(1 - abs(places - np.arange(MEL_BANDS)[:, None]), 0)).float()
