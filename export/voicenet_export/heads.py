"""A new bundle's two heads: calibrated for each backend, if it agrees with the float model."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

import voicenet_edge
from voicenet_edge.corpus.manifest import Clip
from voicenet_edge.errors import ExportError
from voicenet_edge.features.mel import LEVEL_STEPS, STEPS_PER_BLOCK
from voicenet_edge.labels import CHILD, GENDERS, AgeGroups
from voicenet_edge.model.bundle import Bundle, Tuning
from voicenet_edge.model.calibration import CalibratedHead, Head, Reals, Years
from voicenet_edge.model.outputs import Outputs
from voicenet_export.calibration.fitting import corrected, examples_for, fit_calibration
from voicenet_export.calibration.norms import likeliest
from voicenet_training.config import Config
from voicenet_training.data.splits import Splits

LEAST_AGREEMENT = {"gender": 0.99, "age": 0.95}
# Who speaks to a kiosk or on the air: how common each age is, between these points.
_CROWD = {
    0: 0, 3: 0.05, 6: 0.5, 13: 0.6, 16: 1, 20: 3.6, 27: 3.6, 33: 2.3, 45: 1.3, 60: 0.7, 80: 0.15,
    100: 0,
}  # fmt: skip
_OLDEST_YEARS = 120
_FINE_TUNING_FREEDOM = 3

Inputs = Sequence[Reals | None]


class _Disagreement(ExportError):
    pass


def first_that_agrees[T](precisions: Iterable[str], attempt: Callable[[str], T]) -> tuple[str, T]:
    """The first precision that `calibrated`, which `attempt` calls, accepts; and what it made."""
    for precision in precisions:
        try:
            return precision, attempt(precision)
        except _Disagreement as error:
            cause = f"{precision} {error}"
    raise ExportError(f"{cause}; no bundle was written")


def uncalibrated(out: Path, outputs: Outputs, config: Config, splits: Splits) -> Bundle:
    teachers = [Path(teacher.name).name for teacher in (config.teacher, *config.extra_teachers)]
    return Bundle(
        folder=out,
        gender=Head(dict.fromkeys(GENDERS, 0.5), config.export.gender_threshold, {}),
        age=_age_head(splits.ages, outputs, config.export.age_threshold),
        ages=splits.ages,
        outputs=outputs,
        tuning=_tuning(outputs, config),
        checksums={},
        provenance={
            "made_with": f"voicenet-edge {voicenet_edge.__version__}",
            "teacher": " and ".join(teachers),
            **({"fine_tuned_from": Path(config.start).name} if config.start else {}),
            "seed": config.seed,
            "steps": config.steps,
            "corpora": sorted({clip.corpus for clip in splits.train} - {""}),
            "training_clips": len(splits.train),
            "calibration_clips": len(splits.dev),
            "agreement_with_float": {},
        },
    )


def _age_head(ages: AgeGroups, outputs: Outputs, threshold: float) -> Head:
    if not outputs.has_years:  # as in format 1: a tenth are children, and the rest are even
        shares = np.array(
            [1 if name != CHILD else (len(ages.names) - 1) / 9 for name in ages.names]
        )
        return Head(_named(ages, shares / shares.sum()), threshold, {})
    crowd = np.interp(np.arange(_OLDEST_YEARS + 1), [*_CROWD], [*_CROWD.values()])
    years = Years((crowd / crowd.sum()).round(6).clip(min=1e-6).tolist(), ages)
    priors = _named(ages, years.shares @ years.members)
    return Head(priors, threshold, {}, crowd=years.shares.tolist())


def _named(ages: AgeGroups, shares: Reals) -> dict[str, float]:
    return dict(zip(ages.names, shares.round(6).tolist(), strict=True))


def _tuning(outputs: Outputs, config: Config) -> Tuning:
    """The threshold for speech is chosen last."""
    steps = config.network.blocks * (config.network.kernel - 1) + LEVEL_STEPS - 1
    tuning = Tuning(speech_evidence=0, memory_blocks=math.ceil(steps / STEPS_PER_BLOCK))
    return replace(tuning, **config.export.tuning) if outputs.has_years else tuning


def calibrated(
    bundle: Bundle,
    backend: str,
    clips: Sequence[Clip],
    inputs: Inputs,
    wanted: Inputs,
    parent: Bundle | None = None,
) -> Bundle:
    """`wanted` are the float model's inputs for the first clips.

    A `parent`'s calibration is the starting point.
    """
    heads, shares = {}, {}
    for name, head in bundle.heads.items():
        examples = examples_for(name, bundle, clips, inputs)
        if parent and getattr(parent.outputs, name) == getattr(bundle.outputs, name):
            fitted = _inherited(parent, name, bundle.outputs)
            fitted += corrected(fitted, examples, _FINE_TUNING_FREEDOM) if examples else 0
        elif examples:
            fitted = fit_calibration(name, bundle, examples)
        else:
            raise ExportError(f"the model hears no speech from dev speakers who differ in {name}")
        calibration = {**head.calibration, backend: fitted.round(6).tolist()}
        heads[name] = head = replace(head, calibration=calibration)
        exact, own = (
            likeliest(CalibratedHead(head, bundle.ages, backend), some)
            for some in (wanted, inputs[: len(wanted)])
        )
        shares[name] = round(float(np.mean(np.equal(exact, own))), 4)
        if shares[name] < LEAST_AGREEMENT[name]:
            raise _Disagreement(
                f"{backend} agrees with the float model on {name} for {shares[name]:.1%} of dev "
                f"clips, under the {LEAST_AGREEMENT[name]:.0%} required"
            )
    agreement = {**bundle.provenance["agreement_with_float"], backend: shares}
    provenance = {**bundle.provenance, "agreement_with_float": agreement}
    return replace(bundle, gender=heads["gender"], age=heads["age"], provenance=provenance)


def _inherited(parent: Bundle, name: str, outputs: Outputs) -> Reals:
    """With a row for each of `outputs`. Those of another head may have changed in number."""
    old = np.array(parent.heads[name].calibration["onnx"])
    new = np.zeros((len(old), len(outputs) + 1, old.shape[2]))
    new[:, -1] = old[:, -1]
    for head in parent.heads:
        if getattr(parent.outputs, head) == getattr(outputs, head):
            new[:, outputs.columns(head)] = old[:, parent.outputs.columns(head)]
    return new
