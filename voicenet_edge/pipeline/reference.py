"""The paper's own model at run time: MFCCs and a full wav2vec2, over a whole short recording."""

import numpy as np

from voicenet_edge.audio.clip import loudest_channel
from voicenet_edge.audio.pcm import Floats
from voicenet_edge.audio.source import Source
from voicenet_edge.errors import UsageError
from voicenet_edge.features.framer import framed
from voicenet_edge.features.mel import STEP_SAMPLES, standardise
from voicenet_edge.features.mfcc import mean_mfcc
from voicenet_edge.model.backends import load_backend
from voicenet_edge.model.backends.onnx import CLASSIFIER_FILE, ENCODER_FILE, open_session
from voicenet_edge.model.bundle import Bundle, load_bundle
from voicenet_edge.model.calibration import BEST_CONDITIONS
from voicenet_edge.model.site import Site
from voicenet_edge.pipeline.decision import Decider, Heads
from voicenet_edge.pipeline.recording import pool_recording, result_of
from voicenet_edge.pipeline.utterances import Utterance
from voicenet_edge.results import MIXED, Result
from voicenet_models import FIRST_BUNDLE

_MARGIN_STEPS = 6


class Networks:
    def __init__(self, encoder: bytes, classifier: bytes, threads: int) -> None:
        self._encoder, self._classifier = (open_session(n, threads) for n in (encoder, classifier))

    def fuse(self, samples: Floats) -> Floats:
        """The mean MFCCs, then the mean of wav2vec2's frames."""
        frames = self._encoder.run(None, {"input_values": standardise(samples)[None]})[0][0]
        return np.concatenate([mean_mfcc(samples), frames.mean(0)])

    def classify(self, statistics: Floats) -> Floats:
        logits: Floats = self._classifier.run(None, {"fused": statistics[None]})[0][0]
        return logits


class Reference:
    """The paper's model would answer for silence too, so an edge model finds the speech."""

    MAX_SECONDS = 60  # attention's memory grows with the square of the length

    def __init__(self, bundle: Bundle, backend: str, threads: int, site: Site) -> None:
        if backend != "onnx":
            raise UsageError(f'a reference bundle runs on "onnx" alone, not "{backend}"')
        self._networks = Networks(bundle.read(ENCODER_FILE), bundle.read(CLASSIFIER_FILE), threads)
        edge = load_bundle(FIRST_BUNDLE)
        self._edge = Decider(edge, load_backend(backend, edge, 1), backend, Site())
        self.heads = Heads(bundle, backend, site)

    def classify(self, source: Source) -> Result:
        """`source` must be limited to MAX_SECONDS."""
        chunks, spans = list(source), []
        gaps = sum(chunk.gap_seconds for chunk in chunks)
        chunks = [chunk._replace(gap_seconds=0) for chunk in chunks]

        def keep(utterance: Utterance) -> None:
            start, end = (
                max(utterance.start_step - _MARGIN_STEPS, 0),
                utterance.end_step + _MARGIN_STEPS,
            )
            spans.append(slice(start * STEP_SAMPLES, end * STEP_SAMPLES))

        recording = pool_recording(framed(chunks), self._edge.networks, self._edge.tuning, keep)
        result = result_of(recording, self._edge, source.origin, source.warnings)
        if result.status != "ok":
            return result
        samples = loudest_channel(chunks)
        is_speech = np.zeros(len(samples), bool)
        for span in spans:
            is_speech[span] = True
        logits = self._networks.classify(self._networks.fuse(samples[is_speech]))
        gender, age = self.heads.distributions(logits, BEST_CONDITIONS)
        decision = self.heads.decision(gender, age, result.speech_seconds, MIXED in result.warnings)
        return decision.result(
            source.origin, round(result.duration + gaps, 6), sorted(source.warnings)
        )
