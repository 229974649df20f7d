"""`voicenet classify`."""

import json
import sys
from argparse import Namespace

from voicenet_edge.batch.collection import Collection, format_for
from voicenet_edge.batch.jobs import Job
from voicenet_edge.cli.collection import run_collection
from voicenet_edge.cli.model import load
from voicenet_edge.errors import UsageError
from voicenet_edge.report.rows import Printer
from voicenet_edge.report.text import as_text
from voicenet_edge.samples import SAMPLES


def run(args: Namespace) -> int:
    paths = [*args.paths, *map(str, SAMPLES if args.samples else ())]
    if not paths:
        raise UsageError("name a file or a folder, or try: voicenet classify --samples")
    if (form := format_for(args.output, args.format)) == "rttm":
        raise UsageError("RTTM holds turns; use voicenet segment")
    net = load(args)
    collection = Collection(paths, Job(net, args.channel, args.track))
    printer = Printer(form, net.bundle, listed=collection.columns)
    if not (args.summary or args.html):
        return run_collection(collection, printer, args, lambda *_: None)
    from voicenet_edge.batch.summary import Summary, tables
    from voicenet_edge.report.table import check_page, write_page

    if args.html:
        check_page(args.html)
    summary = Summary(net)
    status, figures = run_collection(collection, printer, args, summary.add), summary.to_dict()
    if args.html:
        lead = "How the voices in this collection are perceived, by a model that makes mistakes."
        write_page(args.html, "summary", lead, tables(figures), {})
    if args.summary and args.format == "jsonl":
        print(json.dumps(figures))
    elif args.summary:
        file = sys.stderr if form == "csv" and not args.output else sys.stdout
        print("", *map(as_text, tables(figures)), sep="\n\n", file=file)
    return status
