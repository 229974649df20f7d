"""What any model must do before it is shipped. The corpus holds it to more, in test_accuracy."""

import numpy as np
import pytest
from media import RATE, assert_same_answer, written
from scipy import signal

from voicenet_edge import VoiceNet
from voicenet_models import DEFAULT_BUNDLE


def test_it_is_at_most_two_megabytes_of_onnx():
    assert 0 < sum(path.stat().st_size for path in DEFAULT_BUNDLE.glob("*.onnx")) <= 2_000_000


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
def test_the_samples_are_a_woman_and_a_man(shipped, woman, man, rate):
    results = [shipped.classify(written(samples, rate)) for samples in (woman, man)]
    assert [(r.gender.label, r.warnings) for r in results] == [("female", ()), ("male", ())]
    assert "child" not in [result.age.likeliest for result in results]


def test_the_backends_agree(shipped, woman, man):
    lite = VoiceNet(backend="tflite")
    for samples in (woman, man, woman[: 2 * RATE]):
        assert_same_answer(lite.classify(samples, RATE), shipped.classify(samples, RATE), age=0.1)


def test_a_streams_first_gender_label_comes_within_a_second(shipped, woman, man):
    for samples, gender in ((woman, "female"), (man, "male")):
        with shipped.stream(RATE) as stream:
            event = next(event for event in stream.feed(samples) if event.gender.label)
        assert (event.gender.label, event.at - event.start <= 1) == (gender, True)


def test_a_man_and_then_a_woman_are_mixed(shipped, woman, man):
    assert shipped.classify(np.r_[man, woman], RATE).warnings == ("mixed",)


def _not_speech():
    rng, time = np.random.default_rng(7), np.arange(8 * RATE) / RATE

    def tone(hz):
        return np.sin(2 * np.pi * hz * time)

    yield "silence", 0 * time
    yield "offset", 0 * time + 0.3
    yield "dither", rng.integers(-1, 2, len(time)).astype(np.int16)
    for hz in (50, 60):
        yield f"{hz} Hz hum", sum(tone(hz * k) / k for k in range(1, 12))
    yield "American ring", (tone(440) + tone(480)) * (time % 6 < 2)
    yield "British ring", (tone(400) + tone(450)) * (time % 3 < 1) * (time % 0.6 < 0.4)
    for hz in (110, 196, 262, 440):
        partials = (
            tone(hz * k * (1 + 2e-4 * k * k)) * np.exp(-time * k**0.5) / k for k in range(1, 15)
        )
        yield f"piano at {hz} Hz", sum(partials)
    rumble = signal.sosfilt(
        signal.butter(2, 200, fs=RATE, output="sos"), rng.normal(size=len(time))
    )
    yield "wind", rumble * (1.2 + tone(0.7) * tone(0.23))


@pytest.mark.parametrize("sound", [pytest.param(s, id=name) for name, s in _not_speech()])
@pytest.mark.parametrize("rate", [16000, 22050])
def test_other_sounds_are_not_speech(shipped, sound, rate):
    result = shipped.classify(sound, rate)
    assert (result.status, result.gender, result.age) == ("no_speech", None, None)
    with shipped.stream(rate) as stream:
        assert stream.feed(sound) + stream.flush() == []
