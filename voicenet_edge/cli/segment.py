"""`voicenet segment`."""

import json
import sys
from argparse import Namespace

from voicenet_edge.batch.collection import Collection, format_for
from voicenet_edge.batch.inputs import Item
from voicenet_edge.batch.jobs import Record, SegmentJob
from voicenet_edge.batch.speaking import SpeakingTimes
from voicenet_edge.cli.collection import run_collection
from voicenet_edge.cli.model import load
from voicenet_edge.errors import UsageError
from voicenet_edge.report.rows import Printer
from voicenet_edge.report.table import check_page, write_page
from voicenet_edge.report.text import as_text, csv_line
from voicenet_edge.results import Event
from voicenet_edge.timeline.formats import audacity_line, textgrid

_FOR_ONE_FILE = ("textgrid", "audacity")


def run(args: Namespace) -> int:
    form, net = format_for(args.output, args.format), load(args)
    collection = Collection(args.paths, SegmentJob(net, args.channel, args.track, args.gaps))
    _check(args, form, is_one := collection.is_one_file)
    if args.plot or args.html:
        from voicenet_edge.report.pictures import speaking, timeline
    times, events = SpeakingTimes(net.bundle), []

    def add(_: Item, record: Record) -> None:
        times.add(record)
        if isinstance(record, Event) and (args.plot or form in _FOR_ONE_FILE):
            events.append(record)

    printer = Printer(form, net.bundle, True, collection.columns, names_sources=not is_one)
    status = run_collection(collection, printer, args, add)
    if is_one and status:
        return status
    if form in _FOR_ONE_FILE:
        lines = (
            textgrid(events, times.total.duration)
            if form == "textgrid"
            else map(audacity_line, events)
        )
        sys.stdout.writelines(lines)
    if form != "jsonl" or args.output:
        file = sys.stdout if form == "table" or args.output else sys.stderr
        print("", *map(as_text, times.tables(not is_one and form == "table")), sep="\n", file=file)
    elif not is_one:
        print(json.dumps(times.total.to_dict()))
    if args.times:
        args.times.write_text("".join(map(csv_line, times.rows())), encoding="utf-8")
    if args.html:
        lead = "Who is heard for how long, by a model that makes mistakes."
        plots = speaking.plots(times.total, times.files)
        write_page(args.html, "speaking time", lead, times.tables(with_files=True), plots)
    if args.plot:
        timeline.draw(events, times.files[0], args.plot)
    return status


def _check(args: Namespace, form: str, is_one_file: bool) -> None:
    if args.gaps and form in (*_FOR_ONE_FILE, "rttm"):
        raise UsageError("--gaps needs the format table, jsonl or csv")
    if not is_one_file and (args.plot or form in _FOR_ONE_FILE):
        raise UsageError(
            "--plot, TextGrid and Audacity hold one file; for many, use --html or rttm"
        )
    if args.html:
        check_page(args.html)
    if (path := args.times) and (
        not path.parent.is_dir()
        or (args.output and path.resolve() == args.output.resolve())
        or (path.exists() and b",female_share," not in path.read_bytes()[:100])
    ):
        raise UsageError(f"--times needs a new file, or an earlier one of its own, not {path}")
