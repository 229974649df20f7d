"""`voicenet reproduce`."""

from argparse import Namespace

from voicenet_edge.cli.terminal import notice
from voicenet_edge.net import VoiceNet
from voicenet_edge.report.text import as_text
from voicenet_training.config import Config, with_options
from voicenet_training.paper.reproduction import reproduce


def run(args: Namespace) -> int:
    tables = reproduce(
        args.data,
        args.out,
        with_options(Config(), args.config, args.teacher).teacher,
        VoiceNet(args.model),
        outside_data=args.outside,
        cache=args.cache,
        full=args.full,
        jobs=args.jobs,
        notice=notice,
    )
    print("\n\n".join(map(as_text, tables)))
    return 0
