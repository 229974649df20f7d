"""Each way in, on a small input and a large one: python benchmarks/interfaces.py

Milliseconds on the clock, with the commands' start included.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import timing  # isort: skip
import numpy as np
import soundfile

from voicenet_edge import VoiceNet

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from serving import Server

RATE, CLIP_SECONDS, SIZES = 48000, 5, (5, 300)


def best_ms(job: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        job()
        times.append(1000 * (time.perf_counter() - start))
    return min(times)


def jobs(seconds: int, model: str, server: Any, folder: Path) -> dict[str, Callable[[], object]]:
    net, samples = VoiceNet(model), (timing.speech(seconds, RATE) * 32767).astype("<i2")
    chunks = [part.tobytes() for part in np.split(samples, 10 * seconds)]
    soundfile.write(whole := folder / "whole.wav", samples, RATE)
    (clips := folder / "clips").mkdir()
    with zipfile.ZipFile(archive := folder / "clips.zip", "w", zipfile.ZIP_DEFLATED) as packed:
        for number, part in enumerate(np.split(samples, seconds // CLIP_SECONDS)):
            soundfile.write(path := clips / f"{number}.wav", part, RATE)
            packed.write(path, path.name)

    def stream(visits: bool) -> None:
        with net.stream(RATE, visits=visits) as opened:
            for chunk in chunks:
                opened.feed(chunk)

    def socket() -> None:
        with server.socket(f"/v1/stream?rate={RATE}", max_queue=None) as line:
            for chunk in (*chunks, "end"):
                line.send(chunk)
            while json.loads(line.recv())["at"] < seconds - 1:
                pass

    def command(*words: Any) -> Callable[[], object]:
        line = [timing.COMMAND, *words, "--model", model, "--jobs", "1"]
        return lambda: subprocess.run(line, check=True, capture_output=True)

    return {
        "classify": lambda: net.classify(whole),
        "segment": lambda: list(net.segment(whole)),
        "stream": lambda: stream(False),
        "stream with visits": lambda: stream(True),
        "WebSocket": socket,
        "voicenet classify, a folder": command("classify", clips),
        "voicenet classify, a zip": command("classify", archive),
        "voicenet segment, a folder": command("segment", clips),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=str(VoiceNet().bundle.folder))
    parser.add_argument("--seconds", type=int, nargs="+", default=SIZES)
    args = parser.parse_args()
    print(timing.hardware())
    with Server("--no-microphone", "--model", args.model) as server:
        for seconds in args.seconds:
            with tempfile.TemporaryDirectory() as folder:
                for name, job in jobs(seconds, args.model, server, Path(folder)).items():
                    print(f"{seconds:4} s  {name:<30}{best_ms(job):8.1f}", flush=True)


if __name__ == "__main__":
    main()
