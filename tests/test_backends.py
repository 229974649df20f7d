import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from media import LOGIC_MODEL, RATE, assert_same_answer, voicenet

from voicenet_edge import UsageError, VoiceNet
from voicenet_edge.bench import measure
from voicenet_edge.model.backends import tflite


@pytest.fixture(scope="module")
def lite():
    return VoiceNet(LOGIC_MODEL, backend="tflite")


@pytest.mark.parametrize("seconds", [2, 2.9, 7])
def test_the_backends_agree(net, lite, woman, man, seconds):
    for samples in (woman[: int(seconds * RATE)], man[: int(seconds * RATE)]):
        assert_same_answer(lite.classify(samples, RATE), net.classify(samples, RATE), age=0.1)


def test_tflite_streams_alike_in_any_chunks_and_threads(lite, woman):
    def events(pieces):
        with lite.stream(RATE) as stream:
            fed = [event for part in np.array_split(woman, pieces) for event in stream.feed(part)]
            return fed + stream.flush()

    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(events, [1, 7, 100, 999])
    assert first[-1].gender.label == "female"
    assert others == [first] * 3


def test_tflite_never_imports_onnxruntime():
    program = (
        "import sys; sys.modules['onnxruntime'] = None; from voicenet_edge.cli import main;"
        "sys.exit(main(['classify', '--samples', '--backend', 'tflite']))"
    )
    assert b"female" in subprocess.check_output([sys.executable, "-c", program])


def test_a_missing_runtime_gives_the_install_command(monkeypatch):
    monkeypatch.setattr(tflite, "find_spec", lambda _: None)
    with pytest.raises(UsageError, match="pip install"):
        VoiceNet(LOGIC_MODEL, backend="tflite")


def test_latencies_are_percentiles_in_milliseconds_after_a_warm_up(monkeypatch):
    clock = SimpleNamespace(now=0.0, perf_counter=lambda: clock.now)
    monkeypatch.setattr(measure, "time", clock)
    milliseconds = iter([5000, *range(101)])

    def job():
        clock.now += next(milliseconds) / 1000

    figures = {"p50_ms": 50, "p95_ms": 95, "p99_ms": 99, "real_time_factor": 0.025}
    assert measure._percentiles(job, 101, audio_seconds=2) == figures


def test_bench_reports_each_backend(tmp_path):
    brief = ("bench", "--runs", 3, "--seconds", 0.1)
    report = json.loads(voicenet(*brief, "--format", "json", "--plot", tmp_path / "b.png").stdout)
    assert [(row["backend"], row["precision"]) for row in report["backends"]] == [
        ("onnx", "int8"),
        ("tflite", "int8"),
    ]
    for row in report["backends"]:
        assert list(row["latency"]) == ["1 s clip", "3 s clip", "10 s clip", "100 ms chunk"]
        assert list(row["stages_ms"]) == ["decode", "features", "encoder", "pooling", "classifier"]
        assert row["peak_memory_mb"] > 20
    assert (tmp_path / "b.png").read_bytes().startswith(b"\x89PNG")
    assert "cold start" in voicenet(*brief, "--backend", "onnx").stdout
