"""The reference model: the paper's hybrid features and EfficientNet-Lite0, with both heads."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.errors import DataError
from voicenet_training.cache import code_digest, digest
from voicenet_training.checkpoint import read_tensors, write_tensors
from voicenet_training.config import TeacherConfig
from voicenet_training.data.splits import Splits
from voicenet_training.paper.dataset import AGES, LABELS, Dataset, extract, usable
from voicenet_training.paper.fitting import Budget, Rows, fit, predict
from voicenet_training.paper.networks import LITE, PaperNetwork


class Trained(NamedTuple):
    network: PaperNetwork
    dev_logits: Floats


def paper_splits(splits: Splits) -> Splits:
    train, dev, test = map(usable, (splits.train, splits.dev, splits.test))
    if not all(any(c.truth(head, AGES) for c in part) for head in LABELS for part in (train, dev)):
        raise DataError(
            "the reference model needs train and dev speakers of 13 or over, with labels"
        )
    return replace(splits, train=train, dev=dev, test=test, ages=AGES)


def train_reference(splits: Splits, teacher: TeacherConfig, folder: Path, cache: Path) -> Trained:
    clips = [*splits.train, *splits.dev]
    return fit_reference(Dataset(clips, extract(clips, teacher, cache)), len(splits.train), folder)


def fit_reference(data: Dataset, training_rows: int, folder: Path) -> Trained:
    """The other rows stop it early. The weights are kept, so that an export can be tried again."""
    inputs, classes = data.inputs("hybrid"), np.stack([data.classes(head) for head in LABELS], 1)
    parts = slice(training_rows), slice(training_rows, None)
    train, dev = (Rows(inputs[part], classes[part]) for part in parts)
    heads, path = (
        [len(labels) for labels in LABELS.values()],
        folder / f"weights-{digest(code_digest(__name__), data.key, training_rows)}.safetensors",
    )
    if not path.exists():
        write_tensors(path, fit(LITE, heads, train, dev, Budget()).state_dict(), "")
    network = PaperNetwork(LITE, train.inputs, sum(heads))
    network.load_state_dict(read_tensors(path)[0])
    return Trained(network.eval(), predict(network, dev.inputs))
