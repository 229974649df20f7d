"""Whisper's encoder, run on a clip of its own length and not on 30 s of padding."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import gelu

from voicenet_edge.audio.pcm import SAMPLE_RATE, Floats
from voicenet_edge.features.mel import standardise

_LEVEL = 0.1  # its features depend on the gain, and ours do not


class Whisper:
    def __init__(self, name: str, config: Any, device: torch.device, depth: int) -> None:
        from transformers import WhisperFeatureExtractor, WhisperModel

        model: Any = WhisperModel.from_pretrained(name, use_safetensors=True)
        self.encoder, self._depth = model.encoder.float().eval().to(device), depth
        self._features: Any = WhisperFeatureExtractor(config.num_mel_bins)

    @torch.inference_mode()
    def states(self, samples: Floats) -> Tensor:
        encoder = self.encoder
        log_mel = self._features(
            _LEVEL * standardise(samples),
            sampling_rate=SAMPLE_RATE,
            padding="longest",
            return_tensors="pt",
        ).input_features.to(encoder.device)
        frames = gelu(encoder.conv2(gelu(encoder.conv1(log_mel)))).mT
        states = [frames + encoder.embed_positions.weight[: frames.shape[1]]]
        for layer in encoder.layers[: self._depth]:
            states.append(layer(states[-1], None))
        return torch.cat(states)
