"""A room in which nothing changes, which the encoder need not go on hearing."""

import numpy as np

from voicenet_edge.audio.pcm import Floats

# Wide enough for steady noise to hold its level, and narrow enough that neither a rumble nor a
# hiss hides a voice.
_BANDS = 5
_MOST_CHANGE = 1.8  # in the power of a band, up or down
_SETTLING_BLOCKS = 7  # by which the encoder's state holds nothing but the room


class Stillness:
    """It knows no absolute level, so results still do not depend on gain."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._room, self._blocks = [0.0] * _BANDS, 0

    def holds(self, block: Floats) -> bool:
        """Takes the next block's mel power, and says whether it is more of the same."""
        powers = np.add.reduce(block.reshape(len(block), _BANDS, -1), (0, 2)).tolist()
        pairs = list(zip(powers, self._room, strict=True))
        if any(now > _MOST_CHANGE * usual or usual > _MOST_CHANGE * now for now, usual in pairs):
            self._room, self._blocks = powers, 0
        elif self._blocks < _SETTLING_BLOCKS:
            self._blocks += 1
            self._room = [usual + (now - usual) / (self._blocks + 1) for now, usual in pairs]
        else:
            return True
        return False
