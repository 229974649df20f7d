"""From a float checkpoint to a calibrated bundle, or to a refusal."""

import io
import logging
import shutil
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
from tqdm import tqdm

import voicenet_edge
from voicenet_edge import features
from voicenet_edge.backends import Backend
from voicenet_edge.backends.onnx import CLASSIFIER_FILE, ENCODER_FILE, OnnxBackend
from voicenet_edge.backends.tflite import MODEL_FILE, TfliteBackend
from voicenet_edge.bundle import DESCRIPTION_FILE, Bundle, Calibration, Head, Norm, checksum
from voicenet_edge.decision import Judge, Question
from voicenet_edge.drift import WINDOW_UTTERANCES, measure_norms
from voicenet_edge.errors import ExportError, UsageError
from voicenet_edge.features import SAMPLE_RATE, Floats
from voicenet_edge.framer import framed
from voicenet_edge.labels import CHILD, GENDERS, AgeGroups
from voicenet_edge.manifest import Clip
from voicenet_edge.pooling import statistics
from voicenet_edge.recording import hear
from voicenet_edge.site import Site
from voicenet_edge.stream import Stream
from voicenet_export.calibration import age_priors, choose_speech_evidence, fit_calibration
from voicenet_export.examples import Examples
from voicenet_export.float_backend import FloatBackend
from voicenet_export.to_onnx import to_onnx
from voicenet_export.to_tflite import can_convert, to_tflite
from voicenet_training.checkpoint import Checkpoint
from voicenet_training.network import EdgeModel
from voicenet_training.splits import Splits

LEAST_AGREEMENT = {"gender": 0.99, "age": 0.95}
_COLUMNS = {"gender": slice(0, 2), "age": slice(2, None)}


@dataclass(frozen=True)
class Heard:
    evidence: float
    statistics: Floats | None
    logits: Floats | None


def export(checkpoint: Checkpoint, splits: Splits, out: Path, precision: str = "int8") -> Bundle:
    """Writes nothing unless every backend agrees with the float model on the dev speakers."""
    check_destination(out)
    config, ages = checkpoint.config, checkpoint.ages
    examples, exact = Examples(splits, config), FloatBackend(checkpoint.model)
    files, backends = _convert(checkpoint.model, list(examples.for_ranges()), precision == "int8")
    clips: list[Clip] = []
    wanted: list[Heard] = []
    heard: dict[str, list[Heard]] = {name: [] for name in backends}
    for dev in tqdm(examples.dev_clips(), "calibrating", len(splits.dev), disable=None):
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
        head.calibration[name] = _calibrate(task, head, clips, heard[name], ages)
        share = agreement[name][task] = _agreement(task, head, name, wanted, heard[name][::2])
        if share < LEAST_AGREEMENT[task]:
            raise ExportError(
                f"{precision} {name} agrees with the float model on {task} for {share:.1%} of dev "
                f"clips, under the {LEAST_AGREEMENT[task]:.0%} required; no bundle was written"
            )
    noises = [listen(backends["onnx"], sound).evidence for sound in examples.dev_sounds()]
    bundle = Bundle(
        folder=out,
        gender=heads["gender"],
        age=heads["age"],
        ages=ages,
        speech_evidence=choose_speech_evidence([one.evidence for one in heard["onnx"]], noises),
        checksums={name: checksum(content) for name, content in files.items()},
        provenance={
            "made_with": f"voicenet-edge {voicenet_edge.__version__}",
            "precision": precision,
            "teacher": Path(config.teacher.name).name,
            "seed": config.seed,
            "steps": config.steps,
            "corpora": sorted({clip.corpus for clip in splits.train} - {""}),
            "training_clips": len(splits.train),
            "calibration_clips": len(splits.dev),
            "agreement_with_float": agreement,
        },
    )
    bundle = replace(bundle, norms=_norms(bundle, backends["onnx"], examples))
    _write(bundle, files)
    return bundle


def _norms(bundle: Bundle, backend: Backend, examples: Examples) -> dict[str, Norm]:
    """How the dev speakers sound to a stream: what a site's drift is measured from."""
    judge, finals = Judge(bundle, backend, "onnx", Site()), []
    for samples in examples.one_clip_a_speaker():
        with Stream(judge, SAMPLE_RATE, on_final=lambda *final: finals.append(final)) as stream:
            stream.feed(samples)
            stream.flush()
    return measure_norms(finals) if len(finals) >= WINDOW_UTTERANCES else {}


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


def _calibrate(
    task: str, head: Head, clips: Sequence[Clip], heard: Sequence[Heard], ages: AgeGroups
) -> Calibration:
    known = [
        (one.logits, head.labels.index(truth), clip.speaker)
        for clip, one in zip(clips, heard, strict=True)
        if one.logits is not None and (truth := clip.truth(task, ages))
    ]
    if not known:
        raise ExportError(f"the model hears no speech from dev speakers with a known {task}")
    logits, classes, speakers = zip(*known, strict=True)
    child = head.labels.index(CHILD) if CHILD in head.labels else None
    return fit_calibration(np.array(logits), _COLUMNS[task], classes, speakers, child)


def check_destination(out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        held = "a bundle" if (out / DESCRIPTION_FILE).exists() else "other files"
        raise UsageError(f"{out} already holds {held}; remove it, or choose another --out")


def listen(backend: Backend, samples: Floats) -> Heard:
    """Takes any moment of speech, so that the threshold for speech can be chosen afterwards."""
    hearing = hear(framed([(SAMPLE_RATE, samples[:, None])]), backend, speech_evidence=-np.inf)
    if not hearing.tally.speech_seconds:
        return Heard(0, None, None)
    row = statistics(hearing.tally.sums[0])
    return Heard(hearing.evidence, row, backend.classify(row))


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


def _write(bundle: Bundle, files: dict[str, bytes]) -> None:
    bundle.folder.mkdir(parents=True, exist_ok=True)
    try:
        for name, content in files.items():
            (bundle.folder / name).write_bytes(content)
        bundle.write_description()
    except OSError:
        shutil.rmtree(bundle.folder)  # it was empty before
        raise
