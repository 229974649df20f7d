"""A job over everything that some paths stand for, written out row by row."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from voicenet_edge.batch.inputs import Inputs, Item, is_archive
from voicenet_edge.batch.jobs import Job, Record
from voicenet_edge.batch.workers import run_job, usable_cores
from voicenet_edge.errors import UsageError
from voicenet_edge.report.rows import Printer

# Starting a worker takes about as long as this many files, or this many bytes of MP3.
_WORTH_FILES, _WORTH_BYTES = 150, 5e6
_TASK_FILES, _TASK_BYTES = 64, 8e6
_BY_SUFFIX = {".csv": "csv", ".rttm": "rttm"}
_NEVER_WRITTEN = {
    ".parquet",
    ".feather",
    ".arrow",
    ".xlsx",
    ".xls",
    ".ods",
    ".tsv",
    ".sqlite",
    ".db",
}


def format_for(output: Path | None, asked: str | None) -> str:
    if not output:
        return asked or "table"
    if (suffix := output.suffix.lower()) in _NEVER_WRITTEN:
        raise UsageError(f"--output does not write {suffix}; name a .csv or a .jsonl file")
    if asked not in (None, "jsonl", *_BY_SUFFIX.values()):
        raise UsageError(f"--output resumes, so it writes rows, such as jsonl or csv, not {asked}")
    return asked or _BY_SUFFIX.get(suffix, "jsonl")


class Collection:
    """Made by a survey, which finds a manifest's faults before any work."""

    def __init__(self, paths: Sequence[str], job: Job) -> None:
        self._paths, self._job = paths, job
        self.inputs = Inputs(paths, job.net.bundle.ages)
        self.columns: dict[str, None] = {}  # of the manifests
        self._count, self._has_archive, size = 0, False, 1
        for item in self.inputs.unopened():
            self._count += 1
            self._has_archive |= is_archive(item)
            self.columns |= dict.fromkeys(item.clip.cells if item.clip else ())
            if self._count <= _WORTH_FILES:
                with suppress(OSError, ValueError):
                    size += os.path.getsize(item.source)  # noqa: PTH202
        self._mean_bytes = size / min(self._count, _WORTH_FILES)
        self.is_one_file = self._count == 1 and item == Item(paths[0]) and not self._has_archive

    @property
    def total(self) -> int | None:
        """Counting a compressed archive's members would take as long as reading them."""
        return None if self._has_archive else self._count

    def run(
        self, printer: Printer, output: Path | None, workers: int | None
    ) -> Iterator[tuple[Item, Record]]:
        if output and "-" in self._paths:
            raise UsageError("--output resumes, so it takes files, and not standard input")
        with ExitStack() as stack:
            file = None
            if output:
                from voicenet_edge.batch.resume import ResultFile

                file = stack.enter_context(ResultFile(output, printer, self._job, self._paths))
            else:
                printer.start()
            known = file.earlier if file else lambda _: None
            done = run_job(self._job, self.inputs, known, *self._plan(workers))
            for item, records in stack.enter_context(closing(done)):
                if file:
                    file.write(item, records := list(records))
                for record in records:
                    if not file:
                        printer.write(record, item.clip)
                    yield item, record
            if file:
                file.finish()

    def _plan(self, asked: int | None) -> tuple[int, int]:
        """How many workers, and how many files to hand one at a time."""
        worth = int(self._count * max(1 / _WORTH_FILES, self._mean_bytes / _WORTH_BYTES))
        workers = max(asked or min(usable_cores(), worth), 1)
        # A worker has no standard input, nor the descriptors behind a shell's <(...).
        if any(path == "-" or path.startswith(("/dev/", "/proc/")) for path in self._paths):
            workers = 1
        if self._has_archive:
            return workers, _TASK_FILES
        task_files = min(_TASK_FILES, _TASK_BYTES / self._mean_bytes, self._count / (8 * workers))
        return min(workers, self._count), max(int(task_files), 1)
