"""What the published counts tell: of simulated days, and of the ages of held-out crowds.

python benchmarks/counts.py CORPORA
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from voicenet_edge import VoiceNet
from voicenet_edge.corpus.manifest import read_manifest
from voicenet_edge.kiosk import Counts
from voicenet_edge.results import Event
from voicenet_edge.samples import WOMAN

DAYS = 2000
DAY = {"female": 90, "male": 90, None: 20}


def noise(net: VoiceNet) -> None:
    heard = next(iter(net.segment(WOMAN)))
    assert isinstance(heard, Event) and heard.gender
    now = 1.8e9
    counts = Counts(net.bundle, expiry_days=2 * DAYS, clock=lambda: now, steady_clock=lambda: now)
    for _ in range(DAYS):
        for label, number in DAY.items():
            visit = replace(
                heard, event="visit", visit=1, gender=replace(heard.gender, label=label)
            )
            for _ in range(number):
                counts.add(visit, wait=False)
        now += 86400
    days = counts.published(span="day")
    women, men = (np.array([day.gender[label] for day in days]) for label in ("female", "male"))
    total = np.std([day.total for day in days]) / sum(DAY.values())
    print(f"{len(days)} days: total {total:.2%}, women's share {np.std(women / (women + men)):.2%}")


def ages(net: VoiceNet, folder: Path) -> None:
    crowds = defaultdict(list)
    for name in ("accents", "speech"):
        for clip in {clip.speaker: clip for clip in read_manifest(folder / name)}.values():
            group = clip.split == "test" and net.bundle.ages.name_of(clip.age)
            if group and (age := net.classify(clip.path).age):
                crowds[clip.corpus, clip.gender, group].append([*age.probabilities.values()])
    for crowd, rows in sorted(crowds.items(), key=str):
        print(*crowd, len(rows), (100 * np.mean(rows, 0)).round().tolist())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    net = VoiceNet()
    ages(net, parser.parse_args().corpora)
    noise(net)


if __name__ == "__main__":
    main()
