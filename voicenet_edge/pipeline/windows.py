"""Short windows of speech, each of which the large model's second network gives an age."""

import numpy as np

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.features.mel import STEP_WIDTH, STEPS_PER_BLOCK
from voicenet_edge.model.backends import WindowNetwork
from voicenet_edge.pipeline.pooling import COUNT, PAUSE_BLOCKS, WINDOW, Blocks

WINDOW_BLOCKS = 10  # 2 s
_SHORTEST_BLOCKS = 2
_ENOUGH_BLOCKS = 7  # for any pause to end a window, since the next voice may be another's
_WINDOWS_IN_FULL = 10


class Windows:
    """A window's answer joins the sums of the block that ends it, so that it pools as they do.

    If it `thins`, it hears the first 20 s of speech, and then an ever smaller sample of the rest.
    """

    def __init__(self, network: WindowNetwork, thins: bool) -> None:
        self._network, self._thins = network, thins
        self._held = np.zeros((WINDOW_BLOCKS, STEPS_PER_BLOCK, STEP_WIDTH), np.float32)
        self._count = self._pause = self._ended = 0

    def follow(self, steps: Floats, blocks: Blocks) -> None:
        each = steps.reshape(-1, STEPS_PER_BLOCK, STEP_WIDTH)
        for own, sums in zip(each, blocks.sums, strict=True):
            if sums[COUNT]:
                self._held[self._count], self._pause = own, 0
                self._count += 1
            else:
                self._pause += 1
            if (
                self._count == WINDOW_BLOCKS
                or self._pause == PAUSE_BLOCKS
                or (self._pause and self._count >= _ENOUGH_BLOCKS)
            ):
                sums[WINDOW] = self.end()

    def end(self) -> tuple[float, float]:
        """The open window's weight, and its scaled years times that."""
        weight = years = 0.0
        if self._count >= _SHORTEST_BLOCKS:
            stride = 1 << (self._ended // _WINDOWS_IN_FULL).bit_length() if self._thins else 1
            if not self._ended % stride:
                weight = stride * self._count
                years = self._network(self._held[: self._count].reshape(-1, STEP_WIDTH))
            self._ended += 1
        self.clear()
        return weight, weight * years

    def clear(self) -> None:
        self._held[: self._count], self._count = 0, 0
