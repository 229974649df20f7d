"""The paper's tables from a manifest, in a folder where a killed run can go on."""

import csv
from collections.abc import Callable
from pathlib import Path

from voicenet_edge.batch.workers import usable_cores
from voicenet_edge.corpus.manifest import Clip, read_manifest
from voicenet_edge.errors import DataError, UsageError
from voicenet_edge.net import VoiceNet
from voicenet_edge.report.table import Table, as_markdown, long_form
from voicenet_training.config import TeacherConfig
from voicenet_training.data.splits import check_files, stated_splits
from voicenet_training.paper.dataset import Dataset, extract, usable
from voicenet_training.paper.plan import every_trial
from voicenet_training.paper.tables import Tables
from voicenet_training.paper.trials import Trials

_MARK = ".voicenet-reproduce"
_MOST_JOBS = 4  # each can take 2 GB
_FEWEST_SPEAKERS = 10


def reproduce(
    data: Path,
    out: Path,
    teacher: TeacherConfig,
    edge: VoiceNet,
    *,
    outside_data: Path | None,
    cache: Path | None,
    full: bool,
    jobs: int | None,
    notice: Callable[[str], None],
) -> list[Table]:
    clips, outside = _clips(data, outside_data, notice)
    if out.exists() and not (out / _MARK).exists() and (out.is_file() or any(out.iterdir())):
        raise UsageError(f"{out} already holds other files; choose another --out")
    out.mkdir(parents=True, exist_ok=True)
    (out / _MARK).touch()
    notice(f"working in {out}; after a kill, the same command resumes")
    records = extract(clips + outside, teacher, cache or out / "cache")
    trials = Trials(Dataset(clips + outside, records, len(outside)), out, full)
    trials.run(every_trial(), jobs or min(usable_cores(), _MOST_JOBS))
    tables, name = list(Tables(trials, edge)), "tables-full" if full else "tables"
    (out / f"{name}.md").write_text("\n\n".join(map(as_markdown, tables)) + "\n", encoding="utf-8")
    with (out / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(long_form(tables))
    return tables


def _clips(
    data: Path, outside_data: Path | None, notice: Callable[[str], None]
) -> tuple[list[Clip], list[Clip]]:
    listed = read_manifest(data)
    stated_splits(listed)
    clips, outside = usable(listed), usable(read_manifest(outside_data)) if outside_data else []
    outside = [clip for clip in outside if clip.split == "test"] or outside
    speakers = {clip.speaker for clip in clips}
    if len(speakers) < _FEWEST_SPEAKERS:
        raise DataError(
            f"{data} has {len(speakers)} labelled speakers; it needs {_FEWEST_SPEAKERS}"
        )
    if shared := speakers & {clip.speaker for clip in outside}:
        raise DataError(f"speaker {min(shared)} is in the outside corpus too")
    check_files([clip.path for clip in clips + outside])
    if left_out := len(listed) - len(clips):
        notice(f"left out {left_out} rows that have no speaker, no label, or a child's voice")
    return clips, outside
