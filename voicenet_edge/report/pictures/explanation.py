"""An explanation: a map of moments and bands, with the totals of each along its sides."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure, SubFigure

from voicenet_edge.features.mel import BLOCK_SECONDS
from voicenet_edge.pipeline.explanation import Explanation, Reasons
from voicenet_edge.report.pictures import add_title

_FOR, _AGAINST = "#2166ac", "#b2182b"


def draw(explanation: Explanation, path: Path) -> None:
    figure = Figure(figsize=(11, 8), layout="constrained")
    add_title(figure, explanation.result.source or "")
    grid = figure.add_gridspec(2)
    for row, head in enumerate(("gender", "age")):
        part = figure.add_subfigure(grid[row])
        if reasons := getattr(explanation, head):
            estimate = getattr(explanation.result, head)
            said = estimate.label or f"not sure, likeliest {reasons.likeliest}"
            part.suptitle(
                f"{head}: {said} ({min(estimate.confidence, 0.99):.0%}). "
                f"Blue supports it, red speaks against it, in log-odds"
            )
            _draw_reasons(part, explanation, reasons)
    figure.savefig(path, dpi=110)


def _draw_reasons(part: SubFigure, explanation: Explanation, reasons: Reasons) -> None:
    axes = part.subplot_mosaic(
        [["moments", "features"], ["cells", "bands"]], width_ratios=(4, 1), height_ratios=(1, 2.4)
    )
    starts = np.array(explanation.moments_seconds)[:, 0]
    columns = np.round(starts / BLOCK_SECONDS).astype(int)
    cells = np.full((len(reasons.bands), columns[-1] + 1), np.nan)
    cells[:, columns] = reasons.cells
    most, rows = max(float(np.abs(reasons.cells).max()), 1e-3), np.arange(len(cells))
    extent = (0, cells.shape[1] * BLOCK_SECONDS, -0.5, len(cells) - 0.5)
    axes["cells"].imshow(
        cells, "RdBu", vmin=-most, vmax=most, origin="lower", aspect="auto", extent=extent
    )
    axes["cells"].set(xlabel="seconds (grey: no speech)", ylabel="Hz", facecolor="0.85")
    axes["cells"].set_yticks(rows, [f"{low} to {high}" for low, high in explanation.bands_hz])
    axes["moments"].bar(
        starts, reasons.moments, BLOCK_SECONDS, align="edge", color=_colours(reasons.moments)
    )
    axes["moments"].set(xlim=extent[:2], ylabel="moments")
    axes["bands"].barh(rows, reasons.bands, color=_colours(reasons.bands))
    axes["bands"].set(ylim=extent[2:], yticks=[], xlabel="whole bands")
    shares = [reasons.mfcc, reasons.encoder]
    axes["features"].barh(["MFCCs", "encoder"], shares, color=_colours(shares))


def _colours(values: list[float]) -> list[str]:
    return [_FOR if value >= 0 else _AGAINST for value in values]
