"""What a network makes of a clip, before any calibration."""

from dataclasses import dataclass

import numpy as np

from voicenet_edge.audio.pcm import SAMPLE_RATE, Floats
from voicenet_edge.features.framer import framed
from voicenet_edge.model.backends import Backend
from voicenet_edge.pipeline.pooling import statistics
from voicenet_edge.pipeline.recording import hear


@dataclass(frozen=True)
class Heard:
    evidence: float
    statistics: Floats | None
    logits: Floats | None


def listen(backend: Backend, samples: Floats) -> Heard:
    """Takes any moment of speech, so that the threshold for speech can be chosen afterwards."""
    hearing = hear(framed([(SAMPLE_RATE, samples[:, None])]), backend, speech_evidence=-np.inf)
    if not hearing.tally.speech_seconds:
        return Heard(0, None, None)
    row = statistics(hearing.tally.sums[0])
    return Heard(hearing.evidence, row, backend.classify(row))
