"""What every decoder is asked for, and what it gives."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numpy.typing import NDArray

from voicenet_edge.audio import pcm
from voicenet_edge.errors import AudioError

# In surround sound the dialogue is in the centre, and the music around it can be far louder.
_AROUND_THE_CENTRE = 0.125


class Chunk(NamedTuple):
    rate: int
    samples: NDArray[Any]  # (frames, channels)
    gap_seconds: float = 0  # with no sound at all, before it


@dataclass
class Request:
    """`warnings` is complete once the chunks have ended."""

    track: int | None = None  # from 1
    favours_centre: bool = True
    warnings: set[str] = field(default_factory=set)

    def check_track(self, count: int) -> None:
        if self.track and self.track > count:
            raise AudioError(f"there is no sound track {self.track}: it has {count}")

    def balanced(self, samples: NDArray[Any], centre: int | None) -> NDArray[Any]:
        if centre is None or samples.shape[1] < 3 or not self.favours_centre:
            return samples
        samples = pcm.to_float(samples) * _AROUND_THE_CENTRE
        samples[:, centre] /= _AROUND_THE_CENTRE
        return samples
