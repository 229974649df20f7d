"""Print each utterance that the microphone hears: python examples/microphone.py [SECONDS]"""

import sys

from voicenet_edge import VoiceNet

with VoiceNet().listen(seconds=float(sys.argv[1]) if len(sys.argv) > 1 else 30) as listener:
    print(f"listening to {listener.device.name}", flush=True)
    for event in listener:
        if event.event == "final" and event.gender and event.age:
            gender, age = event.gender.label or "not sure", event.age.label or "not sure"
            print(f"{event.start:.1f} s: {gender}, {age}")
