"""A model on disk: a folder of networks, and one JSON file that describes them."""

import hashlib
import io
import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.errors import BundleError
from voicenet_edge.features import mel, mfcc
from voicenet_edge.labels import GENDERS, AgeGroups

FORMAT_VERSION = 1
DESCRIPTION_FILE = "bundle.json"
VOICE_SPACE_FILE = "voices.npy"
EDGE, REFERENCE = "edge", "reference"
_FEATURES = {EDGE: mel.settings, REFERENCE: mfcc.settings}


@dataclass(frozen=True)
class Calibration:
    """`logits @ weights + bias`, over both heads' logits: log-probabilities under equal priors."""

    weights: list[list[float]]
    bias: list[float]


@dataclass(frozen=True)
class Head:
    """One question: its classes with their priors, and the confidence that a label needs."""

    priors: dict[str, float]
    threshold: float
    calibration: dict[str, Calibration]  # by backend
    # Held-out speakers by true class (rows) and likeliest class; empty where it is not known.
    confusion: list[list[float]] = field(default_factory=list)

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.priors)


@dataclass(frozen=True)
class Norm:
    """A signal of `voicenet_edge.drift` on the calibration speech, and the lowest that is usual."""

    typical: float
    lowest: float


@dataclass(frozen=True)
class Bundle:
    folder: Path
    gender: Head
    age: Head
    ages: AgeGroups
    speech_evidence: float  # what an utterance needs before it counts as speech
    checksums: dict[str, str]  # SHA-256 of each network file
    provenance: dict[str, Any]
    norms: dict[str, Norm] = field(default_factory=dict)
    kind: str = EDGE
    held: dict[str, bytes] = field(default_factory=dict, repr=False)  # in place of the folder

    def read(self, name: str) -> bytes:
        """A network file's bytes, once they are known to be whole."""
        if name not in self.checksums:
            raise BundleError(f"the bundle {self.folder} has no {name}; choose another backend")
        try:
            content = self.held.get(name) or (self.folder / name).read_bytes()
        except OSError as error:
            raise BundleError(f"cannot read {self.folder / name}: {error.strerror}") from None
        if checksum(content) != self.checksums[name]:
            raise BundleError(f"{self.folder / name} is damaged: its checksum does not match")
        return content

    def voice_space(self) -> Floats | None:
        """From a block's mean features to the directions in which speakers differ."""
        if VOICE_SPACE_FILE not in self.checksums:
            return None
        return np.asarray(np.load(io.BytesIO(self.read(VOICE_SPACE_FILE))), np.float32)

    def write_description(self) -> None:
        description = {
            "format_version": FORMAT_VERSION,
            "kind": self.kind,
            "features": _FEATURES[self.kind](),
            "labels": {"gender": self.gender.labels, "age": self.age.labels},
            "age_starts": self.ages.starts,
            "gender": asdict(self.gender),
            "age": asdict(self.age),
            "speech_evidence": self.speech_evidence,
            "norms": {name: asdict(norm) for name, norm in self.norms.items()},
            "checksums": self.checksums,
            "provenance": self.provenance,
        }
        text = json.dumps(description, indent=2) + "\n"
        (self.folder / DESCRIPTION_FILE).write_text(text, encoding="utf-8")


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def load_bundle(folder: Path) -> Bundle:
    path = folder / DESCRIPTION_FILE
    try:
        description = json.loads(path.read_text(encoding="utf-8-sig"))
        if (version := description["format_version"]) > FORMAT_VERSION:
            raise BundleError(
                f"{path} has format version {version}, newer than the {FORMAT_VERSION} that this "
                f"release reads; upgrade voicenet-edge"
            )
        if (kind := description["kind"]) not in _FEATURES:
            raise BundleError(f"{path} is of a kind that we cannot run: {kind}")
        if description["features"] != _FEATURES[kind]():
            raise BundleError(f"{path} asks for other features than this release computes")
        ages = AgeGroups(tuple(description["labels"]["age"]), tuple(description["age_starts"]))
        if len(ages.names) != len(ages.starts):
            raise ValueError("each age group needs a start")
        return Bundle(
            folder=folder,
            kind=kind,
            gender=_head(description["gender"], GENDERS, len(GENDERS + ages.names)),
            age=_head(description["age"], ages.names, len(GENDERS + ages.names)),
            ages=ages,
            speech_evidence=_number(description["speech_evidence"], 0),
            checksums=dict(description["checksums"]),
            provenance=dict(description["provenance"]),
            norms={
                name: Norm(_number(norm["typical"]), _number(norm["lowest"]))
                for name, norm in description.get("norms", {}).items()
            },
        )
    except OSError as error:
        raise BundleError(
            f"{folder} is not a model bundle: {path.name}: {error.strerror}"
        ) from None
    except KeyError as error:
        raise BundleError(f"{path} is damaged: it lacks {error}") from None
    except (ValueError, TypeError, AttributeError) as error:
        raise BundleError(f"{path} is damaged: {error}") from None


def _head(fields: Mapping[str, Any], labels: tuple[str, ...], logits: int) -> Head:
    def row(values: list[float]) -> list[float]:
        return [_number(value) for value, _ in zip(values, labels, strict=True)]

    calibration = {
        backend: Calibration(
            [row(line) for line, _ in zip(entry["weights"], range(logits), strict=True)],
            row(entry["bias"]),
        )
        for backend, entry in fields["calibration"].items()
    }
    priors = {label: _number(fields["priors"][label], 0, 1) for label in labels}
    confusion = [row(line) for line in fields.get("confusion", [])]
    if len(confusion) not in (0, len(labels)):
        raise ValueError("the confusion needs a row for each label")
    return Head(priors, _number(fields["threshold"], 0, 1), calibration, confusion)


def _number(value: float, low: float = -math.inf, high: float = math.inf) -> float:
    if not (math.isfinite(value) and low <= value <= high):
        raise ValueError(f"{value} is out of range")
    return float(value)
