"""Telling far values of X from the far errors of a heavy-tailed law."""

import math

import numpy as np
from numpy.typing import NDArray

from unsmear.noise.problem import Problem

Mask = NDArray[np.bool_]
_HEAVY = 1e-4  # the chance of an error beyond ten sds


def plausible_range(problem: Problem) -> tuple[float, float] | None:
    """Limits for X, if the error is heavy-tailed and alone explains the rows beyond them.

    On each side they are twice as far out as the last row with a surplus of rows beyond it.
    """
    law, sd = problem.law, problem.error_sd
    below, above = law.cdf(np.array([-10, 10]) * math.sqrt(law.variance))
    if not sd or below + 1 - above < _HEAVY:
        return None
    centre, inner = float(problem.quantile(0.5)), problem.quantile([0.1, 0.9])
    gaps, classes = problem.y - centre, problem.classes
    by_error = classes.share @ [problem.cdf(gaps, scale) for scale in classes.scale]
    total = np.cumsum(problem.share)
    tail = np.where(gaps < 0, total, 1 - total + problem.share) * problem.n
    expected = np.where(gaps < 0, by_error, 1 - by_error) * problem.n
    surplus = (tail > 1.25 * expected + 4 * np.sqrt(np.abs(expected)) + 2) | (expected < 1e-3)
    reach = np.r_[gaps[surplus], inner - centre]
    low, high = centre + 2 * reach.min() - sd, centre + 2 * reach.max() + sd
    return None if low < problem.y[0] and high > problem.y[-1] else (low, high)


def strays(problem: Problem, reach: tuple[float, float]) -> tuple[Mask, Mask]:
    """The points below and above `reach`, less those that their error alone may have put there."""
    sd = problem.scale * math.sqrt(problem.law.variance)
    slack = np.where(sd > 3 * problem.spread, 5 * sd, 0)
    low, high = plausible_range(problem) or (-math.inf, math.inf)
    y, plausible = problem.y, (problem.y >= low) & (problem.y <= high)
    return plausible & (y < reach[0] - slack), plausible & (y > reach[1] + slack)
