"""A tiny model, trained on the two samples at several speeds, exported and run."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
import torch
import transformers
from corpus import write_corpus
from media import LOOPBACK_ONLY, RATE

from voicenet_edge import DataError, UsageError, VoiceNet
from voicenet_edge.cli import main
from voicenet_edge.corpus.manifest import Clip, read_manifest
from voicenet_edge.features import mel
from voicenet_edge.labels import AgeGroups, AgeRange
from voicenet_edge.pipeline import pooling
from voicenet_edge.samples import MAN, WOMAN
from voicenet_export import export as exporting
from voicenet_export.calibration.fitting import Examples, fit_calibration
from voicenet_export.calibration.outputs import listen
from voicenet_export.voice_space import _speech_rows, fit_voice_space
from voicenet_models import DEFAULT_BUNDLE, DEFAULT_CHECKPOINT
from voicenet_training import run
from voicenet_training.cache import digest
from voicenet_training.checkpoint import load_checkpoint
from voicenet_training.config import Config, TeacherConfig, read_config
from voicenet_training.data.audit import audit
from voicenet_training.data.splits import read_splits, split_clips
from voicenet_training.data.targets import labels_of, sampling_weights
from voicenet_training.loop import fit
from voicenet_training.model import network
from voicenet_training.teachers.wav2vec2 import Teacher

TINY = """
steps = 120
batch = 16
crop_steps = 30
save_every = 60
learning_rate = 0.01
[network]
width = 16
hidden = 32
blocks = 2
embedding = 16
[teacher]
name = '{teacher}'
layers = [1]
components = 8
[data]
channel_views = 1
voice_views = 1
synthetic_sounds = 12
rooms = 2
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory, woman, man):
    folder = tmp_path_factory.mktemp("project")
    write_corpus(folder, woman, man)
    (folder / "tiny.toml").write_text(TINY.format(teacher=folder / "teacher"))
    arguments = ["train", folder, "--config", folder / "tiny.toml", "--out", folder / "model"]
    assert main(list(map(str, arguments))) == 0
    return folder


@pytest.mark.parametrize("backend", ["onnx", "tflite"][: 1 + exporting.can_convert()])
def test_the_trained_bundle_tells_the_voices_apart(project, backend):
    net = VoiceNet(project / "model", backend=backend)
    results = [net.classify(sample) for sample in (WOMAN, MAN)]
    assert [result.gender.likeliest for result in results] == ["female", "male"]
    assert [result.age.likeliest for result in results] == ["young", "senior"]


def test_the_bundle_holds_no_speaker_ids_or_paths(project):
    for path in (*(project / "model").iterdir(), *DEFAULT_BUNDLE.iterdir()):
        for secret in ("speaker-", str(project), str(Path(network.__file__).parent)):
            assert secret.encode() not in path.read_bytes()
    heard = json.loads((project / "model-training/speakers.json").read_text())
    assert len({*heard["trained"], *heard["calibrated"]} - {"held-out"}) == 18
    assert len(heard["trained"]) + len(heard["calibrated"]) == 18


def test_the_report_and_card_are_on_the_test_speaker_alone(project):
    report = json.loads((project / "model/report.json").read_text())
    assert (report["speakers"], report["gender"]["confusion"]["male"]["male"]) == (1, 1)
    card = (project / "model/MODEL_CARD.md").read_text()
    assert all(words in card for words in ("age verification", "adult is empty", "UAR"))
    (taught,) = (project / "model-training/cache").glob("teacher-*")
    assert len(list(taught.iterdir())) == 10  # two of the twelve are lent to dev
    assert not (taught / f"{digest((project / 'never.wav').read_bytes())}.npy").exists()


def test_two_processes_fine_tune_to_other_age_groups_with_no_teacher(project, tmp_path, needs):
    needs("unshare", "ip")
    (tmp_path / "site.toml").write_text(
        "steps = 60\nbatch = 8\ndata = {synthetic_sounds = 4, rooms = 1}\n"
        "ages = {older = 50, younger = 0}"
    )
    # As on a machine that the TFLite converter has no wheel for.
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['litert_torch'] = None")
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    command = ["train", project, "--from", "default", "--config", tmp_path / "site.toml"]
    done = subprocess.run(
        [
            *LOOPBACK_ONLY,
            *launch,
            "--master-addr=127.0.0.1",
            "-m",
            "voicenet_edge",
            *command,
            "--out",
            tmp_path / "model",
        ],
        env={
            **os.environ,
            "PYTHONPATH": str(tmp_path),
            "GLOO_SOCKET_IFNAME": "lo",
            "CUDA_VISIBLE_DEVICES": "",
        },
        capture_output=True,
        text=True,
        timeout=280,
    )
    assert done.returncode == 0, done.stderr
    assert [done.stderr.count(words) for words in ("on 2 ", "step 60 of", "ONNX alone")] == [1] * 3
    net = VoiceNet(tmp_path / "model")
    assert [net.classify(sample).age.label for sample in (WOMAN, MAN)] == ["younger", "older"]
    assert not list((tmp_path / "model-training/cache").glob("teacher-*"))


