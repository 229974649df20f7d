"""Rooms, noise and telephones: what evaluation stresses a model with, and training prepares for."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyroomacoustics
import soundfile
import soxr
from scipy import signal

from voicenet_edge.audio.clip import read_clip
from voicenet_edge.audio.pcm import SAMPLE_RATE, Floats
from voicenet_edge.corpus.rows import read_rows

ROOM_RESPONSE, LOUDSPEAKER_RESPONSE = "room_response", "loudspeaker_response"
MUSICAL_KINDS = ("music", "singing")
EXCERPT_SAMPLES = 5 * SAMPLE_RATE
TELEPHONE_RATE = 8000
_TELEPHONE_BAND = signal.butter(4, (300, 3400), "bandpass", fs=TELEPHONE_RATE, output="sos")


@dataclass(frozen=True)
class Sound:
    """A recording that is not speech, or the impulse response of a room or a loudspeaker."""

    path: Path
    kind: str
    split: str | None

    @property
    def is_response(self) -> bool:
        return self.kind in (ROOM_RESPONSE, LOUDSPEAKER_RESPONSE)

    def read(self) -> Floats:
        return read_clip(self.path, max_seconds=600)


def read_sounds(data: Path) -> list[Sound]:
    return [
        Sound(row.path, row.cells.get("kind", "").lower() or "noise", row.split)
        for row in read_rows(data, required=("path",))
    ]


def room_response(rng: np.random.Generator, reverberation_seconds: float) -> Floats:
    """A simulated room with the talker and the microphone anywhere in it."""
    size = rng.uniform((3, 3, 2.4), (8, 7, 3.5)) * (0.7 + reverberation_seconds)
    absorption, _ = pyroomacoustics.inverse_sabine(max(reverberation_seconds, 0.2), size)
    room = pyroomacoustics.ShoeBox(
        size, fs=SAMPLE_RATE, materials=pyroomacoustics.Material(absorption), max_order=24
    )
    room.add_source(size * rng.uniform(0.15, 0.85, 3))
    room.add_microphone(size * rng.uniform(0.15, 0.85, 3))
    room.compute_rir()
    return np.asarray(room.rir[0][0], np.float32)


def convolve(samples: Floats, response: Floats) -> Floats:
    """`samples` through `response`, with no delay and at the same length and power."""
    strength = np.abs(response)
    delay = int(np.argmax(strength > 0.5 * strength.max()))
    heard = signal.fftconvolve(samples, response)[delay : delay + len(samples)]
    return np.asarray(heard * rms(samples) / rms(heard), np.float32)


def add_background(
    samples: Floats, sound: Floats, snr_db: float, rng: np.random.Generator
) -> Floats:
    """Adds a looped stretch of `sound`, `snr_db` under the power of `samples`."""
    stretch = sound.take(rng.integers(len(sound)) + np.arange(len(samples)), mode="wrap")
    return samples + stretch * np.float32(rms(samples) / rms(stretch) / 10 ** (snr_db / 20))


def telephone(samples: Floats, codec: str = "ULAW") -> bytes:
    """An 8 kHz WAV file of the band from 300 to 3,400 Hz, in one of libsndfile's codecs."""
    narrow = signal.sosfilt(_TELEPHONE_BAND, soxr.resample(samples, SAMPLE_RATE, TELEPHONE_RATE))
    file = io.BytesIO()
    narrow *= 0.7 / (np.abs(narrow).max() + 1e-9)
    soundfile.write(file, narrow, TELEPHONE_RATE, codec, format="WAV")
    return file.getvalue()


def excerpts(samples: Floats) -> list[Floats]:
    """Equal pieces of at least 5 s, or the whole of a shorter sound."""
    return np.array_split(samples, max(len(samples) // EXCERPT_SAMPLES, 1))


def rms(samples: Floats) -> float:
    return float(samples.std()) + 1e-9
