"""The paper's MFCCs, for the reference model: pre-emphasis, 25 ms windows, a 10 ms hop."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.features import mel

PRE_EMPHASIS, WINDOW_SAMPLES, HOP_SAMPLES = 0.97, 400, 160


def settings() -> dict[str, float]:
    """What a reference bundle records of its features."""
    shared = ("sample_rate", "mel_bands", "lowest_hz", "highest_hz", "floor")
    own = {
        "pre_emphasis": PRE_EMPHASIS,
        "window_samples": WINDOW_SAMPLES,
        "hop_samples": HOP_SAMPLES,
    }
    return {name: mel.settings()[name] for name in shared} | own


def mean_mfcc(samples: Floats) -> Floats:
    """Of the standardised clip, so that gain cancels."""
    unit = mel.standardise(samples)
    frames = sliding_window_view(unit[1:] - PRE_EMPHASIS * unit[:-1], WINDOW_SAMPLES)[::HOP_SAMPLES]
    spectra = np.fft.rfft(frames * np.hanning(WINDOW_SAMPLES + 1)[:-1], mel.WINDOW_SAMPLES)
    log_mel = np.log(np.abs(spectra) ** 2 @ mel.mel_weights() + mel.FLOOR)
    return np.asarray(log_mel.mean(0) @ mel.dct_basis(), np.float32)
