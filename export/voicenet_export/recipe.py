"""From manifests to a bundle with its card, by way of a training folder beside it."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from voicenet_edge.corpus.speakers import SPEAKERS_FILE, write_speakers
from voicenet_edge.errors import UsageError
from voicenet_edge.evaluation.report import Report
from voicenet_edge.model.bundle import EDGE, Bundle
from voicenet_export.card import write_report_and_card
from voicenet_export.destination import check_destination
from voicenet_export.export import export
from voicenet_export.large import export_large
from voicenet_training.checkpoint import OWN, load_checkpoint
from voicenet_training.config import Config, LargeConfig
from voicenet_training.data.audit import audit
from voicenet_training.data.sources import Sources
from voicenet_training.data.splits import read_splits
from voicenet_training.large.run import train_windows
from voicenet_training.loop.fit import make_accelerator
from voicenet_training.paper.reference import paper_splits, train_reference
from voicenet_training.run import train

Notice = Callable[[str], None]


def train_edge(
    sources: Sources, config: Config, out: Path, cache: Path | None, notice: Notice
) -> tuple[Bundle, Report] | None:
    """Of several processes, the first alone goes on to make the bundle."""
    check_destination(out)
    splits, folder = read_splits(sources, config), _training_folder(out)
    cautions = audit(splits)
    if not sources.noise:
        cautions.append("without --noise, only made-up sounds teach what is not speech")
    accelerator = make_accelerator()
    if is_main := accelerator.is_main_process:
        where = f"on {accelerator.num_processes} {accelerator.device.type} in {folder}"
        _announce(where, cautions, notice)
    path = train(splits, config, folder, cache or folder / "cache", accelerator)
    accelerator.end_training()
    if not is_main:
        return None
    sources.write(folder)
    checkpoint = load_checkpoint(path)
    bundle = export(checkpoint, splits, out, ("int8", "float32"))
    replace(checkpoint, bundles={**checkpoint.bundles, OWN: bundle}).save(path)
    return bundle, write_report_and_card(bundle, splits, cautions)


def train_large(
    small: Bundle,
    sources: Sources,
    config: LargeConfig,
    out: Path,
    cache: Path | None,
    notice: Notice,
) -> tuple[Bundle, Report] | None:
    if small.kind != EDGE or not small.outputs.has_years:
        raise UsageError(f"--large adds to a small model that gives years, and not {small.folder}")
    check_destination(out)
    splits, folder = read_splits(sources, config), _training_folder(out)
    cautions, accelerator = audit(splits), make_accelerator()
    if is_main := accelerator.is_main_process:
        _announce(f"in {folder}", cautions, notice)
    model = train_windows(small, splits, config, folder, cache or folder / "cache", accelerator)
    accelerator.end_training()
    if not is_main:
        return None
    bundle = export_large(model, small, splits, config, out)
    return bundle, write_report_and_card(bundle, splits, cautions)


def train_paper_model(
    sources: Sources, config: Config, out: Path, cache: Path | None, notice: Notice
) -> tuple[Bundle, Report]:
    check_destination(out)
    splits = paper_splits(read_splits(sources, config))
    try:
        from voicenet_export.reference import export_reference
    except ModuleNotFoundError as error:
        raise UsageError(
            f'{error}; in the source folder, run: pip install ".[reference]"'
        ) from None
    cautions, folder = audit(splits), _training_folder(out)
    _announce(f"in {folder}", cautions, notice)
    folder.mkdir(parents=True, exist_ok=True)
    write_speakers(folder / SPEAKERS_FILE, splits.train, splits.dev)
    trained = train_reference(splits, config.teacher, folder, cache or folder / "cache")
    bundle = export_reference(trained, splits, config, out)
    return bundle, write_report_and_card(bundle, splits, cautions)


def _training_folder(out: Path) -> Path:
    """Beside the bundle and not in it: it holds speaker ids and features of their voices."""
    return out.resolve().with_name(f"{out.resolve().name}-training")


def _announce(where: str, cautions: list[str], notice: Notice) -> None:
    for caution in cautions:
        notice(f"warning: {caution}")
    notice(f"training {where}; after a kill, the same command resumes")
