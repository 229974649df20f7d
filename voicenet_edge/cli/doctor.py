"""`voicenet doctor`."""

from argparse import Namespace

from voicenet_edge.bench.diagnosis import diagnose, swap
from voicenet_edge.cli.model import load
from voicenet_edge.errors import VoiceNetError
from voicenet_edge.report.text import printable


def run(args: Namespace) -> int:
    is_safe, reason = swap()
    print(f"{'ok' if is_safe else 'WARNING':<9}{reason}", flush=True)
    try:
        for finding in diagnose(load(args), args.device, args.seconds):
            print(f"ok       {printable(finding)}", flush=True)
    except VoiceNetError as error:
        print(f"PROBLEM  {printable(str(error))}", flush=True)
        return 1
    return 0
