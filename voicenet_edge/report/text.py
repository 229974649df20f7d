"""Text that stays text, in a terminal and in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from voicenet_edge.report.table import Table


def printable(text: str) -> str:
    """A file's or device's name must not be able to move the cursor or start a new line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def as_text(table: Table) -> str:
    lines = aligned([row for row in (table.header, *table.rows) if any(row)])
    return "\n  ".join([table.title, *lines, *([table.note] if table.note else [])])


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lines with the first column to the left and the figures to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)])
        for row in cells
    ]


def write_csv(rows: Iterable[Sequence[object]]) -> None:
    print(*map(csv_line, rows), sep="", end="", flush=True)


def csv_line(row: Sequence[object]) -> str:
    csv.writer(line := io.StringIO(), lineterminator="\n").writerow(map(_not_a_formula, row))
    return line.getvalue()


def _not_a_formula(cell: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    if not isinstance(cell, str):
        return cell
    is_formula = cell.lstrip().startswith(("=", "+", "-", "@"))
    is_formula &= not re.fullmatch(r"-\d*\.?\d*", cell)
    return "'" * is_formula + printable(cell)
