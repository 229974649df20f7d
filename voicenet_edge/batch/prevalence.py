"""The true shares of the classes, from what a model with known errors said."""

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.float64]

_DRAWS, _ROUNDS = 1000, 400
_JEFFREYS = 0.5


def shares(said: Reals, units: float, confusion: Reals | None) -> tuple[Reals, Reals, Reals]:
    """The estimate for each class, and the ends of its 95% interval.

    `said` is how much was likeliest each class, and is worth `units` independent observations.
    `confusion[true, likeliest]` counts held-out speakers, whose fewness widens the interval too.
    """
    rng, measured = np.random.default_rng(0), said / said.sum()
    draws = np.vstack([measured, rng.dirichlet(measured * units + _JEFFREYS, _DRAWS)])
    if confusion is not None:
        rates = [
            np.vstack([(row + 1e-6) / (row + 1e-6).sum(), rng.dirichlet(row + _JEFFREYS, _DRAWS)])
            for row in confusion
        ]
        draws = _unmix(draws, np.stack(rates, axis=1))
    low, high = np.percentile(draws[1:], (2.5, 97.5), axis=0)
    return draws[0], np.minimum(low, draws[0]), np.maximum(high, draws[0])


def _unmix(said: Reals, rates: Reals) -> Reals:
    """Maximum likelihood by EM. Inverting the matrix could give shares under zero."""
    true = np.full_like(said, 1 / said.shape[1])
    for _ in range(_ROUNDS):
        expected = np.einsum("dt,dtl->dl", true, rates)
        true *= np.einsum("dtl,dl->dt", rates, said / (expected + 1e-12))
    return true
