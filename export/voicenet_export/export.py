"""From a float checkpoint to a calibrated bundle, or to a refusal."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tqdm import tqdm

from voicenet_edge.corpus.manifest import Clip
from voicenet_edge.errors import ExportError
from voicenet_edge.features import mel
from voicenet_edge.model.backends import Backend
from voicenet_edge.model.backends.onnx import CLASSIFIER_FILE, ENCODER_FILE, OnnxBackend
from voicenet_edge.model.backends.tflite import MODEL_FILE, TfliteBackend
from voicenet_edge.model.bundle import VOICE_SPACE_FILE, Bundle, load_bundle
from voicenet_export.calibration.fitting import choose_speech_evidence
from voicenet_export.calibration.norms import with_habits
from voicenet_export.calibration.outputs import Heard, listen
from voicenet_export.calibration.tasks import calibrated, first_that_agrees, uncalibrated
from voicenet_export.convert.float_backend import FloatBackend
from voicenet_export.convert.onnx import to_onnx
from voicenet_export.convert.tflite import can_convert, to_tflite
from voicenet_export.destination import check_destination, write_bundle
from voicenet_export.examples import Audio
from voicenet_export.voice_space import fit_voice_space
from voicenet_models import DEFAULT_BUNDLE
from voicenet_training.checkpoint import Checkpoint
from voicenet_training.data.splits import Splits
from voicenet_training.fine_tuning import DEFAULT
from voicenet_training.quiet import quiet


@dataclass(frozen=True)
class _Conversion:
    files: dict[str, bytes]
    backend: Backend
    clips: list[Clip]  # each dev clip twice: clean, then harder
    heard: list[Heard]


def export(
    checkpoint: Checkpoint, splits: Splits, out: Path, precisions: Sequence[str] = ("int8",)
) -> Bundle:
    """Each backend gets the first of `precisions` that agrees with the float model on dev."""
    check_destination(out)
    config, audio = checkpoint.config, Audio(splits, checkpoint.config)
    converter = _Converter(checkpoint, audio)
    bundle = uncalibrated(out, checkpoint.ages, config, splits)
    parent = load_bundle(DEFAULT_BUNDLE) if config.start == DEFAULT else None

    def attempt(name: str, precision: str) -> tuple[_Conversion, Bundle]:
        one = converter.convert(name, precision == "int8")
        logits = [heard.logits for heard in one.heard]
        return one, calibrated(bundle, name, one.clips, logits, converter.wanted, parent)

    made, chosen = {}, {}
    for name in ("onnx", "tflite") if can_convert() else ("onnx",):
        chosen[name], (made[name], bundle) = first_that_agrees(precisions, partial(attempt, name))
    onnx, files = made["onnx"], {k: v for one in made.values() for k, v in one.files.items()}
    if voice_space := fit_voice_space(onnx.backend, audio.one_clip_a_speaker()):
        files[VOICE_SPACE_FILE] = voice_space
    elif parent:
        files[VOICE_SPACE_FILE] = parent.read(VOICE_SPACE_FILE)
    noises = [listen(onnx.backend, sound).evidence for sound in audio.dev_sounds()]
    evidence = choose_speech_evidence([heard.evidence for heard in onnx.heard], noises)
    bundle = replace(
        bundle,
        # A site's few sounds are no reason to take more of the world's for speech.
        speech_evidence=max(evidence, parent.speech_evidence if parent else 0),
        provenance={**bundle.provenance, "precision": " and ".join(dict.fromkeys(chosen.values()))},
    )
    return write_bundle(with_habits(bundle, onnx.backend, onnx.clips[::2], onnx.heard[::2]), files)


class _Converter:
    def __init__(self, checkpoint: Checkpoint, audio: Audio) -> None:
        self._model, self._audio = checkpoint.model, audio
        self._is_fine_tuned = bool(checkpoint.config.start)
        exact, clips = FloatBackend(self._model), list(audio.for_ranges())
        self._rows = [row for clip in clips if (row := listen(exact, clip).statistics) is not None]
        if not self._rows:
            raise ExportError(
                "the model hears no speech in the training clips; train it for longer"
            )
        self._steps = [mel.normalise(mel.clip_mel_power(clip))[0] for clip in clips]
        self.wanted = [listen(exact, dev.clean).logits for dev in audio.dev_clips()]

    def convert(self, name: str, quantise: bool) -> _Conversion:
        backend: Backend
        with quiet():
            if name == "onnx":
                files = to_onnx(self._model, self._steps, self._rows, quantise, self._is_fine_tuned)
                backend = OnnxBackend(files[ENCODER_FILE], files[CLASSIFIER_FILE])
            else:
                files = to_tflite(self._model, self._rows[0], quantise)
                backend = TfliteBackend(files[MODEL_FILE])
        conversion = _Conversion(files, backend, [], [])
        for dev in tqdm(
            self._audio.dev_clips(), f"calibrating {name}", len(self.wanted), disable=None
        ):
            conversion.clips.extend([dev.clip] * 2)
            conversion.heard.extend(listen(backend, each) for each in (dev.clean, dev.harder))
        return conversion
