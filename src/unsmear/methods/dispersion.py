"""Scatter about a fit that neither chance nor any density explains.

Ties off a lattice and a slightly wrong error law leave it, once n is large. A method that took
it for signal would amplify it into a wild curve.
"""

import math

import numpy as np

from unsmear.arrays import Floats

_FULL = 10  # rows that a bin must expect, for its count to be about normal


def dispersion(counts: Floats, expected: Floats, weight: Floats | float = 1.0) -> float:
    """Pearson's chi-square per bin if that is clearly above 1, else 1. `weight` is a row's."""
    full = expected > _FULL * weight
    bins = np.count_nonzero(full)
    pearson = float(np.sum((counts - expected)[full] ** 2 / (expected * weight)[full]))
    return pearson / bins if bins and pearson > bins + 5 * math.sqrt(2 * bins) else 1.0
