"""Made-up sounds that are not speech, of the kinds that recorded noise corpora lack."""

import numpy as np
from numpy.typing import NDArray
from scipy import signal

from voicenet_edge.audio.pcm import SAMPLE_RATE, Floats

_Wave = NDArray[np.float64]
_Rng = np.random.Generator
_LENGTH = 4 * SAMPLE_RATE
_TIME = np.arange(_LENGTH) / SAMPLE_RATE


def synthetic_sound(rng: _Rng, is_music: bool | None = None) -> Floats:
    """Four seconds of a tune or a band; or of noise, wind, hum, ringing, a siren or an engine."""
    if is_music is None:
        is_music = rng.random() < 0.4
    noises = (_noise, _noise, _wind, _hum, _ringing, _siren, _knocks, _engine, _engine)
    makers = (_tune, _band) if is_music else noises
    wave = makers[rng.integers(len(makers))](rng)
    wave = wave / (wave.std() + 1e-9) + _noise(rng) * 10 ** rng.uniform(-5, -1)
    return np.asarray(0.1 * wave, np.float32)


def _log_uniform(rng: _Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _wander(rng: _Rng, points: int) -> _Wave:
    return np.interp(_TIME, np.linspace(0, _TIME[-1], points), rng.normal(size=points))


def _noise(rng: _Rng) -> _Wave:
    hz = np.fft.rfftfreq(_LENGTH, 1 / SAMPLE_RATE) + 20
    slope = rng.choice([0, rng.uniform(-1.2, 0.3)])
    wave = np.fft.irfft(np.fft.rfft(rng.normal(size=_LENGTH)) * hz**slope)
    return np.asarray(wave / wave.std())


def _wind(rng: _Rng) -> _Wave:
    low = signal.butter(rng.integers(1, 4), rng.uniform(60, 700), fs=SAMPLE_RATE, output="sos")
    gusts = np.exp(_wander(rng, int(rng.integers(4, 30))) * rng.uniform(0.3, 1.2))
    return np.asarray(signal.sosfilt(low, rng.normal(size=_LENGTH)) * gusts)


def _timbre(rng: _Rng) -> _Wave:
    """The strengths of an instrument's harmonics."""
    orders = np.arange(1, rng.choice([2, 4, 8, 16, 30]) + 1)
    strengths = orders ** -rng.uniform(0.3, 2) * np.exp(rng.normal(size=len(orders)) * rng.random())
    return np.asarray(strengths * np.where(orders % 2, 1, rng.choice([1, 1, 0.05])))


def _oscillate(hz: _Wave, timbre: _Wave) -> _Wave:
    audible = timbre[: max(int(SAMPLE_RATE / 2 / hz.max()), 1)]
    cycle = np.fft.irfft(np.r_[0, -1j * audible], 4096) * 2048
    return np.asarray(cycle[(np.cumsum(hz) * (4096 / SAMPLE_RATE)).astype(int) % 4096])


def _hum(rng: _Rng) -> _Wave:
    hz = rng.choice([50, 60, 100, 120, _log_uniform(rng, 40, 3000)])
    return _oscillate(np.full(_LENGTH, hz), _timbre(rng))


def _ringing(rng: _Rng) -> _Wave:
    pitches = [_log_uniform(rng, 300, 2500) for _ in range(rng.integers(1, 4))]
    wave = np.sin(2 * np.pi * np.outer(pitches, _TIME)).sum(axis=0)
    wave *= 1 + rng.choice([0, 1]) * np.sin(2 * np.pi * rng.uniform(8, 30) * _TIME)
    return np.asarray(wave * (_TIME / _log_uniform(rng, 0.15, 3) % 1 < rng.uniform(0.3, 0.8)))


def _siren(rng: _Rng) -> _Wave:
    sweep = signal.sawtooth(2 * np.pi * _log_uniform(rng, 0.2, 5) * _TIME, rng.random())
    return _oscillate(_log_uniform(rng, 200, 1500) * 2 ** (sweep * rng.random()), _timbre(rng))


def _engine(rng: _Rng) -> _Wave:
    """A saw or a motor: harmonics that wander through fixed resonances, much as a voice's do."""
    hz = _log_uniform(rng, 50, 350) * np.exp(_wander(rng, int(rng.integers(2, 12))) * 0.2)
    wave = _oscillate(hz, np.ones(60)) + _noise(rng) * _log_uniform(rng, 0.3, 8)
    peaks = (
        signal.iirpeak(_log_uniform(rng, 200, 4000), rng.uniform(1, 8), SAMPLE_RATE)
        for _ in range(3)
    )
    return np.asarray(sum(signal.lfilter(*peak, wave) * rng.random() for peak in peaks))


def _knocks(rng: _Rng) -> _Wave:
    wave, beat = np.zeros(_LENGTH), int(SAMPLE_RATE * _log_uniform(rng, 0.1, 0.6))
    kit = [
        source * np.exp(-_TIME / _log_uniform(rng, 0.005, 0.15))
        for source in (_noise(rng), _noise(rng), 3 * np.sin(rng.uniform(300, 1200) * _TIME))
    ]
    for start in range(0, _LENGTH, beat):
        wave[start:] += kit[rng.integers(3)][: _LENGTH - start] * rng.random()
    return wave


def _tune(rng: _Rng) -> _Wave:
    wave, timbre = np.zeros(_LENGTH), _timbre(rng)
    key, beat = _log_uniform(rng, 70, 700), _log_uniform(rng, 0.1, 1.5)
    attack, decay = _log_uniform(rng, 0.002, 0.08), _log_uniform(rng, 0.1, 4)
    vibrato = rng.choice([0, 0.02]) * rng.random() * np.sin(rng.uniform(25, 45) * _TIME)
    start, ring = 0, rng.choice([0.7, 1, 3])
    while start < _LENGTH:
        samples = int(SAMPLE_RATE * beat * rng.choice([1, 1, 2, 3]))
        time = _TIME[: min(int(samples * ring), _LENGTH - start)]
        hz = key * 2 ** (rng.integers(-5, 10) / 12) * (1 + vibrato[: len(time)])
        envelope = np.minimum(time / attack, 1) * np.exp(-time / decay)
        envelope *= np.minimum(time[::-1] / 0.02, 1)
        wave[start : start + len(time)] += _oscillate(hz, timbre) * envelope * rng.uniform(0.4, 1)
        start += samples
    return wave


def _band(rng: _Rng) -> _Wave:
    parts = [_tune(rng) for _ in range(rng.integers(1, 4))] + [_knocks(rng)]
    return np.asarray(sum(part / (part.std() + 1e-9) * rng.uniform(0.2, 1) for part in parts))
