"""A timeline in the formats of other tools."""

import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import TextIO

from voicenet_edge.labels import HEADS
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
        age = (event.age.label, event.age.in_words) if event.age else ()
        text = ", ".join(filter(None, (label_of(event.gender), *age)))
        file.write(f"{event.start:.6f}\t{event.end:.6f}\t{text}\n")


def write_textgrid(timeline: Timeline, file: TextIO) -> None:
    """Praat's long text form. It counts the intervals first, so their times and labels are held."""
    tiers: dict[str, list[Span]] = {head: [] for head in HEADS}
    for event in timeline:
        for head in HEADS:
            tiers[head].append((event.start, event.end, label_of(getattr(event, head))))
        if event.age and event.age.in_words:
            tiers.setdefault("years", []).append((event.start, event.end, event.age.in_words))
    end = max(timeline.speaking_time.duration, 0.001)  # Praat refuses a grid of no length
    file.write('File type = "ooTextFile"\nObject class = "TextGrid"\n\n')
    file.write(f"xmin = 0\nxmax = {end}\ntiers? <exists>\nsize = {len(tiers)}\nitem []:\n")
    for tier, (head, spans) in enumerate(tiers.items(), 1):
        intervals = list(_with_gaps(spans, end))
        file.write(f'    item [{tier}]:\n        class = "IntervalTier"\n        name = "{head}"\n')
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
