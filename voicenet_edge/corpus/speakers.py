"""The list, kept in the training folder and never in a bundle, of who a model has heard."""

import json
from collections.abc import Sequence
from pathlib import Path

from voicenet_edge.corpus.manifest import Clip
from voicenet_edge.errors import DataError

SPEAKERS_FILE = "speakers.json"


def describe_speakers(train: Sequence[Clip], dev: Sequence[Clip]) -> dict[str, list[str]]:
    return {
        role: sorted({clip.speaker for clip in clips if clip.speaker})
        for role, clips in (("trained", train), ("calibrated", dev))
    }


def write_speakers(path: Path, train: Sequence[Clip], dev: Sequence[Clip]) -> None:
    path.write_text(json.dumps(describe_speakers(train, dev), indent=0))


def refuse_heard_speakers(folder: Path, clips: Sequence[Clip]) -> int:
    """Raises if the run in `folder` trained on any of them; else counts those it calibrated on."""
    try:
        names = json.loads((folder / SPEAKERS_FILE).read_text())
        trained, calibrated = set(names["trained"]), set(names["calibrated"])
    except OSError, ValueError, KeyError, TypeError:
        raise DataError(f"{folder} is not a training folder: no readable {SPEAKERS_FILE}") from None
    speakers = {clip.speaker for clip in clips}
    if heard := sorted(speakers & trained):
        raise DataError(
            f"{len(heard)} of these speakers are not held out: the model was trained on them "
            f"({', '.join(heard[:3])}); choose another --split"
        )
    return len(speakers & calibrated)
