"""Whether drift warnings fire when they should, and whether explanations are faithful.

python benchmarks/oversight.py SPEECH NOISE [--split test]
"""

import argparse
import logging
import math
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import signal

from voicenet_edge import VoiceNet
from voicenet_edge.audio.clip import read_clip
from voicenet_edge.audio.pcm import SAMPLE_RATE, Floats
from voicenet_edge.corpus import acoustics
from voicenet_edge.corpus.manifest import read_manifest
from voicenet_edge.drift import WINDOW_UTTERANCES, DriftMonitor

RNG = np.random.default_rng(0)
HIDDEN_SHARE = 0.2


def sites(noise: Path) -> dict[str, Callable[[Floats], Floats]]:
    sounds = acoustics.read_sounds(noise)
    cafe = next(sound for sound in sounds if sound.kind == "babble").read()
    room = acoustics.room_response(RNG, 0.3)
    cloth = signal.butter(2, 1000, fs=SAMPLE_RATE, output="sos")

    def in_room(snr_db: float) -> Callable[[Floats], Floats]:
        return lambda x: acoustics.add_background(acoustics.convolve(x, room), cafe, snr_db, RNG)

    return {
        "as recorded": lambda x: x,
        "a quiet room (30 dB)": in_room(30),
        "a noisy room (15 dB)": in_room(15),
        "a loud room (5 dB)": in_room(5),
        "muffled (12 dB an octave over 1 kHz)": lambda x: signal.sosfilt(cloth, x),
        "gain 30 dB too low": lambda x: x / 31.6,
        "gain 20 dB too high": lambda x: np.clip(10 * x, -1, 1),
    }


def drift(net: VoiceNet, clips: list[Floats], change: Callable[[Floats], Floats]) -> str:
    monitor, finals, windows = DriftMonitor(net.bundle), 0, []
    with net.stream(SAMPLE_RATE, on_final=monitor.observe) as stream:
        for clip in clips:
            for event in stream.feed(change(np.pad(clip, SAMPLE_RATE // 2))):
                finals += event.event == "final"
            if finals >= WINDOW_UTTERANCES:
                finals -= WINDOW_UTTERANCES
                windows.append(list(monitor.warnings))
    names = dict(Counter(name for window in windows for name in window))
    return f"{sum(map(bool, windows))} of {len(windows)} windows warn: {names}"


def faithfulness(net: VoiceNet, clip: Floats) -> dict[str, tuple[float, float]]:
    """The fall in log-odds when the waveform loses its top parts, and as many at random."""
    explanation, falls = net.explain(clip, SAMPLE_RATE), {}
    hertz, seconds = np.fft.rfftfreq(len(clip), 1 / SAMPLE_RATE), np.arange(len(clip)) / SAMPLE_RATE

    def without(part: str, chosen: list[int]) -> Floats:
        axis = seconds if part == "moments" else hertz
        spans = explanation.moments_seconds if part == "moments" else explanation.bands_hz
        kept = np.all([(axis < spans[i][0]) | (axis >= spans[i][1]) for i in chosen], axis=0)
        hidden = clip * kept if part == "moments" else np.fft.irfft(np.fft.rfft(clip) * kept)
        return np.asarray(hidden, np.float32)

    for head in ("gender", "age") if explanation.gender else ():
        reasons = getattr(explanation, head)
        for part in ("moments", "bands"):
            scores = getattr(reasons, part)
            count, pair = math.ceil(HIDDEN_SHARE * len(scores)), []
            for order in (np.argsort(scores)[::-1], RNG.permutation(len(scores))):
                result = net.classify(without(part, order[:count].tolist()), SAMPLE_RATE)
                estimate = getattr(result, head)
                p = np.clip(
                    estimate.probabilities[reasons.likeliest] if estimate else 0.5, 1e-6, 1 - 1e-6
                )
                pair.append(reasons.log_odds - math.log(p / (1 - p)))
            falls[f"{head}, {part}"] = pair[0], pair[1]
    return falls


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("noise", type=Path)
    parser.add_argument("--split", default="test")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    listed = {c.speaker: c.path for c in read_manifest(args.speech) if c.split == args.split}
    clips = [read_clip(path) for path in listed.values()]
    net, clips = VoiceNet(), [clips[index] for index in RNG.permutation(len(clips))]
    for name, change in sites(args.noise).items():
        print(f"{name}: {drift(net, clips, change)}", flush=True)
    trials = [falls for clip in clips[:100] if (falls := faithfulness(net, clip))]
    for name in trials[0]:
        top, random = np.array([falls[name] for falls in trials]).T
        print(
            f"{name}: log-odds fall {top.mean():.2f} for the top fifth, {random.mean():.2f} at "
            f"random; the top moves it more in {np.sum(top > random)} of {len(top)} clips"
        )


if __name__ == "__main__":
    main()
