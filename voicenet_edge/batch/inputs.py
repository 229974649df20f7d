"""The recordings that paths, folders and manifests stand for, in order."""

import heapq
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from voicenet_edge.labels import AgeGroups

if TYPE_CHECKING:
    from voicenet_edge.corpus.manifest import Clip

_MANIFESTS = (".csv", ".tsv")
# What lies beside recordings in a folder. Anything else is tried, since content decides.
_NOT_AUDIO = {
    ".txt", ".md", ".csv", ".tsv", ".json", ".jsonl", ".xml", ".html", ".yaml", ".toml", ".log",
    ".pdf", ".doc", ".docx", ".xlsx", ".jpg", ".jpeg", ".png", ".gif", ".zip", ".db", ".ini",
    ".py", ".pyc", ".srt", ".vtt", ".textgrid", ".rttm", ".lab", ".cue", ".m3u", ".m3u8",
}  # fmt: skip
_NAMES_HELD = 50_000  # a larger folder is listed again for each such run of names


class Item(NamedTuple):
    source: str
    clip: "Clip | None" = None  # its row, if a manifest lists it
    problem: str | None = None


class Inputs:
    """Can be iterated over again, and holds no list of its files."""

    def __init__(self, paths: Sequence[str | os.PathLike[str]], ages: AgeGroups) -> None:
        self._paths, self._ages = [os.fspath(path) for path in paths], ages
        self.passed_over: dict[str, int] = {}  # for each folder that has been walked

    def __iter__(self) -> Iterator[Item]:
        for path in self._paths:
            if path != "-" and os.path.isdir(path):  # noqa: PTH112 (Path("") would be a folder)
                self.passed_over[path] = 0
                items = self._walk(str(Path(path)), path)
            elif path.lower().endswith(_MANIFESTS) and os.path.isfile(path):  # noqa: PTH113
                from voicenet_edge.corpus.manifest import read_table  # one clip needs none

                items = (Item(str(clip.path), clip) for clip in read_table(Path(path), self._ages))
            else:
                items = iter([Item(path)])
            yield next(items, None) or Item(path, problem="it holds no recordings")
            yield from items

    def _walk(self, folder: str, top: str) -> Iterator[Item]:
        prefix = "" if folder == "." else os.path.join(folder, "")  # noqa: PTH118 (much faster)
        try:
            for name, kind in _listing(folder):
                if kind == "folder":
                    yield from self._walk(prefix + name, top)
                elif kind == "file" and os.path.splitext(name)[1].lower() not in _NOT_AUDIO:  # noqa: PTH122
                    yield Item(prefix + name)
                else:
                    self.passed_over[top] += 1
        except OSError as error:
            yield Item(folder, problem=f"cannot list it: {error.strerror}")


def recordings(paths: Sequence[str | os.PathLike[str]]) -> Iterator[str]:
    """The path of each file that `voicenet classify` would give a row."""
    return (item.source for item in Inputs(paths, AgeGroups()))


def _listing(folder: str) -> Iterator[tuple[str, str]]:
    last = ""
    while True:
        with os.scandir(folder) as entries:
            later = ((e.name, _kind(e)) for e in entries if e.name > last and e.name[0] != ".")
            run = heapq.nsmallest(_NAMES_HELD, later)
        yield from run
        if len(run) < _NAMES_HELD:
            return
        last = run[-1][0]
        run.clear()


def _kind(entry: os.DirEntry[str]) -> str:
    """A broken link is tried, so that it gets its error. A pipe is not: it could wait for ever."""
    if entry.is_symlink():
        is_file = os.path.isfile(entry) or not os.path.exists(entry)  # noqa: PTH110, PTH113 (never raise)
        return "file" if is_file else "other"
    return "folder" if entry.is_dir() else "file" if entry.is_file() else "other"
