"""The true shares of the classes, from what a model with known errors said."""

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.float64]

_DRAWS, _ROUNDS = 1000, 400
_JEFFREYS = 0.5
_SELDOM = 0.25  # a recall
_LEAN = 0.3  # in log-odds: how far corpora of dev speakers push the model towards a class


def shares(
    said: Reals, units: float, confusion: Reals | None, lean: float = _LEAN
) -> tuple[Reals, Reals, Reals]:
    """The estimate for each class, and the ends of its 95% interval.

    `said` is how much was likeliest each class, and is worth `units` independent observations.
    `confusion[true, likeliest]` counts held-out speakers, whose fewness widens the interval too.
    So does `lean`, since other microphones and accents shift the errors.
    """
    rng, measured = np.random.default_rng(0), said / said.sum()
    draws = np.vstack([measured, rng.dirichlet(measured * units + _JEFFREYS, _DRAWS)])
    hidden = np.zeros_like(draws)
    if confusion is not None:
        tilts = np.exp(rng.normal(0, lean, (_DRAWS, len(said))))
        rows = [
            np.vstack([row + 1e-6, tilts * rng.dirichlet(row + _JEFFREYS, _DRAWS)])
            for row in confusion
        ]
        rates = np.stack(rows, axis=1)
        rates /= rates.sum(2, keepdims=True)
        # A class that is seldom found can hide among the others, where unmixing cannot see it.
        recalls = rates.diagonal(axis1=1, axis2=2)
        hidden = np.minimum(draws / recalls, 1) * (recalls[0] < _SELDOM)
        draws = _unmix(draws, rates)
    low = np.percentile(draws[1:], 2.5, axis=0)
    high = np.percentile(np.maximum(draws, hidden)[1:], 97.5, axis=0)
    return draws[0], np.minimum(low, draws[0]), np.maximum(high, draws[0])


def _unmix(said: Reals, rates: Reals) -> Reals:
    """Maximum likelihood by EM. Inverting the matrix could give shares under zero."""
    true = np.full_like(said, 1 / said.shape[1])
    for _ in range(_ROUNDS):
        expected = np.einsum("dt,dtl->dl", true, rates)
        true *= np.einsum("dtl,dl->dt", rates, said / (expected + 1e-12))
    return true
