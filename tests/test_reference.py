"""Reference bundles. Exporting one needs the extra `reference`: `.ci/check-reference` runs that."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import soxr
from media import RATE, silence, voicenet

from voicenet_edge import AudioError, UsageError, VoiceNet
from voicenet_edge.cli import main
from voicenet_edge.samples import MAN, WOMAN

STORED = Path(__file__).parent / "stored" / "reference-1"


@pytest.fixture(scope="module")
def reference():
    return VoiceNet(STORED)


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_reference_bundle_still_gives_its_answers(version):
    reference = VoiceNet(STORED.with_name(f"reference-{version}"))
    results = [pickle.loads(pickle.dumps(reference)).classify(sample) for sample in (WOMAN, MAN)]
    assert [result.gender.likeliest for result in results] == ["female", "male"]
    assert results[1].age.probabilities == pytest.approx(
        {"young": 6.2e-4, "adult": 4.1e-5, "senior": 1}, rel=0.25
    )


def test_gain_rate_and_silence_around_the_voice_do_not_matter(reference, man):
    changed = soxr.resample(np.concatenate([silence(9), man / 50, silence(9)]), RATE, 48000)
    clean, result = reference.classify(man, RATE), reference.classify(changed, 48000)
    assert result.gender.probabilities == pytest.approx(clean.gender.probabilities, abs=0.03)


def test_silence_and_mixed_voices_get_no_label(reference, woman, man):
    assert reference.classify(silence(3), RATE).status == "no_speech"
    mixed = reference.classify(np.concatenate([woman, man]), RATE)
    assert (mixed.warnings, mixed.gender.label) == (("mixed",), None)


def test_it_refuses_streams_and_long_audio(reference):
    for call in (reference.listen, lambda: reference.stream(RATE), lambda: reference.segment(MAN)):
        with pytest.raises(UsageError, match="reference bundle"):
            call()
    with pytest.raises(AudioError, match="60 s"):
        reference.classify(silence(61), RATE)
    assert "male" in voicenet("classify", MAN, "--model", STORED).stdout


def test_training_and_export(woman, man, tmp_path):
    pytest.importorskip("optimum.onnxruntime", reason="needs the extra reference")
    from corpus import write_corpus

    from voicenet_edge.pipeline.reference import Networks
    from voicenet_training.paper import dataset

    write_corpus(tmp_path, woman, man)
    out, teacher = tmp_path / "model", str(tmp_path / "teacher")
    assert (
        main(["train", str(tmp_path), "--reference", "--teacher", teacher, "--out", str(out)]) == 0
    )
    description = json.loads((out / "bundle.json").read_text())
    assert (description["kind"], description["provenance"]["precision"]) == ("reference", "int8")
    net = VoiceNet(out)
    learnt = [
        net.classify(tmp_path / f"{name}4.wav").gender.likeliest for name in ("female", "male")
    ]
    assert learnt == ["female", "male"]
    assert not any(str(tmp_path).encode() in path.read_bytes() for path in out.iterdir())

    clips = [dataset.Clip(MAN, "him")]
    records = dataset.extract(clips, dataset.TeacherConfig(name=teacher), tmp_path)
    networks = Networks(*(net.bundle.read(f"{n}.onnx") for n in ("encoder", "classifier")), 1)
    trained_on = dataset.Dataset(clips, records).inputs("hybrid")[0]
    np.testing.assert_allclose(networks.fuse(man), trained_on, atol=0.02, rtol=0.002)
