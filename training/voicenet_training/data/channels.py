"""Copies of a clip as another room, microphone or line would give it."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import av
import numpy as np
import soxr

from voicenet_edge.audio.clip import read_clip
from voicenet_edge.audio.pcm import SAMPLE_RATE, Floats
from voicenet_edge.corpus import acoustics
from voicenet_training.data.synthetic import synthetic_sound


@dataclass(frozen=True)
class Surroundings:
    rooms: Sequence[Floats]
    loudspeakers: Sequence[Floats]
    backgrounds: Sequence[Floats]


def surroundings(sounds: Sequence[acoustics.Sound], rooms: int, seed: int) -> Surroundings:
    rng = np.random.default_rng(seed)
    recorded = [sound.read() for sound in sounds if not sound.is_response]
    real_rooms, loudspeakers = (
        [sound.read() for sound in sounds if sound.kind == kind]
        for kind in (acoustics.ROOM_RESPONSE, acoustics.LOUDSPEAKER_RESPONSE)
    )
    simulated = [acoustics.room_response(rng, rng.uniform(0.15, 0.9)) for _ in range(rooms)]
    return Surroundings(
        rooms=simulated + real_rooms,
        loudspeakers=loudspeakers,
        backgrounds=recorded + [synthetic_sound(rng) for _ in range(len(recorded) // 5 + 5)],
    )


def pick(items: Sequence[Floats], rng: np.random.Generator) -> Floats:
    return items[int(rng.integers(len(items)))]


def change_channel(
    samples: Floats, around: Surroundings, rng: np.random.Generator, strength: float = 1
) -> Floats:
    """A random chain from loudspeaker to codec; `strength` scales the chance of each link."""
    length = len(samples)
    chances = iter(rng.random(6) / strength)
    if next(chances) < 0.12 and around.loudspeakers:
        samples = acoustics.convolve(samples, pick(around.loudspeakers, rng))
    if next(chances) < 0.5:
        wet = rng.choice([rng.uniform(0.2, 0.8), 1])
        heard = acoustics.convolve(samples, pick(around.rooms, rng))
        samples = np.float32(wet) * heard + np.float32(1 - wet) * samples
    if next(chances) < 0.35:
        background = pick(around.backgrounds, rng)
        samples = acoustics.add_background(samples, background, rng.uniform(5, 25), rng)
    samples = samples / (np.abs(samples).max() + np.float32(1e-9))
    if next(chances) < 0.12:
        samples = np.clip(samples * np.float32(10 ** rng.uniform(0.2, 1.3)), -1, 1)
    if next(chances) < 0.25:
        codec = str(rng.choice(["ULAW", "ULAW", "ALAW", "GSM610"]))
        samples = read_clip(acoustics.telephone(samples, codec))
    elif next(chances) < 0.12:
        samples = _compress(samples * np.float32(0.7), rng)
    return np.pad(samples[:length], (0, max(length - len(samples), 0)))


def _compress(samples: Floats, rng: np.random.Generator) -> Floats:
    options = [("ogg", "libopus", int(rng.integers(6, 14)) * 1000), ("mp3", "libmp3lame", 24_000)]
    kind, codec, bit_rate = options[rng.integers(len(options))]
    file = io.BytesIO()
    with av.open(file, "w", format=kind) as media:
        stream: Any = media.add_stream(
            codec, SAMPLE_RATE, {"compression_level": "3"}, layout="mono", bit_rate=bit_rate
        )
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.sample_rate = SAMPLE_RATE
        media.mux([*stream.encode(frame), *stream.encode(None)])
    return read_clip(file.getvalue())


def change_speed(samples: Floats, factor: float) -> Floats:
    faster: Floats = soxr.resample(samples, SAMPLE_RATE * factor, SAMPLE_RATE, "LQ")
    return faster
