"""The paper's networks: z-scores, a projection to a square map, an image model, and the heads."""

import os
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from voicenet_edge.audio.pcm import Floats
from voicenet_training.model.efficientnet import efficientnet_lite
from voicenet_training.quiet import quiet

LITE = "EfficientNet-Lite"
ATTENTION = f"{LITE} with attention"
MAP_SIDE = 64
_DROPOUT = 0.3
# Expansion, channels, kernel, stride and repeats of each of Lite0's stages.
_LITE0 = (
    (1, 16, 3, 1, 1), (6, 24, 3, 2, 2), (6, 40, 5, 2, 2), (6, 80, 3, 2, 3),
    (6, 112, 5, 1, 3), (6, 192, 5, 2, 4), (6, 320, 3, 1, 1),
)  # fmt: skip
# With random weights the deepest networks are chaotic, and at the paper's rate they only memorise.
# Batch norm that starts with a shift of 1 keeps their units active, so nearly linear at first.
_DEEPEST = (LITE, ATTENTION, "MobileNet", "InceptionV3")
_INCEPTION_SIDE = 75  # the least that it takes


def _lite0(side: int) -> tuple[nn.Module, int]:
    blocks = [(e, c, k, 1 if n else s) for e, c, k, s, repeats in _LITE0 for n in range(repeats)]
    return efficientnet_lite(side, 32, blocks, 1280), 1280


def _cnn(side: int) -> tuple[nn.Module, int]:
    layers: list[nn.Module] = [nn.Unflatten(1, (1, side, side))]
    for inputs, outputs in ((1, 16), (16, 32), (32, 64)):
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
        layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.Flatten()), 64 * (side // 8) ** 2


class _FromTransformers(nn.Module):
    def __init__(self, side: int, name: str, **settings: Any) -> None:
        import transformers

        super().__init__()
        config = getattr(transformers, f"{name}Config")(num_channels=1, **settings)
        with quiet():
            self.model, self._side = getattr(transformers, f"{name}Model")(config), side

    def forward(self, maps: Tensor) -> Tensor:
        pooled: Tensor = self.model(maps.view(-1, 1, self._side, self._side)).pooler_output
        return pooled.flatten(1)


class _FromKeras(nn.Module):
    def __init__(self, side: int, name: str, least_side: int) -> None:
        os.environ["KERAS_BACKEND"] = "torch"
        import keras

        super().__init__()
        keras.utils.set_random_seed(torch.initial_seed() % 2**32)
        self._side, self._padding = side, max(least_side - side, 0)
        shape = (side + self._padding, side + self._padding, 1)
        build = getattr(keras.applications, name)
        self.model = build(include_top=False, weights=None, input_shape=shape, pooling="avg")

    def forward(self, maps: Tensor) -> Tensor:
        image = nn.functional.pad(maps.view(-1, self._side, self._side), (0, self._padding) * 2)
        pooled: Tensor = self.model(image[..., None], training=self.training)
        return pooled


def _vgg19(side: int) -> tuple[nn.Module, int]:
    """With no batch norm, Keras's Glorot weights let the signal die out over 16 convolutions."""
    body = _FromKeras(side, "VGG19", 32)
    for kernel in body.parameters():
        if kernel.ndim > 1:  # He's deviation; Keras has the outputs last
            nn.init.normal_(kernel, std=(2 / kernel[..., 0].numel()) ** 0.5)
    return body, 512


_RESNET18 = {"layer_type": "basic", "depths": [2] * 4, "hidden_sizes": [64, 128, 256, 512]}
BODIES: dict[str, Callable[[int], tuple[nn.Module, int]]] = {
    "CNN": _cnn,
    "VGG19": _vgg19,
    "ResNet": lambda side: (_FromTransformers(side, "ResNet", **_RESNET18), 512),
    LITE: _lite0,
    "MobileNet": lambda side: (_FromTransformers(side, "MobileNetV1"), 1024),
    "InceptionV3": lambda side: (_FromKeras(side, "InceptionV3", _INCEPTION_SIDE), 2048),
}


def _batch_norms(body: nn.Module) -> list[Any]:
    """Keras's layers are not among torch's modules."""
    if isinstance(body, _FromKeras):
        return [layer for layer in body.model.layers if hasattr(layer, "moving_mean")]
    return [layer for layer in body.modules() if isinstance(layer, nn.BatchNorm2d)]


class _Attention(nn.Module):
    """Weighs each fused feature by what all of them say. It starts out as no change."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.hidden, self.scores = nn.Linear(width, 64), nn.Linear(64, width)
        for parameter in self.scores.parameters():
            nn.init.zeros_(parameter)

    def forward(self, fused: Tensor) -> Tensor:
        weights: Tensor = self.scores(self.hidden(fused).tanh()).softmax(1)
        return fused * weights * fused.shape[1]


class PaperNetwork(nn.Module):
    """The z-scores are those of `training_inputs`. It gives the logits of every head in a row."""

    centre: Tensor
    spread: Tensor

    def __init__(
        self, name: str, training_inputs: Floats, logits: int, side: int = MAP_SIDE
    ) -> None:
        super().__init__()
        self.register_buffer("centre", torch.from_numpy(training_inputs.mean(0)))
        self.register_buffer("spread", torch.from_numpy(training_inputs.std(0) + 1e-6))
        body, width = BODIES[LITE if name == ATTENTION else name](side)
        for layer in _batch_norms(body) if name in _DEEPEST else ():
            nn.init.ones_(layer.bias if isinstance(layer, nn.BatchNorm2d) else layer.beta.value)
        self.to_map, self.body = nn.Linear(len(self.centre), side * side), body
        self.heads = nn.Sequential(nn.Dropout(_DROPOUT), nn.Linear(width, logits))
        self.attention = _Attention(len(self.centre)) if name == ATTENTION else nn.Identity()

    def forward(self, fused: Tensor) -> Tensor:
        standard = self.attention((fused - self.centre) / self.spread)
        logits: Tensor = self.heads(self.body(self.to_map(standard)))
        return logits

    def renew_statistics_by(self, share: float) -> None:
        """Sets how far one batch moves batch norm's averages. Keras counts the other way."""
        for layer in _batch_norms(self.body):
            layer.momentum = share if isinstance(layer, nn.BatchNorm2d) else 1 - share
