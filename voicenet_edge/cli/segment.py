"""`voicenet segment`."""

import json
import sys
from argparse import Namespace

from voicenet_edge.cli.model import load
from voicenet_edge.errors import UsageError
from voicenet_edge.report.rows import Printer
from voicenet_edge.report.table import Table
from voicenet_edge.report.text import as_text
from voicenet_edge.timeline import SpeakingTime, write_audacity, write_rttm, write_textgrid

_WRITERS = {"rttm": write_rttm, "textgrid": write_textgrid, "audacity": write_audacity}


def run(args: Namespace) -> int:
    if args.gaps and args.format in _WRITERS:
        raise UsageError("--gaps needs the format table, jsonl or csv")
    if args.plot:
        from voicenet_edge.report.pictures.timeline import Lanes

        lanes = Lanes()
    net = load(args)
    timeline = net.segment(sys.stdin.buffer if args.path == "-" else args.path)
    if args.plot:
        timeline.on_event = lanes.add
    if args.format in _WRITERS:
        _WRITERS[args.format](timeline, sys.stdout)
    else:
        printer = Printer(args.format, net.bundle, events=True).start()
        timeline.on_gap = printer.write_gap if args.gaps else None
        for event in timeline:
            printer.write(event)
    totals = timeline.speaking_time
    if args.format == "jsonl":
        print(json.dumps(totals.to_dict()))
    else:
        print(
            f"\n{as_text(_table(totals))}",
            file=sys.stdout if args.format == "table" else sys.stderr,
        )
    if args.plot:
        lanes.draw(totals, args.plot)
    return 0


def _table(totals: SpeakingTime) -> Table:
    rows = [
        (f"{head}: {label}", f"{seconds:.1f}", f"{seconds / (totals.speech_seconds or 1):.1%}")
        for head, group in (("gender", totals.gender), ("age", totals.age))
        for label, seconds in group.items()
    ]
    note = f"{totals.speech_seconds:.1f} s of speech in {totals.duration:.1f} s."
    if totals.female_share is not None:
        note += f" Female voices have {totals.female_share:.1%} of the time with a gender label."
    if totals.gaps:
        note += (
            f" Between turns: {', '.join(f'{s:.1f} s {kind}' for kind, s in totals.gaps.items())}."
        )
    note += "".join(f" The file is {warning}." for warning in totals.warnings)
    return Table("", "Speaking time", ("", "seconds", "share"), rows, note)
