"""A report laid out as tables, for the terminal, CSV and the page alike."""

from collections.abc import Iterator
from typing import Any

from voicenet_edge.evaluation.fairness import SMALL_SPEAKERS
from voicenet_edge.evaluation.report import Report
from voicenet_edge.labels import GENDERS, HEADS
from voicenet_edge.report.table import Table

_NAMES = {"uar": "UAR (mean recall)", "uar_without_child": "UAR without child", "f1": "F1"}


def tables(report: Report) -> Iterator[Table]:
    yield _summary(report)
    for head in HEADS:
        if report[head]:
            yield from _head(head.capitalize(), report[head])
    if report["years"]:
        yield _years(report["years"])
    yield Table(
        "Age",
        "The child label",
        ("speakers", "clips", "labelled child", "likeliest child"),
        [
            (name, str(row["clips"]), *(_count(row[key], row["clips"]) for key in list(row)[1:]))
            for name, row in report["child_label"].items()
        ],
    )
    recalls = [f"recall: {gender}" for gender in GENDERS]
    yield Table(
        "Stress",
        "Stress conditions",
        ("condition", "clips", "gender UAR", "age UAR without child", "no result", *recalls),
        [
            (
                name,
                str(row["clips"]),
                *(_with_interval(row[f"{head}_uar"]) for head in HEADS),
                _percent(row["missed_speech"]),
                *(_percent(row["recall"][gender]) for gender in GENDERS),
            )
            for name, row in report["stress"].items()
        ],
        "Decibels are how far the background lies under the speech.",
    )
    if report["not_speech"]:
        yield Table(
            "Stress",
            "Sounds that are not speech",
            ("kind", "clips", "got a result"),
            [
                (name, str(row["clips"]), _count(row["with_result"], row["clips"]))
                for name, row in report["not_speech"].items()
            ],
        )
    for head in HEADS:
        for attribute, figures in (report[head] or {}).get("fairness", {}).items():
            yield from _fairness(f"{head.capitalize()} by {attribute}", figures)


def _summary(report: Report) -> Table:
    held_out = "not checked: no training folder was given"
    if report["checked_against_training"]:
        held_out = (
            f"none trained on; {report['speakers_used_for_calibration']} used for calibration"
        )
    rows = [
        ("model", f"{report['model']}, on {report['backend']}"),
        ("data", ", ".join(report["data"])),
        ("split", ", ".join(report["splits"])),
        ("clips", str(report["clips"])),
        ("speakers", str(report["speakers"])),
        ("held out", held_out),
        (
            "rows left out for having no speaker or no label",
            str(report["rows_without_speaker_or_label"]),
        ),
        ("unreadable files, counted as wrong", str(len(report["errors"]))),
        ("speech with no result", _percent(report["missed_speech"])),
    ]
    return Table("Data", "What was scored", ("", ""), rows)


def _head(name: str, figures: Report) -> Iterator[Table]:
    yield Table(
        name,
        f"{name}: {figures['clips']} clips, {figures['speakers']} speakers",
        ("measure", "model (95% interval)", "guessing the majority"),
        [
            (_measure(key), _with_interval(score), _percent(score["majority"]))
            for key, score in figures["scores"].items()
            if score["value"] is not None
        ],
        "By the likeliest class; no result is wrong. Intervals resample speakers.",
    )
    confusion = figures["confusion"]
    yield Table(
        name,
        f"{name}: confusion",
        ("truth", *next(iter(confusion.values()))),
        [(truth, *map(str, row.values())) for truth, row in confusion.items()],
    )
    errors = [figures[key]["error"] for key in ("calibration", "calibration_under_priors")]
    yield Table(
        name,
        f"{name}: reliability under the priors",
        ("mean confidence", "right", "clips"),
        [
            (_percent(row["confidence"]), _percent(row["accuracy"]), str(row["clips"]))
            for row in figures["calibration_under_priors"]["reliability"]
        ],
        f"Calibration error: {errors[0]} with the classes equal, {errors[1]} under the priors.",
    )
    coverage, keys = (
        figures["coverage"],
        ("given", "right", "given_under_priors", "right_under_priors"),
    )
    yield Table(
        name,
        f"{name}: accuracy against coverage",
        ("threshold", *(key.replace("_", " ") for key in keys)),
        [
            (str(row.get("threshold", "as run")), *(_percent(row[key]) for key in keys))
            for row in (coverage, *coverage["curve"])
        ],
    )


def _years(groups: Report) -> Table:
    return Table(
        "Age",
        "Age in years",
        ("", "clips", "error", "guessing the median", "correlation", "interval holds", "its width"),
        [
            (
                name,
                str(row["clips"]),
                *(f"{row[key]:.1f}" for key in ("error", "error_of_median")),
                "n/a" if row["correlation"] is None else f"{row['correlation']:.2f}",
                _percent(row["interval_coverage"]),
                f"{row['interval_width']:.1f}",
            )
            for name, row in groups.items()
        ],
        "Errors are mean absolute ones, in years. The interval should hold for 80%.",
    )


def _fairness(title: str, figures: Report) -> Iterator[Table]:
    rates = ("uar", "error", "abstained", "missed_speech")
    gaps = [
        f"{label} {_percent(gap['demographic_parity'])} and {_percent(gap['equal_opportunity'])}"
        for label, gap in figures["differences"].items()
        if gap["demographic_parity"] is not None
    ]
    notes = []
    if any(row["small"] for row in figures["groups"].values()):
        notes.append(f"Small: under {SMALL_SPEAKERS} speakers, too few to judge or to compare.")
    if gaps:
        notes.append(f"Demographic parity and equal opportunity differences: {'; '.join(gaps)}.")
    yield Table(
        "Fairness",
        title,
        ("group", "clips", "speakers", "UAR", "error", "abstained", "no result"),
        [
            (
                name + " (small)" * row["small"],
                str(row["clips"]),
                str(row["speakers"]),
                *(_percent(row[key]) for key in rates),
            )
            for name, row in figures["groups"].items()
        ],
        " ".join(notes),
    )


def _measure(key: str) -> str:
    measure, _, label = key.partition("_")
    return _NAMES.get(key) or _NAMES.get(measure, measure) + f", {label}" * bool(label)


def _percent(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.1%}"


def _count(count: int, total: int) -> str:
    return f"{count} ({count / total:.1%})" if total else "n/a"


def _with_interval(score: dict[str, Any] | None) -> str:
    if not score or score["value"] is None:
        return "n/a"
    low, high = score["interval"]
    return f"{score['value']:.1%} ({100 * low:.1f} to {100 * high:.1f})"
