"""`voicenet train`."""

from argparse import Namespace

from voicenet_edge.cli.export import describe
from voicenet_edge.cli.terminal import notice
from voicenet_edge.errors import UsageError
from voicenet_edge.labels import HEADS
from voicenet_export.card import CARD_FILE
from voicenet_export.recipe import train_edge, train_paper_model
from voicenet_training.config import Config, with_options
from voicenet_training.data.sources import Sources
from voicenet_training.fine_tuning import fine_tuning_config


def run(args: Namespace) -> int:
    if args.start and (args.teacher or args.reference):
        raise UsageError("--from fine-tunes an edge model with no teacher; pass it alone")
    base = fine_tuning_config(args.start) if args.start else Config()
    config = with_options(base, args.config, args.teacher)
    train = train_paper_model if args.reference else train_edge
    if not (made := train(Sources(args.data, args.noise), config, args.out, args.cache, notice)):
        return 0
    bundle, report = made
    describe(bundle)
    if bundle.provenance["precision"] != "int8":
        notice("int8 changed too many answers on the dev speakers, so float32 stands in for it")
    for error in report["errors"]:
        notice(error)
    scores = (f"{h} {report[h]['scores']['uar']['value']:.1%}" for h in HEADS if report[h])
    notice(f"mean recall: {', '.join(scores)}; no result: {report['missed_speech']:.1%} of clips")
    notice(f"see {args.out / CARD_FILE}, and report.html beside it")
    return 0
