"""Where an utterance starts and ends, and the sums of its blocks."""

from collections.abc import Iterator, Sequence

import numpy as np

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.pipeline.pooling import (
    COUNT,
    EVIDENCE,
    PAUSE_BLOCKS,
    WINDOW,
    WINDOW_WEIGHT,
    Blocks,
)
from voicenet_edge.pipeline.speech import speech_span

LONGEST_BLOCKS = 50  # 10 s


class Utterance:
    """The open run of blocks with speech in them. It may yet prove to be a noise."""

    def __init__(self) -> None:
        self.blocks_seen = 0
        self._ring = np.zeros((0, 0), np.float32)
        self._rows = 0
        self.clear()

    def clear(self) -> None:
        self._ring[: self._rows] = 0
        self._rows = self._first_block = self._last_block = 0
        self.blocks: list[int] = []  # the number of each row's block
        self.start_step = self.end_step = 0
        self.speech_steps = self.evidence = 0.0

    @property
    def sums(self) -> Floats:
        """One row for each block with speech."""
        return self._ring[: self._rows]

    @property
    def has_just_grown(self) -> bool:
        return bool(self._rows) and self._last_block == self.blocks_seen - 1

    def add_window(self, window: Sequence[float]) -> None:
        """For one that ended after its last block of speech."""
        if self._rows:
            self.sums[-1, WINDOW] += window

    def follow(self, blocks: Blocks) -> Iterator[None]:
        """Takes the blocks in turn, and yields each time that the utterance has ended."""
        if not self._ring.size:
            self._ring = np.zeros((LONGEST_BLOCKS, blocks.sums.shape[1]), np.float32)
        heads = blocks.sums[:, : WINDOW.stop].tolist()
        for index, (head, speech) in enumerate(zip(heads, blocks.speech.tolist(), strict=True)):
            block = self.blocks_seen
            self.blocks_seen += 1
            if head[COUNT]:
                start, self.end_step = speech_span(block, speech)
                if not self._rows:
                    self._first_block, self.start_step = block, start
                self._last_block = block
                self.speech_steps += head[COUNT]
                self.evidence += head[EVIDENCE]
                self._ring[self._rows] = blocks.sums[index]
                self._rows += 1
                self.blocks.append(block)
            elif head[WINDOW_WEIGHT]:
                self.add_window(head[WINDOW])
            if self._rows and (
                block - self._last_block >= PAUSE_BLOCKS
                or block - self._first_block + 1 >= LONGEST_BLOCKS
            ):
                yield
                self.clear()
