"""A copy of a bundle whose probabilities, known errors and norms are a site's."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from voicenet_edge import portable
from voicenet_edge.audio.clip import read_clip
from voicenet_edge.corpus.manifest import Clip
from voicenet_edge.errors import AudioError, DataError
from voicenet_edge.features.framer import frames_of
from voicenet_edge.labels import HEADS
from voicenet_edge.model.backends import load_backend
from voicenet_edge.model.bundle import Bundle
from voicenet_edge.model.calibration import Head, Reals
from voicenet_export.calibration.fitting import MOST_CLIPS, Examples, corrected, examples_for
from voicenet_export.calibration.norms import with_confusions, with_norms
from voicenet_export.calibration.outputs import output_for
from voicenet_export.destination import check_destination, write_bundle


def recalibrate(
    bundle: Bundle, listed: Sequence[Clip], out: Path, on_error: Callable[[str], None]
) -> Bundle:
    """Uses each labelled clip that has a speaker, is not a test speaker's, and can be read."""
    check_destination(out)
    tested = {clip.speaker for clip in listed if clip.split == "test"} | {""}
    usable = [clip for clip in listed if clip.speaker not in tested and (clip.gender or clip.age)]
    order = np.random.default_rng(0).permutation(len(usable))[:MOST_CLIPS]
    networks, clips, inputs = load_backend("onnx", bundle, 1), [], []
    for clip in tqdm([usable[index] for index in order], "calibrating", disable=None):
        try:
            frames = frames_of(read_clip(clip.path))
        except AudioError as error:
            on_error(str(error))
            continue
        clips.append(clip)
        inputs.append(output_for(frames, networks, bundle.tuning).inputs)
    provenance = {**bundle.provenance, "recalibration_clips": len(clips)}
    changed = replace(fitted_to_site(bundle, clips, inputs), folder=out, provenance=provenance)
    files = {name: bundle.read(name) for name in bundle.checksums}
    portables = portable.recalibrated(bundle, changed)
    return write_bundle(with_norms(changed, networks, clips), files, portables)


def fitted_to_site(bundle: Bundle, clips: Sequence[Clip], inputs: Sequence[Reals | None]) -> Bundle:
    examples = {head: examples_for(head, bundle, clips, inputs) for head in HEADS}
    if not any(examples.values()):
        raise DataError("calibration needs speech from both genders, or from two ages")
    gender, age = (_refit(head, examples[name]) for name, head in bundle.heads.items())
    return with_confusions(replace(bundle, gender=gender, age=age), clips, inputs)


def _refit(head: Head, examples: Examples | None) -> Head:
    """The backends' logits differ very little, so one correction serves them all."""
    if not examples:
        return head
    change = corrected(head.calibration["onnx"], examples)
    calibration = {name: (own + change).round(6).tolist() for name, own in head.calibration.items()}
    return replace(head, calibration=calibration)
