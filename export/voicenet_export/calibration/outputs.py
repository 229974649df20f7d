"""What a network makes of a clip, before any calibration."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from voicenet_edge.audio.pcm import Floats
from voicenet_edge.features.framer import Frames
from voicenet_edge.model.backends import Backend
from voicenet_edge.model.bundle import Tuning
from voicenet_edge.model.calibration import Reals, calibration_inputs
from voicenet_edge.pipeline.decision import conditions_in, logits_of
from voicenet_edge.pipeline.pooling import statistics
from voicenet_edge.pipeline.recording import pool_recording


@dataclass(frozen=True)
class ClipOutput:
    """All but the evidence are None where no step was speech."""

    evidence: float
    statistics: Floats | None = None
    logits: Floats | None = None
    inputs: Reals | None = None  # of a calibration


def output_for(frames: Iterable[Frames], networks: Backend, tuning: Tuning) -> ClipOutput:
    """Takes any moment of speech, so that the threshold for speech can be chosen afterwards."""
    recording = pool_recording(frames, networks, replace(tuning, speech_evidence=-np.inf))
    if not recording.tally.speech_seconds:
        return ClipOutput(0)
    pooled = statistics(sums := recording.tally.sums[0])
    logits = logits_of(sums, pooled, networks)
    inputs = calibration_inputs(logits, conditions_in(sums, pooled))
    return ClipOutput(recording.evidence, pooled, logits, inputs)
