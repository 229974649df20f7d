"""A model on disk: a folder of networks, and one JSON file that describes them."""

import hashlib
import io
import json
import math
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.errors import BundleError
from voicenet_edge.features import mel, mfcc
from voicenet_edge.labels import GENDERS, HEADS, AgeGroups
from voicenet_edge.model.calibration import CONDITIONS, YEAR_SCORES, Head
from voicenet_edge.model.outputs import Outputs
from voicenet_models import DEFAULT_BUNDLE, LARGE_BUNDLE

FORMAT_VERSION = 2
DESCRIPTION_FILE = "bundle.json"
VOICE_SPACE_FILE = "voices.npy"
EDGE, LARGE, REFERENCE = "edge", "large", "reference"
_FEATURES = {EDGE: mel.settings, LARGE: mel.settings, REFERENCE: mfcc.settings}


@dataclass(frozen=True)
class Tuning:
    """The constants that belong to the weights. The defaults are those that format 1 implies."""

    speech_evidence: float  # what an utterance needs before it counts as speech
    surest_step: float = 4.0  # no logit counts for more, so that evidence takes time to build
    lukewarm_step: float = 1.0  # a speech logit under it counts against: noises are lukewarm
    musical_doubt: float = 0.0  # and so much more in music, where it may be sung
    loudest_other: float = 1e30  # no other sound weighs more than speech times this, in energy
    most_doubt: float = 10.0  # other sound multiplies the evidence needed by no more
    clear_cue: float = 1.0  # the mean cue from which a stretch sounds like one gender's
    mixed_confidence: float = 0.9  # that each of two such pools needs to be another person's
    overlap_chance: float = 0.5  # from which a step counts as two voices at once
    overlap_share: float = 1.0  # of the speech; any more with two voices at once is mixed
    child_seconds: float = 0.0  # of speech, before a voice is labelled a child's
    child_doubt: float = 1.0  # the share of the doubt that the threshold allows a label, for child
    change_penalty: float = 5.5  # for each turn of `segment`, against the scatter it explains
    change_cue_weight: float = 0.0  # of the cue in that scatter, beside the voice space
    visit_change: float = 2.2  # the scatter from which an utterance is another visitor's
    memory_blocks: float = 11  # how long the encoder and the level remember a block

    def __post_init__(self) -> None:
        _number(self.overlap_chance, 0.001, 0.999)
        _number(self.most_doubt, 1)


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
    outputs: Outputs
    tuning: Tuning
    checksums: dict[str, str]  # SHA-256 of each network file
    provenance: dict[str, Any]
    norms: dict[str, Norm] = field(default_factory=dict)
    kind: str = EDGE
    held: dict[str, bytes] = field(default_factory=dict, repr=False)  # in place of the folder

    @property
    def heads(self) -> dict[str, Head]:
        return {name: getattr(self, name) for name in HEADS}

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

    def describe(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "kind": self.kind,
            "features": _FEATURES[self.kind](),
            "outputs": asdict(self.outputs),
            "labels": {name: head.labels for name, head in self.heads.items()},
            "age_starts": self.ages.starts,
            **{name: asdict(head) for name, head in self.heads.items()},
            "tuning": asdict(self.tuning),
            "norms": {name: asdict(norm) for name, norm in self.norms.items()},
            "checksums": self.checksums,
            "provenance": self.provenance,
        }


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def find_bundle(model: str | os.PathLike[str] | None) -> Bundle:
    """The one that a caller means. A folder named as the large model is `./large`, or a Path."""
    if model is None:
        return load_bundle(DEFAULT_BUNDLE)
    return load_bundle(LARGE_BUNDLE if model == LARGE else Path(model))


def load_bundle(folder: Path) -> Bundle:
    path = folder / DESCRIPTION_FILE
    try:
        return parse_bundle(json.loads(path.read_text(encoding="utf-8-sig")), path)
    except OSError as error:
        raise BundleError(
            f"{folder} is not a model bundle: {path.name}: {error.strerror}"
        ) from None
    except KeyError as error:
        raise BundleError(f"{path} is damaged: it lacks {error}") from None
    except (ValueError, TypeError, AttributeError) as error:
        raise BundleError(f"{path} is damaged: {error}") from None


def parse_bundle(description: Mapping[str, Any], path: Path) -> Bundle:
    """The reverse of `Bundle.describe`, for what was read from the file `path`."""
    if (version := description["format_version"]) > FORMAT_VERSION:
        raise BundleError(
            f"{path} has format version {version}, newer than the {FORMAT_VERSION} that this "
            f"release reads; upgrade voicenet-edge"
        )
    if (kind := description["kind"]) not in _FEATURES:
        raise BundleError(f"{path} is of a kind that we cannot run: {kind}")
    if description["features"] != _FEATURES[kind]():
        raise BundleError(f"{path} asks for other features than this release computes")
    if version == 1:
        description = _from_format_1(description)
    ages = AgeGroups(tuple(description["labels"]["age"]), tuple(description["age_starts"]))
    if len(ages.names) != len(ages.starts):
        raise ValueError("each age group needs a start")
    outputs = Outputs(*(tuple(description["outputs"][name]) for name in HEADS))
    return Bundle(
        folder=path.parent,
        kind=kind,
        gender=_head(description["gender"], GENDERS, outputs),
        age=_head(description["age"], ages.names, outputs),
        ages=ages,
        outputs=outputs,
        tuning=Tuning(**{name: _number(value, 0) for name, value in description["tuning"].items()}),
        checksums=dict(description["checksums"]),
        provenance=dict(description["provenance"]),
        norms={
            name: Norm(_number(norm["typical"]), _number(norm["lowest"]))
            for name, norm in description.get("norms", {}).items()
        },
    )


def _from_format_1(description: Mapping[str, Any]) -> dict[str, Any]:
    """It has a logit for each class, and calibrations that no condition changes."""
    tuning = {"speech_evidence": description["speech_evidence"]}
    if VOICE_SPACE_FILE not in description["checksums"]:
        tuning["change_cue_weight"] = 0.3
    changed = {**description, "outputs": description["labels"], "tuning": tuning}
    for name in HEADS:
        calibration = {}
        for backend, entry in description[name]["calibration"].items():
            always = np.array([*entry["weights"], entry["bias"]])
            calibration[backend] = [always, *[np.zeros_like(always)] * (len(CONDITIONS) - 1)]
        changed[name] = {**description[name], "calibration": calibration}
    return changed


def _head(fields: Mapping[str, Any], labels: tuple[str, ...], outputs: Outputs) -> Head:
    crowd = [_number(share, 1e-12, 1) for share in fields.get("crowd", [])]
    shape = len(CONDITIONS), len(outputs) + 1, len(YEAR_SCORES if crowd else labels)
    confusion = fields.get("confusion")
    return Head(
        priors={label: _number(fields["priors"][label], 0, 1) for label in labels},
        threshold=_number(fields["threshold"], 0, 1),
        calibration={name: _array(one, shape) for name, one in fields["calibration"].items()},
        confusion=_array(confusion, (len(labels),) * 2) if confusion else [],
        crowd=crowd,
    )


def _array(values: Any, shape: tuple[int, ...]) -> Any:
    array = np.array(values, float)
    if array.shape != shape or not np.isfinite(array).all():
        raise ValueError(f"a table of it is not {' by '.join(map(str, shape))} finite numbers")
    return array.tolist()


def _number(value: float, low: float = -math.inf, high: float = math.inf) -> float:
    if not (math.isfinite(value) and low <= value <= high):
        raise ValueError(f"{value} is out of range")
    return float(value)
