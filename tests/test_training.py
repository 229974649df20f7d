"""A tiny model, trained on the two samples at several speeds, exported and run."""

import csv
import importlib
import io
import json
import os
import pickle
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
from corpus import TINY, write_corpus, write_whisper
from media import LOOPBACK_ONLY, RATE, STORED

from voicenet_edge import DataError, UsageError, VoiceNet
from voicenet_edge.cli import main
from voicenet_edge.corpus.manifest import Clip, read_manifest
from voicenet_edge.features import mel
from voicenet_edge.labels import AgeGroups, AgeRange
from voicenet_edge.model.bundle import Tuning
from voicenet_edge.pipeline import pooling
from voicenet_edge.samples import MAN, WOMAN
from voicenet_export import export as exporting
from voicenet_export.calibration.outputs import frames_of, output_for
from voicenet_export.voice_space import _speech_rows, fit_voice_space
from voicenet_models import DEFAULT_BUNDLE, DEFAULT_CHECKPOINT
from voicenet_training import cache, run
from voicenet_training.cache import digest
from voicenet_training.checkpoint import load_checkpoint
from voicenet_training.config import Config, read_config
from voicenet_training.data.audit import audit
from voicenet_training.data.sources import Sources
from voicenet_training.data.splits import read_splits, split_clips
from voicenet_training.data.targets import sampling_weights, targets_of
from voicenet_training.fine_tuning import fine_tuning_config
from voicenet_training.loop import fit
from voicenet_training.model import network
from voicenet_training.teachers.teacher import TeacherStates, load_teacher

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def project(tmp_path_factory, woman, man):
    folder = tmp_path_factory.mktemp("project")
    write_corpus(folder, woman, man)
    (folder / "tiny.toml").write_text(TINY.format(teacher=folder / "teacher", whisper=folder / "w"))
    write_whisper(folder / "w")
    arguments = ["train", folder, "--config", folder / "tiny.toml", "--out", folder / "model"]
    arguments += ["--noise", folder / "sounds.csv"]
    assert main(list(map(str, arguments))) == 0
    return folder


@pytest.mark.parametrize("backend", ["onnx", "tflite"][: 1 + exporting.can_convert()])
def test_the_trained_bundle_tells_the_voices_apart(project, backend):
    net = VoiceNet(project / "model", backend=backend)
    results = [net.classify(sample) for sample in (WOMAN, MAN)]
    assert [result.gender.likeliest for result in results] == ["female", "male"]
    assert results[0].age.years < 35 < 50 < results[1].age.years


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


@pytest.mark.parametrize("kind", ["Hubert", "WavLM", "Data2VecAudio"])
def test_other_teachers(kind, tmp_path):
    sizes = {"hidden_size": 48, "num_attention_heads": 2, "intermediate_size": 8}
    settings = getattr(transformers, f"{kind}Config")(
        **sizes, conv_dim=[8] * 7, num_hidden_layers=3
    )
    model = getattr(transformers, f"{kind}Model")(settings).eval()
    model.save_pretrained(tmp_path / kind)

    def steps(*layers):
        return TeacherStates(str(tmp_path / kind), layers, tmp_path, CPU).steps(WOMAN)[:10]

    audio = torch.from_numpy(mel.standardise(soundfile.read(WOMAN, dtype="float32")[0]))
    wanted = model(audio[None], output_hidden_states=True).hidden_states[2][0, :20].detach()
    np.testing.assert_allclose(steps(2), wanted.view(10, 2, 48).mean(1), atol=0.01)
    with pytest.raises(UsageError, match="only 3 layers"):
        steps(4)


def test_a_label_tied_to_a_corpus_or_a_rate_is_named(project, tmp_path, woman):
    splits = read_splits(Sources([project], []), Config())
    assert not [caution for caution in audit(splits) if "tied" in caution]
    soundfile.write(tmp_path / "call.wav", woman, 8000)
    calls = {"path": tmp_path / "call.wav", "corpus": "calls"}
    tied = [replace(c, **calls) if c.gender == "female" else c for c in splits.train]
    cautions = [c for c in audit(replace(splits, train=tied)) if "female is tied" in c]
    assert ["from calls" in cautions[0], "at 8000 Hz" in cautions[1]] == [True, True]


