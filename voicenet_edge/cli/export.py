"""`voicenet export`."""

from argparse import Namespace
from pathlib import Path

from voicenet_edge.bundle import Bundle
from voicenet_edge.cli.terminal import notice
from voicenet_export.export import export
from voicenet_training.checkpoint import Checkpoint, load_checkpoint
from voicenet_training.sources import Sources
from voicenet_training.splits import Splits, read_splits
from voicenet_training.start import checkpoint_path


def run(args: Namespace) -> int:
    path = checkpoint_path(args.checkpoint)
    checkpoint = load_checkpoint(path)
    sources = Sources(args.data, None) if args.data else Sources.read(path.parent)
    splits = read_splits(sources.data, args.noise or sources.noise, checkpoint.config)
    export_and_report(checkpoint, splits, args.out, args.precision)
    return 0


def export_and_report(
    checkpoint: Checkpoint, splits: Splits, out: Path, precision: str = "int8"
) -> Bundle:
    bundle = export(checkpoint, splits, out, precision)
    for backend, shares in bundle.provenance["agreement_with_float"].items():
        notice(
            f"{backend} agrees with float: gender {shares['gender']:.1%}, age {shares['age']:.1%}"
        )
    if "tflite" not in bundle.gender.calibration:
        notice("the bundle has ONNX alone: the TFLite converter, litert-torch, is not installed")
    notice(f"wrote {out}; use it with --model {out}")
    return bundle
