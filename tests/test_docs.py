"""The manual's examples, run as a reader would run them."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from corpus import write_corpus
from media import VOICENET, encoded, written

from voicenet_edge.cli.arguments import parser
from voicenet_models import DEFAULT_BUNDLE

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
LISTENS = re.compile(r"\.listen\(|kiosk\.start\(")
# These take minutes or never end. Other tests run them, so here they are only parsed.
LONG = ("train", "export", "reproduce", "serve", "bench", "listen")


def blocks(page, language):
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", page.read_text("utf-8"), re.M | re.S)


def shell_lines():
    for page in PAGES:
        for block in blocks(page, "sh"):
            for line in block.replace("\\\n", "").splitlines():
                yield from (part.strip() for part in line.split("  #")[0].split("&&"))


COMMANDS = sorted({
    found[1] for line in shell_lines() if (found := re.search(r"(?:^|[/ ])voicenet ([^|]*)", line))
    and "systemctl" not in line
})  # fmt: skip


def run_snippets(listening):
    for page in PAGES:
        names, snippets = {}, blocks(page, "python")
        if not listening or any(map(LISTENS.search, snippets)):
            for snippet in snippets:
                if listening or not LISTENS.search(snippet):
                    exec(snippet, names)


def test_the_python_snippets_run(capsys):
    run_snippets(listening=False)
    assert "final female" in capsys.readouterr().out


def test_the_python_snippets_that_listen_run(microphone, capsys):
    run_snippets(listening=True)
    assert "listening {}" in capsys.readouterr().out


@pytest.fixture(scope="module")
def desk(tmp_path_factory, woman, man):
    """A folder with every file that the examples name."""
    folder = tmp_path_factory.mktemp("desk")
    (speech := folder / "speech").mkdir()
    write_corpus(speech, woman, man)
    for name in ("site", "accents", "noise"):
        shutil.copytree(speech, folder / name)
    shutil.move(folder / "noise/sounds.csv", folder / "noise/manifest.csv")
    for name in ("clips", "recordings", "broadcasts"):
        (folder / name).mkdir()
        (folder / name / "one.wav").write_bytes(written(man))
    for name in ("site-model", "reference"):
        shutil.copytree(DEFAULT_BUNDLE, folder / name)
    (folder / "clip.wav").write_bytes(written(woman))
    (folder / "talk.wav").write_bytes(written(np.tile(woman, 4) / 2))
    (folder / "clip.m4a").write_bytes(encoded(woman, "ipod", "aac"))
    (folder / "broadcast.mp3").write_bytes(written(np.r_[woman, man], kind="MP3"))
    return folder


@pytest.mark.parametrize("command", COMMANDS)
def test_each_shell_example_of_ours_works(command, desk, request):
    name = parser().parse_args(shlex.split(command.partition(">")[0])).command
    if name == "doctor":
        request.getfixturevalue("microphone").play(desk / "talk.wav")
        command = command.replace("USB", "kiosk_front")
    if name not in LONG:
        line = f"{shlex.join(VOICENET)} {command}"
        done = subprocess.run(line, shell=True, cwd=desk, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def test_the_readme_shows_what_the_command_prints():
    said = subprocess.check_output([*VOICENET, "classify", "--samples"], text=True)
    shown, own = (
        re.sub(r"\S*/|\d+|\s+", "", text) for text in (blocks(ROOT / "README.md", "text")[0], said)
    )
    assert shown == own


def test_the_files_that_shell_examples_name_exist():
    named = re.findall(r"\b(?:benchmarks|examples|models)/[\w/-]+\.\w+", "\n".join(shell_lines()))
    assert named and [name for name in named if not (ROOT / name).exists()] == []


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
                assert anchor in [
                    re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
                ], anchor