def test_recalibration_fits_a_site_and_leaves_absent_classes_possible(project, net, tmp_path):
    def surprise(model):
        ages = [
            (c.truth("age", AgeGroups()), model.classify(c.path).age)
            for c in read_manifest(project)
        ]
        return -np.mean([np.log(age.probabilities[truth]) for truth, age in ages])

    assert main(["calibrate", str(project), "--out", str(tmp_path / "site")]) == 0
    for backend in ("onnx", "tflite"):
        site = VoiceNet(tmp_path / "site", backend=backend)
        assert surprise(site) < 0.9 * surprise(net)
        assert site.classify(MAN).age.probabilities["adult"] > 0.1
    assert site.bundle.provenance["recalibration_clips"] == 18
    assert site.bundle.checksums == net.bundle.checksums


@pytest.mark.parametrize("kind", ["Hubert", "WavLM", "Data2VecAudio"])
def test_other_teachers(kind, tmp_path):
    sizes = {"hidden_size": 48, "num_attention_heads": 2, "intermediate_size": 8}
    settings = getattr(transformers, f"{kind}Config")(
        **sizes, conv_dim=[8] * 7, num_hidden_layers=3
    )
    model = getattr(transformers, f"{kind}Model")(settings).eval()
    model.save_pretrained(tmp_path / kind)

    def steps(*layers):
        config = TeacherConfig(name=str(tmp_path / kind), layers=layers)
        return Teacher(config, tmp_path, torch.device("cpu")).steps(WOMAN, 10)

    audio = torch.from_numpy(mel.standardise(soundfile.read(WOMAN, dtype="float32")[0]))
    wanted = model(audio[None], output_hidden_states=True).hidden_states[2][0, :20].detach()
    np.testing.assert_allclose(steps(2), wanted.view(10, 2, 48).mean(1), atol=0.01)
    with pytest.raises(UsageError, match="only 3 layers"):
        steps(4)


def test_a_label_tied_to_a_corpus_or_a_rate_is_named(project, tmp_path, woman):
    splits = read_splits(project, None, Config())
    assert not [caution for caution in audit(splits) if "tied" in caution]
    soundfile.write(tmp_path / "call.wav", woman, 8000)
    calls = {"path": tmp_path / "call.wav", "corpus": "calls"}
    tied = [replace(c, **calls) if c.gender == "female" else c for c in splits.train]
    cautions = [c for c in audit(replace(splits, train=tied)) if "female is tied" in c]
    assert ["from calls" in cautions[0], "at 8000 Hz" in cautions[1]] == [True, True]


def test_the_voice_space_tells_voices_apart_better_than_moments(net, woman, man):
    clips = [
        soxr.resample(x, RATE * s, RATE) for x in (woman, man) for s in np.linspace(0.8, 1.2, 26)
    ]
    space = np.load(io.BytesIO(fit_voice_space(net._judge.backend, clips)))
    hers, his = (
        pooling.block_means(_speech_rows(net._judge.backend, x)) @ space for x in (woman, man)
    )
    assert np.square(hers.mean(0) - his.mean(0)).sum() > 3 * hers.var(0).sum()
    assert fit_voice_space(net._judge.backend, clips[:5]) is None


def test_the_curves_show_learning(project):
    first, last = csv.DictReader((project / "model-training/curves.csv").read_text().splitlines())
    assert all(float(last[key]) < float(first[key]) for key in ("loss gender", "loss frames"))
    assert (project / "model-training/curves.png").read_bytes().startswith(b"\x89PNG")


def test_an_interrupted_run_resumes_to_the_same_weights(project, tmp_path, monkeypatch):
    config = read_config(project / "tiny.toml")
    arguments = (
        read_splits(project, None, config),
        config,
        tmp_path,
        project / "model-training/cache",
        fit.make_accelerator(),
    )
    saves = []

    def die_after_the_first_save(history, _):
        saves.append(history[-1]["step"])
        if len(saves) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(fit, "plot_curves", die_after_the_first_save)
    with pytest.raises(KeyboardInterrupt):
        run.train(*arguments)
    resumed = load_checkpoint(run.train(*arguments)).model.state_dict()
    straight = load_checkpoint(project / "model-training/checkpoint.safetensors").model.state_dict()
    assert saves == [60, 120]
    torch.testing.assert_close(resumed, straight)
    with pytest.raises(UsageError, match="other settings"):
        run.train(arguments[0], config.model_copy(update={"seed": 1}), *arguments[2:])
    fewer = replace(arguments[0], train=arguments[0].train[1:])
    with pytest.raises(UsageError, match="other settings or data"):
        run.train(fewer, *arguments[1:])


def test_export_refuses_a_network_that_disagrees_with_float(project, tmp_path, monkeypatch, capsys):
    other = load_checkpoint(project / "model-training/checkpoint.safetensors")
    with torch.no_grad():
        for parameter in other.model.classifier.heads.parameters():
            parameter[2:] = parameter[2:].flip(0)
    other.save(checkpoint := tmp_path / "ages-reversed.safetensors")
    networks = {path.name: path.read_bytes() for path in (project / "model").glob("*.onnx")}
    monkeypatch.setattr(exporting, "can_convert", lambda: False)
    monkeypatch.setattr(exporting, "to_onnx", lambda *_: networks)
    assert (
        main(["export", str(checkpoint), "--data", str(project), "--out", str(tmp_path / "bad")])
        == 1
    )
    assert "on age for 0.0%" in capsys.readouterr().err
    assert not (tmp_path / "bad").exists()


