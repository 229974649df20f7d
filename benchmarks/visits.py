"""Whether visits are people: simulated queues of held-out speakers, who each say four things.

python benchmarks/visits.py CORPORA [--split dev]
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from voicenet_edge import VoiceNet
from voicenet_edge.audio.clip import read_clip
from voicenet_edge.audio.pcm import SAMPLE_RATE, Floats
from voicenet_edge.corpus import acoustics
from voicenet_edge.corpus.manifest import read_manifest
from voicenet_edge.evaluation.stress import speech_onset
from voicenet_edge.labels import GENDERS, AgeGroups

THINGS, THING_SECONDS, APART_SECONDS, NEXT_SECONDS = 4, 0.8, 2, (3, 10)
ONE_STUDIO = ("crema_d", "ravdess", "nemo")  # each has one microphone for all its speakers


class Visitor(NamedTuple):
    corpus: str
    gender: str
    things: list[Floats]


def visitors(manifest: Path, split: str) -> list[Visitor]:
    """Each thing starts where there is speech, and they come from several clips where possible."""
    clips, length = defaultdict(list), round(THING_SECONDS * SAMPLE_RATE)
    for clip in read_manifest(manifest):
        if clip.split == split and (gender := clip.truth("gender", AgeGroups())):
            clips[clip.corpus, gender, clip.speaker].append(clip.path)
    found = []
    for (corpus, gender, _), paths in clips.items():
        rests, things = [read_clip(path) for path in paths[:THINGS]], []
        for turn in range(THINGS * len(rests)):
            rest = rests[turn % len(rests)]
            rest = rest[speech_onset(rest) :]
            if len(rest) >= length + SAMPLE_RATE // 4:  # a clip ends in silence
                things.append(rest[:length] * np.float32(0.05 / acoustics.rms(rest[:length])))
                rests[turn % len(rests)] = rest[length:]
        found += [Visitor(corpus, gender, things[:THINGS])] * (len(things) >= THINGS)
    return found


def score(net: VoiceNet, queue: Sequence[Visitor]) -> Iterator[tuple[str, bool, bool, float]]:
    """For each visitor: gender, whether it is one visit, whether that ends right, and the count.

    A visit that two people share counts a half for each.
    """
    rng, spans, events = np.random.default_rng(0), [], []
    with net.stream(SAMPLE_RATE, visits=True) as stream:
        for place, visitor in enumerate(queue):
            start, pauses = (
                stream.position,
                [*[APART_SECONDS] * (THINGS - 1), NEXT_SECONDS[place % 2]],
            )
            for thing, pause in zip(visitor.things, pauses, strict=True):
                sound = np.pad(thing, (0, pause * SAMPLE_RATE))
                events += stream.feed(sound + rng.normal(0, 2e-4, len(sound)))
            spans.append((start, stream.position - pauses[-1]))
        visits = [event for event in events + stream.flush() if event.event == "visit"]
    met = np.array([[v.start < end and start < v.end for v in visits] for start, end in spans])
    for visitor, own in zip(queue, met, strict=True):
        last = visits[np.flatnonzero(own)[-1]].gender if own.any() else None
        is_one = own.sum() == 1 and met[:, own].sum() == 1
        counted = float((1 / met[:, own].sum(0)).sum())
        yield visitor.gender, is_one, bool(last and last.label == visitor.gender), counted


def queues(folder: Path, split: str) -> dict[str, list[Visitor]]:
    names, rng = ("accents", "speech", "varied", "everyday"), np.random.default_rng(0)
    everyone = [one for name in names for one in visitors(folder / name, split)]
    everyone = [everyone[index] for index in rng.permutation(len(everyone))]
    accents = [one for one in everyone if one.corpus == "speech_accent_archive"]
    studio = [one for one in everyone if one.corpus in ONE_STUDIO]
    return {
        "accents": accents,
        "Common Voice": [one for one in everyone if one.corpus == "common_voice"],
        "accents, after the same gender": sorted(accents, key=lambda one: one.gender),
        "actors, after the same gender and microphone": sorted(studio, key=lambda one: one[:2]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--split", default="test")
    args, net = parser.parse_args(), VoiceNet()
    for name, queue in queues(args.corpora, args.split).items():
        rows = list(score(net, queue))
        for gender in GENDERS:
            flags = np.array([row[1:] for row in rows if row[0] == gender])
            one, right, counted = 100 * flags.mean(0)
            print(
                f"{name}, {len(flags)} {gender}: one visit {one:.0f}%, right label {right:.0f}%, "
                f"{counted:.0f} visits for 100 people"
            )


if __name__ == "__main__":
    main()
