"""A kiosk that asks, listens to the answer and not to itself, and picks its reply.

python examples/talking_kiosk.py [--prompts DIR] [--speaker NAME] [--seconds N]

DIR holds your own ask.wav, simple.wav and full.wav. Without it, a bundled voice stands in for them.
"""

import argparse
from pathlib import Path

import sounddevice
import soundfile

from voicenet_edge import Listener, VoiceNet
from voicenet_edge.samples import MAN

ECHO_SECONDS = 0.05  # for the room and the microphone's own delay; raise it in a hall

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--prompts", type=Path)
parser.add_argument("--speaker", help="the output's number, or part of its name")
parser.add_argument("--seconds", type=float, default=60)
args = parser.parse_args()


def speak(listener: Listener, name: str) -> None:
    """Deaf for just as long as the prompt sounds. Waiting for the player would lose the answer."""
    path, most = (args.prompts / f"{name}.wav", -1) if args.prompts else (MAN, 32_000)
    samples, rate = soundfile.read(path, most, dtype="float32")
    listener.pause()
    sounddevice.play(samples, rate, device=args.speaker)
    listener.resume(len(samples) / rate + sounddevice.get_stream().latency + ECHO_SECONDS)
    print(f"saying: {name}", flush=True)


with VoiceNet().listen(seconds=args.seconds, visits=True) as listener:
    speak(listener, "ask")
    answered = None
    for event in listener:
        if not (event.gender and event.age) or event.event == "partial":
            continue
        print(
            f"{event.event} {event.visit}: {event.gender.label}, {event.age.in_words}", flush=True
        )
        if event.event == "visit":
            speak(listener, "ask")
        elif event.visit != answered:
            answered = event.visit
            speak(listener, "simple" if event.age.label == "child" else "full")
