"""Teachers, checkpoints, and the parts of training that need no run."""

import io
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import soxr
import torch
import transformers
from corpus import write_whisper
from media import RATE, STORED

from voicenet_edge import UsageError
from voicenet_edge.features import mel
from voicenet_edge.features.framer import frames_of
from voicenet_edge.model.bundle import Tuning
from voicenet_edge.pipeline import pooling
from voicenet_edge.samples import WOMAN
from voicenet_export import export as exporting
from voicenet_export.calibration.outputs import output_for
from voicenet_export.voice_space import _speech_rows, fit_voice_space
from voicenet_models import DEFAULT_CHECKPOINT
from voicenet_training.checkpoint import load_checkpoint
from voicenet_training.config import changed, read_config
from voicenet_training.fine_tuning import fine_tuning_config
from voicenet_training.model import network
from voicenet_training.teachers.teacher import TeacherStates, load_teacher

CPU = torch.device("cpu")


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


def test_a_checkpoint_keeps_a_setting_without_limit(tmp_path):
    start = load_checkpoint(DEFAULT_CHECKPOINT)
    config = changed(start.config, {"export": {"tuning": {"loudest_other": np.inf}}})
    replace(start, config=config).save(tmp_path / "c.safetensors")
    assert load_checkpoint(tmp_path / "c.safetensors").config == config


def test_the_shipped_checkpoint_config_and_bundle_belong_together(shipped, woman):
    checkpoint = load_checkpoint(DEFAULT_CHECKPOINT)
    start = changed(fine_tuning_config("default"), {"start": checkpoint.config.start})
    assert checkpoint.config == read_config(DEFAULT_CHECKPOINT.with_suffix(".toml"), start)
    assert checkpoint.bundles["own"].describe() == shipped.bundle.describe()
    exact, own = (
        output_for(frames_of(woman), networks, shipped.bundle.tuning).logits
        for networks in (exporting.FloatBackend(checkpoint.model), shipped.heads.networks)
    )
    np.testing.assert_allclose(exact, own, atol=0.25)
