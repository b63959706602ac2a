"""The deviation inequalities of Lounici and Nickl (2011). Levels are 1 - exp(-z)."""

import math
from collections.abc import Callable

import numpy as np

from unsmear.arrays import Complexes, Floats
from unsmear.theory.meyer import C_PHI, K0, PHI_L1, PSI_BAND

SHARP_CONSTANTS = (10 * math.sqrt(K0), 44 * K0)


def delta(cf: Callable[[Floats], Complexes | Floats], j: float, a: float = PSI_BAND) -> float:
    """(9): the least |cf(t)| over |t| <= a 2^j. What involves only phi needs a = 4 pi / 3."""
    low, high = 0.0, a * 2**j
    for _ in range(4):  # closing in, so that a zero between two nodes is found
        t = np.linspace(low, high, 2049)
        modulus = np.abs(cf(t))
        least = int(modulus.argmin())
        low, high = t[max(least - 1, 0)], t[min(least + 1, 2048)]
    return float(modulus[least])


def proposition1(n: float, j: float, delta: float, gmax: float, u: float = 0.0) -> float:
    """(10) without its unknown constant: the order of sup |f_n - E f_n|."""
    load = (1 + u) * 2**j * max(j, 1) / n
    return (math.sqrt(max(gmax, 1) * load) + load) / delta


def proposition2(n: float, j: float, delta: float, gmax: float, u: float = 0.0) -> float:
    """(12) without its unknown constant: the order of the largest error of a coefficient."""
    return proposition1(n, j, delta, gmax, u) / math.sqrt(2**j)


def printed_constants(a: float = PSI_BAND) -> tuple[float, float]:
    """D1 and D2 of (15). Below a = 8 pi / 3 they are too small for the proof."""
    return 10 * C_PHI * PHI_L1 * math.sqrt(a / math.pi), 44 * C_PHI * math.sqrt(a / 2) / math.pi


def proposition5(rademacher: float, n: float, z: float, bound: float, variance: float) -> float:
    """Bound on sup |mean h - E h| over functions with |h| <= `bound` and E h^2 <= `variance`.

    `rademacher` is sup |mean of sign * h|, for independent random signs.
    """
    load = (z + math.log(2)) / n
    return 6 * rademacher + 10 * math.sqrt(variance * load) + 44 * bound * load


def sigma_r(
    rademacher: float,
    n: float,
    z: float,
    j: float,
    delta: float,
    gmax: float,
    constants: tuple[float, float] = printed_constants(),
) -> float:
    """(15): the half-width of Proposition 3's band.

    With `SHARP_CONSTANTS`, `delta` need only be taken over a = 4 pi / 3.
    """
    first, second = constants
    variance = (first / (10 * delta)) ** 2 * 2**j * gmax
    return proposition5(rademacher, n, z, second / 44 * 2**j / delta, variance)


def certified_limits(
    mean: Floats, square: Floats, least: Floats, most: Floats, n: float, z: Floats, slack: float = 0
) -> tuple[Floats, Floats]:
    """Limits for E h, each pair failing with probability at most 3 exp(-z).

    `mean` and `square` average h and h^2 over n independent rows, and least <= h <= most;
    `mean` may be off by `slack`.
    Hoeffding's divergence bound limits E h^2; Bernstein's inequality then limits E h, and each
    pair of limits tightens the variance and range that the next may assume.
    """
    peak = np.maximum(most, -least) ** 2
    seen = np.clip(square / peak, 1e-300, 1 - 1e-9)
    below, above = seen, np.full_like(seen, 1 - 1e-12)
    for _ in range(50):
        q = (below + above) / 2
        far = seen * np.log(seen / q) + (1 - seen) * (np.log1p(-seen) - np.log1p(-q)) > z / n
        below, above = np.where(far, below, q), np.where(far, q, above)
    low, high = least, most
    for _ in range(3):
        variance = np.maximum(peak * above - np.maximum(0, np.maximum(low, -high)) ** 2, 0)
        jump = np.array([most - low, high - least]) * z / (3 * n)
        down, up = slack + jump + np.sqrt(jump**2 + 2 * variance * z / n)
        low, high = np.maximum(low, mean - down), np.minimum(high, mean + up)
    return low, high
