"""The model card's figures, by corpus and by gender, through the public interface.

python benchmarks/everyday.py CORPORA [--split dev] [--model DIR] [--only PART...]

CORPORA holds the folders speech, varied, accents, everyday, noise and sounds.
"""

import argparse
import csv
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from programmes import raster

from voicenet_edge import Event, Result, VoiceNet
from voicenet_edge.audio.clip import read_clip
from voicenet_edge.audio.pcm import SAMPLE_RATE, Floats
from voicenet_edge.corpus import acoustics
from voicenet_edge.corpus.manifest import Clip, read_manifest
from voicenet_edge.evaluation import metrics, years
from voicenet_edge.evaluation.stress import speech_onset
from voicenet_edge.labels import CHILD, GENDERS
from voicenet_edge.report.table import Table, as_markdown

READ_ALOUD = ("common_voice", "speech_accent_archive")
ADULT_YEARS, PAIRS = 18, 60

samples_of = cache(lambda path: read_clip(path))


def percent(flags: Iterable[object]) -> str:
    values = [bool(flag) for flag in flags]
    return f"{100 * np.mean(values):.1f}" if values else ""


def label(result: Result, head: str) -> str | None:
    estimate = result.gender if head == "gender" else result.age
    return estimate.label if estimate else None


class Scores:
    def __init__(self, net: VoiceNet, folder: Path, split: str) -> None:
        self._net, self._folder, self._split, self._ages = net, folder, split, net.bundle.ages
        self._corpora: dict[str, list[Clip]] = defaultdict(list)
        for name in ("speech", "accents", "varied", "everyday"):
            for clip in read_manifest(folder / name):
                if clip.split == split:
                    self._corpora[clip.corpus].append(clip)
        self._result = cache(lambda clip: net.classify(samples_of(clip.path), SAMPLE_RATE))

    def gender(self) -> Table:
        rows = []
        for corpus, gender, clips in self._groups(lambda clip: clip.truth("gender", self._ages)):
            results = [self._result(clip) for clip in clips]
            said = [label(result, "gender") for result in results]
            recall = percent(r.gender and r.gender.likeliest == gender for r in results)
            wrong = percent(one not in (None, gender) for one in said)
            rows.append([corpus, gender, str(len(clips)), recall, percent(said), wrong])
        return Table("", "Gender", ["", "", "clips", "recall", "labelled", "wrong label"], rows)

    def children(self) -> Table:
        def group(clip: Clip) -> str | None:
            if self._ages.name_of(clip.age) == CHILD:
                return CHILD
            return clip.gender if not clip.age or clip.age.low >= ADULT_YEARS else None

        rows = []
        for corpus, name, clips in self._groups(group):
            versions = [
                [self._classify(change(samples_of(clip.path))) for clip in clips]
                for change in (_first(0.6), _first(2), acoustics.telephone)
            ]
            figures = [
                percent(label(result, "age") == CHILD for result in results)
                for results in ([self._result(clip) for clip in clips], *versions)
            ]
            streams = self._streams(clips) if name != "male" else []
            ever = percent(any(label(e, "age") == CHILD for e in events) for events in streams)
            rows.append([corpus, name, str(len(clips)), *figures, ever])
        header = ["", "", "clips", "as recorded", "0.6 s", "2 s", "telephone", "ever in 10 s"]
        return Table("", "Labelled child", header, rows)

    def years(self) -> Table:
        def grown(clip: Clip) -> str | None:
            return clip.gender if clip.age and self._ages.name_of(clip.age) != CHILD else None

        groups = list(self._groups(grown))
        groups += [(name, "all", [*filter(grown, clips)]) for name, clips in self._corpora.items()]
        rows = []
        for corpus, name, clips in sorted(groups, key=lambda group: group[0]):
            if len({clip.speaker for clip in clips}) < 7:
                continue
            ages = [self._result(clip).age for clip in clips]
            figures = years.year_figures(
                [(c.age, a) for c, a in zip(clips, ages, strict=True) if c.age]
            )
            known = [
                (t, a)
                for c, a in zip(clips, ages, strict=True)
                if (t := c.truth("age", self._ages))
            ]
            given = [(truth, age.label) for truth, age in known if age and age.label]
            priors = self._net.priors["age"]
            even = [
                (
                    truth,
                    age
                    and max(set(priors) - {CHILD}, key=lambda n: age.probabilities[n] / priors[n]),
                )
                for truth, age in known
            ]
            keys = (
                "correlation",
                "error",
                "error_of_median",
                "interval_coverage",
                "interval_width",
            )
            rows.append([
                corpus, name, *(f"{figures[key] or 0:.2f}" if figures else "" for key in keys),
                percent(age and age.label for _, age in known),
                percent(truth == said for truth, said in given),
                f"{100 * metrics.mean_recall(even):.1f}",
                " ".join(str(sum(said == name for _, said in given)) for name in priors),
            ])  # fmt: skip
        header = ["r", "error", "of median", "held", "width", "labelled", "right", "UAR", "labels"]
        return Table("", "Age", ["", "", *header], rows)

    def sounds(self) -> Table:
        kinds = defaultdict(list)
        for name in ("noise", "sounds", "everyday/sounds.csv"):
            for sound in acoustics.read_sounds(self._folder / name):
                if sound.split == self._split:
                    kinds[f"{name}: {sound.kind}"].append(sound.read())
        rows = []
        for kind, sounds in kinds.items():
            results = [self._classify(samples) for samples in sounds]
            turns = [event for s in sounds for event in self._net.segment(s, SAMPLE_RATE)]
            time = sum(turn.duration for turn in turns) / sum(r.duration for r in results)
            labelled = percent(label(r, "gender") or label(r, "age") for r in results)
            rows.append([kind, str(len(sounds)), labelled, f"{100 * time:.1f}"])
        return Table("", "Other sounds", ["", "clips", "given a label", "time as speech"], rows)

    def words(self) -> Table:
        rng, pause = np.random.default_rng(0), np.zeros(SAMPLE_RATE, np.float32)
        slam = rng.normal(size=SAMPLE_RATE // 2) * np.exp(-np.arange(SAMPLE_RATE // 2) / 1500)

        def gated(word: Floats) -> Floats:
            power = np.convolve(word**2, np.ones(320), "same")
            loud = np.flatnonzero(power > power.max() / 300)
            return np.concatenate([pause, word[loud[0] : loud[-1]], pause])

        def after_slam(word: Floats) -> Floats:
            sound = np.concatenate([pause, slam, pause, word * 0.03 / np.abs(word).max(), pause])
            return np.asarray(sound + rng.normal(0, 1e-4, len(sound)), np.float32)

        words = [samples_of(clip.path) for clip in self._corpora["speech_commands"]]
        rows = [
            [name, str(len(words)), percent(self._classify(f(w)).status != "ok" for w in words)]
            for name, f in (
                ("as recorded", np.copy),
                ("gated", gated),
                ("after a slam", after_slam),
            )
        ]
        return Table("", "Single words; gate and slam simulated", ["", "clips", "not heard"], rows)

    def two_voices(self) -> Table:
        rows = []
        for corpus in READ_ALOUD:
            pairs = list(zip(*(self._voices(corpus, name) for name in GENDERS), strict=False))
            at_once = [self._classify(hers + his) for hers, his in pairs]
            in_turn = [self._classify(np.concatenate(pair)) for pair in pairs]
            alone = [self._result(clip) for clip in self._corpora[corpus]]
            flagged = [
                percent("mixed" in r.warnings for r in rs) for rs in (at_once, in_turn, alone)
            ]
            turn, right = round(1.5 * SAMPLE_RATE), []
            for hers, his in pairs:
                talk = np.concatenate([hers[:turn], his[:turn], hers[turn:], his[turn:]])
                said = _raster(self._net.segment(talk, SAMPLE_RATE), 6)
                right.append((said == np.repeat(GENDERS * 2, 150)).reshape(2, 2, -1).mean((0, 2)))
            rows.append([corpus, *flagged, *(f"{100 * r:.1f}" for r in np.mean(right, 0))])
        header = ["mixed: at once", "in turn", "alone", "1.5 s turns right: women", "men"]
        return Table("", "Two voices, simulated", ["", *header], rows)

    def meetings(self) -> Table:
        folder, turns = self._folder / "everyday" / "meetings", defaultdict(list)
        with (folder / "turns.csv").open() as file:
            for row in csv.DictReader(file):
                turns[row["path"]].append(row)
        said: dict[str, list[str]] = defaultdict(list)
        for path, rows in turns.items():
            labels = _raster(self._net.segment(folder / path), 30)
            spoken = {name: np.zeros(len(labels), bool) for name in GENDERS}
            for row in rows:
                start, end = (round(100 * float(row[edge])) for edge in ("start", "end"))
                spoken[row["gender"]][start:end] = True
            for name, other in (GENDERS, GENDERS[::-1]):
                said[name] += labels[spoken[name] & ~spoken[other]].tolist()
        lines = [
            [
                name,
                f"{len(some) / 100:.1f}",
                *(percent(s == w for s in some) for w in (name, "None", "")),
            ]
            for name, some in said.items()
        ]
        header = ["", "seconds", "right label", "unsure", "not heard"]
        return Table("", "Meetings, where one gender speaks", header, lines)

    def _groups(
        self, group_of: Callable[[Clip], str | None]
    ) -> Iterator[tuple[str, str, list[Clip]]]:
        for corpus, clips in self._corpora.items():
            for name in sorted({*filter(None, map(group_of, clips))}):
                yield corpus, name, [clip for clip in clips if group_of(clip) == name]

    def _classify(self, audio: Floats | bytes) -> Result:
        return self._net.classify(audio, None if isinstance(audio, bytes) else SAMPLE_RATE)

    def _streams(self, clips: Sequence[Clip]) -> Iterator[list[Event]]:
        """Up to 10 s of each speaker's clips, one after another."""
        for speaker in sorted({clip.speaker for clip in clips}):
            samples = np.concatenate([samples_of(c.path) for c in clips if c.speaker == speaker])
            with self._net.stream(SAMPLE_RATE) as stream:
                yield stream.feed(samples[: 10 * SAMPLE_RATE]) + stream.flush()

    def _voices(self, corpus: str, gender: str) -> list[Floats]:
        clips = {c.speaker: c for c in self._corpora[corpus] if c.gender == gender}.values()
        cut = (_first(3)(samples_of(clip.path)) for clip in clips)
        return [s / acoustics.rms(s) for s in cut if len(s) == 3 * SAMPLE_RATE][:PAIRS]


def _first(seconds: float) -> Callable[[Floats], Floats]:
    return lambda samples: samples[speech_onset(samples) :][: round(seconds * SAMPLE_RATE)]


def _raster(events: Iterable[Event], seconds: int) -> np.ndarray:
    return raster([(event.start, event.end, label(event, "gender")) for event in events], seconds)


def main() -> None:
    parts = ("gender", "children", "years", "sounds", "words", "two_voices", "meetings")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--model")
    parser.add_argument("--backend", default="onnx")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    scores = Scores(VoiceNet(args.model, backend=args.backend), args.corpora, args.split)
    for part in args.only:
        print(as_markdown(getattr(scores, part)()), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
