import json
import shutil

import numpy as np
import pytest
import soundfile
from media import RATE, voicenet
from sklearn import metrics as sklearn_metrics

from voicenet_edge import DataError, Estimate
from voicenet_edge.corpus.manifest import read_manifest
from voicenet_edge.corpus.speakers import write_speakers
from voicenet_edge.evaluation import metrics
from voicenet_edge.evaluation.fairness import fairness
from voicenet_edge.evaluation.page import render_page
from voicenet_edge.evaluation.report import evaluate
from voicenet_edge.samples import MAN, WOMAN

LABELS = ["female", "male"]
EVEN = {"female": 0.5, "male": 0.5}


def answer(truth, guess, speaker="", confidence=0.9, labelled=True):
    probabilities = {name: confidence if name == guess else 1 - confidence for name in LABELS}
    estimate = guess and Estimate(guess if labelled else None, confidence, probabilities)
    return metrics.Answer(truth, estimate, speaker)


def test_scores_match_scikit_learn():
    rng = np.random.default_rng(0)
    truth = rng.choice(LABELS, 200, p=[0.3, 0.7]).tolist()
    answers = [answer(t, rng.choice([t, t, *LABELS, None]), str(i)) for i, t in enumerate(truth)]
    guesses = [a.guess for a in answers]
    scores = metrics.classification(answers, LABELS)["scores"]
    theirs = sklearn_metrics.precision_recall_fscore_support(
        truth, guesses, labels=LABELS, average="macro"
    )
    ours = [scores[name]["value"] for name in ("precision", "uar", "f1")]
    assert ours == pytest.approx(theirs[:3], abs=1e-4)
    assert scores["accuracy"]["value"] == sklearn_metrics.accuracy_score(truth, guesses)
    assert (scores["accuracy"]["majority"], scores["uar"]["majority"]) == (
        truth.count("male") / 200,
        0.5,
    )


def test_more_clips_of_the_same_speakers_do_not_narrow_the_interval():
    answers = [answer("male", LABELS[i % 4 > 0], str(i)) for i in range(20)]
    few, many = (metrics.classification(answers * n, LABELS)["scores"]["accuracy"] for n in (1, 50))
    assert few["interval"] == many["interval"]
    assert few["interval"][0] < 0.6 < 0.85 < few["interval"][1]


def test_calibration_and_coverage_weight_the_classes():
    answers = [answer("male", "male")] * 8 + [answer("female", "male")]
    answers += [answer("female", "female", confidence=0.7, labelled=False)]
    # Weights: 0.5 right at 0.9, 0.25 wrong at 0.9, and 0.25 right at 0.7.
    expected = 0.75 * (0.9 - 2 / 3) + 0.25 * 0.3
    assert metrics.calibration(answers, EVEN)["error"] == pytest.approx(expected)
    coverage = metrics.coverage(answers, EVEN)
    assert (coverage["given"], coverage["right"]) == (0.9, 0.8889)
    assert (coverage["given_under_priors"], coverage["right_under_priors"]) == (0.75, 0.6667)


def test_fairness_finds_the_worse_served_group_and_marks_the_small_one():
    answers = [answer("female", "female", f"a{i}") for i in range(40)]
    answers += [
        answer("female", ["female", "female", "male", None][i % 4], f"b{i}") for i in range(40)
    ]
    answers += [answer("female", "male", "c", labelled=False)]
    figures = fairness(answers, [a.speaker[0] for a in answers], LABELS)
    b, c = figures["groups"]["b"], figures["groups"]["c"]
    assert (b["error"], b["missed_speech"], b["abstained"], b["small"]) == (0.5, 0.25, 0, False)
    assert (c["abstained"], c["small"]) == (1, True)
    assert figures["differences"]["female"] == {"demographic_parity": 0.5, "equal_opportunity": 0.5}


@pytest.fixture
def data(tmp_path):
    shutil.copy(WOMAN, tmp_path / "w.flac")
    shutil.copy(MAN, tmp_path / "m.flac")
    soundfile.write(tmp_path / "quiet.wav", np.zeros(RATE), RATE)
    (tmp_path / "manifest.csv").write_text(
        "path,speaker,gender,age,language,corpus,split\n"
        "w.flac,w,female,40,en,<script>,test\n"
        "m.flac,m,male,,eu,b,test\n"
        "quiet.wav,q,male,,eu,b,test\n"
        "w.flac,kid,male,8,en,b,test\n"
        "m.flac,t,male,50,en,b,train\n"
    )
    return tmp_path


def test_the_command_scores_through_the_runtime_and_repeats_itself(net, data):
    done = voicenet("evaluate", data, "--format", "json", "--html", data / "report.html")
    report = json.loads(done.stdout)
    assert report == evaluate(net, [data])
    assert report["gender"]["clips"] == 3  # not the child
    assert report["gender"]["scores"]["uar"]["value"] == 0.75  # no result is wrong
    assert report["child_label"]["children"] == {
        "clips": 1,
        "labelled_child": 0,
        "likeliest_child": 0,
    }
    assert {"telephone", "room", "babble at 5 dB", "0.5 s of speech"} < set(report["stress"])
    assert report["stress"]["telephone"]["recall"] == {"female": 1, "male": 0.5}  # one is silent
    page = (data / "report.html").read_text()
    assert page == render_page(report)
    assert ("&lt;script&gt;" in page, "<script>" in page, "://" in page) == (True, False, False)


def test_an_unreadable_clip_is_reported_and_counted(data):
    (data / "m.flac").write_text("not audio")
    done = voicenet("evaluate", data, "--no-stress")
    assert (done.returncode, "m.flac: it is a text file" in done.stderr) == (1, True)
    assert "recall, male" in done.stdout


def test_a_trained_speaker_is_not_held_out(net, data):
    write_speakers(data / "speakers.json", read_manifest(data)[-1:], [])
    assert evaluate(net, [data], stress=False, training=data)["checked_against_training"]
    with pytest.raises(DataError, match=r"not held out.*\(t\)"):
        evaluate(net, [data], split="all", training=data)
