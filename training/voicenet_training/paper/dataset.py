"""Labelled clips as rows of features, computed once, and the ways in which they are split."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold
from tqdm import tqdm

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.corpus.manifest import Clip
from voicenet_edge.errors import UsageError
from voicenet_edge.features import mfcc
from voicenet_edge.labels import GENDERS, AgeGroups
from voicenet_training.cache import cached, code_digest, digest
from voicenet_training.config import TeacherConfig
from voicenet_training.data.clips import read_speech
from voicenet_training.paper.features import LayerMeans, dominant_frequencies

Indices = NDArray[np.intp]

SEED, FOLDS = 42, 5
AGES = AgeGroups(AgeGroups().names[1:], AgeGroups().starts[1:])  # the paper has no children
LABELS = {"gender": GENDERS, "age": AGES.names}
FEATURES = {
    "raw": ("raw",),
    "MFCC": ("mfcc",),
    "wav2vec2, last layer": ("last",),
    "wav2vec2, early layers": ("early",),
    "hybrid, last layer": ("mfcc", "last"),
    "hybrid": ("mfcc", "early"),
}
_HELD_OUT_SHARE = 0.2


def usable(clips: Sequence[Clip]) -> list[Clip]:
    """With a speaker, so that splits can be kept apart, and with one of the paper's labels."""
    grown = [clip for clip in clips if not clip.age or clip.age.low >= AGES.starts[0]]
    return [clip for clip in grown if clip.speaker and any(clip.truth(t, AGES) for t in LABELS)]


def extract(clips: Sequence[Clip], teacher: TeacherConfig, cache: Path) -> NDArray[Any]:
    """One record for each clip, with a field for each kind of feature."""
    means = LayerMeans(
        teacher.name, cache, torch.device("cuda" if torch.cuda.is_available() else "cpu")
    )

    def record(clip: Clip) -> dict[str, Floats]:
        samples, layers = read_speech(clip.path), means(clip.path)
        if max(teacher.layers) >= len(layers):
            raise UsageError(
                f"{teacher.name} has only {len(layers) - 1} layers; set teacher.layers"
            )
        return {
            "raw": dominant_frequencies(samples),
            "mfcc": mfcc.mean_mfcc(samples),
            "early": layers[list(teacher.layers)].mean(0),
            "last": layers[-1],
        }

    def compute() -> NDArray[Any]:
        records = [record(clip) for clip in tqdm(clips, "features", disable=None)]
        layout = [(name, "f2", values.shape) for name, values in records[0].items()]
        return np.array([tuple(fields.values()) for fields in records], layout)

    key = digest(code_digest(__name__), teacher.layers, *(clip.path for clip in clips))
    return cached(means.folder / f"features-{key}.npy", compute)


@dataclass(frozen=True)
class Dataset:
    """The last `outside_count` clips are another corpus's, and are only ever predicted."""

    clips: Sequence[Clip]
    records: NDArray[Any]
    outside_count: int = 0

    @cached_property
    def key(self) -> str:
        facts = [(c.speaker, c.gender, c.age, c.language, c.split) for c in self.clips]
        return digest(self.records.tobytes(), facts, self.outside_count)

    @cached_property
    def speakers(self) -> NDArray[np.str_]:
        return np.array([clip.speaker for clip in self.clips])

    @cached_property
    def is_outside(self) -> NDArray[np.bool_]:
        return np.arange(len(self.clips)) >= len(self.clips) - self.outside_count

    @cached_property
    def is_reserved(self) -> NDArray[np.bool_]:
        """The manifest's test speakers, on whom nothing is ever trained or selected."""
        tested = self.speakers[[clip.split == "test" for clip in self.clips] & ~self.is_outside]
        return np.isin(self.speakers, tested) & ~self.is_outside

    @cached_property
    def is_english(self) -> NDArray[np.bool_]:
        codes = [clip.language.replace("_", "-").split("-")[0] for clip in self.clips]
        return np.isin(codes, ("en", "eng", "english"))

    def inputs(self, features: str) -> Floats:
        return np.hstack([self.records[part] for part in FEATURES[features]], dtype=np.float32)

    def classes(self, head: str) -> Indices:
        """-1 where it is not known."""
        number = {label: index for index, label in enumerate(LABELS[head])}
        return np.array([number.get(clip.truth(head, AGES) or "", -1) for clip in self.clips])

    def split(self, head: str, english: bool, how: str) -> tuple[Indices, Indices]:
        """The training and held-out rows, `how` being `speakers`, `clips` or `fold N`."""
        rng, own = np.random.default_rng(SEED), ~self.is_outside
        among = own & (self.classes(head) >= 0) & (self.is_english | (not english))
        rows = np.flatnonzero(among & ~self.is_reserved)
        if how == "speakers":
            free = rng.permutation(np.unique(self.speakers[own & ~self.is_reserved]))
            count = len(np.unique(self.speakers[own]))
            more = max(round(_HELD_OUT_SHARE * count) - (count - len(free)), 0)
            held = self.is_reserved | np.isin(self.speakers, free[:more])
            return np.flatnonzero(among & ~held), np.flatnonzero(among & held)
        if how == "clips":
            held_rows, rest = np.split(rng.permutation(rows), [round(_HELD_OUT_SHARE * len(rows))])
            return rest, held_rows
        if len(set(self.speakers[rows])) < FOLDS:
            return rows, rows[:0]
        folds = GroupKFold(FOLDS, shuffle=True, random_state=SEED).split(
            rows, groups=self.speakers[rows]
        )
        train, test = list(folds)[int(how.split()[1]) - 1]
        return rows[train], rows[test]
