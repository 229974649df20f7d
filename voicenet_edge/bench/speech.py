"""Speech of any length and rate, to time things on."""

import numpy as np
import soxr

from voicenet_edge.audio.clip import read_clip
from voicenet_edge.audio.pcm import SAMPLE_RATE, Floats
from voicenet_edge.samples import WOMAN


def looped_speech(seconds: float, rate: int = SAMPLE_RATE) -> Floats:
    return np.resize(soxr.resample(read_clip(WOMAN), SAMPLE_RATE, rate), round(seconds * rate))
