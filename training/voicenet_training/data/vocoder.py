"""A source-filter vocoder, which can give a voice another pitch, vocal tract, phonation or pace."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from voicenet_edge.audio.pcm import SAMPLE_RATE, Floats

Reals = NDArray[np.float64]

HOP_SAMPLES = 160
FRAME_SECONDS = HOP_SAMPLES / SAMPLE_RATE
_WINDOW_SAMPLES = 512
BINS_HZ = np.fft.rfftfreq(_WINDOW_SAMPLES, 1 / SAMPLE_RATE).astype(np.float32)
_UNVOICED_HZ = 200


@dataclass(frozen=True)
class Frames:
    hz: Reals  # the pitch, or 0 where there is none
    envelope: Floats  # (frames, bins): power, without the harmonics

    def take(self, frames: NDArray[np.intp]) -> Frames:
        return Frames(self.hz[frames], self.envelope[frames])


def analyse(samples: Floats, hz: Reals) -> Frames:
    """`hz` has the pitch of each frame, the first being centred on the first sample."""
    power = np.abs(_spectra(samples)).astype(np.float64) ** 2
    # An average over exactly one spacing of the harmonics leaves no trace of them.
    reach = np.where(hz > 0, hz, _UNVOICED_HZ)[:, None] / BINS_HZ[1] / 2
    bins = np.arange(len(BINS_HZ))
    centres = np.clip(bins + 0.5, 2 * reach, len(bins) - reach - 1e-3)
    totals = np.pad(power.cumsum(1), ((0, 0), (1, 0)))
    means = (_read_at(totals, centres + reach) - _read_at(totals, centres - reach)) / (2 * reach)
    logs = uniform_filter1d(np.log(means.clip(min=1e-14), dtype=np.float32), 3, axis=1)
    return Frames(hz, np.exp(logs))


def synthesise(
    frames: Frames, formants: float, breath_hz: float, jitter: Reals, rng: np.random.Generator
) -> Floats:
    """Above `breath_hz` the voice is mostly noise. `jitter` is each frame's, as a share."""
    length, voiced = (len(frames.hz) - 1) * HOP_SAMPLES, frames.hz > 0
    known = np.flatnonzero(voiced)
    contour = frames.hz[known] * np.exp(jitter[known] * rng.normal(size=len(known)))
    hz = np.interp(np.arange(length), known * HOP_SAMPLES, contour) if len(known) else None
    pulses = np.zeros(length, np.float32) if hz is None else _pulses(hz)
    places = np.minimum(np.arange(len(BINS_HZ)) / formants, len(BINS_HZ) - 1.001)
    envelope = _read_at(frames.envelope, places[None].astype(np.float32))
    envelope /= 1 + (60 / (BINS_HZ + 1)) ** 4
    periodic = (0.995 / (1 + (BINS_HZ / (breath_hz + 1e-3)) ** 3)) * voiced[:, None]
    noise = _spectra(rng.standard_normal(length, np.float32))
    source = _spectra(pulses) * np.sqrt(periodic) + noise * np.sqrt(1 - periodic)
    spectra = torch.from_numpy((source * np.sqrt(envelope)).astype(np.complex64))
    window = torch.hann_window(_WINDOW_SAMPLES)
    return torch.istft(spectra.T, _WINDOW_SAMPLES, HOP_SAMPLES, window=window).numpy()


def _pulses(hz: Reals) -> Floats:
    """One for each period, between samples where it falls there, with the power of unit noise."""
    cycles = np.cumsum(hz) / SAMPLE_RATE
    times = np.interp(np.arange(1, cycles[-1]), cycles, np.arange(len(hz)))[:, None]
    taps = np.clip(times.astype(int) + np.arange(-7, 9), 0, len(hz) - 1)
    shapes = np.sinc(taps - times) * np.sinc((taps - times) / 8) * np.sqrt(SAMPLE_RATE / hz[taps])
    return np.bincount(taps.ravel(), shapes.ravel(), len(hz)).astype(np.float32)


def _spectra(samples: Floats) -> NDArray[np.complex64]:
    window, wave = torch.hann_window(_WINDOW_SAMPLES), torch.from_numpy(samples)
    spectra = torch.stft(wave, _WINDOW_SAMPLES, HOP_SAMPLES, window=window, return_complex=True)
    return spectra.T.numpy()


def _read_at(rows: NDArray[np.floating], places: NDArray[np.floating]) -> NDArray[np.floating]:
    """Each row at its fractional places."""
    below = places.astype(np.intp)
    low, high = (np.take_along_axis(rows, below + step, 1) for step in (0, 1))
    return np.asarray(low + (high - low) * (places - np.floor(places)))
