import csv
from pathlib import Path

import librosa
import numpy as np
import pytest
import scipy.fft
import torch
from corpus import write_corpus
from media import RATE

from voicenet_edge.cli import main
from voicenet_edge.corpus.manifest import Clip
from voicenet_edge.features import mfcc
from voicenet_edge.labels import AgeRange
from voicenet_edge.samples import MAN, WOMAN
from voicenet_training.paper import fitting, networks, plan, trials
from voicenet_training.paper.dataset import Dataset
from voicenet_training.paper.features import dominant_frequencies
from voicenet_training.paper.fitting import Budget, Rows


def test_the_mfccs_are_librosas(woman):
    unit = librosa.effects.preemphasis((woman - woman.mean()) / woman.std())[1:]
    power = librosa.feature.melspectrogram(
        y=np.pad(unit, 56), sr=RATE, n_fft=512, win_length=400, hop_length=160, center=False,
        n_mels=80, fmin=60, fmax=7600,
    )  # fmt: skip
    wanted = scipy.fft.dct(np.log(power + 1e-6).mean(1), norm="ortho")[:40]
    np.testing.assert_allclose(mfcc.mean_mfcc(woman / 100), wanted, atol=0.02)


def test_dominant_frequencies_leave_out_hum_and_what_is_out_of_range():
    hertz = np.repeat([120, 50, 400, 210], RATE // 5)
    found = dominant_frequencies(np.sin(2 * np.pi * hertz * np.arange(len(hertz)) / RATE))
    assert found.tolist() == [120, 210] * 10


def test_lite0_has_its_published_size():
    body, width = networks.BODIES[networks.LITE](64)
    assert (sum(p.numel() for p in body.parameters()), width) == (3_370_432, 1280)


@pytest.mark.parametrize("name", [*networks.BODIES, networks.ATTENTION])
def test_a_step_of_training_reaches_every_layer(name):
    inputs = np.random.default_rng(0).normal(size=(4, 10)).astype("f4")
    rows = Rows(inputs, np.array([[0, 2], [1, -1], [0, 1], [1, 0]]))
    before, after = (fitting.fit(name, [2, 3], rows, rows, Budget(steps, 32)) for steps in (0, 2))
    pairs = zip(before.parameters(), after.parameters(), strict=True)
    assert not any(torch.equal(old, new) for old, new in pairs if new.ndim > 1)
    assert fitting.predict(after, inputs).shape == (4, 5)


@pytest.mark.parametrize("name", [networks.LITE, "MobileNet", "InceptionV3"])
def test_a_deep_network_starts_out_smooth_and_with_its_first_batchs_statistics(name):
    torch.manual_seed(0)
    inputs = torch.randn(32, 10)
    network = networks.PaperNetwork(name, inputs.numpy(), 2)
    network.renew_statistics_by(1)
    with torch.no_grad():
        maps = network.to_map(inputs)
        first = network.body(maps)
        nudged = network.eval().body(maps + 0.02 * maps.std() * torch.randn_like(maps))
    assert np.corrcoef(*((f - f.mean(0)).flatten() for f in (first, nudged)))[0, 1] > 0.8


def test_vgg19_starts_out_passing_its_input_on():
    torch.manual_seed(0)
    body, _ = networks.BODIES["VGG19"](32)
    with torch.no_grad():
        assert body(torch.randn(4, 32 * 32)).std(0).mean() > 0.02


def test_training_stops_early_and_keeps_its_best_epoch(monkeypatch):
    inputs = np.random.default_rng(0).normal(size=(64, 4)).astype("f4")
    train = Rows(inputs, (inputs[:, :1] > 0).astype(int))
    seen, predict = [], fitting.predict
    monkeypatch.setattr(fitting, "predict", lambda *a: seen.append(predict(*a)) or seen[-1])
    network = fitting.fit("CNN", [2], train, Rows(inputs, 1 - train.classes), Budget(map_side=16))
    assert len(seen) < fitting.EPOCHS
    np.testing.assert_allclose(predict(network, inputs), seen[-1 - fitting.PATIENCE], atol=1e-6)


def test_no_split_shares_a_speaker_or_trains_on_a_test_or_outside_one():
    clips = [
        Clip(
            Path("x"),
            f"s{n % 100}",
            "male",
            AgeRange(20, 21),
            "en",
            split="test" if n < 8 else None,
        )
        for n in range(400)
    ]
    outsiders = [Clip(Path("x"), "outsider", "male", AgeRange(20, 21), "en")] * 3
    data, folds = Dataset(clips + outsiders, np.zeros(403), 3), []
    for trial in set(plan.every_trial()):
        train, held = (
            set(data.speakers[p]) for p in data.split(trial.head, trial.english, trial.split)
        )
        assert not train & {"outsider", *(f"s{n}" for n in range(8))}
        assert bool(train & held) == (trial.split == "clips")
        if trial.split == "speakers":
            assert (len(train), len(held)) == (80, 20)
        if trial in plan.BY_FOLD["hybrid"]:
            folds += held
    assert len(folds) == len(set(folds)) == 92


def test_reproduce_fills_every_table_and_resumes(woman, man, tmp_path, monkeypatch, capsys):
    write_corpus(tmp_path, woman, man)
    (tmp_path / "outside.csv").write_text(f"path,speaker,gender,age\n{WOMAN},w,f,20\n{MAN},m,m,70")
    # The real networks are tested above, and would take minutes here.
    monkeypatch.setattr(networks, "BODIES", dict.fromkeys(networks.BODIES, networks.BODIES["CNN"]))
    monkeypatch.setattr(trials, "BUDGETS", dict.fromkeys(trials.BUDGETS, Budget(8, 16)))
    options = {"teacher": "teacher", "outside": "outside.csv", "out": "out"}
    command = [
        "reproduce",
        str(tmp_path),
        "--jobs=1",
        *(f"--{k}={tmp_path / v}" for k, v in options.items()),
    ]
    assert main(command) == 0
    first = capsys.readouterr().out
    with (tmp_path / "out/tables.csv").open(encoding="utf-8") as file:
        cells = {
            (r["table"].split(".")[0], r["row"], r["column"]): r["value"]
            for r in csv.DictReader(file)
        }
    for table in (4, 5, 6, 8, 9):
        scores = {model: float(cells[f"Table {table}", model, "F1"]) for model in trials.MODELS}
        # These three have one body, input and seed here, and the two voices are easy.
        assert scores["EfficientNet-Lite"] == scores["MobileNet"] == scores["InceptionV3"]
        assert table == 4 or {scores[model] for model in trials.CLASSICAL} == {100}
    assert cells["Table 5", "LR", "accuracy"] == cells["Table 9", "LR", "recall"] == "100.0"
    assert {"Table 7", "Table 10", "Table 10b", "Table 11", "Table A", "Table B", "Table C"} <= {
        k[0] for k in cells
    }

    done = sorted((tmp_path / "out").glob("trials-*/*"))
    done[0].unlink()
    computed, compute = [], trials.Trials._compute
    monkeypatch.setattr(trials.Trials, "_compute", lambda *a: computed.append(a) or compute(*a))
    assert main(command) == 0
    assert (capsys.readouterr().out, len(computed)) == (first, 1)
    assert main([*command, f"--out={tmp_path}"]) == 2
