"""One backend's figures. Runs as a process of its own, so that its peak memory is its own."""

import io
import json
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import soundfile

from voicenet_edge.audio.pcm import SAMPLE_RATE, Floats
from voicenet_edge.audio.source import Source
from voicenet_edge.bench.speech import looped_speech
from voicenet_edge.bench.system import peak_memory_mb
from voicenet_edge.features import mel
from voicenet_edge.features.framer import Framer
from voicenet_edge.model.backends import load_backend
from voicenet_edge.model.site import Site
from voicenet_edge.net import VoiceNet
from voicenet_edge.pipeline.decision import Decider, Tally
from voicenet_edge.pipeline.pooling import COUNT, sum_blocks

CLIP_SECONDS = (1, 3, 10)
STAGE_SECONDS = 3
_MICROPHONE_RATE, _CHUNK_SECONDS = 48_000, 0.1


def measure(model: str | None, backend: str, runs: int, listen_seconds: float) -> dict[str, Any]:
    net = VoiceNet(model, backend=backend)
    latency = {}
    for seconds in CLIP_SECONDS:
        content = _wav(seconds)
        latency[f"{seconds} s clip"] = _percentiles(lambda: net.classify(content), runs, seconds)  # noqa: B023
    speech = looped_speech(8, _MICROPHONE_RATE)
    chunks = np.split(speech, round(8 / _CHUNK_SECONDS))
    with net.stream(_MICROPHONE_RATE) as stream:
        turns = iter(range(sys.maxsize))
        latency["100 ms chunk"] = _percentiles(
            lambda: stream.feed(chunks[next(turns) % len(chunks)]), 4 * runs, _CHUNK_SECONDS
        )
    quiet_room = np.random.default_rng(0).normal(0, 1e-3, speech.shape).astype(np.float32)
    return {
        "backend": backend,
        "precision": net.bundle.provenance.get("precision", "int8"),
        "latency": latency,
        "stages_ms": _stages(net, runs),
        "listening_cpu_share": {
            name: _listening_share(net, audio, listen_seconds)
            for name, audio in (("speech", speech), ("silence", quiet_room))
        },
        "peak_memory_mb": peak_memory_mb(),
    }


def _wav(seconds: float) -> bytes:
    file = io.BytesIO()
    soundfile.write(file, looped_speech(seconds), SAMPLE_RATE, format="WAV")
    return file.getvalue()


def _milliseconds(job: Callable[[], object], runs: int) -> list[float]:
    job()
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        job()
        times.append(1000 * (time.perf_counter() - start))
    return times


def _percentiles(job: Callable[[], object], runs: int, audio_seconds: float) -> dict[str, float]:
    times = _milliseconds(job, runs)
    return {
        **{f"p{q}_ms": round(float(np.percentile(times, q)), 3) for q in (50, 95, 99)},
        "real_time_factor": round(float(np.mean(times)) / 1000 / audio_seconds, 6),
    }


def _stages(net: VoiceNet, runs: int) -> dict[str, float]:
    """Each stage by itself, on what the one before it gives."""
    backend, content = load_backend(net.backend, net.bundle, 1), _wav(STAGE_SECONDS)
    decider = Decider(net.bundle, backend, net.backend, Site())
    tuning = net.bundle.tuning
    ((_, samples, _),) = Source(content)

    def extract() -> Floats:
        return mel.normalise(Framer(SAMPLE_RATE, 1).push(samples, last=True)[0][0])[0]

    def pool() -> Tally:
        return Tally(tuning).add(sum_blocks(steps, embedding, logits, len(steps), tuning).sums)

    steps = extract()
    embedding, logits, _ = backend.encode(steps, backend.initial_state())
    tally = pool()
    stages: dict[str, Callable[[], object]] = {
        "decode": lambda: list(Source(content)),
        "features": extract,
        "encoder": lambda: backend.encode(steps, backend.initial_state()),
        "pooling": pool,
    }
    if tally.sums[0, COUNT]:
        stages["classifier"] = lambda: decider.decide(tally)
    return {
        name: round(float(np.median(_milliseconds(job, runs))), 3) for name, job in stages.items()
    }


def _listening_share(net: VoiceNet, audio: Floats, seconds: float) -> float:
    """Paced like a microphone, since a processor that has slept is slower than a busy one."""
    frames = round(_CHUNK_SECONDS * _MICROPHONE_RATE)
    with net.stream(_MICROPHONE_RATE) as stream:
        wall, cpu = time.perf_counter(), time.process_time()
        for turn in range(max(round(seconds / _CHUNK_SECONDS), 1)):
            time.sleep(_CHUNK_SECONDS)
            stream.feed(audio[turn * frames % len(audio) :][:frames])
        return round((time.process_time() - cpu) / (time.perf_counter() - wall), 5)


if __name__ == "__main__":
    print(json.dumps(measure(*json.loads(sys.argv[1]))))
