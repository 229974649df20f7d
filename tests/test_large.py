"""The large model's windows, on a scripted network, and what any shipped one must do."""

import pickle
import shutil

import numpy as np
import pytest
from media import LOGIC_MODEL, RATE, STORED, json_lines, silence, voicenet
from scripted import Networks
from serving import Server

from voicenet_edge import BundleError, UsageError, VoiceNet
from voicenet_edge.features import mel
from voicenet_edge.pipeline.encoder import Encoder
from voicenet_edge.pipeline.pooling import WINDOW_WEIGHT
from voicenet_edge.samples import MAN, WOMAN
from voicenet_models import LARGE_BUNDLE


@pytest.fixture(scope="module")
def large():
    return VoiceNet("large")


def windows_of(net, seconds, thins=False, **script):
    """The seconds of each window that is heard, and the weight of them all."""
    networks, lengths = Networks(**script), []
    networks.age_window = lambda steps: lengths.append(round(len(steps) * mel.STEP_SECONDS, 1)) or 1
    encoder = Encoder(networks, net.bundle.tuning, thins)
    sums = encoder.push(np.ones((round(50 * seconds), mel.MEL_BANDS), "f4"), 1 << 30).sums
    return lengths, sums[:, WINDOW_WEIGHT].sum() + encoder.end_window()[0]


def test_a_window_ends_after_two_seconds_at_a_pause_and_at_the_end(net):
    assert windows_of(net, 5) == ([2, 2, 1], 25)

    def paused(time):
        return np.where((time > 0.99) & (time < 1.99), -4, 4)

    assert windows_of(net, 3, speech=paused) == ([1, 1], 10)


def test_a_long_file_is_sampled_from_end_to_end(net):
    lengths, weight = windows_of(net, 640, thins=True)
    assert (len(lengths), weight) == (35, 5 * 640)


def test_only_age_differs_from_the_small_model(large, shipped, woman, man):
    for samples in (woman, man, woman[: RATE // 2 + 5000], np.r_[woman, man], silence(2)):
        own, small = large.classify(samples, RATE), shipped.classify(samples, RATE)
        assert (own.status, own.gender, own.warnings) == (
            small.status,
            small.gender,
            small.warnings,
        )
        if own.age:
            chances = own.age.probabilities, small.age.probabilities
            assert chances[0]["child"] == pytest.approx(chances[1]["child"], abs=1e-5)
    assert large.classify(MAN).age != shipped.classify(MAN).age
    assert sum(path.stat().st_size for path in LARGE_BUNDLE.iterdir()) <= 20e6


def test_files_turns_and_streams_of_any_chunks_agree(large, man):
    def streamed(size):
        with large.stream(RATE) as stream:
            parts = (man[start : start + size] for start in range(0, len(man), size))
            return [event for part in parts for event in stream.feed(part)] + stream.flush()

    assert streamed(777) == streamed(1 << 20)
    years = [
        one.age.years for one in (large.classify(MAN), streamed(3200)[-1], *large.segment(MAN))
    ]
    assert max(years) - min(years) <= 2


def test_a_stream_holds_two_seconds_of_features_and_zeroes_them(large, man):
    with large.stream(RATE) as stream:
        stream.feed(man[: 3 * RATE // 2])
        held = stream._encoder._windows._held
        assert held.any() and held.size == 2 / mel.STEP_SECONDS * mel.STEP_WIDTH
        stream.feed(silence(1))
        assert not held.any()


def test_the_name_is_the_packages_and_a_path_is_a_folder(large, tmp_path):
    shutil.copytree(LOGIC_MODEL, tmp_path / "large")
    named, folder = (
        json_lines(voicenet("classify", MAN, "--format", "jsonl", model=model, cwd=tmp_path).stdout)
        for model in ("large", "./large")
    )
    assert named == [pickle.loads(pickle.dumps(large)).classify(MAN).to_dict()]
    assert folder == [VoiceNet(LOGIC_MODEL).classify(MAN).to_dict()]


def test_it_serves_and_listens_and_says_what_it_cannot_do(large, microphone):
    with Server("--model", "large") as server, server.events() as events:
        microphone.play(WOMAN)
        assert next(event for event in events if event["event"] == "final")["age"]["years"]
    with pytest.raises(UsageError, match="small model"):
        large.explain(MAN)
    with pytest.raises(BundleError, match="another backend"):
        VoiceNet("large", backend="tflite")


def test_a_stored_large_bundle_still_gives_its_answers():
    net = VoiceNet(STORED / "large-2")
    assert [net.classify(path).age.years for path in (WOMAN, MAN)] == pytest.approx([20, 65], abs=1)
