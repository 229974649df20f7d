import librosa
import numpy as np
import pytest
import soxr

from voicenet_edge.features import mel
from voicenet_edge.features.channels import copies
from voicenet_edge.features.framer import Framer


def test_mfccs_match_librosa(woman):
    samples = woman + np.random.default_rng(0).normal(0, 1e-3, len(woman)).astype(np.float32)
    samples = samples[: mel.OVERLAP_SAMPLES + 30 * mel.BLOCK_SAMPLES]
    power = librosa.feature.melspectrogram(
        y=samples, sr=16000, n_fft=512, hop_length=320, center=False, n_mels=80, fmin=60, fmax=7600
    )
    theirs = librosa.feature.mfcc(S=librosa.power_to_db(power, amin=1e-20, top_db=None), n_mfcc=40)
    power = mel.mel_power(samples) * mel.WINDOW_SAMPLES  # our FFT is orthonormal
    np.testing.assert_allclose(10 * np.log10(power) @ mel.dct_basis(), theirs.T, atol=0.01)


def test_the_level_looks_only_backwards_and_carries_over(woman):
    power = mel.clip_mel_power(woman)
    whole, _ = mel.normalise(power)
    first, levels = mel.normalise(power[:70])
    second, _ = mel.normalise(power[70:], levels)
    np.testing.assert_allclose(np.concatenate([first, second]), whole, atol=1e-5)


def power_of(samples, rate, apart=False):
    samples = samples.reshape(len(samples), -1).astype(np.float32)
    return Framer(rate, samples.shape[1], apart).push(samples, last=True)[0]


@pytest.mark.parametrize("rate", [8000, 11025, 22050, 32000, 44100, 48000, 96000])
def test_frames_at_any_rate_are_those_of_16_khz(woman, rate):
    samples = woman[:48000] + np.random.default_rng(0).normal(0, 1e-3, 48000)
    own, wanted = power_of(soxr.resample(samples, 16000, rate), rate), power_of(samples, 16000)
    bands = mel.band_edges_hz()[2:] < 0.44 * min(rate, 16000)
    decibels = 10 * np.log10(own[..., bands] / wanted[..., bands])
    assert abs(decibels.mean()) < 0.02
    assert np.abs(decibels).mean() < 0.15


@pytest.mark.parametrize(("gain", "borrows"), [(1, True), (-0.5, True), (0, True), (None, False)])
def test_only_a_copy_borrows_a_spectrum(woman, man, gain, borrows):
    """The last has a quiet voice of its own, under a loud hum that both channels share."""
    voice, hum = woman[16000:32000], np.sin(np.arange(16000) * 2 * np.pi * 50 / 16000)
    both = np.c_[voice, gain * voice] if borrows else np.c_[hum, hum + man[16000:32000] / 2]
    lenders, _ = copies(both.T.reshape(2, 5, -1).astype(np.float32))
    assert (lenders[0] == lenders[1]).all() == borrows
    shared, apart = power_of(both, 16000), power_of(both, 16000, apart=True)
    np.testing.assert_allclose(shared.sum(1), apart.sum(1), rtol=0.02, atol=1e-9)
