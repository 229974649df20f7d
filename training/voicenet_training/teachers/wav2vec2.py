"""A pretrained speech encoder's hidden states, computed once per clip and kept on disk."""

from functools import cached_property
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import torch

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.errors import UsageError
from voicenet_edge.features.mel import FRAMES_PER_STEP, HOP_SAMPLES, standardise
from voicenet_training.cache import cached, digest
from voicenet_training.config import TeacherConfig
from voicenet_training.data.views import Halves, read_speech


class Teacher:
    """The mean of some early layers of a wav2vec2-like model.

    Early layers, because a checkpoint tuned to transcribe has forgotten the speaker by its last.
    """

    def __init__(self, config: TeacherConfig, cache: Path, device: torch.device) -> None:
        self._layers = config.layers
        self._encoder = SpeechEncoder(config.name, device, max(config.layers))
        self._folder = cache / f"teacher-{digest(repr((config.name, config.layers)).encode())}"

    def steps(self, path: Path, count: int) -> Floats:
        """(count, width): the teacher's 20 ms frames, averaged into the student's steps."""
        frames = cached(
            self._folder / f"{digest(path.read_bytes())}.npy", lambda: self._frames(path)
        )
        aligned = torch.from_numpy(frames.take(np.arange(count * FRAMES_PER_STEP), 0, mode="clip"))
        return aligned.float().view(count, FRAMES_PER_STEP, -1).mean(1).numpy()

    def _frames(self, path: Path) -> Halves:
        states = self._encoder.states(read_speech(path))
        return states[list(self._layers)].mean(0).half().cpu().numpy()


class SpeechEncoder:
    """A wav2vec2, HuBERT, WavLM or data2vec model, by hub name or folder, down to `depth`."""

    def __init__(self, name: str, device: torch.device, depth: int | None = None) -> None:
        self._name, self._device, self._depth = name, device, depth

    @cached_property
    def model(self) -> Any:
        from transformers import AutoConfig, AutoModel  # slow, and idle once the cache is full

        try:
            config = AutoConfig.from_pretrained(self._name)
            self._check(config)
            config.num_hidden_layers = self._depth or config.num_hidden_layers
            model = AutoModel.from_pretrained(self._name, config=config, use_safetensors=True)
        except (OSError, ValueError) as error:
            raise UsageError(f"cannot load the teacher {self._name}: {error}") from None
        return model.float().eval().to(self._device)

    def _check(self, config: Any) -> None:
        if prod(getattr(config, "conv_stride", ())) != HOP_SAMPLES:
            raise ValueError(
                f"it is a {config.model_type} model with no 20 ms frames of the waveform; "
                f"choose a wav2vec2, HuBERT, WavLM or data2vec-audio model"
            )
        if (self._depth or 0) > config.num_hidden_layers:
            raise ValueError(f"it has only {config.num_hidden_layers} layers; set teacher.layers")

    @torch.inference_mode()
    def states(self, samples: Floats) -> torch.Tensor:
        """(layers + 1, frames, width): what the first layer is given, then each one's output."""
        audio = torch.from_numpy(standardise(samples))[None].to(self._device)
        return torch.cat(self.model(audio, output_hidden_states=True).hidden_states)
