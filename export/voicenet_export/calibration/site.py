"""A copy of a bundle whose probabilities, known errors and norms are a site's. No torch."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from voicenet_edge.audio.clip import read_clip
from voicenet_edge.corpus.manifest import Clip
from voicenet_edge.errors import DataError
from voicenet_edge.model.backends import load_backend
from voicenet_edge.model.bundle import Bundle, Head
from voicenet_export.calibration.fitting import MOST_CLIPS, Examples, chain, fit_on_top, labelled
from voicenet_export.calibration.norms import with_habits
from voicenet_export.calibration.outputs import listen
from voicenet_export.destination import check_destination, write_bundle


def recalibrate(bundle: Bundle, listed: Sequence[Clip], out: Path) -> Bundle:
    """Uses each labelled clip that has a speaker and is not a test speaker's."""
    check_destination(out)
    tested = {clip.speaker for clip in listed if clip.split == "test"} | {""}
    usable = [clip for clip in listed if clip.speaker not in tested and (clip.gender or clip.age)]
    clips = [usable[i] for i in np.random.default_rng(0).permutation(len(usable))[:MOST_CLIPS]]
    backend = load_backend("onnx", bundle, 1)
    heard = [listen(backend, read_clip(c.path)) for c in tqdm(clips, "calibrating", disable=None)]
    logits = [one.logits for one in heard]
    examples = {task: labelled(task, clips, logits, bundle.ages) for task in ("gender", "age")}
    if all(len(set(some.classes)) < 2 for some in examples.values()):
        raise DataError("calibration needs speech from both genders, or from two age groups")
    changed = replace(
        bundle,
        folder=out,
        gender=_refit(bundle.gender, examples["gender"]),
        age=_refit(bundle.age, examples["age"]),
        provenance={**bundle.provenance, "recalibration_clips": len(clips)},
    )
    files = {name: bundle.read(name) for name in bundle.checksums}
    return write_bundle(with_habits(changed, backend, clips, heard), files)


def _refit(head: Head, examples: Examples) -> Head:
    """The backends agree once calibrated, so one correction serves them all."""
    if len(set(examples.classes)) < 2:
        return head
    correction = fit_on_top(head.calibration["onnx"], examples)
    calibration = {name: chain(own, correction) for name, own in head.calibration.items()}
    return replace(head, calibration=calibration, confusion=[])
