from concurrent.futures import ThreadPoolExecutor
from dataclasses import FrozenInstanceError

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import LOGIC_MODEL, RATE, assert_same_answer, silence

from voicenet_edge import AudioError, UsageError, VoiceNet
from voicenet_models import FIRST_BUNDLE


def test_the_samples_get_their_genders(net, woman, man):
    results = [net.classify(samples, sample_rate=RATE) for samples in (woman, man)]
    assert [result.gender.label for result in results] == ["female", "male"]
    for result in results:
        assert list(result.age.probabilities) == ["child", "young", "adult", "senior"]
        assert sum(result.age.probabilities.values()) == pytest.approx(1, abs=1e-5)
        assert 4 < result.speech_seconds < result.duration
        assert result.warnings == ()
    with pytest.raises(FrozenInstanceError):
        results[0].status = "error"


@given(decibels=st.floats(-100, 190))
def test_gain_changes_nothing(net, woman, decibels):
    result = net.classify(woman * 10 ** (decibels / 20), RATE)
    assert_same_answer(result, net.classify(woman, RATE), gender=0.005, age=0.02)


@given(
    dtype=st.sampled_from(["<i2", ">i2", "i4", "i8", "u2", "f4", "f8"]),
    channels=st.integers(1, 9),
    channels_first=st.booleans(),
    strided=st.booleans(),
    unit_scale=st.booleans(),
)
def test_sample_format_changes_nothing(
    net, man, dtype, channels, channels_first, strided, unit_scale
):
    scale = {"i4": 2**31, "f4": 1, "f8": 1}.get(dtype, 2**15) if unit_scale else 2**15
    samples = (man.astype("f8") * scale + (dtype == "u2") * 2**15).astype(dtype)
    samples = np.tile(samples[:, None], (1, channels))
    samples = np.repeat(samples, 2, axis=0)[::2] if strided else samples
    samples.flags.writeable = False
    result = net.classify(samples.T if channels_first else samples, RATE)
    assert_same_answer(result, net.classify(man, RATE), gender=0.005, age=0.02)


def test_eight_bit_samples_give_the_same_answer(net, man):
    samples = np.round(man * 128 + 128).astype(np.uint8)
    assert_same_answer(net.classify(samples, RATE), net.classify(man, RATE))


@pytest.mark.parametrize(
    ("samples", "rate", "advice"),
    [
        (np.zeros(RATE), None, "sample_rate=16000"),
        (np.zeros(RATE), "16000", "sample_rate=16000"),
        (np.zeros(RATE), 16, "outside the limits"),
        (np.zeros(RATE), 10**7, "outside the limits"),
        (np.zeros(RATE), float("nan"), "outside the limits"),
        (np.r_[np.zeros(RATE), np.nan], RATE, "NaN"),
        (np.r_[np.zeros(RATE), -np.inf], RATE, "infinity"),
        (np.zeros((2, 2)), RATE, r"\(frames, channels\)"),
        (np.zeros((300, RATE)), RATE, "at most 256 channels"),
        (np.zeros((2, 2, RATE)), RATE, r"\(frames, channels\)"),
        (np.zeros(RATE, complex), RATE, "floats or integers"),
        (None, RATE, "floats or integers"),
        ([[1, 2], [3]], RATE, "floats or integers"),
        (np.broadcast_to(np.int16(0), RATE * 3600 * 200), RATE, "168 hours"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_array_gets_advice(net, samples, rate, advice):
    with pytest.raises(AudioError, match=advice):
        net.classify(samples, rate)


@pytest.mark.parametrize("shape", [0, 1, 399, (0, 2), (1, 2), (399, 2)])
@pytest.mark.parametrize("rate", [16000, 44100])
def test_a_few_samples_are_too_short(net, shape, rate):
    result = net.classify(np.ones(shape), rate)
    assert (result.status, result.gender, result.age) == ("too_short", None, None)


@pytest.mark.parametrize(("seconds", "pause"), [(8, 1), (8, 0), (2.5, 0)])
def test_a_man_and_then_a_woman_are_mixed(first, woman, man, seconds, pause):
    both = np.r_[man[: int(seconds * RATE)], silence(pause), woman[5000 : int(seconds * RATE)]]
    result = first.classify(both, RATE)
    assert result.warnings == ("mixed",)
    assert (result.gender.label, result.age.label) == (None, None)
    assert result.gender.confidence < 0.75


def test_a_threshold_makes_it_abstain(woman):
    result = VoiceNet(LOGIC_MODEL, thresholds={"gender": 1, "age": 0}).classify(woman, RATE)
    assert result.gender.label is None
    assert result.age.label == result.age.likeliest


def test_priors_follow_bayes_rule(first, woman):
    before = first.classify(woman, RATE).age.probabilities
    priors = {"child": 0, "young": 1, "adult": 1, "senior": 4}
    after = VoiceNet(FIRST_BUNDLE, priors={"age": priors}).classify(woman, RATE).age.probabilities
    assert after["child"] == 0
    odds = [p["senior"] / p["adult"] for p in (before, after)]
    assert odds[1] == pytest.approx(4 * odds[0], rel=0.01)


def test_a_child_gets_no_gender_label(woman):
    priors = {"child": 1, "young": 0, "adult": 0, "senior": 0}
    result = VoiceNet(LOGIC_MODEL, priors={"age": priors}).classify(woman, RATE)
    assert (result.age.label, result.gender.label) == ("child", None)


@pytest.mark.parametrize(
    "settings",
    [
        {"priors": {"age": {"young": 1}}},
        {"priors": {"female": 0.5, "male": 0.5}},
        {"priors": {"gender": {"female": -1, "male": 2}}},
        {"thresholds": {"gender": 90}},
        {"backend": "cuda"},
        {"threads": 0},
    ],
)
def test_wrong_settings_are_refused(settings):
    with pytest.raises(UsageError):
        VoiceNet(LOGIC_MODEL, **settings)


def test_one_model_serves_many_threads(net, woman, man):
    clips = [woman, man, woman[: 2 * RATE]] * 8
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda clip: net.classify(clip, RATE), clips))
    assert results == [net.classify(clip, RATE) for clip in clips]


def test_a_brief_moment_counts_after_silence_but_not_amid_minutes_of_other_sound(net, woman):
    word = woman[RATE // 2 : RATE * 6 // 5]
    hum = word.std() * 1.4 * np.sin(2 * np.pi * 300 * np.arange(90 * RATE) / RATE)
    assert net.classify(np.r_[silence(90), word], RATE).status == "ok"
    assert net.classify(np.r_[hum, silence(1), word], RATE).status == "no_speech"
    assert net.classify(np.r_[hum, silence(1), woman], RATE).status == "ok"
