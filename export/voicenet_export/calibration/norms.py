"""How a calibrated bundle behaves on held-out speakers: its errors, and the norms for drift."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from voicenet_edge.audio.clip import read_clip
from voicenet_edge.audio.pcm import SAMPLE_RATE
from voicenet_edge.corpus.manifest import Clip
from voicenet_edge.drift import WINDOW_UTTERANCES, measure_norms
from voicenet_edge.live.stream import Stream
from voicenet_edge.model.backends import Backend
from voicenet_edge.model.bundle import Bundle, Head
from voicenet_edge.model.site import Site
from voicenet_edge.pipeline.decision import Decider, Question
from voicenet_export.calibration.fitting import Examples, labelled
from voicenet_export.calibration.outputs import Heard

_FEWEST_SPEAKERS = 3  # of each class


def with_habits(
    bundle: Bundle, backend: Backend, clips: Sequence[Clip], heard: Sequence[Heard]
) -> Bundle:
    """`backend` is the ONNX one. What the clips are too few to measure stays as it was."""
    decider, finals = Decider(bundle, backend, "onnx", Site()), []
    for clip in {clip.speaker: clip for clip in clips}.values():
        with Stream(decider, SAMPLE_RATE, on_final=lambda *final: finals.append(final)) as stream:
            stream.feed(read_clip(clip.path))
            stream.flush()
    logits = [one.logits for one in heard]
    gender, age = (
        _with_confusion(
            getattr(bundle, task),
            getattr(decider, task),
            labelled(task, clips, logits, bundle.ages),
        )
        for task in ("gender", "age")
    )
    norms = measure_norms(finals) if len(finals) >= WINDOW_UTTERANCES else bundle.norms
    return replace(bundle, gender=gender, age=age, norms=norms)


def _with_confusion(head: Head, question: Question, examples: Examples) -> Head:
    counts, clips_of = np.zeros((len(head.labels),) * 2), Counter(examples.speakers)
    for logits, truth, speaker in zip(*examples, strict=True):
        counts[truth, np.argmax(question.calibrate(logits))] += 1 / clips_of[speaker]
    is_enough = counts.sum(1).round(6).min() >= _FEWEST_SPEAKERS
    return replace(head, confusion=counts.round(2).tolist()) if is_enough else head
