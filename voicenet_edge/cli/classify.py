"""`voicenet classify`."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from voicenet_edge.batch.inputs import Inputs, Item
from voicenet_edge.batch.workers import classify_items, usable_cores
from voicenet_edge.cli.model import load
from voicenet_edge.cli.terminal import notice
from voicenet_edge.errors import UsageError
from voicenet_edge.net import VoiceNet
from voicenet_edge.report.rows import Printer
from voicenet_edge.report.table import check_page
from voicenet_edge.report.text import as_text
from voicenet_edge.results import Result
from voicenet_edge.samples import SAMPLES

if TYPE_CHECKING:
    from voicenet_edge.batch.summary import Summary

# Starting a worker takes about as long as this many files, or this many bytes of MP3.
_WORTH_FILES, _WORTH_BYTES = 150, 5e6
_TASK_FILES, _TASK_BYTES = 64, 8e6


def run(args: Namespace) -> int:
    paths = [*args.paths, *map(str, SAMPLES if args.samples else ())]
    if not paths:
        raise UsageError("name a file or a folder, or try: voicenet classify --samples")
    form, net = _format(args), load(args)
    summary, inputs = _summary(args, net), Inputs(paths, net.bundle.ages)
    total, mean_bytes = _survey(inputs)  # and a manifest's faults, before any work
    worth = int(total * max(1 / _WORTH_FILES, mean_bytes / _WORTH_BYTES))
    jobs = max(min(args.jobs or min(usable_cores(), worth), total), 1)
    task_files = max(int(min(_TASK_FILES, _TASK_BYTES / mean_bytes, total / (8 * jobs))), 1)
    # A worker has no standard input, nor the descriptors behind a shell's <(...).
    if any(path == "-" or path.startswith(("/dev/", "/proc/")) for path in paths):
        jobs = 1
    failed = False
    with _progress(total, bool(args.output)) as advance:
        for item, result in _results(net, inputs, form, args.output, jobs, task_files):
            if result.error:
                notice(result.error)
                failed = True
            if summary:
                summary.add(item, result)
            advance()
    for folder, count in inputs.passed_over.items():
        if count:
            notice(f"{folder}: passed over {count} documents, pictures or links to folders")
    if summary:
        _report(summary, args, form)
    return int(failed)


def _format(args: Namespace) -> str:
    if not args.output:
        return str(args.format or "table")
    if args.format == "table" or "-" in args.paths:
        raise UsageError("--output resumes, so it takes files, and writes jsonl or csv")
    return str(args.format or ("csv" if args.output.suffix.lower() == ".csv" else "jsonl"))


def _survey(inputs: Inputs) -> tuple[int, float]:
    """How many files there are, and the mean size of the first ones."""
    total, size = 0, 1
    for item in inputs:
        total += 1
        if total <= _WORTH_FILES:
            with suppress(OSError, ValueError):
                size += os.path.getsize(item.source)  # noqa: PTH202
    return total, size / min(total, _WORTH_FILES)


def _results(
    net: VoiceNet, inputs: Inputs, form: str, output: Path | None, jobs: int, task_files: int
) -> Iterator[tuple[Item, Result]]:
    items, printer = iter(inputs), Printer(form, net.bundle)
    with ExitStack() as stack:
        file = None
        if output:
            from voicenet_edge.batch.resume import ResultFile

            file = stack.enter_context(ResultFile(output, printer, net))
            yield from file.earlier(items)
        else:
            printer.start()
        for item, result in stack.enter_context(
            closing(classify_items(net, items, jobs, task_files))
        ):
            (file or printer).write(result)
            yield item, result
        if file:
            file.finish()


@contextmanager
def _progress(total: int, to_file: bool) -> Iterator[Callable[[], None]]:
    """Rows that scroll past in a terminal are their own progress."""
    if total < 2 or not sys.stderr.isatty() or (sys.stdout.isatty() and not to_file):
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    console = Console(stderr=True, markup=False, emoji=False)
    with Progress(*columns, console=console, redirect_stdout=False, refresh_per_second=2) as bar:
        head = bar.add_task("classifying", total=total)
        yield lambda: bar.advance(head)


def _summary(args: Namespace, net: VoiceNet) -> "Summary | None":
    if not (args.summary or args.html):
        return None
    from voicenet_edge.batch.summary import Summary

    if args.html:
        check_page(args.html)
    return Summary(net)


def _report(summary: "Summary", args: Namespace, form: str) -> None:
    from voicenet_edge.batch.summary import tables
    from voicenet_edge.report.table import as_page

    figures = summary.to_dict()
    if args.html:
        lead = "How the voices in this collection are perceived, by a model that makes mistakes."
        page = as_page("VoiceNet Edge summary", lead, tables(figures), {})
        args.html.write_text(page, encoding="utf-8", errors="backslashreplace")
    if args.summary and args.format == "jsonl":
        print(json.dumps(figures))
    elif args.summary:
        file = sys.stderr if form == "csv" and not args.output else sys.stdout
        print("", *map(as_text, tables(figures)), sep="\n\n", file=file)
