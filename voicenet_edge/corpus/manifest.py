"""What a manifest, or a release of Common Voice, says of each clip."""

import re
import unicodedata
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from voicenet_edge.corpus.rows import UNKNOWN, read_rows, release_audio
from voicenet_edge.errors import DataError, DataWarning
from voicenet_edge.labels import CHILD, AgeGroups, AgeRange

_GENDERS = {
    **dict.fromkeys(["f", "female", "female_feminine", "woman", "girl"], "female"),
    **dict.fromkeys(["m", "male", "male_masculine", "man", "boy"], "male"),
    # Answers that are real, but are not one of the model's two classes.
    **dict.fromkeys(
        ["other", "non-binary", "nonbinary", "intersex", "transgender", "do_not_wish_to_say"]
    ),
}
_DECADES = {
    "twenties": 20, "thirties": 30, "forties": 40, "fourties": 40, "fifties": 50,
    "sixties": 60, "seventies": 70, "eighties": 80, "nineties": 90,
}  # fmt: skip
_NAMED_AGES = {
    "teens": AgeRange(13, 20),
    **{name: AgeRange(start, start + 10) for name, start in _DECADES.items()},
    **{f"{start}s": AgeRange(start, start + 10) for start in _DECADES.values()},
    **dict(zip(AgeGroups().names, AgeGroups().ranges, strict=True)),
}
_STRICTEST_FIRST = ("test", "dev", "train")
_OLDEST_YEARS = 120
_USUAL_GROUPS = AgeGroups()
_NO_AGE = re.compile(r"(0|-1|999)([.,]0+)?")


@dataclass(frozen=True)
class Clip:
    """A recording and what is known of its speaker. A blank `speaker` is an unknown person."""

    path: Path
    speaker: str
    gender: str | None = None
    age: AgeRange | None = None
    language: str = ""
    corpus: str = ""
    split: str | None = None
    cells: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)  # as written

    def truth(self, head: str, ages: AgeGroups) -> str | None:
        """The class for "gender" or "age", where known. Children are left out of gender."""
        group = ages.name_of(self.age)
        return group if head == "age" else None if group == CHILD else self.gender


def read_manifest(data: Path, ages: AgeGroups = _USUAL_GROUPS) -> list[Clip]:
    """The clips of a table, of a folder's `manifest.csv`, or of a release of Common Voice."""
    if not data.is_dir() or (data / "manifest.csv").exists():
        return list(read_table(data, ages, required=("path", "speaker")))
    languages = [data] if release_audio(data) else sorted(filter(Path.is_dir, data.iterdir()))
    if clips := [clip for folder in languages for clip in _common_voice(folder, ages)]:
        return _one_split_each(clips)
    raise DataError(f"{data} has no manifest.csv, and is not a release of Common Voice")


def read_table(
    table: Path, ages: AgeGroups, required: tuple[str, ...] = ("path",)
) -> Iterator[Clip]:
    """An age given as the name of a group is that of `ages`."""
    read_age = partial(_age, groups=dict(zip(ages.names, ages.ranges, strict=True)))
    placeholders = 0
    for row in read_rows(table, required):
        placeholders += (has_no_age := bool(_NO_AGE.fullmatch(row.cells.get("age", ""))))
        speaker = unicodedata.normalize("NFC", row.cells.get("speaker", ""))
        yield Clip(
            path=row.path,
            speaker="" if speaker.lower() in UNKNOWN else speaker,
            gender=row.parse("gender", _gender),
            age=None if has_no_age else row.parse("age", read_age),
            language=row.cells.get("language", "").lower(),
            corpus=row.cells.get("corpus", ""),
            split=row.split,
            cells=row.as_written,
        )
    if placeholders:
        warnings.warn(
            f"{table}: {placeholders} ages of 0, -1 or 999 count as unknown", DataWarning, 1
        )


def _common_voice(folder: Path, ages: AgeGroups) -> list[Clip]:
    """One language's clips. Scripted speech has a table for each split; spontaneous, a column."""
    tables = {folder / f"{split}.tsv": split for split in _STRICTEST_FIRST}
    others = [folder / "validated.tsv", *sorted(folder.glob("ss-corpus-*.tsv"))]
    clips: dict[Path, Clip] = {}
    for table in filter(Path.is_file, [*tables, *others]):
        for clip in read_table(table, ages, required=("path", "speaker")):
            split = tables.get(table, clip.split)
            clips.setdefault(clip.path, replace(clip, corpus="common_voice", split=split, cells={}))
    return list(clips.values())


def _one_split_each(clips: list[Clip]) -> list[Clip]:
    """A contributor has one id in all languages, but each language is split by itself."""
    split_of = {
        clip.speaker: split
        for split in _STRICTEST_FIRST[::-1]
        for clip in clips
        if clip.split == split
    }
    return [replace(c, split=split_of.get(c.speaker, "train" if split_of else None)) for c in clips]


def _gender(text: str) -> str | None:
    if text not in _GENDERS:
        raise ValueError("write female or male, or leave it empty")
    return _GENDERS[text]


def _age(text: str, groups: dict[str, AgeRange]) -> AgeRange:
    if named := groups.get(text) or _NAMED_AGES.get(text):
        return named
    if found := re.fullmatch(r"(?:<|under)\s*([1-9]\d?)", text):
        return AgeRange(0, int(found[1]))
    found = re.fullmatch(r"(\d+)(?:[.,]\d+)?\s*(?:(\+)|(?:-|\N{EN DASH}|to)\s*(\d+))?", text)
    if found:
        low, last = int(found[1]), int(found[3] or found[1])
        if 0 < last <= _OLDEST_YEARS and low <= last:
            return AgeRange(low) if found[2] else AgeRange(low, last + 1)
    raise ValueError("write years (34), a range (30-39), a decade (thirties) or a group (adult)")
