"""A training clip's samples."""

from pathlib import Path

from voicenet_edge.audio.clip import read_clip
from voicenet_edge.audio.pcm import SAMPLE_RATE, Floats
from voicenet_edge.errors import DataError

_LONGEST_SECONDS, _SHORTEST_SECONDS = 20, 0.2


def read_speech(path: Path) -> Floats:
    samples = read_clip(path, _LONGEST_SECONDS)
    if len(samples) < _SHORTEST_SECONDS * SAMPLE_RATE:
        raise DataError(
            f"{path} is shorter than {_SHORTEST_SECONDS} s; remove it from the manifest"
        )
    return samples
