"""How the privacy budget is spent, and the noise that it buys, from OpenDP."""

import math
from collections.abc import Callable
from functools import cache

from opendp.domains import atom_domain, vector_domain
from opendp.measurements import make_laplace
from opendp.metrics import l1_distance
from opendp.mod import enable_features

from voicenet_edge.kiosk.zone import DAY, HOUR

GROUPS = ("gender", "age", "feedback")
# A visit adds at most one to each of these tables, so their shares of epsilon add up to 1.
# Operators read the make-up of days, and of hours mainly the total, which the genders give.
SHARES = {
    (HOUR, "gender"): 0.36,
    (HOUR, "age"): 0.05,
    (HOUR, "feedback"): 0.03,
    (DAY, "gender"): 0.30,
    (DAY, "age"): 0.15,
    (DAY, "feedback"): 0.11,
}
AGE_PARTS = 100  # a day's age groups share each visit by their probabilities, in so many parts


def parts(span: str, group: str) -> int:
    """How much one visit adds to the table."""
    return AGE_PARTS if (span, group) == (DAY, "age") else 1


@cache
def mechanism(epsilon: float, sensitivity: int = 1) -> Callable[[list[int]], list[int]]:
    """Discrete Laplace noise that hides a change of `sensitivity`, summed over the counts."""
    if epsilon == math.inf:
        return list
    enable_features("contrib")  # OpenDP keeps all of its mechanisms behind this flag
    space = vector_domain(atom_domain(T="i64")), l1_distance(T="i64")
    noisy: Callable[[list[int]], list[int]] = make_laplace(*space, scale=sensitivity / epsilon)
    return noisy


def deviation(epsilon: float, sensitivity: int = 1) -> float:
    """The standard deviation that `mechanism` gives each count."""
    ratio = math.exp(-epsilon / sensitivity)
    return math.sqrt(2 * ratio) / (1 - ratio)
