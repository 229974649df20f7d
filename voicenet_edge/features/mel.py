"""Level-normalised log-mel features, defined once for training and the runtime.

A frame is 20 ms, a step of the encoder is two frames, and a block is five steps.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from voicenet_edge.audio.pcm import SAMPLE_RATE, Floats

WINDOW_SAMPLES = 512
HOP_SAMPLES = 320
MEL_BANDS = 80
MFCC_COUNT = 40
# The lowest band starts above the two bins into which a Hann window spreads a DC offset.
LOWEST_HZ = 60
HIGHEST_HZ = 7600
FRAMES_PER_STEP = 2
STEPS_PER_BLOCK = 5
LEVEL_STEPS = 25
FLOOR = 1e-6  # 60 dB under the level

OVERLAP_SAMPLES = WINDOW_SAMPLES - HOP_SAMPLES
STEP_SAMPLES = HOP_SAMPLES * FRAMES_PER_STEP
BLOCK_SAMPLES = STEP_SAMPLES * STEPS_PER_BLOCK
STEP_SECONDS = STEP_SAMPLES / SAMPLE_RATE
BLOCK_SECONDS = BLOCK_SAMPLES / SAMPLE_RATE
STEP_WIDTH = MEL_BANDS * FRAMES_PER_STEP

_BLOCK_FRAMES = FRAMES_PER_STEP * STEPS_PER_BLOCK
_USED_BINS = 257  # up to 8 kHz, at any rate
SILENT = 1e-24


def settings() -> dict[str, float]:
    """What a bundle records of the features that its networks were trained on."""
    return {
        "sample_rate": SAMPLE_RATE,
        "window_samples": WINDOW_SAMPLES,
        "hop_samples": HOP_SAMPLES,
        "mel_bands": MEL_BANDS,
        "lowest_hz": LOWEST_HZ,
        "highest_hz": HIGHEST_HZ,
        "frames_per_step": FRAMES_PER_STEP,
        "level_steps": LEVEL_STEPS,
        "floor": FLOOR,
    }


def band_edges_hz(
    lowest_hz: float = LOWEST_HZ, highest_hz: float = HIGHEST_HZ, bands: int = MEL_BANDS
) -> NDArray[np.float64]:
    """The corners of the triangular bands on Slaney's scale: linear to 1 kHz, then logarithmic."""
    per_mel = np.log(6.4) / 27
    mels = np.linspace(lowest_hz * 0.015, 15 + np.log(highest_hz / 1000) / per_mel, bands + 2)
    return np.where(mels < 15, mels / 0.015, 1000 * np.exp((mels - 15) * per_mel))