def test_export_overwrites_nothing_and_names_what_it_lacks(project, tmp_path, capsys):
    out = shutil.copytree(project / "model", tmp_path / "model")
    assert main(["export", "default", "--data", str(project), "--out", str(out)]) == 2
    assert main(["export", "default", "--out", str(tmp_path / "new")]) == 2
    assert main(["export", str(WOMAN), "--out", str(tmp_path / "new")]) == 2
    messages = capsys.readouterr().err
    assert all(words in messages for words in ("holds a bundle", "--data", "cannot read the"))


def test_the_shipped_checkpoint_config_and_bundle_belong_together(net, woman):
    checkpoint = load_checkpoint(DEFAULT_CHECKPOINT)
    assert checkpoint.config == read_config(DEFAULT_CHECKPOINT.with_suffix(".toml")) == Config()
    exact = exporting.FloatBackend(checkpoint.model)
    logits = [listen(b, woman).logits for b in (exact, net._judge.backend)]
    np.testing.assert_allclose(*logits, atol=0.25)


def test_training_pools_as_the_runtime_does():
    rng = np.random.default_rng(0)
    steps, embedding, logits = (
        rng.normal(size=(20, n)).astype("f4") for n in (mel.STEP_WIDTH, 8, 2)
    )
    ours = pooling.statistics(pooling.sum_blocks(steps, embedding, logits, 20).sums.sum(0))
    tensors = (
        torch.from_numpy(array)[None].float() for array in (steps, embedding, logits[:, 0] > 0)
    )
    np.testing.assert_allclose(ours, network.pool(*tensors)[0], atol=1e-5)


def clip(speaker, gender="male", years=40, split=None):
    return Clip(Path("x"), speaker, gender, years and AgeRange(years, years + 1), split=split)


def test_splits_are_by_speaker():
    clips = [clip(str(index % 50)) for index in range(200)] + [clip("")] * 9
    train, dev, test = (Counter(c.speaker for c in part) for part in split_clips(clips, Config()))
    assert (len(train), len(dev), len(test), len(train + dev + test)) == (36, 10, 5, 51)
    assert train[""] == 9
    with pytest.raises(DataError, match="speaker a is in both train and test"):
        split_clips([clip("a", split="train"), clip("a", split="test")], Config())


def test_a_prolific_speaker_does_not_dominate_and_blank_ones_are_not_one_person():
    weights = sampling_weights([clip("a")] * 81 + [clip("b")] + [clip("")] * 81, AgeGroups(), 0)
    assert weights[:81].sum() / weights[81] == pytest.approx(3)
    assert weights[82:].sum() > 10 * weights[:81].sum()


def test_partial_labels_say_only_what_is_known():
    unknown = labels_of(clip("a", None, None), AgeGroups(), 0.15, unknown_is_not_child=True)
    assert (unknown.gender.sum(), unknown.age.sum()) == (0, 0)
    assert unknown.possible_ages.tolist() == [False, True, True, True]
    older = labels_of(clip("a", years=55), AgeGroups(), 0.15, True).age
    assert (older.sum(), older[0], older[2] > older[3] > older[1]) == (pytest.approx(1), 0, True)
    assert labels_of(clip("a", years=8), AgeGroups(), 0.15, True).gender.sum() == 0


def test_calibration_undoes_overconfidence_and_imbalance():
    rng = np.random.default_rng(0)
    classes = (rng.random(4000) < 0.8).astype(int)
    true_log_odds = 2 * rng.normal(2 * classes - 1)
    logits = np.c_[0 * classes, 3 * true_log_odds + 1]
    fitted = fit_calibration(
        Examples(logits, classes.tolist(), list(map(str, range(4000)))), slice(2)
    )
    np.testing.assert_allclose(
        np.diff(logits @ fitted.weights + fitted.bias)[:, 0], true_log_odds, atol=0.2, rtol=0.15
    )


def test_a_wrong_setting_is_named(tmp_path):
    (tmp_path / "bad.toml").write_text("[loss]\nagee = 1")
    with pytest.raises(UsageError, match=r"loss\.agee"):
        read_config(tmp_path / "bad.toml")
    (tmp_path / "bad.toml").write_text("ages = {young = 18, old = 50}")
    with pytest.raises(UsageError, match="first years"):
        read_config(tmp_path / "bad.toml")


def test_a_stored_checkpoint_of_version_1_still_gives_its_logits(woman):
    checkpoint = load_checkpoint(Path(__file__).parent / "stored/checkpoint-1.safetensors")
    logits = listen(exporting.FloatBackend(checkpoint.model), woman).logits
    np.testing.assert_allclose(logits, [1.97, -2.08, -3.16, 2.23, -0.79, 1.08], atol=0.05)
