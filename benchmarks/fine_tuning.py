"""What `train --from default` and `calibrate` gain on an hour of speech through a door intercom.

python benchmarks/fine_tuning.py SPEECH NOISE WORK [--held-out test]
"""

import argparse
import csv
import io
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import soundfile
from scipy import signal

from voicenet_edge.audio.clip import read_clip
from voicenet_edge.audio.pcm import SAMPLE_RATE, Floats
from voicenet_edge.corpus.acoustics import rms, telephone
from voicenet_edge.corpus.manifest import read_manifest

VOICENET = [sys.executable, "-m", "voicenet_edge"]
_BAND = signal.butter(4, (700, 2800), "bandpass", fs=SAMPLE_RATE, output="sos")


def intercom(samples: Floats) -> Floats:
    """A narrow band, overdriven, with mains hum in its gain, through a GSM codec."""
    narrow = signal.sosfilt(_BAND, samples)
    hum = 1 + 0.6 * np.sin(2 * np.pi * 100 * np.arange(len(narrow)) / SAMPLE_RATE)
    driven = np.tanh(narrow * hum / rms(narrow)).astype(np.float32)
    return read_clip(telephone(driven, "GSM610"))


def write_site(speech: Path, folder: Path, held_out: str) -> None:
    clips = [clip for clip in read_manifest(speech) if clip.speaker and clip.gender and clip.age]
    order = np.random.default_rng(0).permutation(len(clips))
    rows, seconds = csv.writer(text := io.StringIO()), 0.0
    rows.writerow(["path", "speaker", "gender", "age", "split"])
    folder.mkdir(parents=True)
    for index in order:
        clip = clips[index]
        if clip.age and (clip.split == held_out or (clip.split == "train" and seconds < 3600)):
            samples = intercom(read_clip(clip.path))
            soundfile.write(folder / f"{index}.wav", samples, SAMPLE_RATE)
            split = "train" if clip.split == "train" else "test"
            seconds += (split == "train") * len(samples) / SAMPLE_RATE
            age = f"{clip.age.low}-{clip.age.high - 1}"
            rows.writerow([f"{index}.wav", clip.speaker, clip.gender, age, split])
    (folder / "manifest.csv").write_text(text.getvalue())


def scores(*arguments: object) -> str:
    command = [*VOICENET, "evaluate", "--no-stress", "--format", "json", *map(str, arguments)]
    report = json.loads(subprocess.check_output(command))
    parts = [
        f"{head} UAR {report[head]['scores']['uar']['value']:.1%} "
        f"{report[head]['scores']['uar']['interval']}, "
        f"calibration error {report[head]['calibration']['error']}"
        for head in ("gender", "age")
    ]
    return f"{'; '.join(parts)}; missed {report['missed_speech']:.1%}; {report['not_speech']}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("speech", "noise", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--held-out", default="test")
    args, options = parser.parse_known_args()
    site = args.work / "site"
    if not site.exists():
        write_site(args.speech, site, args.held_out)
    for name, command in {
        "shipped": [],
        "recalibrated": ["calibrate", site],
        "fine-tuned": ["train", site, "--from", "default", *options],
    }.items():
        model = ["--model", args.work / name] if command else []
        if command and not (args.work / name).exists():
            start = time.perf_counter()
            subprocess.run([*VOICENET, *command, "--out", args.work / name], check=True)
            print(f"{name} in {time.perf_counter() - start:.0f} s")
        print(f"{name}, intercom: {scores(site, *model)}")
        original = (args.speech, "--split", args.held_out, "--noise", args.noise)
        print(f"{name}, as recorded: {scores(*original, *model)}", flush=True)


if __name__ == "__main__":
    main()
