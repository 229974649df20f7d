import csv
import io
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from media import RATE, VOICENET, encoded, json_lines, voicenet, with_model, written

from voicenet_edge.samples import MAN, WOMAN
from voicenet_models import FIRST_BUNDLE


def test_the_readme_command():
    done = voicenet("classify", "--samples", model=None)
    assert [line.split()[0] for line in done.stdout.splitlines()] == ["gender", "female", "male"]
    assert (done.returncode, done.stderr) == (0, "")


def test_the_example():
    example = Path(__file__).parents[1] / "examples" / "classify_file.py"
    assert subprocess.check_output([sys.executable, example], text=True).startswith(
        "gender: female"
    )


def test_a_bad_file_gets_a_line_and_the_rest_their_results(net, tmp_path):
    (tmp_path / "empty.wav").touch()
    done = voicenet("classify", WOMAN, tmp_path / "empty.wav", MAN, "--format", "jsonl")
    rows = json_lines(done.stdout)
    assert [row["status"] for row in rows] == ["ok", "error", "ok"]
    assert rows[0] == net.classify(WOMAN).to_dict()
    assert (done.returncode, done.stderr) == (1, f"voicenet: {rows[1]['error']}\n")


def test_folders_are_walked_in_order(tmp_path):
    (tmp_path / "b").mkdir()
    for name in ("c.FLAC", "b/no extension", "a é.wav", "._a.wav", "notes.txt"):
        shutil.copy(WOMAN, tmp_path / name)
    (tmp_path / "b/loop").symlink_to(tmp_path)
    done = voicenet("classify", ".", "--format", "jsonl", cwd=tmp_path)
    assert [row["source"] for row in json_lines(done.stdout)] == [
        "a é.wav",
        "b/no extension",
        "c.FLAC",
    ]
    assert (done.returncode, "passed over 2" in done.stderr) == (0, True)


def test_a_browser_recording_through_a_pipe(woman):
    content = encoded(woman, "webm", "libopus", live=True)
    (row,) = json_lines(voicenet("classify", "-", "--format", "jsonl", stdin=content).stdout)
    assert (row["source"], row["gender"]["label"]) == ("-", "female")


def test_file_names_stay_text(tmp_path):
    names = ["=1+1.flac", "a\x1b[2J\nb.flac", os.fsdecode(b"\xff.flac")]
    for name in names:
        shutil.copy(WOMAN, tmp_path / name)
    done = voicenet("classify", *names, "--format", "csv", cwd=tmp_path)
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    assert [row["gender_label"] for row in rows] == ["female"] * 3
    assert rows[0]["source"] == "'=1+1.flac"
    assert float(rows[0]["gender_female"]) == float(rows[0]["gender_confidence"])
    table = voicenet("classify", *names, cwd=tmp_path).stdout
    assert ("\x1b" in table, len(table.splitlines())) == (False, 4)


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "classify",
        "classify x --format xml",
        "classify x --model nowhere",
        "classify x --backend cuda",
        "listen --stdin",
        "listen --stdin --rate 16",
        "listen --stdin --rate 16000 --channels 0",
        "listen --seconds -1",
    ],
)
def test_a_wrong_call_exits_with_2(arguments):
    done = voicenet(*arguments.split())
    assert (done.returncode, done.stdout, bool(done.stderr)) == (2, "", True)


def test_raw_pcm_gives_the_librarys_events(first, man):
    samples = (np.c_[man, man] * 32768).astype("<i2")
    options = ["listen", "--stdin", "--rate", RATE, "--channels", 2, "--format", "jsonl"]
    options += ["--model", FIRST_BUNDLE]
    done = voicenet(*options, stdin=samples.tobytes() + b"\1")
    with first.stream(RATE) as stream:
        events = stream.feed(samples) + stream.flush()
    assert json_lines(done.stdout) == [event.to_dict() for event in events] != []
    cut = voicenet(*options, "--seconds", 1.5, stdin=samples.tobytes())
    assert json_lines(cut.stdout)[-1]["at"] == 1.5


def test_a_signal_while_waiting_for_pcm_gives_the_last_event(woman):
    command = [
        *VOICENET,
        *with_model("listen", "--stdin", "--rate", str(RATE), "--format", "jsonl"),
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write((woman[: 2 * RATE] * 32768).astype("<i2").tobytes())
        process.stdin.flush()
        assert b"partial" in process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        assert json_lines(process.stdout.read())[-1]["event"] == "final"
    assert process.returncode == 0


def test_a_terminal_gets_the_live_display(woman):
    import pty

    ours, theirs = pty.openpty()
    command = [*VOICENET, *with_model("listen", "--stdin", "--rate", str(RATE))]
    pcm = (woman[: 2 * RATE] * 32768).astype("<i2").tobytes()
    subprocess.run(
        command, input=pcm, stdout=theirs, check=True, env={**os.environ, "TERM": "xterm"}
    )
    screen = os.read(ours, 1 << 16).decode()
    assert "no one speaking" in screen
    assert "female" in screen


def test_a_piped_wav_header_is_obeyed_and_a_coded_file_refused(net, woman, man):
    content = written(np.c_[man[: len(woman)], woman], 44100, subtype="PCM_24")
    for options in ([], ["--rate", 16000]):
        done = voicenet(
            "listen", "--stdin", "--channel=2", "--format=jsonl", *options, stdin=content
        )
        last = json_lines(done.stdout)[-1]
        assert (last["gender"]["label"], last["channel"], last["at"] > 6) == ("female", 2, True)
    done = voicenet("listen", "--stdin", "--rate", RATE, stdin=WOMAN.read_bytes())
    assert (done.returncode, done.stdout, "coded" in done.stderr) == (1, "", True)
