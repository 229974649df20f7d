"""Fitting a calibration, on logits that are drawn from a known model."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from media import LOGIC_MODEL, voicenet
from scripted import bundle_for

from voicenet_edge import VoiceNet
from voicenet_edge.corpus.manifest import Clip
from voicenet_edge.labels import AgeRange
from voicenet_edge.model.calibration import CalibratedHead, calibration_inputs
from voicenet_edge.model.outputs import scaled_years
from voicenet_edge.samples import MAN, WOMAN
from voicenet_export.calibration.fitting import examples_for, fit_calibration
from voicenet_export.calibration.site import fitted_to_site

BUNDLE = bundle_for(deviation=1)


def speakers(count, rng, brevity=0.0, gain=1.0, older=0.0):
    """At these defaults `BUNDLE` is exactly right. Four in five are men."""
    female, years = np.arange(count) % 5 == 0, rng.integers(13, 100, count)
    odds = gain * 2 * rng.normal(2 * female - 1)
    heard = scaled_years(years + 0.5) + rng.normal(size=count) + older
    logits = np.c_[odds / 2, -odds / 2, np.full(count, -9), heard]
    clips = [
        Clip(Path("x"), str(n), "female" if female[n] else "male", AgeRange(years[n], years[n] + 1))
        for n in range(count)
    ]
    return clips, list(calibration_inputs(logits, np.tile([1, brevity, 0], (count, 1))))


def surprise(bundle, head, clips, inputs):
    """In nats, with each class counting by its prior."""
    calibrated = CalibratedHead(bundle.heads[head], bundle.ages, "onnx")
    chances = calibrated.by_class(calibrated.distribution(np.array(inputs)))
    truth = np.array([calibrated.labels.index(clip.truth(head, bundle.ages)) for clip in clips])
    weights = np.array([*calibrated.priors.values()])[truth] / np.bincount(truth)[truth]
    return np.average(-np.log(chances[np.arange(len(truth)), truth]), weights=weights)


def test_a_fit_undoes_overconfidence_in_brief_speech_and_ignores_imbalance():
    rng = np.random.default_rng(0)
    (long, heard), (brief, cut) = speakers(3000, rng), speakers(3000, rng, 0.5, gain=2)
    clips = long + [replace(clip, speaker=f"b{clip.speaker}") for clip in brief]
    weights = fit_calibration("gender", BUNDLE, examples_for("gender", BUNDLE, clips, heard + cut))
    for inputs, gain in ((heard, 1), (cut, 2)):
        odds = -np.diff(inputs @ np.concatenate(weights))[:, 0]
        np.testing.assert_allclose(odds, 2 * np.array(inputs)[:, 0] / gain, atol=0.25, rtol=0.12)


def test_a_fit_from_decades_gives_intervals_that_hold():
    rng = np.random.default_rng(0)
    clips, inputs = speakers(3000, rng, older=0.7)
    decades = [
        replace(c, age=AgeRange(max(c.age.low // 10 * 10, 13), c.age.low // 10 * 10 + 10))
        for c in clips
    ]
    weights = fit_calibration("age", BUNDLE, examples_for("age", BUNDLE, decades, inputs))
    head = CalibratedHead(replace(BUNDLE.age, calibration={"onnx": weights}), BUNDLE.ages, "onnx")
    clips, inputs = speakers(3000, rng, older=0.7)
    ranks = [
        row[: c.age.low].sum() + row[c.age.low] / 2
        for c, row in zip(clips, head.distribution(np.array(inputs)), strict=True)
    ]
    assert np.histogram(ranks, [0, 0.1, 0.5, 0.9, 1])[0] / 3000 == pytest.approx(
        [0.1, 0.4, 0.4, 0.1], abs=0.03
    )


@pytest.mark.parametrize("count", [4, 8, 20, 200])
@pytest.mark.parametrize("head", ["gender", "age"])
def test_a_site_like_the_bundles_own_is_not_harmed(head, count):
    rng = np.random.default_rng(count)
    held_out = speakers(2000, rng)
    sites = [fitted_to_site(BUNDLE, *speakers(count, rng)) for _ in range(12)]
    harm = [surprise(site, head, *held_out) - surprise(BUNDLE, head, *held_out) for site in sites]
    assert np.mean(harm) < 0.003 and max(harm) < 0.03


@pytest.mark.parametrize("head", ["gender", "age"])
def test_a_site_that_differs_gains_with_its_evidence(head):
    rng, site = np.random.default_rng(0), {"gain": 3, "older": 1.2}
    held_out = speakers(2000, rng, **site)
    before = surprise(BUNDLE, head, *held_out)
    few, many = (
        surprise(fitted_to_site(BUNDLE, *speakers(n, rng, **site)), head, *held_out)
        for n in (8, 200)
    )
    assert many < 0.9 * before and many < few <= before


def test_a_few_speakers_add_to_the_known_errors_and_do_not_replace_them():
    known = replace(BUNDLE, gender=replace(BUNDLE.gender, confusion=[[90, 10], [10, 90]]))
    site = fitted_to_site(known, *speakers(20, np.random.default_rng(0)))
    assert np.sum(site.gender.confusion, axis=1).tolist() == [104, 116]


def test_the_command_passes_over_a_missing_file_and_never_uses_a_test_speaker(tmp_path):
    rows = [f"{WOMAN},w,f,20,", f"{MAN},m,m,70,", "gone.wav,g,f,30,", f"{MAN},t,f,20,test"]
    (tmp_path / "site.csv").write_text("\n".join(["path,speaker,gender,age,split", *rows]))
    done = voicenet(
        "calibrate", tmp_path / "site.csv", "--model", LOGIC_MODEL, "--out", tmp_path / "out"
    )
    assert (done.returncode, "gone.wav" in done.stderr, "on 2 of 4" in done.stderr) == (
        0,
        True,
        True,
    )
    for backend in ("onnx", "tflite"):
        site, before = (
            VoiceNet(folder, backend=backend) for folder in (tmp_path / "out", LOGIC_MODEL)
        )
        assert site.classify(MAN) == before.classify(MAN)
