"""From a float checkpoint to a calibrated bundle, or to a refusal."""

import io
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from itertools import product
from pathlib import Path

import numpy as np
from tqdm import tqdm

import voicenet_edge
from voicenet_edge import features
from voicenet_edge.backends import Backend
from voicenet_edge.backends.onnx import CLASSIFIER_FILE, ENCODER_FILE, OnnxBackend
from voicenet_edge.backends.tflite import MODEL_FILE, TfliteBackend
from voicenet_edge.bundle import (
    VOICE_SPACE_FILE,
    Bundle,
    Calibration,
    Head,
    load_bundle,
)
from voicenet_edge.decision import Question
from voicenet_edge.errors import ExportError
from voicenet_edge.features import Floats
from voicenet_edge.labels import CHILD, GENDERS
from voicenet_edge.manifest import Clip
from voicenet_export.calibration import (
    Examples,
    age_priors,
    chain,
    choose_speech_evidence,
    fit_calibration,
    fit_on_top,
    labelled,
)
from voicenet_export.destination import check_destination, write_bundle
from voicenet_export.examples import Audio
from voicenet_export.float_backend import FloatBackend
from voicenet_export.habits import with_habits
from voicenet_export.hearing import Heard, listen
from voicenet_export.to_onnx import to_onnx
from voicenet_export.to_tflite import can_convert, to_tflite
from voicenet_export.voice_space import fit_voice_space
from voicenet_models import DEFAULT_BUNDLE
from voicenet_training.checkpoint import Checkpoint
from voicenet_training.config import Config
from voicenet_training.network import EdgeModel
from voicenet_training.splits import Splits
from voicenet_training.start import DEFAULT

LEAST_AGREEMENT = {"gender": 0.99, "age": 0.95}
_COLUMNS = {"gender": slice(0, 2), "age": slice(2, None)}


def export(checkpoint: Checkpoint, splits: Splits, out: Path, precision: str = "int8") -> Bundle:
    """Writes nothing unless every backend agrees with the float model on the dev speakers."""
    check_destination(out)
    config, ages, parent = checkpoint.config, checkpoint.ages, _parent(checkpoint.config)
    audio, exact = Audio(splits, config), FloatBackend(checkpoint.model)
    files, backends = _convert(checkpoint.model, list(audio.for_ranges()), precision == "int8")
    clips: list[Clip] = []
    wanted: list[Heard] = []
    heard: dict[str, list[Heard]] = {name: [] for name in backends}
    for dev in tqdm(audio.dev_clips(), "calibrating", len(splits.dev), disable=None):
        clips += [dev.clip] * 2
        wanted.append(listen(exact, dev.clean))
        for name, backend in backends.items():
            heard[name] += [listen(backend, dev.clean), listen(backend, dev.harder)]

    heads = {
        "gender": Head(dict.fromkeys(GENDERS, 0.5), config.export.gender_threshold, {}),
        "age": Head(age_priors(ages), config.export.age_threshold, {}),
    }
    agreement: dict[str, dict[str, float]] = {name: {} for name in backends}
    for name, (task, head) in product(backends, heads.items()):
        examples = labelled(task, clips, [one.logits for one in heard[name]], ages)
        head.calibration[name] = _calibrate(task, head, examples, parent)
        share = agreement[name][task] = _agreement(task, head, name, wanted, heard[name][::2])
        if share < LEAST_AGREEMENT[task]:
            raise ExportError(
                f"{precision} {name} agrees with the float model on {task} for {share:.1%} of dev "
                f"clips, under the {LEAST_AGREEMENT[task]:.0%} required; no bundle was written"
            )
    noises = [listen(backends["onnx"], sound).evidence for sound in audio.dev_sounds()]
    evidence = choose_speech_evidence([one.evidence for one in heard["onnx"]], noises)
    if voice_space := fit_voice_space(backends["onnx"], audio.one_clip_a_speaker()):
        files[VOICE_SPACE_FILE] = voice_space
    elif parent:
        files[VOICE_SPACE_FILE] = parent.read(VOICE_SPACE_FILE)
    bundle = Bundle(
        folder=out,
        gender=heads["gender"],
        age=heads["age"],
        ages=ages,
        # A site's few sounds are no reason to take more of the world's for speech.
        speech_evidence=max(evidence, parent.speech_evidence if parent else 0),
        checksums={},
        provenance={
            "made_with": f"voicenet-edge {voicenet_edge.__version__}",
            "precision": precision,
            "teacher": Path(config.teacher.name).name,
            **({"fine_tuned_from": Path(config.start).name} if config.start else {}),
            "seed": config.seed,
            "steps": config.steps,
            "corpora": sorted({clip.corpus for clip in splits.train} - {""}),
            "training_clips": len(splits.train),
            "calibration_clips": len(splits.dev),
            "agreement_with_float": agreement,
        },
    )
    return write_bundle(
        with_habits(bundle, backends["onnx"], clips[::2], heard["onnx"][::2]), files
    )


def _convert(
    model: EdgeModel, audio: Sequence[Floats], quantise: bool
) -> tuple[dict[str, bytes], dict[str, Backend]]:
    exact = FloatBackend(model)
    rows = [row for samples in audio if (row := listen(exact, samples).statistics) is not None]
    if not rows:
        raise ExportError("the model hears no speech in the training clips; train it for longer")
    steps = [features.normalise(features.clip_mel_power(samples))[0] for samples in audio]
    with _quiet():
        files = to_onnx(model, steps, rows, quantise)
        backends: dict[str, Backend] = {
            "onnx": OnnxBackend(files[ENCODER_FILE], files[CLASSIFIER_FILE])
        }
        if can_convert():
            files |= to_tflite(model, rows[0], quantise)
            backends["tflite"] = TfliteBackend(files[MODEL_FILE])
    return files, backends


def _parent(config: Config) -> Bundle | None:
    """The bundle whose calibration a fine-tuned model starts from."""
    shipped = load_bundle(DEFAULT_BUNDLE)
    return shipped if config.start == DEFAULT and config.age_groups == shipped.ages else None


def _calibrate(task: str, head: Head, examples: Examples, parent: Bundle | None) -> Calibration:
    if parent:
        base: Calibration = getattr(parent, task).calibration["onnx"]
        return chain(base, fit_on_top(base, examples)) if examples.classes else base
    if not examples.classes:
        raise ExportError(f"the model hears no speech from dev speakers with a known {task}")
    child = head.labels.index(CHILD) if CHILD in head.labels else None
    return fit_calibration(examples, _COLUMNS[task], child)


def _agreement(
    task: str, head: Head, backend: str, wanted: Sequence[Heard], got: Sequence[Heard]
) -> float:
    question = Question(head, backend, head.priors, head.threshold)

    def likeliest(one: Heard) -> int:
        return -1 if one.logits is None else int(np.argmax(question.calibrate(one.logits)))

    return round(
        float(np.mean([likeliest(a) == likeliest(b) for a, b in zip(wanted, got, strict=True)])), 4
    )


@contextmanager
def _quiet() -> Iterator[None]:
    """The converters chatter about their own internals; the agreement gate checks their work."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            yield
    finally:
        logging.disable(logging.NOTSET)
