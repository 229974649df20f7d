"""EfficientNet-Lite over a one-channel map, at any size."""

from collections.abc import Sequence

from torch import Tensor, nn

Block = tuple[int, int, int, int]  # expansion, channels, kernel and stride


def pointwise(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 1, bias=False), nn.BatchNorm2d(outputs))


class _InvertedResidual(nn.Module):
    """EfficientNet-Lite's block: ReLU6 and no squeeze-and-excitation, so that it quantises."""

    def __init__(self, inputs: int, expansion: int, outputs: int, kernel: int, stride: int) -> None:
        super().__init__()
        hidden = inputs * expansion
        self.residual = stride == 1 and inputs == outputs
        self.layers = nn.Sequential(
            *([pointwise(inputs, hidden), nn.ReLU6()] if expansion > 1 else []),
            nn.Conv2d(hidden, hidden, kernel, stride, kernel // 2, groups=hidden, bias=False),
            nn.BatchNorm2d(hidden),
            nn.ReLU6(),
            pointwise(hidden, outputs),
        )

    def forward(self, image: Tensor) -> Tensor:
        change: Tensor = self.layers(image)
        return image + change if self.residual else change


def efficientnet_lite(
    side: int, channels: int, blocks: Sequence[Block], width: int
) -> nn.Sequential:
    """From a flat map of `side` squared values, through a stem of `channels`, to `width`."""
    layers: list[nn.Module] = [
        nn.Unflatten(1, (1, side, side)),
        nn.Conv2d(1, channels, 3, 2, 1, bias=False),
        nn.BatchNorm2d(channels),
        nn.ReLU6(),
    ]
    for expansion, outputs, kernel, stride in blocks:
        layers.append(_InvertedResidual(channels, expansion, outputs, kernel, stride))
        channels = outputs
    layers += [pointwise(channels, width), nn.ReLU6(), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    return nn.Sequential(*layers)
