"""`voicenet train`."""

from argparse import Namespace

from voicenet_edge.cli.export import describe
from voicenet_edge.cli.terminal import notice
from voicenet_edge.errors import UsageError
from voicenet_edge.evaluation.report import Report
from voicenet_edge.labels import HEADS
from voicenet_edge.model.bundle import Bundle, find_bundle
from voicenet_export.card import CARD_FILE
from voicenet_export.recipe import train_edge, train_large, train_paper_model
from voicenet_training.config import Config, LargeConfig, with_options
from voicenet_training.data.sources import Sources
from voicenet_training.fine_tuning import fine_tuning_config


def run(args: Namespace) -> int:
    if not (made := _train(args)):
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


def _train(args: Namespace) -> tuple[Bundle, Report] | None:
    sources = Sources(args.data, args.noise)
    if args.large:
        if args.start or args.reference or len(args.teacher) > 1:
            raise UsageError(
                "--large takes one --teacher at most, and neither --from nor --reference"
            )
        small = find_bundle(args.model)
        large = LargeConfig(ages=dict(zip(small.ages.names, small.ages.starts, strict=True)))
        large = with_options(large, args.config, args.teacher)
        if large.age_groups != small.ages:
            raise UsageError("a large model keeps the age groups of its small one")
        return train_large(small, sources, large, args.out, args.cache, notice)
    if args.model:
        raise UsageError("--model goes with --large; to fine-tune, pass --from CHECKPOINT")
    if args.start and (args.teacher or args.reference):
        raise UsageError("--from fine-tunes an edge model with no teacher; pass it alone")
    base = fine_tuning_config(args.start) if args.start else Config()
    train = train_paper_model if args.reference else train_edge
    return train(
        sources, with_options(base, args.config, args.teacher), args.out, args.cache, notice
    )
