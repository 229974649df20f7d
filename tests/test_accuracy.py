"""Holds the shipped model to its accuracy, where VOICENET_CORPUS names the corpus."""

import os
from pathlib import Path

import pytest

from voicenet_edge.evaluation.report import evaluate

CORPUS = Path(os.environ.get("VOICENET_CORPUS", ""))
pytestmark = pytest.mark.skipif("VOICENET_CORPUS" not in os.environ, reason="needs VOICENET_CORPUS")


def test_common_voice(shipped):
    report = evaluate(shipped, [CORPUS / "speech"], stress=False)
    assert report["gender"]["fairness"]["corpus"]["groups"]["common_voice"]["uar"] >= 0.955


def test_accents_and_sounds(shipped):
    report = evaluate(shipped, [CORPUS / "accents"], noise=[CORPUS / "noise"], stress=False)
    assert report["gender"]["scores"]["uar"]["value"] >= 0.975
    assert report["age"]["scores"]["uar_without_child"]["value"] >= 0.42
    sounds = [row for name, row in report["not_speech"].items() if "whole" in name]
    assert sum(row["with_result"] for row in sounds) <= 0.05 * sum(row["clips"] for row in sounds)
