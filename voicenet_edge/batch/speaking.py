"""The speaking times of many recordings: for each, and for all."""

from collections.abc import Iterator

from voicenet_edge.batch.jobs import Record
from voicenet_edge.model.bundle import Bundle
from voicenet_edge.report.table import Table
from voicenet_edge.results import Result
from voicenet_edge.timeline import SpeakingTime

_GAPS = ("music", "noise", "other", "silence")


class SpeakingTimes:
    def __init__(self, bundle: Bundle) -> None:
        self.total = SpeakingTime.empty(None, bundle.gender.labels, bundle.age.labels)
        self.files: list[SpeakingTime] = []
        self.failures: list[Result] = []

    def add(self, record: Record) -> None:
        if isinstance(record, SpeakingTime):
            self.files.append(record)
            self.total.add_all(record)
        elif isinstance(record, Result) and record.error:
            self.failures.append(record)

    def rows(self) -> Iterator[list[object]]:
        """A header, a row for each file, and one with no source for all of them."""
        labels = [f"{head}_{name}" for head in ("gender", "age") for name in vars(self.total)[head]]
        columns = ["duration", "speech_seconds", "female_share", *labels, *_GAPS]
        yield ["source", "status", *columns, "warnings"]
        for failure in self.failures:
            yield [failure.source, "error", *[None] * len(columns), failure.error]
        for one in (*self.files, self.total):
            yield [
                *(one.source, "total" if one is self.total else "ok"),
                *(one.duration, one.speech_seconds, one.female_share),
                *(*one.gender.values(), *one.age.values()),
                *(one.gaps.get(kind, 0) for kind in _GAPS),
                " ".join(one.warnings),
            ]

    def tables(self, with_files: bool) -> Iterator[Table]:
        yield _overall(self.total)
        if with_files:
            rows = [
                (
                    str(one.source),
                    *(f"{s:.1f}" for s in (one.duration, *one.gender.values())),
                    "" if one.female_share is None else f"{one.female_share:.1%}",
                    ", ".join(one.warnings),
                )
                for one in self.files
            ]
            header = ("source", "seconds", *self.total.gender, "female share", "warnings")
            yield Table("Files", "Speaking time in each file", header, rows)
        if with_files and self.failures:
            failed = [(str(result.error),) for result in self.failures]
            yield Table("Files", "Files that could not be read", ("",), failed)


def _overall(total: SpeakingTime) -> Table:
    rows = [
        (f"{head}: {label}", f"{seconds:.1f}", f"{seconds / (total.speech_seconds or 1):.1%}")
        for head, group in (("gender", total.gender), ("age", total.age))
        for label, seconds in group.items()
    ]
    note = f"{total.speech_seconds:.1f} s of speech in {total.duration:.1f} s."
    if total.female_share is not None:
        note += f" Female voices have {total.female_share:.1%} of the time with a gender label."
    if total.gaps:
        note += f" Between turns: {', '.join(f'{s:.1f} s {k}' for k, s in total.gaps.items())}."
    if total.warnings:
        note += f" Warnings: {', '.join(total.warnings)}."
    return Table("Overall", "Speaking time", ("", "seconds", "share"), rows, note)
