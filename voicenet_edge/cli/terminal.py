"""Text for a person's terminal."""

import sys


def printable(text: str) -> str:
    """A file's or device's name must not be able to move the cursor or start a new line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def notice(message: str) -> None:
    print(f"voicenet: {printable(message)}", file=sys.stderr, flush=True)
