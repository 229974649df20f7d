"""A timeline in the formats of other tools."""

import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import TextIO

from voicenet_edge.results import label_of
from voicenet_edge.timeline.timeline import Timeline

Span = tuple[float, float, str]


def write_rttm(timeline: Timeline, file: TextIO) -> None:
    """The gender stands in the speaker's field. RTTM allows no space in a field."""
    stem = PurePath(timeline.speaking_time.source or "audio").stem
    name = re.sub(r"[^\w.-]", "_", stem)
    for event in timeline:
        fields = f"{event.start:.3f} {event.duration:.3f} <NA> <NA> {label_of(event.gender)}"
        file.write(f"SPEAKER {name} 1 {fields} <NA> <NA>\n")


def write_audacity(timeline: Timeline, file: TextIO) -> None:
    for event in timeline:
        age = f", {event.age.label}" if event.age and event.age.label else ""
        file.write(f"{event.start:.6f}\t{event.end:.6f}\t{label_of(event.gender)}{age}\n")


def write_textgrid(timeline: Timeline, file: TextIO) -> None:
    """Praat's long text form. It counts the intervals first, so their times and labels are held."""
    tiers: dict[str, list[Span]] = {"gender": [], "age": []}
    for event in timeline:
        for task, spans in tiers.items():
            spans.append((event.start, event.end, label_of(getattr(event, task))))
    end = max(timeline.speaking_time.duration, 0.001)  # Praat refuses a grid of no length
    file.write('File type = "ooTextFile"\nObject class = "TextGrid"\n\n')
    file.write(f"xmin = 0\nxmax = {end}\ntiers? <exists>\nsize = {len(tiers)}\nitem []:\n")
    for tier, (task, spans) in enumerate(tiers.items(), 1):
        intervals = list(_with_gaps(spans, end))
        file.write(f'    item [{tier}]:\n        class = "IntervalTier"\n        name = "{task}"\n')
        file.write(f"        xmin = 0\n        xmax = {end}\n")
        file.write(f"        intervals: size = {len(intervals)}\n")
        for number, (start, stop, label) in enumerate(intervals, 1):
            text = label.replace('"', '""')
            file.write(f"        intervals [{number}]:\n            xmin = {start}\n")
            file.write(f'            xmax = {stop}\n            text = "{text}"\n')


def _with_gaps(spans: list[Span], end: float) -> Iterator[Span]:
    reached = 0.0
    for span in spans:
        if span[0] > reached:
            yield reached, span[0], ""
        yield span
        reached = span[1]
    if end > reached:
        yield reached, end, ""
