"""Copies of a clip as another room, line or voice would give it. All keep the clip's timing."""

import enum
import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import av
import numpy as np
import parselmouth
import soxr
from scipy import signal

from voicenet_edge.audio.clip import read_clip
from voicenet_edge.audio.pcm import SAMPLE_RATE, Floats
from voicenet_edge.corpus import acoustics
from voicenet_training.data.synthetic import synthetic_sound


class Voice(enum.IntEnum):
    """What a copy's edit does to the clip's labels."""

    SAME = 0
    STRAINED = 1  # shouting or excitement: the same person, of an age that is no longer audible
    CHILD = 2  # a woman given a child's vocal tract, so that children come from every corpus
    GROWN = 3  # the reverse, so that the children's corpus also has such adults


@dataclass(frozen=True)
class Surroundings:
    rooms: Sequence[Floats]
    loudspeakers: Sequence[Floats]
    backgrounds: Sequence[Floats]


def surroundings(sounds: Sequence[acoustics.Sound], rooms: int, seed: int) -> Surroundings:
    rng = np.random.default_rng(seed)
    recorded = [(sound.kind == "loudspeaker_response", sound.read()) for sound in sounds]
    backgrounds = [samples for is_response, samples in recorded if not is_response]
    return Surroundings(
        rooms=[acoustics.room_response(rng, rng.uniform(0.15, 0.9)) for _ in range(rooms)],
        loudspeakers=[samples for is_response, samples in recorded if is_response],
        backgrounds=backgrounds + [synthetic_sound(rng) for _ in range(len(recorded) // 3 + 5)],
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
    if next(chances) < 0.55:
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


def change_voice(
    samples: Floats, gender: str | None, is_child: bool, rng: np.random.Generator
) -> tuple[Floats, Voice]:
    """Moves pitch and formants apart, so that pitch alone decides neither gender nor childhood."""
    sound = parselmouth.Sound(samples.astype(np.float64), SAMPLE_RATE)
    pitch = sound.to_pitch_ac(0.02, 70, pitch_ceiling=600)
    voiced = pitch.selected_array["frequency"]
    if np.count_nonzero(voiced) < 5:
        return samples, Voice.SAME
    hz = float(np.median(voiced[voiced > 0]))
    dip = 1 - voiced[voiced > 0].min() / hz
    chance = rng.random()
    if is_child and chance < 0.5:
        voice, formants, hz = Voice.GROWN, rng.uniform(0.76, 0.85), rng.uniform(175, 230)
    elif is_child:
        voice, formants, hz = Voice.SAME, rng.uniform(0.98, 1.06), hz * rng.uniform(0.9, 1.35)
    elif gender == "female" and chance < 0.35:
        voice, formants, hz = Voice.CHILD, rng.uniform(1.17, 1.32), rng.uniform(235, 330)
    elif chance > 0.8:  # a small edit, so that the traces of editing say nothing
        voice, formants, hz = Voice.SAME, 1, hz * rng.uniform(0.82, 1.1)
    else:
        ceiling = 1.6 if gender == "female" else 2.0
        voice, formants, hz = Voice.STRAINED, rng.uniform(1, 1.04), hz * rng.uniform(1.15, ceiling)
    formants = 1 if 0.98 < formants < 1.02 else formants  # spares Praat a resampling
    # Praat widens the range in hertz, and may never return if that takes a pitch down to zero.
    widening = min(rng.uniform(0.8, 1.4), 0.7 / (dip + 1e-6))
    with warnings.catch_warnings(action="ignore", category=parselmouth.PraatWarning):
        parselmouth.praat.run(
            f"random_initializeWithSeedUnsafelyButPredictably({rng.integers(10**9)})"
        )
        try:
            edited = parselmouth.praat.call(
                [sound, pitch], "Change gender", formants, hz, widening, 1
            )
        except parselmouth.PraatError:
            return samples, Voice.SAME
    result = np.resize(edited.values[0], len(samples))
    if voice == Voice.STRAINED:  # effort flattens the spectrum
        result = signal.lfilter([1, -rng.uniform(0, 0.9)], [1], result)
    return np.asarray(result, np.float32), voice


def change_speed(samples: Floats, factor: float) -> Floats:
    faster: Floats = soxr.resample(samples, SAMPLE_RATE * factor, SAMPLE_RATE, "LQ")
    return faster
