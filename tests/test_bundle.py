import json
import shutil

import pytest
from media import LOGIC_MODEL, STORED

from voicenet_edge import BundleError, VoiceNet
from voicenet_edge.samples import MAN, WOMAN


@pytest.fixture
def bundle(tmp_path):
    return shutil.copytree(LOGIC_MODEL, tmp_path / "bundle")


@pytest.mark.parametrize("name", ["encoder.onnx", "classifier.onnx", "bundle.json"])
def test_a_damaged_or_missing_file_is_named(bundle, name):
    (bundle / name).write_bytes((bundle / name).read_bytes()[:-9])
    with pytest.raises(BundleError, match=f"{name} is damaged"):
        VoiceNet(bundle)
    (bundle / name).unlink()
    with pytest.raises(BundleError, match=f"{name}: No such file"):
        VoiceNet(bundle)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda d: d.update(format_version=99), "format version 99, newer"),
        (lambda d: d.update(kind="other"), "kind"),
        (lambda d: d["features"].update(mel_bands=64), "other features"),
        (lambda d: d.pop("age"), "lacks 'age'"),
        (lambda d: d["age"].update(threshold=7), "damaged"),
        (lambda d: d["gender"]["calibration"]["onnx"]["bias"].pop(), "damaged"),
        (lambda d: d.update(speech_evidence=None), "damaged"),
    ],
)
def test_a_description_that_we_cannot_follow_is_refused(bundle, change, cause):
    description = json.loads((bundle / "bundle.json").read_text())
    change(description)
    (bundle / "bundle.json").write_text(json.dumps(description))
    with pytest.raises(BundleError, match=f"bundle.json.*{cause}"):
        VoiceNet(bundle)


@pytest.mark.parametrize("backend", ["onnx", "tflite"])
def test_a_stored_bundle_of_version_1_still_gives_its_answers(backend):
    net = VoiceNet(LOGIC_MODEL, backend=backend)
    results = [net.classify(sample) for sample in (WOMAN, MAN)]
    assert [(r.gender.label, r.age.label) for r in results] == [
        ("female", "young"),
        ("male", "senior"),
    ]


@pytest.mark.parametrize("backend", ["onnx", "tflite"])
def test_a_stored_bundle_of_version_2_still_gives_its_answers(backend):
    net = VoiceNet(STORED / "bundle-2", backend=backend)
    hers, his = (net.classify(sample) for sample in (WOMAN, MAN))
    assert (hers.gender.label, hers.age.label) == ("female", "young")
    assert (his.gender.label, his.age.label) == ("male", "senior")
    assert [hers.age.years, his.age.low, his.age.years] == pytest.approx([19, 52, 69], abs=1)
