"""Holds the shipped model to its accuracy, where VOICENET_CORPUS names the corpus."""

import os
from pathlib import Path

import pytest

from voicenet_edge import VoiceNet
from voicenet_edge.corpus.manifest import read_manifest
from voicenet_edge.evaluation.report import evaluate
from voicenet_edge.results import label_of

CORPUS = Path(os.environ.get("VOICENET_CORPUS", ""))
pytestmark = pytest.mark.skipif("VOICENET_CORPUS" not in os.environ, reason="needs VOICENET_CORPUS")


@pytest.fixture(scope="module")
def common_voice(shipped):
    report = evaluate(shipped, [CORPUS / "speech"], stress=False)
    return report["gender"]["fairness"]["corpus"]["groups"]["common_voice"]["uar"]


@pytest.mark.xfail(reason="a known miss: the shipped model has 95.0")
def test_common_voice(common_voice):
    assert common_voice >= 0.955


def test_common_voice_gets_no_worse(common_voice):
    assert common_voice >= 0.945


def test_accents_and_sounds():
    net = VoiceNet(priors={"age": {"child": 1, "young": 3, "adult": 3, "senior": 3}})
    report = evaluate(net, [CORPUS / "accents"], noise=[CORPUS / "noise"], stress=False)
    assert report["gender"]["scores"]["uar"]["value"] >= 0.975
    assert report["age"]["scores"]["uar_without_child"]["value"] >= 0.42
    sounds = [row for name, row in report["not_speech"].items() if "whole" in name]
    assert sum(row["with_result"] for row in sounds) <= 0.05 * sum(row["clips"] for row in sounds)


@pytest.mark.parametrize("corpus", ["accents", "everyday"])
def test_women_are_seldom_labelled_male_or_child(shipped, corpus):
    results = [
        shipped.classify(clip.path)
        for clip in read_manifest(CORPUS / corpus)
        if (clip.split, clip.truth("gender", shipped.bundle.ages)) == ("test", "female")
    ]
    labels = [label_of(estimate) for r in results for estimate in (r.gender, r.age)]
    assert labels.count("female") >= 0.8 * len(results)
    assert max(labels.count("male"), labels.count("child")) <= 0.01 * len(results)