def test_the_voice_space_tells_voices_apart_better_than_moments(first, woman, man):
    clips = [
        soxr.resample(x, RATE * s, RATE) for x in (woman, man) for s in np.linspace(0.8, 1.2, 26)
    ]
    space = np.load(io.BytesIO(fit_voice_space(first.heads.networks, first.bundle.tuning, clips)))
    hers, his = (
        pooling.block_means(_speech_rows(first.heads.networks, first.bundle.tuning, x)) @ space
        for x in (woman, man)
    )
    assert np.square(hers.mean(0) - his.mean(0)).sum() > 3 * hers.var(0).sum()
    assert fit_voice_space(first.heads.networks, first.bundle.tuning, clips[:5]) is None


def test_the_curves_show_learning(project):
    first, last = csv.DictReader((project / "model-training/curves.csv").read_text().splitlines())
    for name in ("gender", "age", "pooled"):
        assert float(last[f"loss {name}"]) < 0.8 * float(first[f"loss {name}"])
    assert (project / "model-training/curves.png").read_bytes().startswith(b"\x89PNG")


def test_an_interrupted_run_resumes_to_the_same_weights(project, tmp_path, monkeypatch):
    config = read_config(project / "tiny.toml")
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
        run.train(arguments[0], config.model_copy(update={"seed": 1}), *arguments[2:])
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


def test_training_pools_as_the_runtime_does():
    rng = np.random.default_rng(0)
    steps, embedding, logits = (
        rng.normal(size=(20, n)).astype("f4") for n in (mel.STEP_WIDTH, 8, 2)
    )
    ours = pooling.statistics(
        pooling.sum_blocks(steps, embedding, logits, 20, Tuning(0)).sums.sum(0)
    )
    tensors = (
        torch.from_numpy(array)[None].float() for array in (steps, embedding, logits[:, 0] > 0)
    )
    np.testing.assert_allclose(ours, network.pool(*tensors)[0], atol=1e-5)


def clip(speaker, gender="male", years=40, split=None):
    return Clip(Path("x"), speaker, gender, years and AgeRange(years, years + 1), split=split)


def test_splits_are_by_speaker():
    clips = [clip(str(index % 50)) for index in range(200)] + [clip("")] * 9
    train, dev, test = (Counter(c.speaker for c in part) for part in split_clips([clips], Config()))
    assert (len(train), len(dev), len(test), len(train + dev + test)) == (36, 10, 5, 51)
    assert train[""] == 9
    with pytest.raises(DataError, match="speaker a is in both train and test"):
        split_clips([[clip("a", split="train")], [clip("a", split="test")]], Config())


def test_a_prolific_speaker_does_not_dominate_and_blank_ones_are_not_one_person():
    weights = sampling_weights(
        [clip("a")] * 81 + [clip("b")] + [clip("")] * 81, np.full(163, 5), AgeGroups(), 0
    )
    assert weights[:81].sum() / weights[81] == pytest.approx(3)
    assert weights[82:].sum() > 10 * weights[:81].sum()


def test_a_wrong_setting_is_named(tmp_path):
    (tmp_path / "bad.toml").write_text("[loss]\nagee = 1")
    with pytest.raises(UsageError, match=r"loss\.agee"):
        read_config(tmp_path / "bad.toml")
    (tmp_path / "bad.toml").write_text("ages = {young = 18, old = 50}")
    with pytest.raises(UsageError, match="first years"):
        read_config(tmp_path / "bad.toml")


@pytest.mark.parametrize(
    ("version", "wanted"),
    [(1, [1.97, -2.08, -3.16, 2.23, -0.79, 1.08]), (2, [2.06, -2.28, -3.88, -1.58])],
)
def test_a_stored_checkpoint_still_gives_its_logits(woman, version, wanted):
    checkpoint = load_checkpoint(STORED / f"checkpoint-{version}.safetensors")
    logits = output_for(
        frames_of(woman), exporting.FloatBackend(checkpoint.model), Tuning(0)
    ).logits
    np.testing.assert_allclose(logits, wanted, atol=0.05)


