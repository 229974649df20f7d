"""One connection to a microphone, through the capture process."""

import json
import math
import os
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.errors import MicrophoneError
from voicenet_edge.live import capture

OPEN_SECONDS = 10
_EXIT_SECONDS = 1


@dataclass(frozen=True)
class Device:
    index: int
    name: str
    sample_rate: int
    channels: int
    is_default: bool
    system: int = 0  # the number of its audio system, of which Windows has several


def microphones() -> list[Device]:
    """The inputs that are plugged in now."""
    with _Process({}) as process:
        return [Device(**device) for device in process.answer()["devices"]]


def _is_frozen() -> bool:
    return hasattr(sys, "frozen")


class _Process:
    def __init__(self, request: dict[str, Any]) -> None:
        if capture.REQUEST_VARIABLE in os.environ:  # or a frozen program would start without end
            raise MicrophoneError("this is the capture process, which cannot start another")
        environment = {**os.environ, capture.REQUEST_VARIABLE: json.dumps(request, default=int)}
        command = [sys.executable]
        if not _is_frozen():
            command += ["-BP", "-m", capture.__name__]
            environment["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
        try:
            self._process = subprocess.Popen(
                command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,  # ALSA prints pages of notes about absent cards
                env=environment,
            )
        except OSError as error:
            raise MicrophoneError(f"cannot start the capture process: {error}") from None
        self._output: Any = self._process.stdout

    def answer(self) -> dict[str, Any]:
        deadline = threading.Timer(OPEN_SECONDS, self.interrupt)
        deadline.daemon = True
        deadline.start()
        try:
            answer: dict[str, Any] = json.loads(self._output.readline())
        except ValueError:
            cause = "the sound system does not answer; try restarting it"
            if _is_frozen():
                cause += ", and check that this program was frozen by PyInstaller with our hooks"
            raise MicrophoneError(cause) from None
        finally:
            deadline.cancel()
        if "error" in answer:
            raise MicrophoneError(answer["error"])
        return answer

    def interrupt(self) -> None:
        """Ends whatever is waiting for the process. Safe from any thread."""
        self._process.kill()

    def close(self) -> None:
        self.interrupt()
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            pipe.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Microphone(_Process):
    """Call `open`, then `read` until it gives None."""

    def __init__(self, device: int | str | dict[str, Any] | None) -> None:
        """`device` can also be the `identity` of one that was open before."""
        super().__init__({"device": device})
        self.identity: dict[str, Any] = {}
        self._chunk = np.zeros((0, 1), np.float32)

    def open(self) -> Device:
        answer = self.answer()
        device, self.identity = Device(**answer["device"]), answer["identity"]
        frames = device.sample_rate // capture.CHUNKS_PER_SECOND
        self._chunk = np.zeros((frames, device.channels), np.float32)
        return device

    def read(self) -> Floats | None:
        """The next tenth of a second, in a buffer that the following call overwrites."""
        space = self._chunk.data.cast("B")
        while space:
            if not (count := self._output.readinto(space)):
                return None
            space = space[count:]
        if not math.isfinite(np.vdot(self._chunk, self._chunk)):
            np.nan_to_num(self._chunk, copy=False, posinf=1, neginf=-1)
        return self._chunk

    def close(self) -> None:
        super().close()
        self._chunk.fill(0)
