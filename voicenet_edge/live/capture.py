"""The process that owns PortAudio: one line of JSON, then float32 samples, on standard output.

After an unplug PortAudio can hang in any call, and its device list stays stale until it is set
up again. A process can always be killed, and the next one starts fresh. This one avoids NumPy.
"""

import json
import os
import re
import signal
import sys
import threading
from typing import Any

from voicenet_edge.errors import MicrophoneError
from voicenet_edge.privacy import disable_core_dumps, keep_out_of_swap

REQUEST_VARIABLE = "VOICENET_CAPTURE"
CHUNKS_PER_SECOND = 10
# ALSA's software devices (default, pulse, pipewire) claim 32 channels or more, whatever is behind.
_SOFTWARE_CHANNELS = 32
_MME_LETTERS = 31  # Windows' oldest audio system cuts names there
_NO_BLOCKING_READS = "Windows WDM-KS"


def _portaudio() -> Any:
    try:
        import sounddevice
    except OSError:
        raise MicrophoneError(
            "the PortAudio library is missing; install it with: sudo apt install libportaudio2 "
            "(Fedora: sudo dnf install portaudio)"
        ) from None
    return sounddevice


def _inputs(sounddevice: Any) -> list[dict[str, Any]]:
    return [
        {
            "index": device["index"],
            "name": device["name"],
            "sample_rate": round(device["default_samplerate"]),
            "channels": channels if channels < _SOFTWARE_CHANNELS else 2,
            "system": device["hostapi"],
            "is_default": device["index"] == sounddevice.default.device[0],
        }
        for device in sounddevice.query_devices()
        if (channels := device["max_input_channels"])
        and sounddevice.query_hostapis(device["hostapi"])["name"] != _NO_BLOCKING_READS
    ]


def choose(devices: list[dict[str, Any]], wanted: int | str | None) -> dict[str, Any]:
    def listed(some: list[dict[str, Any]]) -> str:
        return ", ".join(f"{device['index']} {device['name']}" for device in some)

    if not devices:
        raise MicrophoneError("no microphone was found; plug one in, then run: voicenet doctor")
    if wanted is None:
        return next((device for device in devices if device["is_default"]), devices[0])
    if str(wanted).isdecimal():
        matches = [device for device in devices if device["index"] == int(wanted)]
    else:
        part = str(wanted).casefold()
        matches = [device for device in devices if part in device["name"].casefold()]
        matches = [device for device in matches if part == device["name"].casefold()] or matches
    if not matches:
        raise MicrophoneError(f'no microphone matches "{wanted}"; found: {listed(devices)}')
    # Windows lists one microphone once for each of its audio systems.
    systems = [device["system"] for device in matches]
    if len({device["name"][:_MME_LETTERS] for device in matches}) > 1 or len({*systems}) < len(
        systems
    ):
        raise MicrophoneError(f'several microphones match "{wanted}": {listed(matches)}')
    return matches[0]


def _model(device: dict[str, Any]) -> tuple[str, int]:
    """Less what the system adds to tell two of a kind apart, which a replug can change."""
    return re.sub(r" \(hw:.*|(?<=\()\d+- ", "", device["name"])[: _MME_LETTERS - 3], device[
        "system"
    ]


def identity(devices: list[dict[str, Any]], chosen: dict[str, Any]) -> dict[str, Any]:
    """What `find_again` needs: numbers shift when devices come and go."""
    alike = [device for device in devices if _model(device) == _model(chosen)]
    others = [device["name"] for device in alike if device is not chosen]
    rank = [device for device in alike if device["name"] == chosen["name"]].index(chosen)
    return {"name": chosen["name"], "system": chosen["system"], "others": others, "rank": rank}


def find_again(devices: list[dict[str, Any]], known: dict[str, Any]) -> dict[str, Any]:
    """The same microphone, and never its twin: that may stand somewhere else."""
    alike = [device for device in devices if _model(device) == _model(known)]
    same = [device for device in alike if device["name"] == known["name"]]
    if len(same) > known["others"].count(known["name"]):
        return same[known["rank"]]  # type: ignore[no-any-return]
    if len(moved := [device for device in alike if device["name"] not in known["others"]]) == 1:
        return moved[0]
    raise MicrophoneError(f'"{known["name"]}" is not plugged in')


def _write(data: bytes) -> None:
    """By the descriptor, since a frozen program with no console has no `sys.stdout`."""
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(1, rest) :]


def _say(message: dict[str, Any]) -> None:
    _write(json.dumps(message).encode() + b"\n")


def _record(sounddevice: Any, wanted: Any) -> None:
    devices = _inputs(sounddevice)
    device = (find_again if isinstance(wanted, dict) else choose)(devices, wanted)
    frames = device["sample_rate"] // CHUNKS_PER_SECOND
    try:
        stream = sounddevice.RawInputStream(
            device["sample_rate"], frames, device["index"], device["channels"], "float32"
        )
        stream.start()
    except sounddevice.PortAudioError as error:
        raise MicrophoneError(
            f'cannot open "{device["name"]}" ({error}); another program may hold it, or '
            f"this one may lack permission"
        ) from None
    _say({"device": device, "identity": identity(devices, device)})
    while True:
        _write(stream.read(frames)[0])


def _end_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)


def main() -> None:
    disable_core_dumps()
    keep_out_of_swap()
    if sys.platform == "win32":
        import msvcrt

        msvcrt.setmode(1, os.O_BINARY)
    for number in (signal.SIGINT, signal.SIGTERM):  # sent to the whole group; the parent decides
        signal.signal(number, signal.SIG_IGN)
    request = json.loads(os.environ[REQUEST_VARIABLE])
    try:
        sounddevice = _portaudio()
        # Not before: on Windows, a read of standard input that is waiting blocks loading a library.
        threading.Thread(target=_end_with_parent, daemon=True).start()
        if "device" in request:
            _record(sounddevice, request["device"])
        _say({"devices": _inputs(sounddevice)})
    except MicrophoneError as error:
        _say({"error": str(error)})
    finally:
        os._exit(0)  # PortAudio's own clean-up may hang


if __name__ == "__main__":
    main()
