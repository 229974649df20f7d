"""Text for a person's terminal."""

import sys

from voicenet_edge.report.text import printable


def notice(message: str) -> None:
    print(f"voicenet: {printable(message)}", file=sys.stderr, flush=True)
