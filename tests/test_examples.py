import subprocess
import sys
from pathlib import Path

import pytest

from voicenet_edge.samples import WOMAN

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize("name", ["microphone.py", "listen_async.py"])
def test_the_listening_examples_hear_a_voice(microphone, name):
    command = [sys.executable, EXAMPLES / name, "2.5"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as example:
        assert "listening" in example.stdout.readline()
        microphone.play(WOMAN)
        assert ": female" in example.stdout.read()
    assert example.returncode == 0
