import os
import pickle
import pty
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil
import pytest
import soundfile
from media import LOGIC_MODEL, LOOPBACK_ONLY, RATE, VOICENET, json_lines, voicenet, with_model
from virtual_microphone import wait_until

from voicenet_edge import VoiceNet
from voicenet_edge.batch import inputs, recordings
from voicenet_edge.batch.prevalence import shares
from voicenet_edge.cli import main
from voicenet_edge.samples import MAN, WOMAN
from voicenet_models import FIRST_BUNDLE

ODD_NAME = '=1+1,"<b>\x1b[2J\n.wav'


@pytest.fixture(scope="module")
def archive(tmp_path_factory, woman, man):
    folder = tmp_path_factory.mktemp("archive")
    for index in range(12):
        soundfile.write(folder / f"{index:02}.wav", (man if index % 3 else woman)[: 2 * RATE], RATE)
    (folder / "05b.wav").write_text("not audio")
    shutil.copy(folder / "00.wav", folder / ODD_NAME)
    return folder


def classify(*arguments):
    return main(with_model("classify", *arguments))


def test_workers_give_the_same_rows_in_the_same_order(archive):
    one, two = (voicenet("classify", archive, "--format", "jsonl", "--jobs", n) for n in (1, 2))
    assert (one.stdout, one.returncode) == (two.stdout, two.returncode)
    statuses = [row["status"] for row in json_lines(two.stdout)]
    assert (statuses, two.returncode) == (["ok"] * 6 + ["error"] + ["ok"] * 7, 1)


