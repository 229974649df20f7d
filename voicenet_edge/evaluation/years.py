"""How near the estimates in years come to the true ages."""

from collections.abc import Sequence

import numpy as np

from voicenet_edge.evaluation.metrics import correlation, number
from voicenet_edge.labels import AgeRange
from voicenet_edge.results import AgeEstimate

_WIDEST_YEARS = 10  # an age that is known less well than a decade says too little


def year_figures(
    pairs: Sequence[tuple[AgeRange, AgeEstimate | None]],
) -> dict[str, float | None] | None:
    """Over the clips that got years. A true age that is a range counts as its middle year."""
    rows = [
        (age.middle - 0.5, estimate.years, estimate.low, estimate.high)
        for age, estimate in pairs
        if estimate and estimate.years is not None and age.high - age.low <= _WIDEST_YEARS
    ]
    if not rows:
        return None
    truth, years, low, high = np.array(rows, float).T
    return {
        "clips": len(rows),
        "error": number(np.abs(years - truth).mean()),
        "error_of_median": number(np.abs(np.median(truth) - truth).mean()),
        "correlation": number(correlation(list(zip(truth, years, strict=True)))),
        "interval_coverage": number(np.mean((low <= truth) & (truth <= high))),
        "interval_width": number((high - low).mean()),
    }
