"""`voicenet export`."""

from argparse import Namespace

from voicenet_edge.cli.terminal import notice
from voicenet_edge.model.bundle import EDGE, Bundle
from voicenet_export.export import export
from voicenet_training.checkpoint import checkpoint_path, load_checkpoint
from voicenet_training.data.sources import Sources
from voicenet_training.data.splits import read_splits


def run(args: Namespace) -> int:
    path = checkpoint_path(args.checkpoint)
    checkpoint = load_checkpoint(path)
    sources = Sources(args.data, []) if args.data else Sources.read(path.parent)
    splits = read_splits(Sources(sources.data, args.noise or sources.noise), checkpoint.config)
    describe(export(checkpoint, splits, args.out, [args.precision]))
    return 0


def describe(bundle: Bundle) -> None:
    for backend, shares in bundle.provenance["agreement_with_float"].items():
        notice(
            f"{backend} agrees with float: gender {shares['gender']:.1%}, age {shares['age']:.1%}"
        )
    if bundle.kind == EDGE and "tflite" not in bundle.gender.calibration:
        notice("the bundle has ONNX alone: the TFLite converter, litert-torch, is not installed")
    precision = bundle.provenance["precision"]
    notice(f"wrote {bundle.folder} in {precision}; use it with --model {bundle.folder}")
