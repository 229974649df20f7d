"""Memory and time over long inputs, and damaged files: python benchmarks/endurance.py"""

import argparse
import faulthandler
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import timing  # isort: skip
import numpy as np
import soundfile

from voicenet_edge import VoiceNet, VoiceNetError
from voicenet_edge.bench.system import peak_memory_mb

MINUTE = 60


def work(job: str, amount: int, path: str) -> None:
    """Runs in a process of its own, so that the peak is this job's alone."""
    net, start = VoiceNet(), time.process_time()
    if job == "stream":
        chunks = np.split(timing.speech(8, 48000), 80)
        with net.stream(48000) as stream:
            heard = sum(len(stream.feed(chunks[turn % 80])) for turn in range(10 * amount))
    else:
        heard = sum(net.classify(path).status == "ok" for _ in range(amount))
    print(json.dumps([peak_memory_mb(), time.process_time() - start, heard]))


def measure(name: str, job: str, amount: int, path: Path) -> None:
    command = [sys.executable, __file__, "--work", job, str(amount), str(path)]
    peak_mb, seconds, heard = json.loads(subprocess.check_output(command))
    print(f"{name:<24} peak {peak_mb:5.1f} MB  {seconds:7.2f} CPU s  {heard} results", flush=True)


def memory(folder: Path) -> None:
    path = folder / "long"
    for kind, codec in (("wav", "pcm_s16le"), ("mp3", "libmp3lame"), ("ipod", "aac")):
        for minutes in (1, 18, 180):
            path.write_bytes(timing.encoded(timing.speech(MINUTE), 16000, kind, codec, minutes))
            measure(f"{codec} of {minutes} min", "files", 1, path)
    soundfile.write(clip := folder / "clip.wav", timing.speech(5), 16000)
    for count in (12, 1000, 10_000):
        measure(f"{count} clips of 5 s", "files", count, clip)
    for minutes in (1, 144, 1440):
        measure(f"stream of {minutes} min", "stream", minutes * MINUTE, clip)


def originals() -> list[bytes]:
    kinds = (
        *(("wav", "pcm_s16le"), ("wav", "pcm_f32le"), ("aiff", "pcm_s16be"), ("flac", "flac")),
        *(("mp3", "libmp3lame"), ("ogg", "libopus"), ("ipod", "aac"), ("webm", "libopus")),
        *(("mpegts", "mp2"), ("caf", "alac")),
    )
    return [timing.encoded(timing.speech(2, 48000), 48000, *kind) for kind in kinds]


def mutate(content: bytes, rng: np.random.Generator) -> bytes:
    data = bytearray(content)
    for _ in range(rng.integers(1, 9)):
        at = int(rng.integers(min(int(rng.choice([64, 1024, len(data)])), len(data))))
        size = int(rng.choice([1, 4, 400]))
        data[at : at + size] = (rng.bytes(size), b"\xff" * size, bytes(size), b"")[rng.integers(4)]
    return bytes(data[: rng.integers(len(data))] if rng.random() < 0.2 else data)


def damage(count: int) -> None:
    net, files, slowest = VoiceNet(), originals(), 0.0
    outcomes: Counter[str] = Counter()
    for seed in range(count):
        content = mutate(files[seed % len(files)], np.random.default_rng(seed))
        faulthandler.dump_traceback_later(20, exit=True)
        start = time.process_time()
        try:
            outcomes[net.classify(content).status] += 1
        except VoiceNetError:
            outcomes["refused"] += 1
        slowest = max(slowest, time.process_time() - start)
    faulthandler.cancel_dump_traceback_later()
    print(f"{count} damaged files: {dict(outcomes)}; the slowest took {slowest:.2f} CPU s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("memory", "damage"))
    parser.add_argument("--work", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.work:
        work(args.work[0], int(args.work[1]), args.work[2])
        return
    print(timing.hardware())
    if args.only != "memory":
        damage(2000)
    if args.only != "damage":
        with tempfile.TemporaryDirectory() as folder:
            memory(Path(folder))


if __name__ == "__main__":
    main()
