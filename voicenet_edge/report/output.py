"""Results and events as a table, JSON Lines or CSV, each written as soon as it is known."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from voicenet_edge.cli.terminal import printable
from voicenet_edge.errors import UsageError
from voicenet_edge.model.bundle import Bundle
from voicenet_edge.results import Estimate, Event, Result

if TYPE_CHECKING:
    from voicenet_edge.report.table import Table

_EVENT_COLUMNS = ("event", "start", "end", "at")


class Printer:
    def __init__(self, form: str, bundle: Bundle, events: bool = False) -> None:
        self._form = form
        self._labels = {"gender": bundle.gender.labels, "age": bundle.age.labels}
        self._columns = [
            *(_EVENT_COLUMNS if events else ()),
            *("source", "status", "duration", "speech_seconds"),
            *(
                f"{task}_{part}"
                for task, labels in self._labels.items()
                for part in ("label", "confidence", *labels)
            ),
            *("warnings", "error"),
        ]
        self.header = {
            "table": _line("gender", "age", "speech", "time" if events else "source") + "\n",
            "csv": _csv_line(self._columns),
            "jsonl": "",
        }[form]

    def start(self) -> Self:
        print(self.header, end="", flush=True)
        return self

    def write(self, result: Result) -> None:
        print(self.line(result), end="", flush=True)

    def line(self, result: Result) -> str:
        if self._form == "csv":
            cells = _flatten(result)
            return _csv_line([cells.get(column) for column in self._columns])
        return (
            json.dumps(result.to_dict()) if self._form == "jsonl" else table_line(result)
        ) + "\n"

    def parse(self, line: str, source: str) -> Result | None:
        """The result for `source` that gives this very line of JSON or CSV, if there is one."""
        try:
            fields = json.loads(line) if self._form == "jsonl" else self._unflatten(line)
            for task in self._labels:
                fields[task] = fields[task] and Estimate(**fields[task])
            result = Result(**{**fields, "source": source, "warnings": tuple(fields["warnings"])})
            return result if self.line(result) == line else None
        except (ValueError, TypeError, LookupError, csv.Error):
            return None

    def _unflatten(self, line: str) -> dict[str, Any]:
        cells = dict(zip(self._columns, next(csv.reader([line])), strict=True))
        fields: dict[str, Any] = {
            name: float(cells[name]) for name in ("duration", "speech_seconds")
        }
        for task, labels in self._labels.items():
            fields[task] = None
            if confidence := cells[f"{task}_confidence"]:
                fields[task] = {
                    "label": cells[f"{task}_label"] or None,
                    "confidence": float(confidence),
                    "probabilities": {name: float(cells[f"{task}_{name}"]) for name in labels},
                }
        rest = {"status": cells["status"], "warnings": cells["warnings"].split()}
        return {**fields, **rest, "error": cells["error"] or None}


def check_page(path: Path) -> None:
    """Before the work: a page can be written there, over nothing but an earlier one of ours."""
    import_module("jinja2")
    if path.suffix.lower() not in (".html", ".htm") or not path.parent.is_dir():
        raise UsageError(f"--html needs a name ending in .html, in a folder that exists: {path}")
    if path.exists() and b"<title>VoiceNet Edge " not in path.read_bytes():
        raise UsageError(f"{path} exists, and is not a page of ours; name another file")


def as_text(table: "Table") -> str:
    lines = aligned([row for row in (table.header, *table.rows) if any(row)])
    return "\n  ".join([table.title, *lines, *([table.note] if table.note else [])])


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lines with the first column to the left and the figures to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in cells
    ]


def write_csv(rows: Iterable[Sequence[object]]) -> None:
    print(*map(_csv_line, rows), sep="", end="", flush=True)


def _csv_line(row: Sequence[object]) -> str:
    csv.writer(line := io.StringIO(), lineterminator="\n").writerow(map(_not_a_formula, row))
    return line.getvalue()


def _not_a_formula(cell: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    if not isinstance(cell, str):
        return cell
    is_formula = cell.lstrip().startswith(("=", "+", "-", "@")) and cell != "-"
    return "'" * is_formula + printable(cell)


def _flatten(result: Result) -> dict[str, object]:
    cells = {**result.to_dict(), "warnings": " ".join(result.warnings)}
    for task in ("gender", "age"):
        if estimate := cells.pop(task):
            parts = {**estimate.pop("probabilities"), **estimate}
            cells.update({f"{task}_{name}": value for name, value in parts.items()})
    return cells


def table_line(result: Result) -> str:
    where = printable(result.source or "")
    if isinstance(result, Event):
        where = f"{result.start:.1f} to {result.end:.1f} s" + " ..." * (result.event == "partial")
    if result.warnings:
        where += f" ({', '.join(result.warnings)})"
    if not (result.gender and result.age):
        return _line(result.status.replace("_", " "), "", "", where)
    return _line(_said(result.gender), _said(result.age), f"{result.speech_seconds:.1f} s", where)


def _said(estimate: Estimate) -> str:
    percent = f"{min(estimate.confidence, 0.99):.0%}"  # never rounded up to certainty
    if estimate.label:
        return printable(f"{estimate.label} {percent}")
    return printable(f"not sure ({estimate.likeliest} {percent})")


def _line(gender: str, age: str, speech: str, where: str) -> str:
    return f"{gender:<21}  {age:<21}  {speech:>7}  {where}"
