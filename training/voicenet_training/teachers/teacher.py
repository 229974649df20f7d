"""What a teacher is, and its states for each clip, computed once and kept on disk."""

import sys
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.errors import UsageError
from voicenet_edge.features.mel import FRAMES_PER_STEP, STEP_SAMPLES
from voicenet_training.cache import Halves, cached, code_digest, digest
from voicenet_training.data.clips import read_speech
from voicenet_training.quiet import quiet
from voicenet_training.teachers.wav2vec2 import Wav2Vec2
from voicenet_training.teachers.whisper import Whisper


class Teacher(Protocol):
    def states(self, samples: Floats) -> Tensor:
        """(layers + 1, frames of 20 ms, width): the first layer's input, then each one's output."""


def load_teacher(name: str, device: torch.device, depth: int | None = None) -> Teacher:
    """A model by hub name or folder, down to the layer `depth`."""
    with quiet():  # slow, and idle once the cache is full; it loads torchao, which logs
        from transformers import AutoConfig, modeling_utils  # noqa: F401
        from transformers.utils import logging

    logging.set_verbosity_error()  # or it lists each weight that a shallow teacher leaves out
    if not sys.stderr.isatty():
        logging.disable_progress_bar()
    try:
        config: Any = AutoConfig.from_pretrained(name)
        if (depth or 0) > (layers := getattr(config, "num_hidden_layers", 0)):
            raise ValueError(f"it has only {layers} layers; set teacher.layers")
        kind = Whisper if config.model_type == "whisper" else Wav2Vec2
        return kind(name, config, device, depth or layers)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot load the teacher {name}: {error}") from None


def weights_digest(name: str) -> str:
    """Of a folder's files, or of the hub's revision: either can change under the same name."""
    if Path(name).is_dir():
        return digest(*sorted(path for path in Path(name).iterdir() if path.is_file()))
    from huggingface_hub import hf_hub_download

    try:
        return digest(name, Path(hf_hub_download(name, "config.json")).parent.name)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot load the teacher {name}: {error}") from None


class TeacherStates:
    """The mean of some early layers: a model tuned to transcribe loses the speaker by its last."""

    def __init__(
        self, name: str, layers: tuple[int, ...], cache: Path, device: torch.device
    ) -> None:
        self._name, self._layers, self._device = name, layers, device
        key = digest(code_digest(__name__), weights_digest(name), layers)
        self.folder = cache / f"teacher-{key}"

    def steps(self, path: Path) -> Halves:
        """(steps, width): the teacher's frames, averaged into the student's steps."""
        return cached(self.folder / f"{digest(path)}.npy", lambda: self._compute(path))

    @cached_property
    def _teacher(self) -> Teacher:
        return load_teacher(self._name, self._device, max(self._layers))

    def _compute(self, path: Path) -> Halves:
        samples = read_speech(path)
        frames = self._teacher.states(samples)[list(self._layers)].mean(0).cpu().numpy()
        steps = len(samples) // STEP_SAMPLES
        aligned = frames.take(np.arange(steps * FRAMES_PER_STEP), 0, mode="clip")
        return np.asarray(aligned.reshape(steps, FRAMES_PER_STEP, -1).mean(1), np.float16)
