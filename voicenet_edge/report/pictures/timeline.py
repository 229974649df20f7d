"""A timeline: a lane for each label, with its speaking time."""

from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

from matplotlib.figure import Figure

from voicenet_edge.report.pictures import add_title, colour_of
from voicenet_edge.results import Event, label_of
from voicenet_edge.timeline import SpeakingTime


def draw(events: Sequence[Event], totals: SpeakingTime, path: Path) -> None:
    figure = Figure(figsize=(12, 4.5), layout="constrained")
    add_title(figure, totals.source or "")
    groups = {"gender": totals.gender, "age": totals.age}
    both = figure.subplots(2, sharex=True, height_ratios=[len(g) for g in groups.values()])
    for axes, (head, seconds) in zip(both, groups.items(), strict=True):
        for lane, label in enumerate(seconds):
            bars = [(e.start, e.duration) for e in events if label_of(getattr(e, head)) == label]
            axes.broken_barh(bars, (lane - 0.4, 0.8), color=colour_of(lane, label), lw=0)
        names = [f"{name} ({s / (totals.speech_seconds or 1):.0%})" for name, s in seconds.items()]
        axes.set_yticks(range(len(seconds)), names, parse_math=False)
        axes.set(ylabel=head, ylim=(len(seconds) - 0.5, -0.5), xlim=(0, totals.duration or 1))
        axes.xaxis.set_major_formatter(lambda at, _: str(timedelta(seconds=round(at))))
    figure.savefig(path, dpi=110)
