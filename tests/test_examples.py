import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from media import RATE, silence

from voicenet_edge.samples import WOMAN

EXAMPLES = Path(__file__).parents[1] / "examples"
WITH_AN_ANSWER = """
import runpy, sys, numpy, sounddevice
play = sounddevice.play
sounddevice.play = lambda x, *a, **k: play(numpy.r_[x, numpy.load("answer.npy")], *a, **k)
sys.argv.pop(0)
runpy.run_path(sys.argv[0])
"""


@pytest.mark.parametrize("name", ["microphone.py", "listen_async.py"])
def test_the_listening_examples_hear_a_voice(microphone, name):
    command = [sys.executable, EXAMPLES / name, "2.5"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as example:
        assert "listening" in example.stdout.readline()
        microphone.play(WOMAN)
        assert ": female" in example.stdout.read()
    assert example.returncode == 0


def test_the_talking_kiosk_hears_an_answer_straight_after_its_prompt_and_never_itself(
    microphone, woman, man, tmp_path
):
    """The answer goes out through the loudspeaker too, so that it is exactly 0.2 s later."""
    for name in ("ask", "simple", "full"):
        soundfile.write(tmp_path / f"{name}.wav", man[5000 : 2 * RATE], RATE)
    (tmp_path / "room.py").write_text(WITH_AN_ANSWER)
    np.save(tmp_path / "answer.npy", np.r_[silence(0.2), woman[5000:][: RATE * 4 // 5]])
    options = ["--prompts", tmp_path, "--speaker", "loudspeaker", "--seconds", "7"]
    command = [sys.executable, tmp_path / "room.py", EXAMPLES / "talking_kiosk.py", *options]
    lines = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    said = [line.split(",")[0] for line in lines]
    assert said[:4] == ["saying: ask", "final 1: female", "saying: full", "final 1: female"]
    assert all("female" in line for line in said if "saying" not in line)
