"""Cubic B-splines on even knots. scipy's are more general, and slow to import."""

import numpy as np

from unsmear.arrays import Floats


def basis(x: Floats, low: float, high: float, count: int) -> Floats:
    """The `count` splines that span [low, high], at `x`: (len(x), count). Flat outside."""
    knots = np.clip((x - low) / (high - low), 0, 1) * (count - 3)
    distance = np.abs(knots[:, None] + 1 - np.arange(count))
    outer, inner = np.maximum(2 - distance, 0), np.maximum(1 - distance, 0)
    return np.asarray((outer * outer * outer - 4 * inner * inner * inner) / 6)
