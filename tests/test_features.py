import librosa
import numpy as np

from voicenet_edge.features import mel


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
