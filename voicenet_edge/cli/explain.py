"""`voicenet explain`."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterator

from voicenet_edge.cli.model import load
from voicenet_edge.cli.terminal import notice
from voicenet_edge.pipeline.explanation import Explanation, Reasons
from voicenet_edge.report.rows import table_line
from voicenet_edge.report.text import printable, write_csv

_SHOWN = 3


def run(args: Namespace) -> int:
    if args.plot:
        from voicenet_edge.report.pictures.explanation import draw
    explanation = load(args).explain(sys.stdin.buffer if args.path == "-" else args.path)
    if args.format == "table":
        print("\n".join([table_line(explanation.result), *_sentences(explanation)]))
    elif args.format == "csv":
        write_csv(
            [("question", "likeliest", "part", "from", "to", "log_odds"), *_rows(explanation)]
        )
    else:
        print(json.dumps(explanation.to_dict()))
    if args.plot and explanation.gender:
        draw(explanation, args.plot)
    elif args.plot:
        notice("there is no result to explain, so no picture was drawn")
    return 0


def _heads(explanation: Explanation) -> list[tuple[str, Reasons]]:
    both = (("gender", explanation.gender), ("age", explanation.age))
    return [(head, reasons) for head, reasons in both if reasons]


def _sentences(explanation: Explanation) -> Iterator[str]:
    for head, reasons in _heads(explanation):
        yield printable(f"{head}: log-odds of {reasons.likeliest} {reasons.log_odds:+.2f}")
        yield (
            f"  features  a neutral voice {reasons.neutral:+.2f}, MFCCs {reasons.mfcc:+.2f}, "
            f"encoder {reasons.encoder:+.2f}"
        )
        for name, unit, falls, spans in (
            ("moments", "s", reasons.moments, explanation.moments_seconds),
            ("bands", "Hz", reasons.bands, explanation.bands_hz),
        ):
            top = sorted(zip(falls, spans, strict=True), reverse=True)[:_SHOWN]
            yield f"  {name:<10}" + ", ".join(f"{a} to {b} {unit} {f:+.2f}" for f, (a, b) in top)


def _rows(explanation: Explanation) -> Iterator[tuple[object, ...]]:
    for head, reasons in _heads(explanation):
        for part in ("neutral", "mfcc", "encoder"):
            yield head, reasons.likeliest, part, None, None, getattr(reasons, part)
        for span, fall in zip(explanation.moments_seconds, reasons.moments, strict=True):
            yield head, reasons.likeliest, "seconds", *span, fall
        for band, fall in zip(explanation.bands_hz, reasons.bands, strict=True):
            yield head, reasons.likeliest, "hz", *band, fall
