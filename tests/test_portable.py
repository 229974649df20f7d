"""The one-file models, in Python, in Node.js and in the example page."""

import json
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
import soundfile
from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.tools import flatbuffer_utils
from media import LOGIC_MODEL, RATE, silence, voicenet
from playwright.sync_api import expect
from serving import chromium, static_site

from voicenet_edge import BundleError, portable
from voicenet_edge.model.backends.onnx import open_session
from voicenet_models import DEFAULT_BUNDLE

EXAMPLE = Path(__file__).parents[1] / "examples" / "browser"


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site") / "model"
    assert voicenet("portable", "--out", folder, "--model", DEFAULT_BUNDLE).returncode == 0
    return folder


def runner_of(name, content):
    if name == portable.ONNX_FILE:
        session = open_session(content, 1)
        return lambda audio: session.run(portable.OUTPUTS, {"audio": audio[None]})
    runner = Interpreter(model_content=content).get_signature_runner()

    def run(audio):
        padded = np.pad(audio, (0, 30 * RATE - len(audio)))[None]
        answer = runner(audio=padded, samples=np.array([len(audio)], np.int32))
        return [answer[output] for output in portable.OUTPUTS]

    return run


@pytest.fixture(scope="module", params=[portable.ONNX_FILE, portable.TFLITE_FILE])
def run(request, kit):
    assert (kit / request.param).stat().st_size <= 4e6
    return runner_of(request.param, (kit / request.param).read_bytes())


def test_they_give_the_librarys_answers_at_any_length(run, shipped, woman, man):
    for audio in (
        woman[9000:20001],
        man / 100,
        np.r_[silence(3), woman],
        np.resize(man, 30 * RATE),
    ):
        wanted, (gender, age, years, seconds) = shipped.classify(audio, RATE), run(audio)
        assert gender[0] == pytest.approx([*wanted.gender.probabilities.values()], abs=0.03)
        assert age[0] == pytest.approx([*wanted.age.probabilities.values()], abs=0.05)
        assert years[0] == pytest.approx([wanted.age.low, wanted.age.years, wanted.age.high], abs=2)
        assert seconds == pytest.approx([wanted.speech_seconds], abs=0.1, rel=0.02)


def test_without_speech_they_say_so_and_give_the_priors(run, shipped):
    for audio in (silence(0.3), np.random.default_rng(0).normal(0, 0.1, 4 * RATE).astype("f4")):
        gender, age, _, seconds = run(audio)
        assert (seconds.tolist(), gender.tolist()) == ([0], [[0.5, 0.5]])
        assert age[0] == pytest.approx([*shipped.priors["age"].values()], abs=1e-4)


def test_the_vectors_hold(run, kit):
    for name, wanted in json.loads((kit / "vectors.json").read_text()).items():
        gender, _, years, _ = run(np.fromfile(kit / name, "<f4"))
        assert gender[0] == pytest.approx(wanted["gender"], abs=0.01)
        assert years[0] == pytest.approx(wanted["years"], abs=1)


def test_they_describe_themselves_in_standard_operators(kit, shipped):
    facts = json.loads((kit / "voicenet.json").read_text())
    assert (facts["thresholds"], "Apache" in facts["licence"]) == (shipped.thresholds, True)
    network = onnx.load(kit / portable.ONNX_FILE)
    assert {node.domain for node in network.graph.node} == {""}
    assert json.loads(network.metadata_props[0].value) == facts
    lite = flatbuffer_utils.read_model(str(kit / portable.TFLITE_FILE))
    assert not any(operator.customCode for operator in lite.operatorCodes)
    assert json.loads(bytes(lite.buffers[lite.metadata[-1].buffer].data)) == facts


def test_a_new_calibration_reaches_both_files(shipped, woman):
    before = shipped.bundle
    flat = {"onnx": np.zeros_like(before.gender.calibration["onnx"]).tolist()}
    after = replace(before, gender=replace(before.gender, calibration=flat))
    files = portable.recalibrated(before, after)
    assert [runner_of(*file)(woman)[0].tolist() for file in files.items()] == [[[0.5, 0.5]]] * 2
    with pytest.raises(BundleError, match="another bundle"):
        portable.stored_files(after)


def test_the_command_overwrites_nothing_and_names_what_an_old_bundle_needs(tmp_path):
    assert (
        "voicenet export" in voicenet("portable", "--out", tmp_path, "--model", LOGIC_MODEL).stderr
    )
    (tmp_path / "README.md").write_text("mine")
    done = voicenet("portable", "--out", tmp_path, "--model", DEFAULT_BUNDLE)
    assert (done.returncode, [path.name for path in tmp_path.iterdir()]) == (2, ["README.md"])


@pytest.fixture(scope="module")
def site(kit, needs):
    needs("node", "chromium", paths=[EXAMPLE / "node_modules"])
    for file in filter(Path.is_file, EXAMPLE.iterdir()):
        shutil.copy(file, kit.parent)
    (kit.parent / "node_modules").symlink_to(EXAMPLE / "node_modules")
    return kit.parent


def test_the_readmes_javascript_runs(site, kit):
    (kit / "try.mjs").write_text(
        re.search(r"```js\n(.*?)```", (kit / "README.md").read_text(), re.S)[1]
    )
    said = subprocess.check_output(["node", "try.mjs"], cwd=kit, text=True)
    wanted = json.loads((kit / "vectors.json").read_text())["woman.f32"]["gender"][0]
    assert float(re.match(r"female ([\d.]+)", said)[1]) == pytest.approx(wanted, abs=0.01)


def test_the_example_page_hears_a_microphone_and_asks_for_nothing_more(site, woman, man):
    soundfile.write(played := site / "played.wav", np.r_[woman, silence(5), man], RATE)
    fake = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    with chromium(*fake, f"--use-file-for-fake-audio-capture={played}") as browser:
        with static_site(site) as port:
            page = browser.new_page()
            page.goto(f"http://127.0.0.1:{port}/")
            answer, requests = expect(page.get_by_role("status")), []
            answer.to_have_text("Not listening")
        page.on("request", lambda request: requests.append(request.url))
        page.get_by_role("button", name="Listen").click()
        for text in (r"Sounds female, about \d+ \(\d+ to \d+\)", "Say a sentence", "Sounds male"):
            answer.to_have_text(re.compile(text), timeout=40_000)
        page.get_by_role("button", name="Stop").click()
        answer.to_have_text("Not listening")
    assert not requests
