"""Figures laid out for a person, whether in a terminal, in Markdown or on a page."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from voicenet_edge.errors import UsageError


@dataclass(frozen=True)
class Table:
    section: str
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


def as_markdown(table: Table) -> str:
    def line(cells: Sequence[str]) -> str:
        escaped = (re.sub(r"([\\|<`*\[])", r"\\\1", " ".join(cell.split())) for cell in cells)
        return f"| {' | '.join(escaped)} |"

    lines = [line(table.header), "|---" * len(table.header) + "|", *map(line, table.rows)]
    return "\n\n".join(filter(None, [f"### {table.title}", "\n".join(lines), table.note]))


def long_form(tables: Iterable[Table]) -> Iterator[tuple[str, ...]]:
    """A header, then a row for each cell."""
    yield "table", "row", "column", "value"
    for table in tables:
        for first, *cells in table.rows:
            yield from (
                (table.title, first, *pair) for pair in zip(table.header[1:], cells, strict=True)
            )
        if table.note:
            yield table.title, "note", "", table.note


def check_page(path: Path) -> None:
    """Before the work: a page can be written there, over nothing but an earlier one of ours."""
    import_module("jinja2")
    if path.suffix.lower() not in (".html", ".htm") or not path.parent.is_dir():
        raise UsageError(f"--html needs a name ending in .html, in a folder that exists: {path}")
    if path.exists() and b"<title>VoiceNet Edge " not in path.read_bytes():
        raise UsageError(f"{path} exists, and is not a page of ours; name another file")


def write_page(
    path: Path, name: str, lead: str, tables: Iterable[Table], plots: Mapping[str, tuple[str, str]]
) -> None:
    page = as_page(f"VoiceNet Edge {name}", lead, tables, plots)
    path.write_text(page, encoding="utf-8", errors="backslashreplace")


def as_page(
    title: str, lead: str, tables: Iterable[Table], plots: Mapping[str, tuple[str, str]]
) -> str:
    """HTML that loads nothing from outside. A section's plot is a PNG in base 64, and its text."""
    import jinja2

    sections = defaultdict(list)
    for table in tables:
        sections[table.section].append(table)
    source = Path(__file__).with_name("table.html").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True)
    return str(template.render(title=title, lead=lead, sections=sections, plots=plots))
