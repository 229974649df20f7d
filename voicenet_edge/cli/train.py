"""`voicenet train`."""

from argparse import Namespace

from voicenet_edge.cli.export import export_and_report
from voicenet_edge.cli.terminal import notice
from voicenet_edge.errors import UsageError
from voicenet_export.card import CARD_FILE, write_report_and_card
from voicenet_export.destination import check_destination
from voicenet_training.audit import audit
from voicenet_training.checkpoint import load_checkpoint
from voicenet_training.config import Config, changed, read_config
from voicenet_training.fit import make_accelerator
from voicenet_training.run import train
from voicenet_training.sources import Sources
from voicenet_training.splits import read_splits
from voicenet_training.start import fine_tuning_config


def run(args: Namespace) -> int:
    config = _config(args)
    check_destination(args.out)
    splits = read_splits(args.data, args.noise, config)
    cautions, accelerator = audit(splits), make_accelerator()
    if not args.noise:
        cautions.append("without --noise, only made-up sounds teach what is not speech")
    # Beside the bundle and not in it: it holds speaker ids and features of their voices.
    out = args.out.resolve()
    folder = out.with_name(f"{out.name}-training")
    if is_main := accelerator.is_main_process:
        for caution in cautions:
            notice(f"warning: {caution}")
        devices = f"{accelerator.num_processes} {accelerator.device.type}"
        notice(f"training on {devices} in {folder}; after a kill, the same command resumes")
    checkpoint = train(splits, config, folder, args.cache or folder / "cache", accelerator)
    accelerator.end_training()
    if not is_main:
        return 0
    Sources(args.data, args.noise).write(folder)
    bundle = export_and_report(load_checkpoint(checkpoint), splits, args.out)
    report = write_report_and_card(bundle, splits, cautions)
    for error in report["errors"]:
        notice(error)
    scores = (
        f"{t} {report[t]['scores']['uar']['value']:.1%}" for t in ("gender", "age") if report[t]
    )
    notice(f"mean recall: {', '.join(scores)}; see {args.out / CARD_FILE} and report.html")
    return 0


def _config(args: Namespace) -> Config:
    if args.start and args.teacher:
        raise UsageError("fine-tuning uses no teacher: pass --from or --teacher")
    config = fine_tuning_config(args.start) if args.start else Config()
    if args.config:
        config = read_config(args.config, config)
    return changed(config, {"teacher": {"name": args.teacher}}) if args.teacher else config
