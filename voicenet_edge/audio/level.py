"""How loud a stretch of unit-scale audio is."""

import math

import numpy as np

from voicenet_edge.audio.pcm import Floats

SILENT_DB = -120.0
CLIPPED_SHARE = 0.001  # of samples, over which a voice is distorted


def decibels(power: float) -> float:
    return max(10 * math.log10(power), SILENT_DB) if power else SILENT_DB


def level_db(samples: Floats) -> float:
    """Decibels under full scale, for samples shaped (frames, channels), leaving out DC."""
    powers = [0.0]
    for channel in samples.T if len(samples) else ():
        steady = channel - np.add.reduce(channel) / len(channel)
        powers.append(float(steady @ steady) / len(channel))
    return decibels(max(powers))


def clipped_share(samples: Floats) -> float:
    return np.count_nonzero(abs(samples) >= 0.999) / samples.size
