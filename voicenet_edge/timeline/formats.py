"""A timeline in the formats of other tools."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, TextIO

from voicenet_edge.labels import HEADS
from voicenet_edge.results import Event, label_of

if TYPE_CHECKING:
    from voicenet_edge.timeline.timeline import Timeline

Span = tuple[float, float, str]


def write_rttm(timeline: Timeline, file: TextIO) -> None:
    name = RttmNames()[timeline.speaking_time.source]
    file.writelines(rttm_line(event, name) for event in timeline)


def write_audacity(timeline: Timeline, file: TextIO) -> None:
    file.writelines(map(audacity_line, timeline))


def write_textgrid(timeline: Timeline, file: TextIO) -> None:
    file.writelines(textgrid(list(timeline), timeline.speaking_time.duration))


class RttmNames(dict[str | None, str]):
    """Each source's stem, without the spaces that RTTM forbids, and numbered if it is taken."""

    def __init__(self) -> None:
        self._uses: dict[str, int] = defaultdict(int)

    def __missing__(self, source: str | None) -> str:
        stem = re.sub(
            r"[^\w.-]", "_", PurePath(source if source not in (None, "-") else "audio").stem
        )
        self._uses[stem] += 1
        self[source] = stem if self._uses[stem] == 1 else f"{stem}~{self._uses[stem]}"
        return self[source]


def rttm_line(event: Event, name: str) -> str:
    """The gender stands in the speaker's field."""
    fields = f"{event.start:.3f} {event.duration:.3f} <NA> <NA> {label_of(event.gender)}"
    return f"SPEAKER {name} {event.channel or 1} {fields} <NA> <NA>\n"


def audacity_line(event: Event) -> str:
    age = (event.age.label, event.age.in_words) if event.age else ()
    channel = f"channel {event.channel}" if event.channel else None
    text = ", ".join(filter(None, (label_of(event.gender), *age, channel)))
    return f"{event.start:.6f}\t{event.end:.6f}\t{text}\n"


def textgrid(events: Sequence[Event], duration: float) -> Iterator[str]:
    """Praat's long text form. A tier cannot overlap itself, so a further channel has its own."""
    tiers: dict[str, list[Span]] = {head: [] for head in HEADS}
    first = min((event.channel or 1 for event in events), default=1)
    for event in events:
        texts = {head: label_of(getattr(event, head)) for head in HEADS}
        if event.age and event.age.in_words:
            texts["years"] = event.age.in_words
        for name, text in texts.items():
            tier = name if (event.channel or 1) == first else f"{name} {event.channel}"
            tiers.setdefault(tier, []).append((event.start, event.end, text))
    end = max(duration, 0.001)  # Praat refuses a grid of no length
    yield 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n'
    yield f"xmin = 0\nxmax = {end}\ntiers? <exists>\nsize = {len(tiers)}\nitem []:\n"
    for index, (name, spans) in enumerate(tiers.items(), 1):
        intervals = list(_with_gaps(spans, end))
        yield f'    item [{index}]:\n        class = "IntervalTier"\n        name = "{name}"\n'
        yield f"        xmin = 0\n        xmax = {end}\n"
        yield f"        intervals: size = {len(intervals)}\n"
        for number, (start, stop, label) in enumerate(intervals, 1):
            text = label.replace('"', '""')
            yield f"        intervals [{number}]:\n            xmin = {start}\n"
            yield f'            xmax = {stop}\n            text = "{text}"\n'


def _with_gaps(spans: list[Span], end: float) -> Iterator[Span]:
    reached = 0.0
    for span in spans:
        if span[0] > reached:
            yield reached, span[0], ""
        yield span
        reached = span[1]
    if end > reached:
        yield reached, end, ""
