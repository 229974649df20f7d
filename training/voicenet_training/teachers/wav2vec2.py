"""wav2vec2, HuBERT, WavLM and data2vec-audio, which take the waveform."""

from math import prod
from typing import Any

import torch
from torch import Tensor

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.features.mel import HOP_SAMPLES, standardise


class Wav2Vec2:
    def __init__(self, name: str, config: Any, device: torch.device, depth: int) -> None:
        from transformers import AutoModel

        if prod(getattr(config, "conv_stride", ())) != HOP_SAMPLES:
            raise ValueError(
                f"it is a {config.model_type} model with no 20 ms frames of the waveform; "
                f"choose a wav2vec2, HuBERT, WavLM, data2vec-audio or Whisper model"
            )
        config.num_hidden_layers = depth
        model = AutoModel.from_pretrained(name, config=config, use_safetensors=True)
        self.model: Any = model.float().eval().to(device)

    @torch.inference_mode()
    def states(self, samples: Floats) -> Tensor:
        audio = torch.from_numpy(standardise(samples))[None].to(self.model.device)
        return torch.cat(self.model(audio, output_hidden_states=True).hidden_states)
