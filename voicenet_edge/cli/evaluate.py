"""`voicenet evaluate`."""

import json
from argparse import Namespace

from voicenet_edge.cli.model import load
from voicenet_edge.cli.terminal import notice
from voicenet_edge.evaluation.page import render_page
from voicenet_edge.evaluation.report import evaluate
from voicenet_edge.evaluation.tables import tables
from voicenet_edge.report.table import check_page, long_form
from voicenet_edge.report.text import as_text, write_csv


def run(args: Namespace) -> int:
    if args.html:
        check_page(args.html)
    report = evaluate(
        load(args),
        args.data,
        split=args.split,
        noise=args.noise,
        stress=not args.no_stress,
        training=args.training,
    )
    if args.html:
        args.html.write_text(render_page(report), encoding="utf-8")
    if args.format == "table":
        print("\n\n".join(map(as_text, tables(report))))
    elif args.format == "csv":
        write_csv(long_form(tables(report)))
    else:
        print(json.dumps(report, indent=2 if args.format == "json" else None))
    for error in report["errors"]:
        notice(error)
    return int(bool(report["errors"]))
