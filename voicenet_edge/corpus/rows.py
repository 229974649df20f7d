"""The lines of a table under its header, whatever its separator, read as they are needed."""

import csv
import os
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from bs4 import UnicodeDammit

from voicenet_edge.errors import DataError, DataWarning

UNKNOWN = {"", "unknown", "n/a", "na", "nan", "none", "null", "unassigned", "-", "?", "#n/a"}
_SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["dev", "val", "valid", "validation"], "dev"),
    "test": "test",
}
_OTHER_NAMES = {
    "path": ("file", "filename", "file_name", "filepath", "file_path", "audio_file"),
    "speaker": ("client_id", "speaker_id"),
    "gender": ("sex", "speaker_gender", "speaker_sex"),
    "age": ("age_years", "age_in_years", "speaker_age", "age_group", "age_range", "age_band"),
    "language": ("locale",),
}
_LOOKS_LIKE_A_LABEL = re.compile(r"(^|_)(ages?|aged|agegroup|years_old|birth\w*|genders?|sex)(_|$)")
_PAST_THE_MARK = {"utf-8": "utf-8-sig", "utf-16le": "utf-16", "utf-16be": "utf-16"}
_MOST_TITLE_LINES = 100


@dataclass(frozen=True)
class Row:
    """One line of a table, with its cells under lower-case column names."""

    table: Path
    line: int
    cells: dict[str, str]
    as_written: dict[str, str]  # under the header's own spelling
    folder: Path  # that its path starts from

    def parse[T](self, column: str, parser: Callable[[str], T]) -> T | None:
        """The cell's value, or None where the table does not know it."""
        text = self.cells.get(column, "")
        if text.lower() in UNKNOWN:
            return None
        try:
            return parser(text.lower())
        except ValueError as error:
            raise self.error(column, f'cannot read "{text}"; {error}') from None

    def error(self, column: str, problem: str) -> DataError:
        return DataError(f"{self.table}, row {self.line}, column {column}: {problem}")

    @property
    def path(self) -> Path:
        if not self.cells.get("path"):
            raise self.error("path", "it is empty")
        name = self.cells["path"].replace("\\", "/")
        if "." not in name and self.folder != self.table.parent:
            name += ".mp3"  # the first releases of Common Voice leave it out
        if not name.isascii():  # macOS writes an accent as a character of its own
            forms = (name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD")))
            name = next((form for form in forms if os.path.lexists(self.folder / form)), name)
        # A table made from a release can name the folder itself.
        return (self.table.parent if name.startswith(("clips/", "audios/")) else self.folder) / name

    @property
    def split(self) -> str | None:
        return self.parse("split", _split)


def read_rows(data: Path, required: tuple[str, ...]) -> Iterator[Row]:
    """The rows under the first line that names a `path` column, less the empty ones."""
    table = data / "manifest.csv" if data.is_dir() else data
    try:
        with table.open(encoding=_encoding(table), newline="") as file:
            yield from _rows(table, file, required)
    except OSError as error:
        raise DataError(f"cannot read {table}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise DataError(f"{table} is not text that we can read; save it as CSV UTF-8") from None


def _encoding(table: Path) -> str:
    """A byte-order mark decides; without one, it is UTF-8 or else what Excel on Windows writes."""
    if (content := table.read_bytes()).startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1")):
        raise DataError(f"{table} is a workbook or a Parquet file; save it as CSV")
    found = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).original_encoding
    return _PAST_THE_MARK.get(found or "utf-8", found or "utf-8")


def release_audio(folder: Path) -> Path | None:
    """Where a language of Common Voice keeps its scripted or its spontaneous speech."""
    return next(filter(Path.is_dir, (folder / "clips", folder / "audios")), None)


def _rows(table: Path, file: TextIO, required: tuple[str, ...]) -> Iterator[Row]:
    written, dialect = _find_header(table, file)
    header, columns = [name.lower() for name in written], _columns(written)
    for name, column in zip(written, columns, strict=True):
        if _LOOKS_LIKE_A_LABEL.search(column) and column not in ("age", "gender"):
            advice = "only one column gives each label, best named gender or age"
            warnings.warn(f'{table}: the column "{name}" was not used: {advice}', DataWarning, 1)
    for column in required:
        if column not in columns:
            raise DataError(f"{table} has no {column} column; found: {', '.join(header)}")
    if twice := {
        name
        for name in columns
        if name in (*_OTHER_NAMES, "split", "corpus") and columns.count(name) > 1
    }:
        raise DataError(f"{table} has more than one column named {min(twice)}")
    folder = (_is_common_voice(header) and release_audio(table.parent)) or table.parent
    delimiter, number, reader = dialect["delimiter"], 0, csv.reader(file, **dialect)
    lines = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
    try:
        is_under_header = False
        for last, cells in lines:
            first, number = number + 1, last
            if [cell.lower() for cell in cells] == header:
                is_under_header = True
            elif is_under_header and any(cells):
                if any(cells[len(header) :]):
                    raise DataError(f"{table}, row {first}: more cells than the header has columns")
                if last > first and any(_holds_a_row(c, delimiter, len(header)) for c in cells):
                    raise DataError(f"{table}, row {first}: a quote is left open, over later rows")
                named, own = (dict(zip(names, cells, strict=False)) for names in (columns, written))
                yield Row(table, first, named, {n: cell for n, cell in own.items() if n}, folder)
    except csv.Error as error:
        raise DataError(f"{table}, row {number + 1}: {error}") from None


def _holds_a_row(cell: str, delimiter: str, columns: int) -> bool:
    return len(cell.splitlines()) > 1 and cell.count(delimiter) >= columns - 1


def _find_header(table: Path, file: TextIO) -> tuple[list[str], dict[str, Any]]:
    top, candidates = list(islice(file, _MOST_TITLE_LINES)), []
    file.seek(0)
    for delimiter in ",;\t|":
        dialect: dict[str, Any] = {"delimiter": delimiter, "skipinitialspace": True}
        try:
            lines = ([cell.strip() for cell in row] for row in csv.reader(top, **dialect))
            if header := next((cells for cells in lines if "path" in _columns(cells)), None):
                candidates.append((header, dialect))
        except csv.Error:
            continue
    if not candidates:
        raise DataError(f"{table} has no header with a path column")
    header, dialect = max(candidates, key=lambda candidate: len(candidate[0]))
    if _is_common_voice(header) and dialect["delimiter"] == "\t":
        dialect["quoting"] = csv.QUOTE_NONE  # its sentences have quotes that nothing escapes
    return header, dialect


def _columns(header: list[str]) -> list[str]:
    """In lower case with underscores, less any unit in brackets, and under our own names."""
    bare = (re.sub(r"[(\[].*[)\]]", "", name.lower()) for name in header)
    columns = ["_".join(re.findall(r"[^\W_]+", name)) for name in bare]
    for name, others in _OTHER_NAMES.items():
        if name not in columns and (other := next((o for o in others if o in columns), None)):
            columns[columns.index(other)] = name
    return columns


def _is_common_voice(header: list[str]) -> bool:
    return header[:2] in (["client_id", "path"], ["client_id", "audio_id"])


def _split(text: str) -> str:
    if text not in _SPLITS:
        raise ValueError("write train, dev or test")
    return _SPLITS[text]
