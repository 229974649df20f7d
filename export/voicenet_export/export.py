"""From a float checkpoint to a calibrated bundle, or to a refusal."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tqdm import tqdm

from voicenet_edge.errors import ExportError
from voicenet_edge.features import mel
from voicenet_edge.features.framer import frames_of
from voicenet_edge.model.backends import Backend
from voicenet_edge.model.backends.onnx import CLASSIFIER_FILE, ENCODER_FILE, OnnxBackend
from voicenet_edge.model.backends.tflite import MODEL_FILE, TfliteBackend
from voicenet_edge.model.bundle import VOICE_SPACE_FILE, Bundle, Tuning
from voicenet_export.calibration.fitting import choose_speech_evidence
from voicenet_export.calibration.norms import with_confusions, with_norms
from voicenet_export.calibration.outputs import ClipOutput, output_for
from voicenet_export.convert.float_backend import FloatBackend
from voicenet_export.convert.onnx import to_onnx
from voicenet_export.convert.tflite import can_convert, to_tflite
from voicenet_export.destination import check_destination, write_bundle
from voicenet_export.examples import Audio
from voicenet_export.heads import calibrated, first_that_agrees, uncalibrated
from voicenet_export.portable.files import portable_files
from voicenet_export.voice_space import fit_voice_space
from voicenet_training.checkpoint import INHERITED, Checkpoint
from voicenet_training.data.splits import Splits
from voicenet_training.quiet import quiet

_CUE_ALONE = 0.3  # its weight in finding changes of voice, where there is no voice space


@dataclass(frozen=True)
class _Conversion:
    files: dict[str, bytes]
    networks: Backend
    outputs: list[ClipOutput]  # for each version of each dev clip


def export(
    checkpoint: Checkpoint, splits: Splits, out: Path, precisions: Sequence[str] = ("int8",)
) -> Bundle:
    """Each backend gets the first of `precisions` that agrees with the float model on dev."""
    check_destination(out)
    audio, parent = Audio(splits, checkpoint.config), checkpoint.bundles.get(INHERITED)
    bundle = uncalibrated(out, checkpoint.model.outputs, checkpoint.config, splits)
    converter, clips = (
        _Converter(checkpoint, audio, bundle.tuning),
        [v.clip for v in audio.versions],
    )

    def attempt(name: str, precision: str) -> tuple[_Conversion, Bundle]:
        one = converter.convert(name, precision == "int8")
        inputs = [output.inputs for output in one.outputs]
        return one, calibrated(bundle, name, clips, inputs, converter.wanted, parent)

    made, chosen = {}, {}
    for name in ("onnx", "tflite") if can_convert() else ("onnx",):
        chosen[name], (made[name], bundle) = first_that_agrees(precisions, partial(attempt, name))
    onnx, files = made["onnx"], {k: v for one in made.values() for k, v in one.files.items()}
    tuning = bundle.tuning
    if voice_space := fit_voice_space(onnx.networks, tuning, audio.one_clip_a_speaker()):
        files[VOICE_SPACE_FILE] = voice_space
    elif parent and VOICE_SPACE_FILE in parent.checksums:
        files[VOICE_SPACE_FILE] = parent.read(VOICE_SPACE_FILE)
    else:
        tuning = replace(tuning, change_cue_weight=_CUE_ALONE)
    noises = [output_for(frames_of(s), onnx.networks, tuning).evidence for s in audio.dev_sounds()]
    evidence = choose_speech_evidence([output.evidence for output in onnx.outputs], noises)
    # A site's few sounds are no reason to take more of the world's for speech.
    evidence = max(evidence, parent.tuning.speech_evidence if parent else 0)
    bundle = replace(
        _with_confusions_of(parent, bundle) if parent else bundle,
        tuning=replace(tuning, speech_evidence=evidence),
        provenance={**bundle.provenance, "precision": " and ".join(dict.fromkeys(chosen.values()))},
    )
    clean = [output.inputs for output in onnx.outputs[: len(audio.dev_clips)]]
    bundle = with_norms(
        with_confusions(bundle, audio.dev_clips, clean), onnx.networks, audio.dev_clips
    )
    return write_bundle(bundle, files, portable_files(checkpoint.model, bundle, "tflite" in made))


def _with_confusions_of(parent: Bundle, bundle: Bundle) -> Bundle:
    age = replace(bundle.age, confusion=parent.age.confusion if parent.ages == bundle.ages else [])
    return replace(
        bundle, gender=replace(bundle.gender, confusion=parent.gender.confusion), age=age
    )


class _Converter:
    def __init__(self, checkpoint: Checkpoint, audio: Audio, tuning: Tuning) -> None:
        self._model, self._audio, self._tuning = checkpoint.model, audio, tuning
        self._is_fine_tuned = not checkpoint.config.distil
        exact = partial(output_for, networks=FloatBackend(self._model), tuning=tuning)
        clips = list(audio.for_ranges())
        self._rows = [row for c in clips if (row := exact(frames_of(c)).statistics) is not None]
        if not self._rows:
            raise ExportError(
                "the model hears no speech in the training clips; train it for longer"
            )
        self._steps = [mel.normalise(mel.clip_mel_power(clip))[0] for clip in clips]
        self.wanted = [
            exact(clean.frames).inputs for clean in audio.versions[: len(audio.dev_clips)]
        ]

    def convert(self, name: str, quantise: bool) -> _Conversion:
        networks: Backend
        with quiet():
            if name == "onnx":
                files = to_onnx(self._model, self._steps, self._rows, quantise, self._is_fine_tuned)
                networks = OnnxBackend(files[ENCODER_FILE], files[CLASSIFIER_FILE])
            else:
                files = to_tflite(self._model, self._rows[0], quantise)
                networks = TfliteBackend(files[MODEL_FILE])
        versions = tqdm(self._audio.versions, f"calibrating {name}", disable=None)
        return _Conversion(
            files, networks, [output_for(v.frames, networks, self._tuning) for v in versions]
        )
