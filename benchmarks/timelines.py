"""`segment` beside inaSpeechSegmenter, on programmes assembled from held-out speakers.

python benchmarks/timelines.py SPEECH... --noise NOISE [--split test] [--ina-python PYTHON]
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import timing  # isort: skip
import soundfile
from programmes import Programme, Span, assemble, score

from voicenet_edge import VoiceNet
from voicenet_edge.audio.pcm import SAMPLE_RATE
from voicenet_edge.corpus.acoustics import read_sounds
from voicenet_edge.samples import WOMAN


def compare(programmes: list[Programme], folder: Path, ina_python: str | None) -> None:
    paths = [str(folder / f"{number}.wav") for number in range(len(programmes))]
    for path, programme in zip(paths, programmes, strict=True):
        soundfile.write(path, programme.samples, SAMPLE_RATE)
    seconds, net = sum(programme.turns[-1][1] for programme in programmes), VoiceNet()
    start = time.process_time()
    timelines = [list(net.segment(path)) for path in paths]
    own = time.process_time() - start
    print(f"  {len(paths)} programmes, {seconds:.0f} s; {1000 * own / seconds:.2f} ms a second")
    for answer in ("label", "likeliest"):
        spans: list[list[Span]] = [
            [(event.start, event.end, getattr(event.gender, answer)) for event in events]
            for events in timelines
        ]
        print(f"  by the {answer}: {score(programmes, spans)}", flush=True)
    if ina_python:
        command = [ina_python, str(Path(__file__).with_name("ina_worker.py"))]
        batches = f"{json.dumps([str(WOMAN)])}\n{json.dumps(paths)}\n"  # one to warm up
        printed = subprocess.check_output(
            command, input=batches, text=True, stderr=subprocess.DEVNULL
        )
        theirs, segments = json.loads(printed.splitlines()[-1])
        spans = [[(a, b, kind) for kind, a, b in some if "male" in kind] for some in segments]
        print(f"  inaSpeechSegmenter, {theirs / own:.0f} times as long: {score(programmes, spans)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path, nargs="+")
    parser.add_argument("--noise", type=Path, required=True)
    parser.add_argument("--split", default="test")
    parser.add_argument("--ina-python")
    parser.add_argument("--most", type=int, help="programmes of each kind")
    args = parser.parse_args()
    print(timing.hardware())
    split = "test" if args.split == "test" else "train"
    music = [s.read() for s in read_sounds(args.noise) if (s.kind, s.split) == ("music", split)]
    with tempfile.TemporaryDirectory() as folder:
        for speech in args.speech:
            print(speech.name, flush=True)
            compare(assemble(speech, args.split)[: args.most], Path(folder), args.ina_python)
        print(f"{args.speech[0].name}, with music", flush=True)
        musical = assemble(args.speech[0], args.split, music)[: args.most or 3]
        compare(musical, Path(folder), args.ina_python)


if __name__ == "__main__":
    main()
