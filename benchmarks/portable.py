"""How far the portable models agree with the library: python benchmarks/portable.py CORPORA"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import timing  # isort: skip
import numpy as np
from ai_edge_litert.interpreter import Interpreter

from voicenet_edge import VoiceNet, portable
from voicenet_edge.audio.clip import read_clip
from voicenet_edge.audio.pcm import SAMPLE_RATE, Floats
from voicenet_edge.corpus.acoustics import read_sounds
from voicenet_edge.corpus.manifest import read_manifest
from voicenet_edge.model.backends.onnx import open_session

LONGEST = portable.LONGEST_SECONDS * SAMPLE_RATE


def recordings(folder: Path, split: str) -> Iterator[tuple[str, Floats]]:
    for name in ("speech", "varied", "accents", "everyday"):
        for clip in read_manifest(folder / name):
            if clip.split == split:
                yield f"{name}, {clip.gender}", read_clip(clip.path)
    for name in ("noise", "sounds", "everyday/sounds.csv"):
        for sound in read_sounds(folder / name):
            if sound.split == split and not sound.is_response:
                yield "other sounds", sound.read()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--split", default="test")
    args, net = parser.parse_args(), VoiceNet()
    files = portable.stored_files(net.bundle)
    session = open_session(files[portable.ONNX_FILE], 1)
    runner = Interpreter(model_content=files[portable.TFLITE_FILE]).get_signature_runner()

    def with_onnx(audio: Floats) -> Any:
        return session.run(portable.OUTPUTS, {"audio": audio[None]})

    def with_tflite(audio: Floats) -> Any:
        padded = np.pad(audio, (0, LONGEST - len(audio)))[None]
        answer = runner(audio=padded, samples=np.array([len(audio)], np.int32))
        return [answer[name] for name in portable.OUTPUTS]

    rows = defaultdict(list)
    for group, samples in recordings(args.corpora, args.split):
        if (result := net.classify(audio := samples[:LONGEST], SAMPLE_RATE)).status == "too_short":
            continue
        for name, run in (("onnx", with_onnx), ("tflite", with_tflite)):
            gender, _, years, seconds = run(audio)
            row = [bool(seconds[0]) == (result.status == "ok"), np.nan, np.nan]
            if seconds[0] and result.gender and result.age:
                row[1] = (gender[0, 0] > 0.5) == (result.gender.likeliest == "female")
                row[2] = abs(years[0, 1] - (result.age.years or np.nan))
            for key in (group, "all"):
                rows[name, key].append(row)
    for (name, group), found in sorted(rows.items()):
        speech, gender, apart = np.array(found, float).T
        print(
            f"{name}, {group}, {len(found)}: speech {speech.mean():.1%}, gender "
            f"{np.nanmean(gender):.1%}, years apart {np.nanmean(apart):.2f} on average, "
            f"within one for {np.mean(apart[~np.isnan(apart)] <= 1):.1%}"
        )
    for seconds in (0.5, 5, 30):
        audio = timing.speech(seconds)[:, 0]
        times = timing.interleaved({"onnx": with_onnx, "tflite": with_tflite}, [audio], 11)
        print(f"{seconds} s:", {name: f"{1000 * spent:.1f} ms" for name, spent in times.items()})


if __name__ == "__main__":
    main()
