"""Our speed beside other tools and from the shell, on one thread: python benchmarks/speed.py"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import timing  # isort: skip
import numpy as np
import soundfile
from formats import baseline, compare

from voicenet_edge import VoiceNet
from voicenet_edge.audio.clip import read_clip
from voicenet_edge.corpus.manifest import read_manifest
from voicenet_edge.model.backends import BACKENDS

RATE = 16000
Jobs = dict[str, Callable[[Any], object]]


def show(title: str, seconds: dict[str, float], audio_seconds: float, against: str) -> None:
    print(f"\n{title}: CPU ms for each second of audio")
    for name, spent in seconds.items():
        ratio = spent / seconds[against]
        print(f"  {name:<22}{1000 * spent / audio_seconds:9.3f}{ratio:9.3f} of {against}")


def write_clips(folder: Path, data: Path | None) -> list[Path]:
    """Forty 16 kHz WAV files of about 5 s: real speech if there is some, else the sample."""
    if data:
        real = (
            read_clip(clip.path) for clip in read_manifest(data) if clip.split in (None, "test")
        )
        clips = (samples for samples in real if 4 <= len(samples) / RATE <= 6)
    else:
        clips = (timing.speech(4 + turn / 20, offset=turn / 7) for turn in range(40))
    paths = []
    for index, samples in zip(range(40), clips, strict=False):
        paths.append(folder / f"{index}.wav")
        soundfile.write(paths[-1], samples, RATE)
    return paths


def length(paths: list[Path]) -> float:
    return float(sum(soundfile.info(path).duration for path in paths))


def formats(_: list[Path], args: argparse.Namespace) -> None:
    compare(args.data)


def peers(paths: list[Path], args: argparse.Namespace) -> None:
    import torch
    import transformers

    torch.set_num_threads(1)
    encoder = transformers.AutoModel.from_pretrained("facebook/wav2vec2-base-960h").eval()

    @torch.inference_mode()
    def paper(path: Path) -> Any:
        """Its features only: leaving out its EfficientNet-Lite0 flatters it a little."""
        samples = torch.from_numpy(soundfile.read(path, dtype="float32")[0])
        return baseline(path).mean(1), encoder(samples[None]).last_hidden_state.mean(1)

    ours: Jobs = {"onnx": VoiceNet().classify, "large": VoiceNet("large").classify}
    some = paths[:8]
    times = timing.interleaved({**ours, "paper's wav2vec2": paper}, some, 3)
    show("WAV file to result", times, length(some), "onnx")
    if args.ina_python:
        command = [args.ina_python, Path(__file__).with_name("ina_worker.py")]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as ina:
            assert ina.stdin and ina.stdout
            passes = []
            for _ in range(4):
                own = timing.interleaved(ours, some, 1)
                print(json.dumps(list(map(str, some))), file=ina.stdin, flush=True)
                passes.append({**own, "inaSpeechSegmenter": json.loads(ina.stdout.readline())[0]})
            ina.stdin.close()
        times = {name: statistics.median(one[name] for one in passes[1:]) for name in passes[0]}
        show("WAV file to result", times, length(some), "onnx")


def streaming(*_: object) -> None:
    import torch
    from silero_vad import load_silero_vad

    silero = load_silero_vad(onnx=True)
    windows = torch.from_numpy(timing.speech(16)[:, 0]).split(512)
    jobs: Jobs = {"Silero VAD": lambda _: [silero(window, RATE) for window in windows]}
    for backend in BACKENDS:
        for channels in (1, 2):
            feed = VoiceNet(backend=backend).stream(48000).feed
            chunks = np.split(timing.speech(16, 48000, channels), 160)
            jobs[f"{backend}, {channels} channels"] = lambda _, f=feed, c=chunks: list(map(f, c))  # type: ignore[misc]
    times = timing.interleaved(jobs, [None], 11)
    show("48 kHz in 100 ms chunks; Silero gets 16 kHz", times, 16, "Silero VAD")


def wall_ms(*commands: list[Any], rounds: int) -> list[float]:
    times: list[list[float]] = [[] for _ in commands]
    for _ in range(rounds):
        for command, taken in zip(commands, times, strict=True):
            start = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            taken.append(1000 * (time.perf_counter() - start))
    return list(map(statistics.median, times))


def shell(paths: list[Path], _: argparse.Namespace) -> None:
    classify = [timing.COMMAND, "classify", paths[0], "--backend"]
    commands: list[list[Any]] = [
        [sys.executable, "-c", "import onnxruntime"],
        *([*classify, name] for name in BACKENDS),
    ]
    bare, *times = wall_ms(*commands, rounds=15)
    print(f"\nOne clip from the shell; importing onnxruntime takes {bare:.0f} ms")
    for backend, taken in zip(BACKENDS, times, strict=True):
        print(f"  {backend:<22}{taken:6.0f} ms{taken / bare:9.2f} times that")


def sizes(paths: list[Path], _: argparse.Namespace) -> None:
    net = VoiceNet()
    print("\nFormats: CPU ms through Python / wall ms from the shell, for 0.5 s, 5 s and an hour")
    for name, kind, codec, rate, channels in (
        ("WAV, 16 kHz mono", "wav", "pcm_s16le", RATE, 1),
        ("WAV, 48 kHz stereo", "wav", "pcm_s16le", 48000, 2),
        ("MP3, 44.1 kHz stereo", "mp3", "libmp3lame", 44100, 2),
        ("M4A, 44.1 kHz stereo", "ipod", "aac", 44100, 2),
    ):
        cells, path = [], paths[0].with_name("clip")
        for seconds, repeats, rounds in ((0.5, 1, 21), (5, 1, 21), (10, 360, 1)):
            path.write_bytes(
                timing.encoded(
                    timing.speech(seconds, rate, channels, 0.5), rate, kind, codec, repeats
                )
            )
            python = timing.interleaved({"": net.classify}, [path], rounds, warm=rounds > 1)[""]
            (command,) = wall_ms([timing.COMMAND, "classify", path], rounds=min(rounds, 5))
            cells.append(f"{1000 * python:10.2f} /{command:6.0f}")
        print(f"  {name:<22}{''.join(cells)}", flush=True)


def main() -> None:
    parts: dict[str, Any] = {f.__name__: f for f in (formats, streaming, shell, sizes, peers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--data", type=Path, help="a manifest of real speech to time instead")
    parser.add_argument("--ina-python", help="the Python of an environment with inaSpeechSegmenter")
    args = parser.parse_args()
    print(timing.hardware())
    with tempfile.TemporaryDirectory() as folder:
        paths = write_clips(Path(folder), args.data)
        for name in args.only:
            parts[name](paths, args)


if __name__ == "__main__":
    main()
