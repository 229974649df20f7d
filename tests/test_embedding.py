"""Inside other applications and on other systems: frozen, without PyAV, over MQTT, near swap."""

import json
import os
import re
import resource
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from media import LOGIC_MODEL, VOICENET, Pipe, assert_same_answer, encoded, with_model, written
from serving import Server
from virtual_microphone import wait_until

from voicenet_edge import AudioError, privacy
from voicenet_edge.audio import ffmpeg, files
from voicenet_edge.bench import diagnosis
from voicenet_edge.cli.extras import extra_for
from voicenet_edge.samples import WOMAN

ROOT = Path(__file__).parents[1]
PROGRAM = """
import sys
from voicenet_edge import VoiceNet
from voicenet_edge.samples import MAN
print("started", flush=True)
net = VoiceNet()
print(net.classify(MAN).gender.label, "av" in sys.modules)
with net.listen() as events:
    print("listening", flush=True)
    print(next(event for event in events if event.event == "final").gender.label)
"""


def test_a_frozen_program_without_pyav_classifies_and_listens(microphone, tmp_path):
    (tmp_path / "app.py").write_text(PROGRAM)
    # PyInstaller cannot follow the import hook of an editable install.
    paths = [f"--paths={folder}" for folder in (ROOT, ROOT / "models")]
    # onnxruntime would bring torch along, wherever that is installed.
    left_out = [f"--exclude-module={name}" for name in ("av", "torch")]
    freeze = [sys.executable, "-m", "PyInstaller", *left_out, *paths, "app.py"]
    subprocess.run(freeze, cwd=tmp_path, check=True, capture_output=True)
    with subprocess.Popen(tmp_path / "dist/app/app", stdout=subprocess.PIPE, text=True) as app:
        lines = [app.stdout.readline().strip() for _ in range(3)]
        assert lines == ["started", "male False", "listening"]
        microphone.play(WOMAN)
        assert app.communicate(timeout=30)[0] == "female\n"


@pytest.fixture
def without_pyav(monkeypatch):
    def leave_out():
        monkeypatch.setitem(sys.modules, "av", None)
        for module in (ffmpeg, files):
            monkeypatch.setattr(module, "has_ffmpeg", lambda: False)

    return leave_out


@pytest.mark.parametrize(
    ("kind", "subtype", "channels"),
    [("WAV", "PCM_24", 2), ("WAV", "IMA_ADPCM", 1), ("FLAC", None, 6), ("MP3", None, 2),
     ("OGG", "VORBIS", 1), ("OGG", "OPUS", 1), ("AIFF", None, 1), ("CAF", None, 1),
     ("W64", "DOUBLE", 2), ("AU", None, 1)],
)  # fmt: skip
def test_what_libsndfile_reads_needs_no_pyav(first, woman, without_pyav, kind, subtype, channels):
    content = written(np.tile(woman[:, None], channels), kind=kind, subtype=subtype)
    wanted = first.classify(content)
    without_pyav()
    for source in (content, Pipe(content)):
        result = first.classify(source)
        assert_same_answer(result, wanted)
        assert result.warnings == ()


def test_without_pyav_other_formats_and_cut_files_say_so(net, woman, without_pyav):
    content, flac = encoded(woman, "ipod", "aac"), written(woman, kind="FLAC")
    without_pyav()
    with pytest.raises(AudioError, match=r"PyAV.* is not installed"):
        net.classify(content)
    assert net.classify(flac[: len(flac) * 9 // 10]).warnings == ("truncated",)


def test_a_refused_origin_is_told_what_to_allow():
    with Server("--no-microphone", "--allow-origin", "app://kiosk") as server:
        answers = {
            origin: server.get("/healthz", headers={"Origin": origin})
            for origin in ("app://kiosk", "app://other", "null", "file://")
        }
        with server.socket("/v1/view", origin="app://kiosk") as view:
            assert json.loads(view.recv())["state"] == "off"
    assert answers.pop("app://kiosk").headers["access-control-allow-origin"] == "app://kiosk"
    assert "--allow-origin app://other" in answers["app://other"].text
    assert all("--allow-origin app://" in answer.text for answer in answers.values())


def test_the_mqtt_recipe_publishes_a_visit(needs, microphone, tmp_path):
    needs("mosquitto_pub", paths=[broker_path := Path("/usr/sbin/mosquitto")])
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (settings := tmp_path / "conf").write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\n")
    recipe = re.search(r".*mosquitto_pub.*", (ROOT / "docs/other-platforms.md").read_text())[0]
    listen = " ".join(map(str, [*VOICENET, *with_model("listen", "--seconds", 6)]))
    recipe = recipe.replace("voicenet listen", listen).replace("localhost", f"127.0.0.1 -p {port}")
    take = ["mosquitto_sub", "-h", "127.0.0.1", "-p", str(port), "-t", "#", "-C", "1", "-W", "40"]
    with subprocess.Popen([broker_path, "-c", settings], stderr=subprocess.PIPE) as broker:
        try:
            wait_until(lambda: b"running" in broker.stderr.readline())
            with (
                subprocess.Popen(take, stdout=subprocess.PIPE) as subscriber,
                subprocess.Popen(recipe, shell=True, stderr=subprocess.PIPE) as publisher,
            ):
                assert b"listening" in publisher.stderr.readline()
                microphone.play(WOMAN)
                event = json.load(subscriber.stdout)
        finally:
            broker.terminate()
    assert (event["event"], event["gender"]["label"]) == ("visit", "female")


def test_redirected_output_is_utf_8_whatever_the_locale(tmp_path):
    (tmp_path / "Zoë 声.flac").write_bytes(WOMAN.read_bytes())
    command = [*VOICENET, "classify", "--model", LOGIC_MODEL, tmp_path, "--format", "csv"]
    output = subprocess.check_output(command, env={**os.environ, "PYTHONIOENCODING": "cp1252"})
    assert "Zoë 声" in output.decode()


@pytest.mark.parametrize(
    ("module", "command", "extra"),
    [("opendp", "serve", "serve"), ("msgspec", "export", "train"), ("scipy", "train", "train"),
     ("matplotlib", "segment", "report"), ("onnxruntime", "serve", None),
     ("pyroomacoustics.random", "evaluate", None), ("torch", "classify", None)],
)  # fmt: skip
def test_only_an_extras_own_module_is_blamed_on_it(module, command, extra):
    assert extra_for(module, command) == extra


def test_doctor_says_when_audio_could_reach_swap(monkeypatch, tmp_path):
    monkeypatch.setattr(diagnosis, "keep_out_of_swap", lambda: False)
    monkeypatch.setattr(diagnosis, "SWAPS", swaps := tmp_path / "swaps")
    swaps.write_text("Filename Type\n")
    assert diagnosis.swap()[0]
    swaps.write_text("Filename Type\n/var/swap file\n")
    is_safe, reason = diagnosis.swap()
    assert (is_safe, "LimitMEMLOCK=infinity" in reason) == (False, True)


def test_memory_is_locked_only_where_that_has_no_limit():
    program = f"""
from {privacy.__name__} import keep_out_of_swap
print(keep_out_of_swap(), open("/proc/self/status").read().split("VmLck:")[1].split()[0] != "0")
import resource
print(resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] == {resource.RLIM_INFINITY})
"""
    said = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert len(set(said)) == 1