def test_whisper_teaches_from_a_clip_of_its_own_length(woman, tmp_path):
    model, samples = write_whisper(tmp_path), np.resize(woman, 30 * RATE)
    teacher = load_teacher(str(tmp_path), CPU, depth=2)
    log_mel = transformers.WhisperFeatureExtractor()(
        0.1 * mel.standardise(samples), sampling_rate=RATE, return_tensors="pt"
    ).input_features
    wanted = model.encoder(log_mel, output_hidden_states=True).hidden_states[2][0].detach()
    torch.testing.assert_close(teacher.states(samples)[2], wanted)
    assert teacher.states(woman[:RATE]).shape == (3, 50, 16)


def test_a_teacher_that_changes_under_its_name_gets_another_cache(tmp_path):
    model = write_whisper(tmp_path / "w")
    before = TeacherStates(str(tmp_path / "w"), (1,), tmp_path, CPU).folder
    model.encoder.conv1.bias.data += 1
    model.save_pretrained(tmp_path / "w")
    assert TeacherStates(str(tmp_path / "w"), (1,), tmp_path, CPU).folder != before


def test_a_cache_key_follows_the_code_that_a_module_imports(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "voicenet_outer.py").write_text("def f():\n    from voicenet_inner import GAIN")
    keys = []
    for code in ("GAIN = 1", "GAIN = 1  # a comment", "GAIN = 2"):
        (tmp_path / "voicenet_inner.py").write_text(code)
        importlib.invalidate_caches()
        keys.append(cache.code_digest.__wrapped__("voicenet_outer"))
    assert keys[0] == keys[1] != keys[2]


def test_packed_arrays_stay_on_disk_and_can_be_sent_to_a_worker(tmp_path):
    arrays = [np.full((rows, 80), rows) for rows in (2000, 0, 3)]
    packed = cache.Packed(tmp_path / "rows.f16", 80, arrays)
    assert packed[0].shape == (2000, 80)
    sent = pickle.dumps(packed)
    assert len(sent) < 1000
    again = cache.Packed(tmp_path / "rows.f16", 80, (1 / 0 for _ in range(1)))
    for each in (pickle.loads(sent), again):
        assert [each[n].tolist() for n in range(3)] == [array.tolist() for array in arrays]


def test_a_further_manifest_moves_no_speaker_of_the_first():
    one, two = ([clip(f"{name}{n}") for n in range(40)] for name in "ba")
    alone, together = (split_clips(some, Config()) for some in ([one], [one, two + one[:9]]))
    assert [{*part} & {*one} for part in together] == [{*part} for part in alone]
    assert all({*part} & {*two} for part in together)


def test_partial_labels_say_only_what_is_known():
    def targets(*facts):
        return targets_of(clip("a", *facts), AgeGroups(), unknown_is_not_child=True)

    np.testing.assert_allclose([*vars(targets(None, None)).values()][:3], [np.nan, 0, np.nan])
    np.testing.assert_allclose(
        [*vars(targets("male", 6)).values()][:3], [np.nan, 1, np.nan], atol=0.01
    )
    assert targets("female", 20).years < 0 < targets("female", 55).years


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


def test_the_shipped_checkpoint_config_and_bundle_belong_together(shipped, woman):
    checkpoint = load_checkpoint(DEFAULT_CHECKPOINT)
    start = fine_tuning_config("default").model_copy(update={"start": checkpoint.config.start})
    assert checkpoint.config == read_config(DEFAULT_CHECKPOINT.with_suffix(".toml"), start)
    assert checkpoint.bundles["own"].describe() == shipped.bundle.describe()
    exact, own = (
        output_for(frames_of(woman), networks, shipped.bundle.tuning).logits
        for networks in (exporting.FloatBackend(checkpoint.model), shipped.heads.networks)
    )
    np.testing.assert_allclose(exact, own, atol=0.25)
