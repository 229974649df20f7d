"""A site's settings, drift, and explanations."""

import json

import numpy as np
import pytest
from media import LOGIC_MODEL, RATE, json_lines, silence, voicenet
from scipy import signal

from voicenet_edge import AudioError, UsageError, VoiceNet
from voicenet_edge.drift import WINDOW_UTTERANCES, DriftMonitor
from voicenet_edge.samples import MAN
from voicenet_models import FIRST_BUNDLE


def heard(net, samples):
    sounds = []
    with net.stream(RATE, on_final=lambda *final: sounds.append(final)) as stream:
        stream.feed(samples)
        stream.flush()
    return sounds


def test_the_meter_reads_decibels_under_full_scale(net, man):
    speech = man[RATE // 4 : 4 * RATE]
    ((_, mono),), ((_, stereo),) = heard(net, speech), heard(net, np.stack([speech] * 2, 1) / 10)
    assert mono.level_db == pytest.approx(20 * np.log10(speech.std()), abs=1)
    assert stereo.level_db == pytest.approx(mono.level_db - 20, abs=0.1)


def test_a_minimum_level_keeps_the_visitor_and_leaves_out_the_bystander(net, woman, man):
    level = heard(net, man)[0][1].level_db
    scene = np.concatenate([woman * (man.std() / woman.std() / 8), man / 1.4])
    assert heard(net, scene)[0][0].start < 1
    finals = [event for event, _ in heard(VoiceNet(LOGIC_MODEL, min_level_db=level - 6), scene)]
    assert {event.gender.label for event in finals} == {"male"}
    assert finals[0].start >= len(woman) / RATE
    with pytest.raises(UsageError, match="under full scale"):
        VoiceNet(LOGIC_MODEL, min_level_db=45)


def test_a_site_file_reaches_the_commands(tmp_path):
    site = tmp_path / "site.toml"
    site.write_text("min_level_db = -45\n[priors.age]\nchild = 0\nyoung = 0\nadult = 0\nsenior = 1")
    (row,) = json_lines(voicenet("classify", MAN, "--site", site, "--format", "jsonl").stdout)
    assert row["age"]["label"] == "senior"
    site.write_text("min_level = -45")
    done = voicenet("classify", MAN, "--site", site)
    assert (done.returncode, "min_level_db" in done.stderr) == (2, True)


def noisy(samples, snr_db):
    noise = signal.lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=len(samples)))
    return samples + noise * samples.std() / noise.std() / 10 ** (snr_db / 20)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda x: x, None),
        (lambda x: noisy(x, 35) / 3, None),
        (lambda x: signal.sosfilt(signal.butter(2, 800, fs=RATE, output="sos"), x), "treble"),
        (lambda x: noisy(x, 8), "clarity"),
        (lambda x: x / 50, "level"),
        (lambda x: np.clip(10 * x, -1, 1), "clipping"),
    ],
)
def test_drift_is_named_and_clears(first, woman, man, change, expected, caplog):
    talk = np.concatenate([woman, silence(1), man, silence(1)])
    monitor = DriftMonitor(first.bundle)
    for final in (heard(first, change(talk)) * WINDOW_UTTERANCES)[:WINDOW_UTTERANCES]:
        assert not monitor.warnings
        monitor.observe(*final)
    assert list(monitor.warnings) == [expected] * bool(expected)
    assert caplog.messages == list(monitor.warnings.values())
    for final in heard(first, man) * WINDOW_UTTERANCES:
        monitor.observe(*final)
    assert not monitor.warnings


def test_an_unsure_model_is_drift_even_for_a_bundle_without_norms(man):
    unsure = VoiceNet(FIRST_BUNDLE, priors={"gender": {"female": 100, "male": 1}})
    monitor = DriftMonitor(VoiceNet(LOGIC_MODEL).bundle)
    for final in heard(unsure, man) * WINDOW_UTTERANCES:
        monitor.observe(*final)
    assert list(monitor.warnings) == ["abstention", "confidence"]


@pytest.mark.parametrize("voice", ["woman", "man"])
@pytest.mark.parametrize(
    ("head", "part"), [("gender", "moments"), ("gender", "bands"), ("age", "moments")]
)
def test_hiding_what_ranks_highest_moves_the_result_more_than_chance(
    first, request, voice, head, part
):
    samples = request.getfixturevalue(voice)
    explanation = first.explain(samples, RATE)
    reasons = getattr(explanation, head)
    scores, count = getattr(reasons, part), len(getattr(reasons, part)) // 5
    rng, left = np.random.default_rng(0), []
    for order in (np.argsort(scores)[::-1], *(rng.permutation(len(scores)) for _ in range(9))):
        wave, spectrum = samples.copy(), np.fft.rfft(samples)
        for index in order[:count]:
            if part == "moments":
                wave[slice(*(round(RATE * s) for s in explanation.moments_seconds[index]))] = 0
            else:
                bins = (round(hz * len(samples) / RATE) for hz in explanation.bands_hz[index])
                spectrum[slice(*bins)] = 0
        result = first.classify(wave if part == "moments" else np.fft.irfft(spectrum), RATE)
        left.append(getattr(result, head).probabilities[reasons.likeliest])
    assert left[0] < np.median(left[1:])


def test_explain_gives_json_and_a_picture(net, tmp_path):
    name = tmp_path / r"$\oops$.flac"
    name.write_bytes(MAN.read_bytes())
    done = voicenet("explain", name, "--format", "json", "--plot", tmp_path / "why.png")
    explanation = json.loads(done.stdout)
    assert explanation["result"] == net.classify(name).to_dict()
    gender = explanation["gender"]
    parts = gender["neutral"] + gender["mfcc"] + gender["encoder"]
    assert parts == pytest.approx(gender["log_odds"], abs=1e-3)
    assert 1 / (1 + np.exp(-parts)) == pytest.approx(net.classify(MAN).gender.confidence, abs=1e-3)
    assert (tmp_path / "why.png").read_bytes().startswith(b"\x89PNG")
    assert "encoder" in voicenet("explain", MAN).stdout
    assert "age,senior,mfcc" in voicenet("explain", MAN, "--format", "csv").stdout


def test_explain_has_nothing_to_say_of_silence_and_refuses_long_audio(net):
    assert net.explain(silence(2), RATE).gender is None
    with pytest.raises(AudioError, match="120 s"):
        net.explain(silence(121), RATE)
