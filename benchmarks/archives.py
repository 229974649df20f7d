"""Time and memory of the commands on large inputs: python benchmarks/archives.py [--files N]"""

import argparse
import os
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import timing  # isort: skip
import psutil
import soundfile

VOICES = 20


def run(name: str, *arguments: object) -> float:
    """Prints the time on the clock, and the peak memory of all its processes together."""
    start, peak = time.perf_counter(), 0
    command = [timing.COMMAND, *map(str, arguments)]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while True:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(p.memory_info().rss for p in (process, *process.children())))
            with suppress(psutil.TimeoutExpired):
                assert process.wait(0.2) == 0
                break
    seconds = time.perf_counter() - start
    print(f"{name:<42} {seconds:6.1f} s {peak / 1e6:5.0f} MB", flush=True)
    return seconds


def archive(folder: Path, files: int) -> Path:
    """One flat folder, the hardest case for memory, of links to clips of 3 s."""
    (clips := folder / str(files)).mkdir()
    for index in range(files):
        if index < VOICES:
            soundfile.write(clips / f"{index}.wav", timing.speech(3, offset=index / 4), 16000)
        else:
            os.link(clips / f"{index % VOICES}.wav", clips / f"{index}.wav")
    return clips


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=100_000)
    files = parser.parse_args().files
    print(timing.hardware())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        few, some, all_ = (archive(folder, files // share) for share in (100, 5, 1))
        for number, (clips, jobs) in enumerate([(few, 2), (some, 1), (some, 2), (all_, 2)]):
            options = ("--jobs", jobs, "--summary", "--output", folder / f"{number}.jsonl")
            run(f"classify, {clips.name} files, {jobs} jobs", "classify", clips, *options)
        run("the same again, which only resumes", "classify", clips, *options)
        for minutes in (1, 180):
            path = folder / "long.wav"
            path.write_bytes(timing.encoded(timing.speech(60), 16000, "wav", "pcm_s16le", minutes))
            run(f"segment, {minutes} min", "segment", path, "--format", "jsonl")
        for seconds in (5, 120):
            soundfile.write(path, timing.speech(seconds), 16000)
            run(f"explain, {seconds} s", "explain", path)


if __name__ == "__main__":
    main()
