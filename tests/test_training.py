"""A tiny model, trained on the two samples at several speeds, exported and run."""

import csv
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
import torch
from corpus import TINY, write_corpus, write_whisper
from media import LOOPBACK_ONLY, RATE, STORED, voicenet

from voicenet_edge import UsageError, VoiceNet
from voicenet_edge.cli import main
from voicenet_edge.corpus.manifest import read_manifest
from voicenet_edge.samples import MAN, WOMAN
from voicenet_export import export as exporting
from voicenet_models import DEFAULT_BUNDLE
from voicenet_training import run
from voicenet_training.cache import digest
from voicenet_training.checkpoint import load_checkpoint
from voicenet_training.config import Config, changed, read_config
from voicenet_training.data.audit import audit
from voicenet_training.data.sources import Sources
from voicenet_training.data.splits import read_splits
from voicenet_training.loop import fit
from voicenet_training.model import network


@pytest.fixture(scope="module")
def project(tmp_path_factory, woman, man):
    folder = tmp_path_factory.mktemp("project")
    write_corpus(folder, woman, man)
    (folder / "tiny.toml").write_text(TINY.format(teacher=folder / "teacher", whisper=folder / "w"))
    write_whisper(folder / "w")
    arguments = ["train", folder, "--config", folder / "tiny.toml", "--out", folder / "model"]
    arguments += ["--noise", folder / "sounds.csv"]
    done = voicenet(*arguments)
    assert done.returncode == 0, done.stderr
    (folder / "said").write_text(done.stdout + done.stderr)
    return folder


def test_the_command_prints_only_its_own_lines(project):
    lines = (project / "said").read_text().splitlines()
    assert [line for line in lines if not line.startswith(("voicenet: ", "step "))] == []


def test_data_with_only_genders_gets_no_warning_about_age(project):
    splits = read_splits(Sources([project], []), Config())
    ageless = replace(splits, train=[replace(clip, age=None) for clip in splits.train])
    assert ["age group" in " ".join(audit(each)) for each in (splits, ageless)] == [True, False]


def test_its_portable_model_gives_its_answer(project, tmp_path):
    assert main(["portable", "--model", str(project / "model"), "--out", str(tmp_path)]) == 0
    said = json.loads((tmp_path / "vectors.json").read_text())["man.f32"]
    wanted = VoiceNet(project / "model").classify(np.fromfile(tmp_path / "man.f32", "<f4"), RATE)
    assert said["gender"][1] == pytest.approx(wanted.gender.probabilities["male"], abs=0.05)


def test_a_large_model_is_made_from_a_small_one(project, tmp_path):
    whisper = f"'{project / 'w'}'"
    (tmp_path / "large.toml").write_text(
        f"steps = 100\ndata.rooms = 1\nlarge = {{whisper = {whisper}, layers = 2}}\n"
        f"teacher = {{name = {whisper}, layers = [3]}}"
    )
    command = ["train", project, "--large", "--model", project / "model"]
    command += ["--config", tmp_path / "large.toml", "--out", tmp_path / "large"]
    assert main(list(map(str, command))) == 0
    small, large = VoiceNet(project / "model"), VoiceNet(tmp_path / "large")
    assert large.classify(WOMAN).age.years < 35 < 50 < large.classify(MAN).age.years
    assert large.classify(WOMAN).gender == small.classify(WOMAN).gender


@pytest.mark.parametrize("backend", ["onnx", "tflite"][: 1 + exporting.can_convert()])
def test_the_trained_bundle_tells_the_voices_apart(project, backend):
    net = VoiceNet(project / "model", backend=backend)
    results = [net.classify(sample) for sample in (WOMAN, MAN)]
    assert [result.gender.likeliest for result in results] == ["female", "male"]
    assert results[0].age.years < 35 < 50 < results[1].age.years


def test_the_bundle_holds_no_speaker_ids_or_paths(project):
    shipped = [*DEFAULT_BUNDLE.parent.glob("*/*.onnx"), *DEFAULT_BUNDLE.parent.glob("*/*.tflite")]
    for path in (*(project / "model").rglob("*.*"), *DEFAULT_BUNDLE.iterdir(), *shipped):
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
    heard = Counter(
        clip.speaker
        for clip in read_manifest(project)
        for _ in (project / "model-training/cache").glob(f"teacher-*/{digest(clip.path)}.npy")
    )
    assert len(heard) == 10 and "held-out" not in heard  # two of the twelve are lent to dev
    assert set(heard.values()) == {1, 2}  # the second teacher hears only its share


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
    ages = [net.classify(sample).age.probabilities for sample in (WOMAN, MAN)]
    assert list(ages[0]) == ["younger", "older"] and ages[0]["older"] < ages[1]["older"] - 0.2
    assert not list((tmp_path / "model-training/cache").glob("teacher-*"))


def test_a_label_tied_to_a_corpus_or_a_rate_is_named(project, tmp_path, woman):
    splits = read_splits(Sources([project], []), Config())
    assert not [caution for caution in audit(splits) if "tied" in caution]
    soundfile.write(tmp_path / "call.wav", woman, 8000)
    calls = {"path": tmp_path / "call.wav", "corpus": "calls"}
    tied = [replace(c, **calls) if c.gender == "female" else c for c in splits.train]
    cautions = [c for c in audit(replace(splits, train=tied)) if "female is tied" in c]
    assert ["from calls" in cautions[0], "at 8000 Hz" in cautions[1]] == [True, True]


