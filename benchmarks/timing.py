"""What the benchmarks share: one thread, a fair clock, and test audio. Import it first."""

import io
import os
import statistics
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from voicenet_edge.bench.system import hardware

__all__ = ["COMMAND", "encoded", "hardware", "interleaved", "speech"]

for _variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "NUMBA_NUM_THREADS"):
    os.environ[_variable] = "1"  # read when NumPy loads

COMMAND = Path(sys.executable).with_name("voicenet")


def interleaved(
    jobs: Mapping[str, Callable[[Any], object]],
    inputs: Sequence[Any],
    rounds: int,
    warm: bool = True,
) -> dict[str, float]:
    """Median CPU seconds of a pass over `inputs`. Jobs take turns, so that drift hits all alike."""
    passes: dict[str, list[float]] = {name: [] for name in jobs}
    for job in jobs.values() if warm else ():
        job(inputs[0])
    for _ in range(rounds):
        for name, job in jobs.items():
            start = time.process_time()
            for item in inputs:
                job(item)
            passes[name].append(time.process_time() - start)
    return {name: statistics.median(times) for name, times in passes.items()}


def speech(seconds: float, rate: int = 16000, channels: int = 1, offset: float = 0) -> Any:
    """The sample over faint noise that differs between channels, as (frames, channels)."""
    import numpy as np

    from voicenet_edge.bench.speech import looped_speech

    voice = looped_speech(seconds + offset, rate)[-round(seconds * rate) :, None]
    return voice + np.random.default_rng(0).normal(0, 3e-4, (len(voice), channels)).astype("f4")


def encoded(samples: Any, rate: int, kind: str, codec: str, repeats: int = 1) -> bytes:
    """A file made by FFmpeg. The packets are encoded once, however often they are repeated."""
    import av

    layout = ("mono", "stereo")[samples.shape[1] - 1]
    with av.open(file := io.BytesIO(), "w", format=kind) as media:
        # With its bit reservoir, the LAME in PyAV 19.2 fails at 44.1 kHz and 128 kbit/s.
        options = {"reservoir": "0"} if kind == "mp3" else {}
        stream: Any = media.add_stream(codec, rate, options, layout=layout)
        frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "flt", layout)
        frame.sample_rate, frame.pts = rate, 0
        packets = [*stream.encode(frame), *stream.encode(None)]
        spans = [(bytes(p), p.duration, p.time_base) for p in packets]
        position = 0
        for content, duration, unit in spans * repeats:
            packet = av.Packet(content)
            packet.stream, packet.time_base, packet.duration = stream, unit, duration
            packet.pts = packet.dts = position
            position += duration
            media.mux(packet)
    return file.getvalue()