@cache
def mel_weights(rate: int = SAMPLE_RATE, window: int = WINDOW_SAMPLES) -> Floats:
    """(bins, bands): triangles of unit area."""
    edges, bins = band_edges_hz(), np.arange(window // 2 + 1) * (rate / window)
    rising, falling = (
        (bins[:, None] - side) / (edges[1:-1] - side) for side in (edges[:-2], edges[2:])
    )
    triangles = np.maximum(np.minimum(rising, falling), 0) * 2 / (edges[2:] - edges[:-2])
    return np.asarray(triangles, np.float32)


class Analysis:
    """The same frames and bands at a recording's own rate, which costs less than resampling it."""

    def __init__(self, rate: int) -> None:
        exact = WINDOW_SAMPLES * rate / SAMPLE_RATE
        # The nearest length whose prime factors are those for which the FFT is fast.
        near = (n for n in range(int(0.9 * exact), int(1.1 * exact)) if not pow(2310, 16, n))
        size = min(near, key=lambda n: abs(n - exact))
        self.hop = HOP_SAMPLES * rate // SAMPLE_RATE
        self.overlap, self.block = size - self.hop, _BLOCK_FRAMES * self.hop
        self.window = (np.hanning(size + 1)[:-1] * (WINDOW_SAMPLES / size) ** 0.5).astype("f4")
        # (bins, bands, weights) for three runs of bands, leaving out the bins that they ignore.
        weights, self._runs = mel_weights(rate, size), []
        for bands in (slice(0, 48), slice(48, 64), slice(64, MEL_BANDS)):
            used = np.flatnonzero(weights[:, bands].any(axis=1))
            bins = slice(used[0], used[-1] + 1) if len(used) else slice(0, 0)
            self._runs.append((bins, bands, weights[bins, bands].copy()))

    def frames(self, audio: Floats, blocks: int) -> Floats:
        """A view, as (channels, blocks, frames, samples), of `overlap` samples and then blocks."""
        shape = len(audio), blocks, _BLOCK_FRAMES, len(self.window)
        strides = audio.strides[0], 4 * self.block, 4 * self.hop, 4
        return np.ndarray(shape, np.float32, audio, strides=strides)

    def power(self, frames: Floats) -> Floats:
        """(..., frames, bands) for the frames of whole blocks. It overwrites a copy of them."""
        windowed = np.multiply(frames, self.window, out=frames if frames.flags.owndata else None)
        # With a norm, NumPy keeps to single precision, which is much faster.
        spectrum = np.fft.rfft(windowed, norm="ortho")[..., :_USED_BINS]
        power = np.abs(spectrum).astype(np.float32, copy=False)
        power *= power
        # One product a block: BLAS then rounds alike however many blocks arrive together, and each
        # product is too small for it to start threads.
        mel = np.empty((*frames.shape[:-1], MEL_BANDS), np.float32)
        for bins, bands, weights in self._runs:
            np.matmul(power[..., bins], weights, out=mel[..., bands])
        return mel


@cache
def analysis(rate: int = SAMPLE_RATE) -> Analysis:
    """For a rate at which a hop is a whole number of samples."""
    return Analysis(rate)


def variance_weights(low_hz: float = 0, high_hz: float = SAMPLE_RATE) -> Floats:
    """From a step's mel power to the variance of its samples, in that range of frequencies."""
    edges = band_edges_hz()
    centres, halves = edges[1:-1], (edges[2:] - edges[:-2]) / 2
    bands = halves * (low_hz <= centres) * (centres < high_hz)
    # One side of the spectrum, under a Hann window, whose mean square is 3/8.
    bands /= FRAMES_PER_STEP * WINDOW_SAMPLES * 3 / 16
    return np.tile(bands, FRAMES_PER_STEP).astype(np.float32)


def dct_basis() -> Floats:
    """The orthonormal DCT-II that takes a log-mel frame to its MFCCs."""
    basis = np.cos(np.outer(np.arange(MEL_BANDS) + 0.5, np.arange(MFCC_COUNT)) * np.pi / MEL_BANDS)
    scaled: Floats = (basis / np.linalg.norm(basis, axis=0)).astype(np.float32)
    return scaled


def mel_power(samples: Floats) -> Floats:
    """(frames, bands) for OVERLAP_SAMPLES of earlier audio followed by whole blocks."""
    blocks = (len(samples) - OVERLAP_SAMPLES) // BLOCK_SAMPLES
    return analysis().power(analysis().frames(samples[None], blocks)).reshape(-1, MEL_BANDS)


def standardise(samples: Floats) -> Floats:
    """A whole clip with zero mean and unit variance, as wav2vec2 and its kin expect it."""
    return np.asarray((samples - samples.mean()) / (samples.std() + 1e-7), np.float32)


def clip_mel_power(samples: Floats) -> Floats:
    """(frames, bands) for a whole clip, framed as a stream that starts with it would be."""
    padded = np.pad(samples, (OVERLAP_SAMPLES, -len(samples) % BLOCK_SAMPLES), mode="edge")
    return mel_power(padded)[: len(samples) // STEP_SAMPLES * FRAMES_PER_STEP]


def normalise(power: Floats, earlier: Floats | None = None) -> tuple[Floats, Floats]:
    """Log-mel steps relative to the loudest step of the last second, so that gain cancels.

    `earlier` is the second value that the call for the preceding audio returned.
    """
    steps = power.reshape(-1, STEP_WIDTH)
    if earlier is None:
        earlier = np.zeros(LEVEL_STEPS - 1, np.float32)
    energy = np.concatenate([earlier, np.add.reduce(steps, axis=1)])
    recent = np.ndarray((LEVEL_STEPS, len(steps)), np.float32, energy, strides=(4, 4))
    scaled = steps * (STEP_WIDTH / np.maximum.reduce(recent, initial=SILENT))[:, None]
    scaled += FLOOR
    return np.log(scaled, out=scaled), energy[len(steps) :]
