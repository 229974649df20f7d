"""The recordings that paths, folders, archives and manifests stand for, in order."""

import heapq
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from voicenet_edge.errors import AudioError
from voicenet_edge.labels import AgeGroups

if TYPE_CHECKING:
    from voicenet_edge.corpus.manifest import Clip

AnyPath = str | os.PathLike[str]

_ARCHIVES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
_MANIFESTS = (".csv", ".tsv")
# What lies beside recordings in a folder. Anything else is tried, since content decides.
_NOT_AUDIO = {
    ".txt", ".md", ".csv", ".tsv", ".json", ".jsonl", ".xml", ".html", ".yaml", ".toml", ".log",
    ".pdf", ".doc", ".docx", ".xlsx", ".jpg", ".jpeg", ".png", ".gif", ".db", ".ini",
    ".py", ".pyc", ".srt", ".vtt", ".textgrid", ".rttm", ".lab", ".cue", ".m3u", ".m3u8",
}  # fmt: skip
_NAMES_HELD = 50_000  # a larger folder is listed again for each such run of names


class Item(NamedTuple):
    source: str
    clip: Clip | None = None  # its row, if a manifest lists it
    problem: str | None = None
    content: Any = None  # bytes or a stream, where `source` is not a path to open
    size: int = 0  # of that content
    archive: str | None = None
    place: int = 0  # in that archive
    number: int = 0  # among all the items

    def held(self) -> Item:
        """With its content read into memory."""
        try:
            return self._replace(content=self.content.read())
        except OSError as error:
            return self._replace(content=None, problem=f"cannot read it: {error}")


def is_manifest(path: str) -> bool:
    return path.lower().endswith(_MANIFESTS) and os.path.isfile(path)  # noqa: PTH113 (never raises)


def is_archive(item: Item) -> bool:
    return not (item.clip or item.problem) and item.source.lower().endswith(_ARCHIVES)


class Inputs:
    """Can be iterated over again, and holds no list of its files."""

    def __init__(self, paths: Sequence[AnyPath], ages: AgeGroups) -> None:
        self._paths, self._ages = [os.fspath(path) for path in paths], ages
        self.passed_over: dict[str, int] = {}  # for each folder or archive that has been walked

    def __iter__(self) -> Iterator[Item]:
        opened = (
            _or_problem(self._members(item.source), item.source) if is_archive(item) else [item]
            for item in self.unopened()
        )
        for number, item in enumerate(chain.from_iterable(opened)):
            is_piped = item.source == "-" and not item.clip
            yield item._replace(
                number=number, content=sys.stdin.buffer if is_piped else item.content
            )

    def unopened(self) -> Iterator[Item]:
        """With each archive as one item."""
        for path in self._paths:
            if path != "-" and os.path.isdir(path):  # noqa: PTH112 (Path("") would be a folder)
                self.passed_over[path] = 0
                items = self._walk(str(Path(path)), path)
            elif is_manifest(path):
                from voicenet_edge.corpus.manifest import read_table  # one clip needs none

                items = (Item(str(clip.path), clip) for clip in read_table(Path(path), self._ages))
            else:
                items = iter([Item(path)])
            yield from _or_problem(items, path)

    def _members(self, archive: str) -> Iterator[Item]:
        from voicenet_edge.batch.archives import members

        self.passed_over[archive] = 0
        try:
            for place, (name, size, file) in enumerate(members(Path(archive))):
                item = Item(f"{archive}/{name}", archive=archive, place=place)
                if is_archive(item):
                    yield item._replace(
                        problem="it is an archive in an archive, past the limit of one level"
                    )
                elif _is_document(name) or name.rpartition("/")[2].startswith("."):
                    self.passed_over[archive] += 1
                else:
                    yield item._replace(content=file, size=size)
        except AudioError as error:
            yield Item(archive, problem=str(error))
        except OSError as error:
            yield Item(archive, problem=f"cannot read it: {error.strerror or error}")

    def _walk(self, folder: str, top: str) -> Iterator[Item]:
        prefix = "" if folder == "." else os.path.join(folder, "")  # noqa: PTH118 (much faster)
        try:
            for name, kind in _listing(folder):
                if kind == "folder":
                    yield from self._walk(prefix + name, top)
                elif kind == "file" and not _is_document(name):
                    yield Item(prefix + name)
                else:
                    self.passed_over[top] += 1
        except OSError as error:
            yield Item(folder, problem=f"cannot list it: {error.strerror}")


def recordings(paths: AnyPath | Sequence[AnyPath]) -> Iterator[str]:
    """The path of each recording that `voicenet classify` would give a row."""
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    return (item.source for item in Inputs(listed, AgeGroups()))


@contextmanager
def member_at(path: str) -> Iterator[Item]:
    """The item for a path, which may lead into an archive."""
    ends = (match.start() for match in re.finditer("/", path))
    archive = next((path[:end] for end in ends if os.path.isfile(path[:end])), None)  # noqa: PTH113
    items = iter(Inputs([archive] if archive else [], AgeGroups()))
    yield next((item for item in items if item.source == path), Item(path))


def _or_problem(items: Iterator[Item], path: str) -> Iterator[Item]:
    yield next(items, None) or Item(path, problem="it holds no recordings")
    yield from items


def _is_document(name: str) -> bool:
    return os.path.splitext(name)[1].lower() in _NOT_AUDIO  # noqa: PTH122 (much faster)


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
