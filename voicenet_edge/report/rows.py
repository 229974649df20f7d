"""Results and events as a table, JSON Lines or CSV, each written as soon as it is known."""

import csv
import json
from typing import Any, Self

from voicenet_edge.model.bundle import Bundle
from voicenet_edge.report.text import csv_line, printable
from voicenet_edge.results import AgeEstimate, Estimate, Event, Gap, Result

_EVENT_COLUMNS = ("event", "start", "end", "at")
_YEARS = ("years", "low", "high")


class Printer:
    def __init__(self, form: str, bundle: Bundle, events: bool = False) -> None:
        self._form = form
        self._labels = {"gender": bundle.gender.labels, "age": bundle.age.labels}
        self._columns = [
            *(_EVENT_COLUMNS if events else ()),
            *("source", "status", "duration", "speech_seconds"),
            *(
                f"{head}_{part}"
                for head, labels in self._labels.items()
                for part in ("label", "confidence", *labels)
            ),
            *("warnings", "error", "gender_likeliest", "age_likeliest"),
            *(f"age_{part}" for part in _YEARS if part not in bundle.age.labels),
        ]
        self.header = {
            "table": _line("gender", "age", "speech", "time" if events else "source") + "\n",
            "csv": csv_line(self._columns),
            "jsonl": "",
        }[form]

    def start(self) -> Self:
        print(self.header, end="", flush=True)
        return self

    def write(self, result: Result) -> None:
        print(self.line(result), end="", flush=True)

    def write_gap(self, gap: Gap) -> None:
        cells = {**gap.to_dict(), "status": gap.kind, "duration": round(gap.end - gap.start, 6)}
        line = {
            "table": _line(gap.kind, "", "", f"{gap.start:.1f} to {gap.end:.1f} s") + "\n",
            "csv": csv_line([cells.get(column) for column in self._columns]),
            "jsonl": json.dumps(gap.to_dict()) + "\n",
        }
        print(line[self._form], end="", flush=True)

    def line(self, result: Result) -> str:
        if self._form == "csv":
            cells = _flatten(result)
            return csv_line([cells.get(column) for column in self._columns])
        return (
            json.dumps(result.to_dict()) if self._form == "jsonl" else table_line(result)
        ) + "\n"

    def parse(self, line: str, source: str) -> Result | None:
        """The result for `source` that gives this very line of JSON or CSV, if there is one."""
        try:
            fields = json.loads(line) if self._form == "jsonl" else self._unflatten(line)
            for head, kind in (("gender", Estimate), ("age", AgeEstimate)):
                if parts := fields[head]:
                    parts.pop("likeliest", None)
                    fields[head] = kind(**parts)
            result = Result(**{**fields, "source": source, "warnings": tuple(fields["warnings"])})
            return result if self.line(result) == line else None
        except (ValueError, TypeError, LookupError, csv.Error):
            return None

    def _unflatten(self, line: str) -> dict[str, Any]:
        cells = dict(zip(self._columns, next(csv.reader([line])), strict=True))
        fields: dict[str, Any] = {
            name: float(cells[name]) for name in ("duration", "speech_seconds")
        }
        for head, labels in self._labels.items():
            fields[head] = None
            if confidence := cells[f"{head}_confidence"]:
                fields[head] = {
                    "label": cells[f"{head}_label"] or None,
                    "confidence": float(confidence),
                    "probabilities": {name: float(cells[f"{head}_{name}"]) for name in labels},
                }
        if fields["age"]:
            years = {part: cells[f"age_{part}"] for part in _YEARS}
            fields["age"] |= {part: int(cell) for part, cell in years.items() if cell.isdigit()}
        rest = {"status": cells["status"], "warnings": cells["warnings"].split()}
        return {**fields, **rest, "error": cells["error"] or None}


def _flatten(result: Result) -> dict[str, object]:
    cells = {**result.to_dict(), "warnings": " ".join(result.warnings)}
    for head in ("gender", "age"):
        if estimate := cells.pop(head):
            parts = {**estimate, **estimate["probabilities"]}
            cells.update({f"{head}_{name}": value for name, value in parts.items()})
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
    label = estimate.label and f"{estimate.label} {percent}"
    years = estimate.in_words if isinstance(estimate, AgeEstimate) else None
    known = ", ".join(filter(None, (years, label)))
    return printable(known or f"not sure ({estimate.likeliest} {percent})")


def _line(gender: str, age: str, speech: str, where: str) -> str:
    return f"{gender:<21}  {age:<31}  {speech:>7}  {where}"
