"""How a calibrated bundle behaves on held-out speakers: its confusions, and the norms for drift."""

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
from voicenet_edge.model.bundle import Bundle
from voicenet_edge.model.calibration import CalibratedHead, Head, Reals
from voicenet_edge.model.site import Site
from voicenet_edge.pipeline.decision import Decider

_FEWEST_SPEAKERS = 5  # of each class


def likeliest(head: CalibratedHead, inputs: Sequence[Reals | None]) -> list[int]:
    """The number of each clip's class, or -1 where it had no speech."""
    return [
        -1 if row is None else int(head.by_class(head.distribution(row)).argmax()) for row in inputs
    ]


def with_confusions(
    bundle: Bundle, clips: Sequence[Clip], inputs: Sequence[Reals | None]
) -> Bundle:
    """Adds the clips' speakers to those already counted, so that a few cannot outweigh many."""

    def counted(name: str, head: Head) -> Head:
        guesses = likeliest(CalibratedHead(head, bundle.ages, "onnx"), inputs)
        known = [
            (clip.speaker, head.labels.index(truth), guess)
            for clip, guess in zip(clips, guesses, strict=True)
            if guess >= 0 and (truth := clip.truth(name, bundle.ages))
        ]
        counts = np.array(head.confusion or np.zeros((len(head.labels),) * 2))
        clips_of = Counter(speaker for speaker, _, _ in known)
        for speaker, row, column in known:
            counts[row, column] += 1 / clips_of[speaker]
        is_enough = head.confusion or counts.sum(1).round(6).min() >= _FEWEST_SPEAKERS
        return replace(head, confusion=counts.round(2).tolist()) if is_enough else head

    return replace(bundle, gender=counted("gender", bundle.gender), age=counted("age", bundle.age))


def with_norms(bundle: Bundle, networks: Backend, clips: Sequence[Clip]) -> Bundle:
    """`networks` are the ONNX ones. If the speakers are too few, the norms stay as they were."""
    decider, finals = Decider(bundle, networks, "onnx", Site()), []
    for clip in {clip.speaker: clip for clip in clips}.values():
        with Stream(decider, SAMPLE_RATE, on_final=lambda *final: finals.append(final)) as stream:
            stream.feed(read_clip(clip.path))
            stream.flush()
    return (
        replace(bundle, norms=measure_norms(finals)) if len(finals) >= WINDOW_UTTERANCES else bundle
    )
