"""`voicenet classify`."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from voicenet_edge.cli.model import load
from voicenet_edge.cli.output import Printer
from voicenet_edge.cli.terminal import notice
from voicenet_edge.errors import AudioError, UsageError
from voicenet_edge.net import VoiceNet
from voicenet_edge.results import Result
from voicenet_edge.samples import SAMPLES

# What lies beside recordings in a folder. Anything else is tried, since content decides.
_NOT_AUDIO = {
    ".txt", ".md", ".csv", ".tsv", ".json", ".jsonl", ".xml", ".html", ".yaml", ".toml", ".log",
    ".pdf", ".doc", ".docx", ".xlsx", ".jpg", ".jpeg", ".png", ".gif", ".zip", ".db", ".ini",
    ".py", ".pyc", ".srt", ".vtt", ".textgrid", ".rttm", ".lab", ".cue", ".m3u", ".m3u8",
}  # fmt: skip


def run(args: Namespace) -> int:
    paths = [*args.paths, *(map(str, SAMPLES) if args.samples else ())]
    if not paths:
        raise UsageError("name a file or a folder, or try: voicenet classify --samples")
    net = load(args)
    printer, failed = Printer(args.format, net.bundle), False
    for path in paths:
        for result in _results(net, path):
            printer.write(result)
            if result.error:
                notice(result.error)
                failed = True
    return int(failed)


def _results(net: VoiceNet, path: str) -> Iterator[Result]:
    if path == "-" or not os.path.isdir(path):  # noqa: PTH112 (Path("") would be a folder)
        yield _classify(net, path)
        return
    found = skipped = 0
    for entry in _walk(path):
        if isinstance(entry, OSError):
            error = f"{entry.filename}: cannot list it: {entry.strerror}"
            yield Result(source=entry.filename, status="error", error=error)
        elif not _is_worth_trying(entry):
            skipped += 1
        else:
            found += 1
            yield _classify(net, str(Path(entry)))
    if skipped:
        notice(f"{path}: passed over {skipped} documents, pictures or links to folders")
    if not found:
        yield Result(source=path, status="error", error=f"{path}: it holds no recordings")


def _walk(folder: str) -> Iterator[os.DirEntry[str] | OSError]:
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError as error:
        yield error
        return
    for entry in entries:
        if entry.name.startswith("."):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from _walk(entry.path)
        else:
            yield entry


def _is_worth_trying(entry: os.DirEntry[str]) -> bool:
    """A broken link is tried, so that it gets its error. A pipe is not: it could wait for ever."""
    if Path(entry).suffix.lower() in _NOT_AUDIO:
        return False
    return os.path.isfile(entry) or not os.path.exists(entry)  # noqa: PTH110, PTH113 (never raise)


def _classify(net: VoiceNet, path: str) -> Result:
    try:
        return replace(net.classify(sys.stdin.buffer if path == "-" else path), source=path)
    except AudioError as error:
        return Result(source=path, status="error", error=str(error))
