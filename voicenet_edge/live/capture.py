"""The process that owns PortAudio: one line of JSON, then float32 samples, on standard output.

After an unplug PortAudio can hang in any call, and its device list stays stale until it is set
up again. A process can always be killed, and the next one starts fresh. This one avoids NumPy.
"""

import json
import os
import signal
import sys
import threading
from typing import Any

from voicenet_edge.errors import MicrophoneError
from voicenet_edge.privacy import disable_core_dumps

CHUNKS_PER_SECOND = 10
# ALSA's software devices (default, pulse, pipewire) claim 32 channels or more, whatever is behind.
_SOFTWARE_CHANNELS = 32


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
            "is_default": device["index"] == sounddevice.default.device[0],
        }
        for device in sounddevice.query_devices()
        if (channels := device["max_input_channels"])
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
    if len({device["name"] for device in matches}) > 1:
        raise MicrophoneError(f'several microphones match "{wanted}": {listed(matches)}')
    return matches[0]


def _say(message: dict[str, Any]) -> None:
    print(json.dumps(message), flush=True)


def _record(sounddevice: Any, device: dict[str, Any]) -> None:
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
    _say({"device": device})
    while True:
        sys.stdout.buffer.write(stream.read(frames)[0])
        sys.stdout.buffer.flush()


def _end_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)


def main() -> None:
    disable_core_dumps()
    for number in (signal.SIGINT, signal.SIGTERM):  # sent to the whole group; the parent decides
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    request = json.loads(sys.argv[1])
    try:
        sounddevice = _portaudio()
        if "device" in request:
            _record(sounddevice, choose(_inputs(sounddevice), request["device"]))
        _say({"devices": _inputs(sounddevice)})
    except MicrophoneError as error:
        _say({"error": str(error)})
    finally:
        os._exit(0)  # PortAudio's own clean-up may hang


if __name__ == "__main__":
    main()
