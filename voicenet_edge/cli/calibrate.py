"""`voicenet calibrate`."""

from argparse import Namespace

from voicenet_edge.cli.terminal import notice
from voicenet_edge.corpus.manifest import read_manifest
from voicenet_edge.model.bundle import find_bundle
from voicenet_export.calibration.site import recalibrate


def run(args: Namespace) -> int:
    before = find_bundle(args.model)
    clips = read_manifest(args.data, before.ages)
    after = recalibrate(before, clips, args.out, notice)
    for name, head in after.heads.items():
        if head.calibration == before.heads[name].calibration:
            notice(f"{name} keeps its calibration: these speakers do not show that it is wrong")
    used = after.provenance["recalibration_clips"]
    notice(f"calibrated on {used} of {len(clips)} clips; use it with --model {args.out}")
    return 0
