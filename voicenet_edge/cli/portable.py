"""`voicenet portable`."""

from argparse import Namespace

from voicenet_edge.cli.terminal import notice
from voicenet_edge.model.bundle import find_bundle
from voicenet_edge.portable.kit import write_kit


def run(args: Namespace) -> int:
    names = write_kit(find_bundle(args.model), args.out)
    notice(f"wrote {', '.join(names)} in {args.out}")
    return 0
