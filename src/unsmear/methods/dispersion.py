"""Scatter about a fit that neither chance nor any density explains.

Ties off a lattice and a slightly wrong error law leave it, once n is large. A method that took
it for signal would amplify it into a wild curve.
"""

import math

import numpy as np

from unsmear.arrays import Floats

_FULL = 10  # rows that a bin must expect, for its count to be about normal
_CAPPED_MEAN = 0.831  # of a chi-square with one degree of freedom, capped at its 90th percentile


def dispersion(counts: Floats, expected: Floats, weight: Floats | float = 1.0) -> float:
    """Pearson's chi-square per bin if that is clearly above 1, else 1. `weight` is a row's.

    The largest tenth of the terms are capped, so that one unresolved feature does not count.
    """
    full = expected > _FULL * weight
    if full.sum() < 10:
        return 1.0
    terms = (counts - expected)[full] ** 2 / (expected * weight)[full]
    mean = float(np.minimum(terms, np.quantile(terms, 0.9)).mean()) / _CAPPED_MEAN
    return mean if mean > 1 + 5 * math.sqrt(2 / len(terms)) else 1.0
