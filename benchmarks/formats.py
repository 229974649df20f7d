"""The formats that people have, beside the baseline. This is the first part of `speed.py`.

The baseline decodes, mixes to mono, resamples with soxr, and computes librosa's 40 MFCCs.
"""

import tempfile
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import timing  # isort: skip
import av
import librosa
import numpy as np
import soundfile
import soxr

from voicenet_edge import VoiceNet
from voicenet_edge.audio.clip import read_clip
from voicenet_edge.corpus.manifest import read_manifest
from voicenet_edge.model.backends import BACKENDS

RATE, CLIPS, MINUTES, ROUNDS = 16000, 20, 120, 7


class Format(NamedTuple):
    name: str
    kind: str
    codec: str
    rate: int
    channels: int
    seconds: int
    delay_ms: float = 0  # of the right channel, as between two microphones


FORMATS = (
    Format("16 kHz mono WAV, 5 s", "wav", "pcm_s16le", 16000, 1, 5),
    Format("48 kHz mono MP3, 5 s", "mp3", "libmp3lame", 48000, 1, 5),
    Format("44.1 kHz stereo MP3, 2 min", "mp3", "libmp3lame", 44100, 2, MINUTES),
    Format("44.1 kHz stereo M4A, 2 min", "ipod", "aac", 44100, 2, MINUTES),
    Format("48 kHz stereo WAV, 2 min", "wav", "pcm_s16le", 48000, 2, MINUTES),
    Format("the same from spaced microphones", "wav", "pcm_s16le", 48000, 2, MINUTES, 0.6),
    Format("48 kHz mono Opus in WebM, 5 s", "webm", "libopus", 48000, 1, 5),
    Format("8 kHz mu-law call, 2 min", "wav", "pcm_mulaw", 8000, 1, MINUTES),
)
STREAMED = FORMATS[4]


def decoded(path: Path) -> tuple[Any, int]:
    """By the faster library that reads it, as (frames, channels)."""
    if path.suffix in (".wav", ".mp3"):
        samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
        return samples, rate
    with av.open(path) as media:
        frames = list(media.decode(audio=0))
        return np.hstack([frame.to_ndarray() for frame in frames]).T, frames[0].sample_rate


def baseline(path: Path) -> Any:
    samples, rate = decoded(path)
    mono = samples.mean(1) if samples.shape[1] > 1 else samples[:, 0]
    mono = mono if rate == RATE else soxr.resample(mono, rate, RATE)
    return librosa.feature.mfcc(
        y=mono, sr=RATE, n_mfcc=40, n_fft=512, win_length=400, hop_length=160
    )


def voices(data: Path | None) -> list[Any]:
    """Clips of about 5 s: real test speech if there is some, or else the sample."""
    if not data:
        return [timing.speech(5, offset=number / 7)[:, 0] for number in range(CLIPS)]
    clips = (read_clip(clip.path) for clip in read_manifest(data) if clip.split in (None, "test"))
    return list(islice((clip for clip in clips if 4.5 <= len(clip) / RATE <= 5.5), CLIPS))


def write(form: Format, speech: list[Any], folder: Path) -> list[Path]:
    """The right channel is quieter, and each has its own noise."""
    rng, paths = np.random.default_rng(0), []
    for number, voice in enumerate([np.concatenate(speech)] if form.seconds == MINUTES else speech):
        part = np.resize(voice, form.seconds * RATE)
        left = soxr.resample(0.7 * part, RATE, form.rate)
        both = np.c_[left, 0.7 * np.roll(left, round(form.delay_ms * form.rate / 1000))]
        samples = (both + rng.normal(0, 3e-4, both.shape))[:, : form.channels].astype("f4")
        paths.append(folder / f"{number}.{form.kind}")
        paths[-1].write_bytes(timing.encoded(samples, form.rate, form.kind, form.codec))
    return paths


def streamed(net: VoiceNet, path: Path) -> None:
    samples, rate = soundfile.read(path, dtype="int16")
    with net.stream(rate) as stream:
        for start in range(0, len(samples), rate // 50):
            stream.feed(samples[start : start + rate // 50])


def compare(data: Path | None) -> None:
    speech, nets = voices(data), {name: VoiceNet(backend=name) for name in BACKENDS}
    print("\nCPU time over the baseline's, which is in ms for a second of audio")
    for form in FORMATS:
        jobs: dict[str, Callable[[Path], object]] = {"baseline": baseline, "decoding": decoded}
        jobs |= {name: each.classify for name, each in nets.items()}
        jobs["segment"] = lambda path: list(nets["onnx"].segment(path))
        if form == STREAMED:
            jobs |= {f"{name} in 20 ms": partial(streamed, each) for name, each in nets.items()}
        with tempfile.TemporaryDirectory() as folder:
            paths = write(form, speech, Path(folder))
            times = timing.interleaved(jobs, paths, ROUNDS)
        unit = times.pop("baseline")
        ratios = "  ".join(f"{name} {spent / unit:.2f}" for name, spent in times.items())
        print(
            f"{form.name:<34}{1000 * unit / form.seconds / len(paths):5.2f}  {ratios}", flush=True
        )
