"""A timeline: a lane for each label, with its speaking time."""

from collections import defaultdict
from datetime import timedelta
from pathlib import Path

from matplotlib.figure import Figure

from voicenet_edge.report.pictures import add_title
from voicenet_edge.results import UNSURE, Event, label_of
from voicenet_edge.timeline import SpeakingTime


class Lanes:
    """Holds two numbers for each turn in each lane."""

    def __init__(self) -> None:
        self._bars: dict[tuple[str, str], list[tuple[float, float]]] = defaultdict(list)

    def add(self, event: Event) -> None:
        for head in ("gender", "age"):
            self._bars[head, label_of(getattr(event, head))].append((event.start, event.duration))

    def draw(self, totals: SpeakingTime, path: Path) -> None:
        figure = Figure(figsize=(12, 4.5), layout="constrained")
        add_title(figure, totals.source or "")
        groups = {"gender": totals.gender, "age": totals.age}
        both = figure.subplots(2, sharex=True, height_ratios=[len(g) for g in groups.values()])
        for axes, (head, seconds) in zip(both, groups.items(), strict=True):
            for lane, label in enumerate(seconds):
                colour = "0.65" if label == UNSURE else f"C{lane}"
                axes.broken_barh(self._bars[head, label], (lane - 0.4, 0.8), color=colour, lw=0)
            names = [
                f"{name} ({s / (totals.speech_seconds or 1):.0%})" for name, s in seconds.items()
            ]
            axes.set_yticks(range(len(seconds)), names, parse_math=False)
            axes.set(ylabel=head, ylim=(len(seconds) - 0.5, -0.5), xlim=(0, totals.duration or 1))
            axes.xaxis.set_major_formatter(lambda at, _: str(timedelta(seconds=round(at))))
        figure.savefig(path, dpi=110)
