"""Records as lines of a table, JSON Lines, CSV or RTTM, each written as soon as it is known."""

import csv
import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Self

from voicenet_edge.labels import CHILD, HEADS
from voicenet_edge.model.bundle import Bundle
from voicenet_edge.report.text import csv_line, printable
from voicenet_edge.results import MIXED, AgeEstimate, Estimate, Event, Gap, Result
from voicenet_edge.timeline.formats import RttmNames, rttm_line

if TYPE_CHECKING:
    from voicenet_edge.corpus.manifest import Clip
    from voicenet_edge.timeline import SpeakingTime

_EVENT_COLUMNS = ("event", "start", "end", "at")
_LINE_STARTS = {"jsonl": '{"', "rttm": "SPEAKER "}


class Printer:
    """CSV ends with the manifests' `listed` columns. A table of events may name their sources."""

    def __init__(
        self,
        form: str,
        bundle: Bundle,
        events: bool = False,
        listed: Iterable[str] = (),
        names_sources: bool = False,
        visits: bool = False,
    ) -> None:
        self.form, self._names_sources, self._rttm_names = form, names_sources, RttmNames()
        first = [
            *(_EVENT_COLUMNS if events else ()),
            *("source", "status", "duration", "speech_seconds"),
            *(
                f"{name}_{part}"
                for name, head in bundle.heads.items()
                for part in ("label", "confidence", *head.labels)
            ),
            *("warnings", "error"),
        ]
        later = [f"{head}_likeliest" for head in HEADS] + ["age_years", "age_low", "age_high"]
        self._first_columns, self._columns = (
            first,
            list(dict.fromkeys([*first, *later, "channel", *["visit"] * visits])),
        )
        self._listed = {
            name: f"manifest_{name}" if name in self._columns else name for name in listed
        }
        self.header = {
            "table": _line("gender", "age", "speech", "time" if events else "source") + "\n",
            "csv": csv_line([*self._columns, *self._listed.values()]),
        }.get(form, "")

    def start(self) -> Self:
        print(self.header, end="", flush=True)
        return self

    def write(self, record: Result | Gap | SpeakingTime, clip: Clip | None = None) -> None:
        print(self.line(record, clip), end="", flush=True)

    def line(self, record: Result | Gap | SpeakingTime, clip: Clip | None = None) -> str:
        """Empty for a record that the format has no place for."""
        if self.form == "jsonl":
            return json.dumps(record.to_dict()) + "\n"
        if self.form == "rttm" and isinstance(record, Event):
            return rttm_line(record, self._rttm_names[record.source])
        if self.form not in ("table", "csv") or not isinstance(record, Result | Gap):
            return ""
        if self.form == "table":
            return table_line(record, self._names_sources) + "\n"
        cells, listed = record.to_row(), clip.cells if clip else {}
        return csv_line([*map(cells.get, self._columns), *map(listed.get, self._listed)])

    def could_start_with(self, start: bytes) -> bool:
        own = (self.header or _LINE_STARTS[self.form]).encode()
        return start[: len(own)] == own[: len(start)]

    def source_in(self, line: bytes, number: int) -> str | None:
        """The source that a line in this format names, or "". None if it is no such line."""
        try:
            if self.form == "jsonl":
                fields = json.loads(line)
                return str(fields["source"] or "") if fields.keys() & {"status", "event"} else None
            if self.form == "rttm":
                return "" if self.could_start_with(line) else None
            cells = next(csv.reader([line.decode()]))
            if number > 1:
                return cells[self._columns.index("source")]
            is_ours = cells == self._first_columns or line.decode() == self.header
            return "" if is_ours else None
        except ValueError, TypeError, LookupError, AttributeError, csv.Error:
            return None


def table_line(record: Result | Gap, names_source: bool = False) -> str:
    where = printable(record.source or "")
    if isinstance(record, Event | Gap):
        where = f"{record.start:.1f} to {record.end:.1f} s" + f" of {where}" * names_source
    if isinstance(record, Gap):
        return _line(record.kind, "", "", where)
    where += f", channel {record.channel}" * bool(record.channel)
    where += " ..." * (isinstance(record, Event) and record.event == "partial")
    if isinstance(record, Event) and record.visit:
        where += f", {'all of ' * (record.event == 'visit')}visit {record.visit}"
    if record.warnings:
        where += f" ({', '.join(record.warnings)})"
    if not (record.gender and record.age):
        return _line(record.status.replace("_", " "), "", "", where)
    gender, age = _said(record.gender), _said(record.age)
    if MIXED in record.warnings:
        gender = age = "several voices"
    elif record.age.label == CHILD:
        gender = "none for a child"
    return _line(gender, age, f"{record.speech_seconds:.1f} s", where)


def _said(estimate: Estimate) -> str:
    percent = f"{min(estimate.confidence, 0.99):.0%}"  # never rounded up to certainty
    label = estimate.label and f"{estimate.label} {percent}"
    years = estimate.in_words if isinstance(estimate, AgeEstimate) else None
    known = ", ".join(filter(None, (years, label)))
    return printable(known or f"unclear, leans {estimate.likeliest}")


def _line(gender: str, age: str, speech: str, where: str) -> str:
    return f"{gender:<22}  {age:<31}  {speech:>7}  {where}"
