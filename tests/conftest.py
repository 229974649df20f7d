import os
import shutil

import numpy as np
import pytest
import soundfile
from hypothesis import settings
from media import LOGIC_MODEL, RATE
from virtual_microphone import VirtualMicrophone

from voicenet_edge import VoiceNet
from voicenet_edge.samples import MAN, WOMAN
from voicenet_models import FIRST_BUNDLE

# The tests run side by side, and torch's threads would only spin against each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, max_examples=20, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def net():
    return VoiceNet(LOGIC_MODEL)


@pytest.fixture(scope="session")
def first():
    """Frozen too, and fully trained: for logic that needs other voices, or exact edges."""
    return VoiceNet(FIRST_BUNDLE)


@pytest.fixture(scope="session")
def shipped():
    return VoiceNet()


def _read_only(path):
    samples = soundfile.read(path, dtype="float32")[0]
    samples.flags.writeable = False
    return samples


@pytest.fixture(scope="session")
def woman():
    return _read_only(WOMAN)


@pytest.fixture(scope="session")
def man():
    return _read_only(MAN)


@pytest.fixture(scope="session")
def needs():
    """Skips a test whose programs are missing, except in CI, which installs them all."""

    def check(*programs, paths=()):
        missing = [program for program in programs if not shutil.which(program)]
        if missing := missing + [str(path) for path in paths if not path.exists()]:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {', '.join(missing)}")

    return check


@pytest.fixture
def hiss(tmp_path):
    soundfile.write(
        tmp_path / "hiss.wav", np.random.default_rng(0).normal(0, 1e-3, 60 * RATE), RATE
    )
    return tmp_path / "hiss.wav"


@pytest.fixture
def microphone(needs, monkeypatch):
    needs("pulseaudio", "paplay", "pactl")
    with VirtualMicrophone() as virtual:
        for name, value in virtual.environment.items():
            monkeypatch.setenv(name, value)
        yield virtual


@pytest.fixture(scope="module")
def browser(needs):
    from serving import chromium  # the checks of other environments have no Playwright

    needs("chromium")
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    opened, faults, urls = browser.new_page(), [], []
    opened.on("pageerror", lambda error: faults.append(error))
    opened.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    opened.on("request", lambda request: urls.append(request.url))
    yield opened
    opened.close()
    assert not faults
    assert all(url.startswith(("http://127.0.0.1:", "http://localhost:")) for url in urls)