def test_a_folder_larger_than_one_run_of_names_stays_in_order(archive, monkeypatch):
    monkeypatch.setattr(inputs, "_NAMES_HELD", 7)
    assert list(recordings([archive])) == sorted(map(str, archive.iterdir()))


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.csv"])
def test_a_file_cut_anywhere_resumes_to_the_same_bytes_and_summary(archive, tmp_path, name, capsys):
    output = tmp_path / name
    assert classify(archive, "--output", output, "--summary") == 1
    whole, summary = output.read_bytes(), capsys.readouterr().out
    for size in (0, 9, whole.index(b"\n") + 1, len(whole) // 2, len(whole) - 1, len(whole)):
        output.write_bytes(whole[:size])
        assert classify(archive, "--output", output, "--summary") == 1
        assert (output.read_bytes(), capsys.readouterr().out) == (whole, summary)


def test_a_killed_run_leaves_no_workers_and_resumes(archive, tmp_path):
    (tmp_path / "many.csv").write_text("path\n" + f"{archive}/00.wav\n{archive}/01.wav\n" * 1000)
    output = tmp_path / "rows.jsonl"
    arguments = ["classify", tmp_path / "many.csv", "--output", output, "--jobs", "2"]
    with psutil.Popen([*VOICENET, *with_model(*arguments)], stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: output.exists() and output.stat().st_size, 60)
        process.suspend()
        assert "another run" in voicenet(*arguments).stderr
        workers = process.children()
        process.kill()
    assert len(workers) >= 2 and 0 < len(output.read_text().splitlines()) < 2000
    wait_until(lambda: not any(w.is_running() and w.status() != "zombie" for w in workers))
    assert voicenet(*arguments).returncode == 0
    assert [row["gender"]["label"] for row in json_lines(output.read_text())] == [
        "female",
        "male",
    ] * 1000


def test_no_file_is_overwritten_or_mixed(archive, tmp_path, capsys):
    output, site = tmp_path / "rows.jsonl", tmp_path / "site.toml"
    classify(MAN, WOMAN, "--output", output)
    ours = output.read_text()
    for content, settings, arguments in (
        ("my notes", "", (MAN,)),
        ("my notes\n", "", (MAN,)),
        (ours, "", (MAN,)),
        (ours, "", (MAN, WOMAN, "--format", "csv")),
        (ours, "priors.gender = {female = 2, male = 1}", (MAN, WOMAN, archive)),
        (ours, "thresholds.age = 1", (MAN, WOMAN, archive)),
    ):
        output.write_text(content), site.write_text(settings)
        assert classify(*arguments, "--site", site, "--output", output) == 2
        assert (output.read_text(), "cannot be resumed" in capsys.readouterr().err) == (
            content,
            True,
        )
    (tmp_path / "mine.html").write_text("mine")
    assert classify(MAN, "--html", tmp_path / "mine.html") == 2


def test_the_summary_of_a_manifest_and_its_odd_names(archive, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(shutil.copytree(archive, tmp_path / "copy"))
    rows = [f"{n:02}.wav;{'m' if n % 3 else f'w{n}'};{'M' if n % 3 else 'F'}" for n in range(12)]
    quoted = '"' + ODD_NAME.replace('"', '""') + '"'
    Path("list.csv").write_text("\n".join(["Path;Speaker;Gender", *rows, f"{quoted};w0;M"]))
    assert (
        classify(
            "list.csv",
            "--summary",
            "--format",
            "jsonl",
            "--html",
            "page.html",
            "--model",
            FIRST_BUNDLE,
        )
        == 0
    )
    summary = json_lines(capsys.readouterr().out)[-1]
    assert (summary["event"], summary["clips"], summary["gender"]["corrected"]) == (
        "summary",
        13,
        True,
    )
    for unit, counted, share in (
        ("clip", 5, 5 / 13),
        ("hour", 10 / 3600, 5 / 13),
        ("speaker", 4, 0.8),
    ):
        female = summary["gender"][f"by_{unit}"]["female"]
        assert female["counted"] == pytest.approx(counted, abs=1e-4)
        assert female["interval"][0] < female["share"] < female["interval"][1]
        assert female["share"] == pytest.approx(share, abs=0.03)
    ((doubt),) = summary["disagreements"]
    assert (doubt["source"], doubt["listed"], doubt["model"]) == (ODD_NAME, "male", "female")
    assert (
        "&lt;b&gt;" in Path("page.html").read_text() and "<b>" not in Path("page.html").read_text()
    )
    classify("list.csv", "--summary", "--format", "csv")
    printed = capsys.readouterr()
    assert printed.out.splitlines()[-1].startswith("\"'=1+1")
    assert "Labels to review" in printed.err and "\x1b" not in printed.out + printed.err


def test_known_errors_are_taken_out_of_the_shares():
    confusion = np.array([[900.0, 100], [300, 700]])
    said = np.array([0.2, 0.8]) @ confusion
    share, low, high = (part[0] for part in shares(said, 5000, confusion, lean=0))
    assert (said[0] / said.sum(), share) == pytest.approx((0.42, 0.2), abs=0.002)
    assert low < 0.2 < high < low + 0.12
    _, vague_low, vague_high = shares(said, 5000, confusion / 50, lean=0)
    assert vague_high[0] - vague_low[0] > 3 * (high - low)


def test_a_weak_heads_interval_holds_where_other_recordings_lean_its_errors():
    def interval(confusion):
        leaning = confusion * [2, 1]
        said = np.array([0.5, 0.5]) @ (leaning / leaning.sum(1, keepdims=True))
        return [end[0] for end in shares(said, 5000, confusion)[1:]]

    low, high = interval(np.array([[700.0, 300], [400, 600]]))
    assert low < 0.5 < high
    low, high = interval(np.array([[980.0, 20], [20, 980]]))
    assert low < 0.5 < high < low + 0.08


def test_a_class_that_is_seldom_found_is_not_ruled_out_by_finding_none():
    confusion = np.array([[78.0, 29, 0], [33, 54, 0], [1, 18, 2]])
    assert 0.05 < shares(np.array([330.0, 140, 0]), 470, confusion)[2][2] < 0.2


def test_a_terminal_gets_a_progress_bar(archive, tmp_path):
    ours, theirs = pty.openpty()
    command = [*VOICENET, *with_model("classify", archive, "--output", tmp_path / "rows.csv")]
    subprocess.run(command, stderr=theirs, env={**os.environ, "TERM": "xterm"}, timeout=60)
    assert b"14/14" in os.read(ours, 1 << 16)


def test_a_pickled_model_keeps_its_settings_and_needs_no_folder(tmp_path):
    folder = shutil.copytree(LOGIC_MODEL, tmp_path / "model")
    net = VoiceNet(folder, thresholds={"age": 0.1}, priors={"gender": {"female": 3, "male": 1}})
    sent, wanted = pickle.dumps(net), (net.classify(MAN), list(net.segment(MAN)))
    shutil.rmtree(folder)
    arrived = pickle.loads(pickle.dumps(pickle.loads(sent)))
    assert (arrived.classify(MAN), list(arrived.segment(MAN))) == wanted


def test_the_ray_example_gives_the_commands_rows(archive, needs):
    needs("unshare", "ip")
    example = Path(__file__).parents[1] / "examples" / "ray_classify.py"
    with tempfile.TemporaryDirectory() as scratch:  # its sockets need a short path
        environment = {
            "RAY_TMPDIR": scratch,
            "HOME": scratch,
        }
        done = subprocess.run(
            [*LOOPBACK_ONLY, sys.executable, example, archive],
            env={**os.environ, **environment},
            capture_output=True,
            text=True,
            timeout=240,
        )
        assert done.returncode == 0, done.stderr
        assert not list(Path(scratch).rglob("usage_stats.json"))
    assert done.stdout == voicenet("classify", archive, "--format", "jsonl", model=None).stdout
