"""Runs a model over labelled clips and sounds, through its public interface."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from voicenet_edge.audio.clip import read_clip
from voicenet_edge.audio.pcm import SAMPLE_RATE
from voicenet_edge.corpus.acoustics import Sound, excerpts
from voicenet_edge.corpus.manifest import Clip
from voicenet_edge.errors import AudioError
from voicenet_edge.evaluation.metrics import Answer
from voicenet_edge.evaluation.stress import LENGTHS, Stress
from voicenet_edge.labels import AgeGroups
from voicenet_edge.net import VoiceNet
from voicenet_edge.results import Result

CLEAN = "as recorded"


@dataclass(frozen=True)
class Trial:
    clip: Clip
    result: Result

    def answer(self, head: str, ages: AgeGroups) -> Answer | None:
        truth = self.clip.truth(head, ages)
        return Answer(truth, getattr(self.result, head), self.clip.speaker) if truth else None


def run_trials(
    net: VoiceNet, clips: Sequence[Clip], stress: Stress | None
) -> dict[str, list[Trial]]:
    """The trials of each condition. A file that cannot be read counts as a clip with no result."""
    trials: dict[str, list[Trial]] = defaultdict(list, {name: [] for name in (CLEAN, *LENGTHS)})
    for index, clip in enumerate(tqdm(clips, "evaluating", disable=None)):
        try:
            result = net.classify(clip.path)
            samples = read_clip(clip.path) if stress else np.zeros(0, np.float32)
        except AudioError as error:
            trials[CLEAN].append(Trial(clip, Result(status="error", error=str(error))))
            continue
        trials[CLEAN].append(Trial(clip, result))
        if stress and samples.size:
            for name, audio in stress.versions(samples, clip.speaker, index):
                trials[name].append(Trial(clip, net.classify(audio, SAMPLE_RATE)))
    return {name: some for name, some in trials.items() if some}


def false_alarms(net: VoiceNet, sounds: Sequence[Sound]) -> dict[str, list[bool]]:
    """Whether each sound got a result. Music is tried whole and in excerpts."""
    heard = defaultdict(list)
    for sound in sounds:
        if not sound.is_response and sound.kind != "babble":  # which can hold words
            heard[f"{sound.kind}, whole files"].append(net.classify(sound.path).status == "ok")
        if sound.kind == "music":
            for excerpt in excerpts(sound.read()):
                heard["music, 5 s excerpts"].append(
                    net.classify(excerpt, SAMPLE_RATE).status == "ok"
                )
    return heard
