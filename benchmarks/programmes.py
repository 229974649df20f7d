"""Broadcast-like programmes assembled from labelled speakers, and a timeline's score on them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from voicenet_edge.audio.clip import read_clip
from voicenet_edge.audio.pcm import SAMPLE_RATE, Floats
from voicenet_edge.corpus import acoustics
from voicenet_edge.corpus.manifest import read_manifest
from voicenet_edge.labels import AgeGroups

Span = tuple[float, float, str | None]

TURNS, SHORTEST_SECONDS, LONGEST_SECONDS = 40, 3, 7
MUSIC_UNDER_DB, INTERLUDE_SECONDS, INTERLUDE_EVERY = 12, 15, 5
TOLERANCE_SECONDS = 0.6
_EDGE_SAMPLES = SAMPLE_RATE // 4  # the silence around each clip


@dataclass(frozen=True)
class Programme:
    samples: Floats
    turns: list[Span]  # labelled female, male or music


def assemble(speech: Path, split: str, music: Sequence[Floats] = ()) -> list[Programme]:
    """Each speaker once, in random order with no pause. With `music`, under and between them."""
    rng, voices = np.random.default_rng(0), {}
    for clip in read_manifest(speech):
        gender = clip.truth("gender", AgeGroups())
        if clip.split == split and gender and clip.speaker not in voices:
            samples = read_clip(clip.path)[_EDGE_SAMPLES:-_EDGE_SAMPLES]
            if len(samples) >= SHORTEST_SECONDS * SAMPLE_RATE:
                kept = samples[
                    : round(rng.uniform(SHORTEST_SECONDS, LONGEST_SECONDS) * SAMPLE_RATE)
                ]
                gain = 0.05 * 10 ** rng.uniform(-0.15, 0.15) / acoustics.rms(kept)
                voices[clip.speaker] = kept * np.float32(gain), gender
    listed, programmes = list(voices.values()), []
    for order in np.array_split(rng.permutation(len(listed)), max(len(listed) // TURNS, 1)):
        parts = []
        for turn, index in enumerate(order):
            samples, gender = listed[index]
            if music and turn % INTERLUDE_EVERY == 0:
                track = music[int(rng.integers(len(music)))]
                start = rng.integers(len(track))
                piece = track.take(start + np.arange(INTERLUDE_SECONDS * SAMPLE_RATE), mode="wrap")
                parts.append((piece * np.float32(0.05 / acoustics.rms(piece)), "music"))
            if music:
                samples = acoustics.add_background(samples, track, MUSIC_UNDER_DB, rng)
            parts.append((samples, gender))
        edges = (np.cumsum([0, *(len(part) for part, _ in parts)]) / SAMPLE_RATE).tolist()
        turns = list(zip(edges, edges[1:], [label for _, label in parts], strict=False))
        programmes.append(Programme(np.concatenate([part for part, _ in parts]), list(turns)))
    return programmes


def score(programmes: Sequence[Programme], timelines: Iterable[list[Span]]) -> dict[str, float]:
    """Percentages. All of a turn is speech time; unsure and missed time are wrong."""
    truths, saids, share_errors, changes, extra = [], [], [], [], []
    for programme, timeline in zip(programmes, timelines, strict=True):
        truth, said = (
            raster(spans, programme.turns[-1][1]) for spans in (programme.turns, timeline)
        )
        truths.append(truth)
        saids.append(said)
        share_errors.append(abs(_womens_share(said) - _womens_share(truth)))
        edges = np.array([time for start, end, _ in timeline for time in (start, end)])
        for before, after in zip(programme.turns, programme.turns[1:], strict=False):
            if "music" not in (before[2], after[2]):
                is_found = np.abs(edges - after[0]).min() <= TOLERANCE_SECONDS
                changes.append((before[2] == after[2], is_found))
        extra.append(len(timeline) / sum(turn[2] != "music" for turn in programme.turns))
    truth, said = np.concatenate(truths), np.concatenate(saids)
    spoken, (same, found) = truth != "music", np.array(changes).T
    figures = {
        "right": np.mean(said[spoken] == truth[spoken]),
        "unsure": np.mean(said[spoken] == "None"),
        "missed": np.mean(said[spoken] == ""),
        "women's share, error": _womens_share(said) - _womens_share(truth),
        "the same, mean by programme": np.mean(share_errors),
        "the same, worst programme": np.max(share_errors),
        "changes of gender found": np.mean(found[~same]),
        "other changes found": np.mean(found[same]),
        "segments to turns": np.mean(extra),
        **({} if spoken.all() else {"music taken for speech": np.mean(said[~spoken] != "")}),
    }
    return {name: round(100 * float(value), 1) for name, value in figures.items()}


def raster(spans: list[Span], seconds: float) -> np.ndarray:
    labels = np.full(round(100 * seconds), "", "U6")
    for start, end, label in spans:
        labels[round(100 * start) : round(100 * end)] = str(label)
    return labels


def _womens_share(labels: np.ndarray) -> float:
    return float(np.sum(labels == "female") / np.isin(labels, ("female", "male")).sum())
