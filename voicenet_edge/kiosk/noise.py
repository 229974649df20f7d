"""Differential privacy for a list of counts, from OpenDP."""

import math
from collections.abc import Callable

from opendp.domains import atom_domain, vector_domain
from opendp.measurements import make_laplace
from opendp.metrics import l1_distance
from opendp.mod import enable_features


def mechanism(epsilon: float, sensitivity: int) -> Callable[[list[int]], list[int]]:
    """Discrete Laplace noise that hides a change of `sensitivity`, summed over the counts."""
    if epsilon == math.inf:
        return list
    enable_features("contrib")  # OpenDP keeps all of its mechanisms behind this flag
    space = vector_domain(atom_domain(T="i64")), l1_distance(T="i64")
    noisy: Callable[[list[int]], list[int]] = make_laplace(*space, scale=sensitivity / epsilon)
    return noisy
