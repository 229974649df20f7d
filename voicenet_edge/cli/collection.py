"""What `classify` and `segment` share: progress, and notices of what went wrong."""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from voicenet_edge.batch.collection import Collection
from voicenet_edge.batch.inputs import Item
from voicenet_edge.batch.jobs import Record
from voicenet_edge.cli.terminal import notice
from voicenet_edge.report.rows import Printer
from voicenet_edge.results import OTHER_TRACKS, Result


def run_collection(
    collection: Collection, printer: Printer, args: Namespace, add: Callable[[Item, Record], None]
) -> int:
    """Hands each record to `add`, and gives the exit status."""
    has_failed = has_other_tracks = False
    with _progress(collection.total, bool(args.output)) as reach:
        for item, record in collection.run(printer, args.output, args.jobs):
            if isinstance(record, Result) and record.error:
                notice(record.error)
                has_failed = True
            has_other_tracks |= OTHER_TRACKS in getattr(record, "warnings", ())
            add(item, record)
            reach(item.number + 1)
    for place, count in collection.inputs.passed_over.items():
        if count:
            notice(f"{place}: passed over {count} documents, pictures or links to folders")
    if has_other_tracks:
        notice("of sound tracks that are alternatives, the default was heard; --track N chooses")
    return int(has_failed)


@contextmanager
def _progress(total: int | None, to_file: bool) -> Iterator[Callable[[int], None]]:
    """Rows that scroll past in a terminal are their own progress."""
    if total == 1 or not sys.stderr.isatty() or (sys.stdout.isatty() and not to_file):
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    console = Console(stderr=True, markup=False, emoji=False)
    with Progress(*columns, console=console, redirect_stdout=False, refresh_per_second=2) as bar:
        task = bar.add_task("files", total=total)
        yield lambda done: bar.update(task, completed=done)
