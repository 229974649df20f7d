"""The perceived gender and age group of a voice, on the device, keeping no audio."""

from importlib import import_module
from typing import TYPE_CHECKING

from voicenet_edge import privacy
from voicenet_edge.errors import (
    AudioError,
    BundleError,
    DataError,
    MicrophoneError,
    UsageError,
    VoiceNetError,
)

if TYPE_CHECKING:
    from voicenet_edge.live.listener import Listener
    from voicenet_edge.live.microphone import Device, microphones
    from voicenet_edge.live.stream import Stream
    from voicenet_edge.net import VoiceNet
    from voicenet_edge.results import AgeEstimate, Estimate, Event, Gap, Result

__all__ = [
    "AgeEstimate",
    "AudioError",
    "BundleError",
    "DataError",
    "Device",
    "Estimate",
    "Event",
    "Gap",
    "Listener",
    "MicrophoneError",
    "Result",
    "Stream",
    "UsageError",
    "VoiceNet",
    "VoiceNetError",
    "microphones",
]
__version__ = "0.1.0"

# Loaded on first use, so that the capture process and `voicenet --help` need no NumPy.
_HOMES = {
    "Device": "live.microphone",
    "microphones": "live.microphone",
    "Listener": "live.listener",
    "VoiceNet": "net",
    "AgeEstimate": "results",
    "Estimate": "results",
    "Gap": "results",
    "Event": "results",
    "Result": "results",
    "Stream": "live.stream",
}

# The one thing that importing does: afterwards could be too late.
privacy.turn_off_telemetry()

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
