import gc
import logging
import os
import re
import subprocess
import sys
import types
from dataclasses import replace

import numpy as np
import pytest
from media import RATE, VOICENET, encoded, json_lines, silence, with_model

from voicenet_edge import AudioError
from voicenet_edge.features import mel
from voicenet_edge.samples import WOMAN

# A network socket, or any call that creates or changes a file.
FORBIDDEN = re.compile(
    r"socket\(AF_(?!UNIX)|O_WRONLY|O_RDWR|O_CREAT|"
    r"^\d+ +(creat|mkdir|mknod|rename|link|symlink|unlink|truncate)"
)
READ_ONLY = 'for m in / "$(stat -c %m "$HOME")"; do mount -o remount,bind,ro "$m"; done'


@pytest.fixture
def traced(needs, tmp_path):
    """Runs a command with no network, an empty environment and a read-only disk and home."""
    needs("strace", "unshare")
    if subprocess.run(["unshare", "-rnm", "true"], check=False).returncode:
        pytest.skip("needs user namespaces")

    def start(command, **environment):
        script = f'set -e; {READ_ONLY}; test ! -w "$HOME"; test ! -w /; exec "$@"'
        strace = ["strace", "-f", "-qq", "-o", "/dev/stderr", "-e", "trace=%file,socket"]
        return subprocess.Popen(
            ["unshare", "-rnm", "sh", "-c", script, "sh", *strace, *map(str, command)],
            env={
                "PATH": os.defpath,
                "HOME": str(tmp_path),
                "PYTHONDONTWRITEBYTECODE": "1",
                **environment,
            },
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    return start


def offences(trace):
    assert "execve" in trace, trace
    return [line for line in trace.splitlines() if FORBIDDEN.search(line) and '"/dev/' not in line]


def test_the_trace_sees_a_socket_and_a_write(traced):
    program = "import socket; socket.socket(); open('kept.wav', 'w')"
    trace = traced([sys.executable, "-c", program]).communicate(timeout=60)[1]
    assert len(offences(trace)) == 2
    assert "Read-only file system" in trace


def test_classifying_opens_no_socket_and_writes_no_file(traced, woman, tmp_path):
    (tmp_path / "clip.m4a").write_bytes(encoded(woman, "ipod", "aac"))
    command = [
        *VOICENET,
        *with_model("classify", WOMAN, tmp_path / "clip.m4a", "--format", "jsonl"),
    ]
    output, trace = traced(command).communicate(timeout=120)
    assert [row["gender"]["label"] for row in json_lines(output)] == ["female", "female"]
    assert offences(trace) == []


def test_listening_opens_no_socket_and_writes_no_file(traced, microphone, woman, tmp_path):
    (tmp_path / "long.wav").write_bytes(encoded(np.tile(woman, 8), "wav", "pcm_s16le", RATE))
    microphone.play(tmp_path / "long.wav")
    command = [*VOICENET, *with_model("listen", "--seconds", 3, "--format", "jsonl")]
    output, trace = traced(command, **microphone.environment).communicate(timeout=120)
    assert json_lines(output)[-1]["event"] == "final"
    # PulseAudio's client library makes sure of its own settings folder and its access cookie.
    assert [line for line in offences(trace) if not re.search(r'/pulse(/cookie)?"', line)] == []


def held_arrays(stream):
    """Every array that the stream reaches, less the model's and the filter bank's own."""
    constants = stream._decider, stream._decider.networks, mel.analysis(RATE)
    found, seen, waiting = [], set(map(id, constants)), [stream]
    while waiting:
        item = waiting.pop()
        if id(item) not in seen and not isinstance(item, type | types.ModuleType):
            seen.add(id(item))
            if isinstance(item, np.ndarray):
                found.append(item)
            waiting += gc.get_referents(item)
    return found


@pytest.mark.parametrize("size", [100, 1600, 3199, 50_000])
def test_at_most_a_quarter_second_of_audio_is_held(net, size):
    # Each sample is a distinct large number, which nothing derived from it could be mistaken for.
    samples = 4e6 + np.random.default_rng(0).permutation(100_000).astype(np.float32)
    with net.stream(RATE) as stream:
        for start in range(0, 50_000, size):
            stream.feed(samples[start : start + size])
        arrays = [a for a in held_arrays(stream) if a.size > 100]
        held = np.flatnonzero(np.isin(samples, np.concatenate([a.ravel() for a in arrays])))
        assert 0 < stream.position * RATE - held.min() <= 0.25 * RATE


def test_closing_zeroes_the_buffers(net, woman):
    with net.stream(RATE) as stream:
        stream.feed(woman[: 2 * RATE + 1000])
        arrays = held_arrays(stream)
        assert sum(array.any() for array in arrays) > 3
    assert not any(array.any() for array in arrays + held_arrays(stream))


def test_nothing_of_a_speaker_is_left_when_the_utterance_ends(net, woman):
    with net.stream(RATE) as stream:
        stream.feed(woman[: 2 * RATE])
        assert any(
            stream.feed(silence(0.2))[-1:] and stream._utterance.sums.size == 0 for _ in range(8)
        )
        assert not any(array.any() for array in held_arrays(stream))


def test_an_earlier_speaker_leaves_no_mark_on_the_next(net, woman, man):
    def last_event(first):
        with net.stream(RATE) as stream:
            stream.feed(np.r_[first[: 2 * RATE], silence(3), man[: 2 * RATE]])
            return replace(stream.flush()[-1], source=None)

    assert last_event(woman) == last_event(100 * man)


def test_what_callers_see_holds_no_samples(net, woman, caplog):
    caplog.set_level(logging.DEBUG)
    with net.stream(RATE) as stream:
        seen = [net, stream, net.classify(woman, RATE), *stream.feed(woman)]
    for bad in (np.r_[woman, np.nan], woman.tobytes(), [*woman.tolist()[:999], "x"]):
        with pytest.raises(AudioError) as error:
            net.classify(bad, RATE)
        seen.append(error.value)
    assert all(len(repr(item)) < 600 and "array(" not in repr(item) for item in seen)
    assert set(seen[3].to_dict()) == {
        *("source", "channel", "status", "duration", "speech_seconds", "gender", "age", "warnings"),
        *("event", "start", "end", "at"),
    }
    assert not [record for record in caplog.records if record.name.startswith("voicenet")]


def python(program):
    environment = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
    command = [sys.executable, "-c", program]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)


@pytest.mark.skipif(sys.platform != "linux", reason="asks the Linux kernel")
def test_the_commands_turn_core_dumps_off():
    done = python(
        "import ctypes, resource; from voicenet_edge.cli import main; main(['classify']);"
        "print(resource.getrlimit(resource.RLIMIT_CORE), ctypes.CDLL(None).prctl(3, 0, 0, 0, 0))"
    )
    assert done.stdout == "(0, 0) 0\n"


def test_a_host_that_imported_onnxruntime_first_is_told():
    pretend = "import sys; sys.modules['onnxruntime'] = sys; "  # the real one would report home
    assert "telemetry may be on" in python(pretend + "import voicenet_edge").stderr
    assert python("import voicenet_edge, onnxruntime").stderr == ""


def test_the_runtime_loads_no_training_library():
    done = python(
        "import sys; from voicenet_edge.cli import main; main(['classify', '--samples']);"
        "print({'torch', 'transformers', 'librosa', 'scipy', 'sounddevice'} & set(sys.modules))"
    )
    assert done.stdout.endswith("set()\n")
