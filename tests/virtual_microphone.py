"""A private PulseAudio server whose one source hears whatever is played into it."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path


def wait_until(condition, seconds=15):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


class VirtualMicrophone:
    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="vmic"))  # a socket's path must be short
        self._socket = self._folder / "pulse.sock"
        (self._folder / "alsa.conf").write_text(
            "pcm.!default { type pulse device vmic }\n"
            "pcm.kiosk_front { type pulse device vmic }\n"
            "pcm.loudspeaker { type asym playback.pcm { type pulse device feed } }\n"
            "pcm.kiosk_back { type pulse device vmic }\n"
        )
        self.environment = {
            "HOME": str(self._folder),
            "XDG_RUNTIME_DIR": str(self._folder),
            "PULSE_SERVER": f"unix:{self._socket}",
            "ALSA_CONFIG_PATH": str(self._folder / "alsa.conf"),
        }
        self._players = []
        self.plug_in()
        return self

    def __exit__(self, *_):
        self.unplug()
        shutil.rmtree(self._folder)

    def plug_in(self):
        self._server = self._start(
            *("pulseaudio", "-n", "--daemonize=no", "--exit-idle-time=-1"),
            *("--use-pid-file=no", "--disable-shm=yes"),
            *("-L", "module-null-sink sink_name=feed rate=48000 channels=2 norewinds=1"),
            *("-L", "module-remap-source source_name=vmic master=feed.monitor"),
            *("-L", f"module-native-protocol-unix socket={self._socket} auth-anonymous=1"),
        )
        wait_until(lambda: self._socket.exists() and not self._start("pactl", "info").wait())

    def unplug(self):
        for process in (self._server, *self._players):
            process.kill()
            process.wait()
        self._socket.unlink(missing_ok=True)

    def stall(self, stalled):
        self._server.send_signal(signal.SIGSTOP if stalled else signal.SIGCONT)

    def mute(self, muted):
        assert not self._start("pactl", "set-source-mute", "vmic", str(int(muted))).wait()

    def play(self, path):
        self._players.append(self._start("paplay", "--latency-msec=100", "-d", "feed", str(path)))
        return self._players[-1]

    def _start(self, *command):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return subprocess.Popen(command, env={**os.environ, **self.environment}, **quiet)