def test_the_curves_show_learning(project):
    first, last = csv.DictReader((project / "model-training/curves.csv").read_text().splitlines())
    for name in ("gender", "age", "pooled"):
        assert float(last[f"loss {name}"]) < 0.8 * float(first[f"loss {name}"])
    assert (project / "model-training/curves.png").read_bytes().startswith(b"\x89PNG")


def test_an_interrupted_run_resumes_to_the_same_weights(project, tmp_path, monkeypatch):
    config = read_config(project / "tiny.toml", Config())
    arguments = (
        read_splits(Sources([project], [project / "sounds.csv"]), config),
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
    assert saves == [80, 160]
    torch.testing.assert_close(resumed, straight)
    with pytest.raises(UsageError, match="other settings"):
        run.train(arguments[0], changed(config, {"seed": 1}), *arguments[2:])
    fewer = replace(arguments[0], train=arguments[0].train[1:])
    with pytest.raises(UsageError, match="other settings or data"):
        run.train(fewer, *arguments[1:])


def test_export_refuses_a_network_that_disagrees_with_float(project, tmp_path, monkeypatch, capsys):
    other = load_checkpoint(project / "model-training/checkpoint.safetensors")
    with torch.no_grad():
        for layer in (other.model.classifier.heads, other.model.classifier.shortcut):
            for parameter in layer.parameters():
                parameter[other.model.outputs.columns("age")] *= -1
    other.save(checkpoint := tmp_path / "ages-reversed.safetensors")
    networks = {path.name: path.read_bytes() for path in (project / "model").glob("*.onnx")}
    monkeypatch.setattr(exporting, "can_convert", lambda: False)
    monkeypatch.setattr(exporting, "to_onnx", lambda *_: networks)
    assert (
        main(["export", str(checkpoint), "--data", str(project), "--out", str(tmp_path / "bad")])
        == 1
    )
    assert "agrees with the float model on age for" in capsys.readouterr().err
    assert not (tmp_path / "bad").exists()


def test_export_overwrites_nothing_and_names_what_it_lacks(project, tmp_path, capsys):
    out = shutil.copytree(project / "model", tmp_path / "model")
    assert main(["export", "default", "--data", str(project), "--out", str(out)]) == 2
    assert main(["export", "default", "--out", str(tmp_path / "new")]) == 2
    assert main(["export", str(WOMAN), "--out", str(tmp_path / "new")]) == 2
    messages = capsys.readouterr().err
    assert all(words in messages for words in ("holds a bundle", "--data", "cannot read the"))


def test_a_checkpoint_is_exported_again_and_stays_in_float_if_int8_disagrees(
    project, tmp_path, monkeypatch
):
    monkeypatch.setattr(exporting, "can_convert", lambda: False)
    path = project / "model-training/checkpoint.safetensors"
    assert main(["export", str(path), "--out", str(tmp_path / "again")]) == 0
    assert VoiceNet(tmp_path / "again").classify(MAN) == VoiceNet(project / "model").classify(MAN)

    convert, checkpoint = exporting.to_onnx, load_checkpoint(path)
    untrained = network.EdgeModel(checkpoint.config.network, checkpoint.model.outputs).eval()
    untrained.encoder = checkpoint.model.encoder
    monkeypatch.setattr(
        exporting,
        "to_onnx",
        lambda model, steps, rows, int8, _: convert(
            untrained if int8 else model, steps, rows, False, _
        ),
    )
    splits = read_splits(Sources([project], []), checkpoint.config)
    bundle = exporting.export(checkpoint, splits, tmp_path / "float", ("int8", "float32"))
    assert bundle.provenance["precision"] == "float32"
    assert bundle.provenance["agreement_with_float"] == {"onnx": {"gender": 1, "age": 1}}


@pytest.mark.parametrize("is_stored", [False, True])
def test_fine_tuning_from_your_own_checkpoint(project, tmp_path, monkeypatch, is_stored):
    """One of today inherits its calibration, and needs no ages. One of format 1 gains years."""
    monkeypatch.setattr(exporting, "can_convert", lambda: False)
    start = project / "model-training/checkpoint.safetensors"
    table = (project / "manifest.csv").read_text()
    (project / "genders.csv").write_text(table.replace(",20,", ",,").replace(",70,", ",,"))
    (tmp_path / "short.toml").write_text("steps = 10\ndata = {synthetic_sounds = 4, rooms = 1}")
    command = ["train", "--config", tmp_path / "short.toml", "--out", tmp_path / "model", "--from"]
    command += (
        [STORED / "checkpoint-1.safetensors", project]
        if is_stored
        else [start, project / "genders.csv"]
    )
    assert main(list(map(str, command))) == 0
    net = VoiceNet(tmp_path / "model")
    assert net.classify(WOMAN).age.years < net.classify(MAN).age.years
    if not is_stored:
        parent = VoiceNet(project / "model").bundle
        assert net.bundle.age.calibration["onnx"] == parent.age.calibration["onnx"]
