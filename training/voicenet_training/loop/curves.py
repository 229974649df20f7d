"""Training curves, as a table and a picture."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure


def plot_curves(history: Sequence[Mapping[str, float]], folder: Path) -> None:
    with (folder / "curves.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(history[-1]), extrasaction="ignore")
        writer.writeheader()
        writer.writerows(history)
    figure = Figure(figsize=(10, 4), layout="constrained")
    for axes, kind in zip(figure.subplots(1, 2), ("loss", "dev"), strict=True):
        for name in history[-1]:
            if name.startswith(kind):
                points = [(row["step"], row[name]) for row in history if name in row]
                axes.plot(*zip(*points, strict=True), ".-", label=name)
        axes.set_xlabel("step")
        axes.legend()
    figure.savefig(folder / "curves.png")
