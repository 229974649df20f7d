"""Start of speech to the first gender label: python benchmarks/responsiveness.py DATA"""

import sys
from pathlib import Path

import numpy as np

from voicenet_edge import VoiceNet
from voicenet_edge.audio.clip import read_clip
from voicenet_edge.corpus.manifest import read_manifest
from voicenet_edge.evaluation.stress import speech_onset

RATE = 16000


def main() -> None:
    net, rng, delays = VoiceNet(), np.random.default_rng(0), []
    for clip in read_manifest(Path(sys.argv[1])):
        if clip.split in (None, "test"):
            # A lead-in of any length, so that speech starts anywhere within a block.
            samples = np.pad(read_clip(clip.path), (int(rng.integers(RATE)), 0))
            with net.stream(RATE) as stream:
                events = stream.feed(samples) + stream.flush()
            first = next((e.at for e in events if e.gender and e.gender.label), np.inf)
            delays.append(first - speech_onset(samples) / RATE)
    median, p90 = np.percentile(delays, (50, 90), method="nearest")
    print(f"{len(delays)} clips: median {median:.2f} s, p90 {p90:.2f} s; no label counts as never")


if __name__ == "__main__":
    main()
