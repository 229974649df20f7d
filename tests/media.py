"""Test audio, made on the spot, and the check that two results are the same answer."""

import io
import json
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
import soxr

RATE = 16000
VOICENET = [sys.executable, "-m", "voicenet_edge"]
# Logic is tested on a bundle that never changes, so that a better shipped model breaks nothing.
# This one knows only the two samples: a young woman and a senior man.
STORED = Path(__file__).parent / "stored"
LOGIC_MODEL = STORED / "bundle-1"
_TAKE_A_MODEL = {"classify", "segment", "listen", "explain", "evaluate", "doctor", "serve", "bench"}
LOOPBACK_ONLY = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]


def with_model(*arguments, model=LOGIC_MODEL):
    """A command line. A later `--model` wins, and a `model` of None is the shipped one."""
    words = [str(argument) for argument in arguments]
    if model and words[:1] and words[0] in _TAKE_A_MODEL:
        words[1:1] = ["--model", str(model)]
    return words


def voicenet(*arguments, stdin=b"", model=LOGIC_MODEL, **options):
    done = subprocess.run(
        [*VOICENET, *with_model(*arguments, model=model)],
        input=stdin,
        capture_output=True,
        timeout=300,
        **options,
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert "Traceback" not in done.stderr, done.stderr
    return done


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def assert_same_answer(result, clean, gender=0.03, age=0.15):
    assert result.status == "ok"
    assert result.gender.label == clean.gender.label is not None
    assert result.gender.probabilities == pytest.approx(clean.gender.probabilities, abs=gender)
    assert result.age.probabilities == pytest.approx(clean.age.probabilities, abs=age)


def silence(seconds):
    return np.zeros(round(seconds * RATE), np.float32)


def written(samples, rate=RATE, kind="WAV", subtype=None):
    file = io.BytesIO()
    resampled = samples if rate == RATE else soxr.resample(samples, RATE, rate)
    soundfile.write(file, resampled, rate, subtype, format=kind)
    return file.getvalue()


class Pipe(io.RawIOBase):
    """Cannot seek, and hands over little at a time."""

    def __init__(self, content=b""):
        self.content = io.BytesIO(content)

    def read(self, size=-1):
        return self.content.read(min(size, 5000))

    def writable(self):
        return True

    def write(self, data):
        return self.content.write(data)


def encoded(samples, kind, codec, rate=48000, layout="mono", video=False, live=False, **options):
    """A file made by FFmpeg. A `live` one is written as a browser does, with no duration."""
    file = Pipe() if live else io.BytesIO()
    with av.open(file, "w", format=kind, options=options) as media:
        picture = media.add_stream("mpeg4", 5, width=64, height=64) if video else None
        sound = media.add_stream(codec, rate, layout=layout) if codec else None
        for _ in range(10 if video else 0):
            media.mux(picture.encode(av.VideoFrame.from_ndarray(np.zeros((64, 64, 3), "u1"))))
        if sound:
            channels = av.AudioLayout(layout).nb_channels
            planes = np.tile(soxr.resample(samples, RATE, rate), (channels, 1))
            frame = av.AudioFrame.from_ndarray(planes.reshape(-1, order="F")[None], "flt", layout)
            frame.sample_rate, frame.pts = rate, 0
            media.mux(sound.encode(frame))
        for stream in media.streams:
            media.mux(stream.encode(None))
    return (file.content if live else file).getvalue()


def muxed(kind, codec, tracks, rate=16000, video=False, marks=(), **options):
    """Each track is a list of (start in seconds, samples), and `marks` set up their streams."""
    file, packets = io.BytesIO(), []
    with av.open(file, "w", format=kind, options=options) as media:
        picture = media.add_stream("mpeg2video", 25, width=64, height=64) if video else None
        streams = [media.add_stream(codec, rate, layout="mono") for _ in tracks]
        for stream, (language, disposition) in zip(streams, marks, strict=False):
            stream.metadata["language"] = language
            stream.disposition = av.stream.Disposition[disposition]
        media.start_encoding()
        for _ in range((60 if kind == "mxf" else 3) if video else 0):
            packets += picture.encode(av.VideoFrame.from_ndarray(np.zeros((64, 64, 3), "u1")))
        packets += picture.encode(None) if video else []
        for stream, parts in zip(streams, tracks, strict=True):
            size = stream.codec_context.frame_size or rate // 25
            for start, samples in parts:
                samples = soxr.resample(samples, RATE, rate)
                for at in range(0, len(samples) - size + 1, size):
                    frame = av.AudioFrame.from_ndarray(samples[None, at : at + size], "flt", "mono")
                    frame.sample_rate, frame.pts = rate, round(start * rate) + at
                    frame.time_base = Fraction(1, rate)
                    packets += stream.encode(frame)
            packets += stream.encode(None)
        media.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return file.getvalue()
