"""A new bundle's two heads: calibrated for each backend, if it agrees with the float model."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

import voicenet_edge
from voicenet_edge.audio.pcm import Floats
from voicenet_edge.corpus.manifest import Clip
from voicenet_edge.errors import ExportError
from voicenet_edge.labels import CHILD, GENDERS, AgeGroups
from voicenet_edge.model.bundle import Bundle, Calibration, Head
from voicenet_edge.pipeline.decision import Question
from voicenet_export.calibration.fitting import (
    Examples,
    age_priors,
    chain,
    fit_calibration,
    fit_on_top,
    labelled,
)
from voicenet_training.config import Config
from voicenet_training.data.splits import Splits

LEAST_AGREEMENT = {"gender": 0.99, "age": 0.95}
_COLUMNS = {"gender": slice(0, 2), "age": slice(2, None)}

Logits = Sequence[Floats | None]
T = TypeVar("T")


class _Disagreement(ExportError):
    pass


def first_that_agrees(precisions: Iterable[str], attempt: Callable[[str], T]) -> tuple[str, T]:
    """The first precision that `calibrated`, which `attempt` calls, accepts; and what it made."""
    for precision in precisions:
        try:
            return precision, attempt(precision)
        except _Disagreement as error:
            cause = f"{precision} {error}"
    raise ExportError(f"{cause}; no bundle was written")


def uncalibrated(out: Path, ages: AgeGroups, config: Config, splits: Splits) -> Bundle:
    return Bundle(
        folder=out,
        gender=Head(dict.fromkeys(GENDERS, 0.5), config.export.gender_threshold, {}),
        age=Head(age_priors(ages), config.export.age_threshold, {}),
        ages=ages,
        speech_evidence=0,
        checksums={},
        provenance={
            "made_with": f"voicenet-edge {voicenet_edge.__version__}",
            "teacher": Path(config.teacher.name).name,
            **({"fine_tuned_from": Path(config.start).name} if config.start else {}),
            "seed": config.seed,
            "steps": config.steps,
            "corpora": sorted({clip.corpus for clip in splits.train} - {""}),
            "training_clips": len(splits.train),
            "calibration_clips": len(splits.dev),
            "agreement_with_float": {},
        },
    )


def calibrated(
    bundle: Bundle,
    backend: str,
    clips: Sequence[Clip],
    logits: Logits,
    wanted: Logits,
    parent: Bundle | None = None,
) -> Bundle:
    """`clips` and `logits` have equally many versions of each clip, of which the first is the one
    that the float model gave `wanted` for. A `parent`'s calibration is the starting point.
    """
    heads, shares = {}, {}
    for task, least in LEAST_AGREEMENT.items():
        head: Head = getattr(bundle, task)
        is_inherited = parent and (task == "gender" or parent.ages == bundle.ages)
        base = _widened(getattr(parent, task).calibration["onnx"], bundle) if is_inherited else None
        fitted = _calibration(task, head, labelled(task, clips, logits, bundle.ages), base)
        heads[task] = head = replace(head, calibration={**head.calibration, backend: fitted})
        question = Question(head, backend, head.priors, head.threshold)
        exact, own = (
            _likeliest(question, some) for some in (wanted, logits[:: len(logits) // len(wanted)])
        )
        shares[task] = round(float(np.mean(np.equal(exact, own))), 4)
        if shares[task] < least:
            raise _Disagreement(
                f"{backend} agrees with the float model on {task} for {shares[task]:.1%} of dev "
                f"clips, under the {least:.0%} required"
            )
    agreement = {**bundle.provenance["agreement_with_float"], backend: shares}
    provenance = {**bundle.provenance, "agreement_with_float": agreement}
    return replace(bundle, gender=heads["gender"], age=heads["age"], provenance=provenance)


def _widened(calibration: Calibration, bundle: Bundle) -> Calibration:
    """With a row for each of the bundle's logits: gender's has only zeros for the ages'."""
    rows = len(bundle.gender.labels + bundle.age.labels)
    zeros = [[0.0] * len(calibration.bias)] * rows
    return replace(calibration, weights=(calibration.weights + zeros)[:rows])


def _calibration(
    task: str, head: Head, examples: Examples, base: Calibration | None
) -> Calibration:
    if base:
        return chain(base, fit_on_top(base, examples)) if examples.classes else base
    if not examples.classes:
        raise ExportError(f"the model hears no speech from dev speakers with a known {task}")
    child = head.labels.index(CHILD) if CHILD in head.labels else None
    return fit_calibration(examples, _COLUMNS[task], child)


def _likeliest(question: Question, logits: Logits) -> list[int]:
    return [-1 if row is None else int(np.argmax(question.calibrate(row))) for row in logits]
