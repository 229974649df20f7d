"""`voicenet train`."""

from argparse import Namespace
from pathlib import Path

from voicenet_edge.cli.export import describe
from voicenet_edge.cli.terminal import notice
from voicenet_edge.corpus.speakers import SPEAKERS_FILE, write_speakers
from voicenet_edge.errors import UsageError
from voicenet_edge.evaluation.report import TASKS
from voicenet_edge.model.bundle import Bundle
from voicenet_export.card import CARD_FILE, write_report_and_card
from voicenet_export.destination import check_destination
from voicenet_export.export import export
from voicenet_training.checkpoint import load_checkpoint
from voicenet_training.config import Config, with_options
from voicenet_training.data.audit import audit
from voicenet_training.data.sources import Sources
from voicenet_training.data.splits import Splits, read_splits
from voicenet_training.fine_tuning import fine_tuning_config
from voicenet_training.loop.fit import make_accelerator
from voicenet_training.paper.reference import paper_splits, train_reference
from voicenet_training.run import train


def run(args: Namespace) -> int:
    config = _config(args)
    check_destination(args.out)
    splits = read_splits(args.data, args.noise, config)
    if args.reference:
        splits = paper_splits(splits)
    cautions = audit(splits)
    if not (args.noise or args.reference):
        cautions.append("without --noise, only made-up sounds teach what is not speech")
    # Beside the bundle and not in it: it holds speaker ids and features of their voices.
    out = args.out.resolve()
    folder = out.with_name(f"{out.name}-training")
    make = _reference if args.reference else _edge
    if not (bundle := make(args, config, splits, folder, cautions)):
        return 0
    describe(bundle)
    if bundle.provenance["precision"] != "int8":
        notice("int8 changed too many answers on the dev speakers, so float32 stands in for it")
    report = write_report_and_card(bundle, splits, cautions)
    for error in report["errors"]:
        notice(error)
    scores = (f"{t} {report[t]['scores']['uar']['value']:.1%}" for t in TASKS if report[t])
    notice(f"mean recall: {', '.join(scores)}; no result: {report['missed_speech']:.1%} of clips")
    notice(f"see {args.out / CARD_FILE}, and report.html beside it")
    return 0


def _edge(
    args: Namespace, config: Config, splits: Splits, folder: Path, cautions: list[str]
) -> Bundle | None:
    """Of several processes, the first alone goes on to make the bundle."""
    accelerator = make_accelerator()
    if is_main := accelerator.is_main_process:
        _announce(f"on {accelerator.num_processes} {accelerator.device.type} in {folder}", cautions)
    checkpoint = train(splits, config, folder, args.cache or folder / "cache", accelerator)
    accelerator.end_training()
    if not is_main:
        return None
    Sources(args.data, args.noise).write(folder)
    return export(load_checkpoint(checkpoint), splits, args.out, ("int8", "float32"))


def _reference(
    args: Namespace, config: Config, splits: Splits, folder: Path, cautions: list[str]
) -> Bundle:
    try:
        from voicenet_export.reference import export_reference
    except ModuleNotFoundError as error:
        raise UsageError(
            f'{error}; in the source folder, run: pip install ".[reference]"'
        ) from None
    _announce(f"in {folder}", cautions)
    folder.mkdir(parents=True, exist_ok=True)
    write_speakers(folder / SPEAKERS_FILE, splits.train, splits.dev)
    trained = train_reference(splits, config.teacher, folder, args.cache or folder / "cache")
    return export_reference(trained, splits, config, args.out)


def _announce(where: str, cautions: list[str]) -> None:
    for caution in cautions:
        notice(f"warning: {caution}")
    notice(f"training {where}; after a kill, the same command resumes")


def _config(args: Namespace) -> Config:
    if args.start and (args.teacher or args.reference):
        raise UsageError("--from fine-tunes an edge model with no teacher; pass it alone")
    base = fine_tuning_config(args.start) if args.start else Config()
    return with_options(base, args.config, args.teacher)
