"""How fine and how long a grid the error, the rounding and memory allow."""

import math
from collections.abc import Callable

import numpy as np

from unsmear.errors import InputError
from unsmear.methods.fourier.inverse import usable_up_to
from unsmear.noise.problem import Problem

MOST_CELLS = 2**13
TAIL_CELLS = 2**10  # the grid grows no longer than this for the sake of the outer 5% of rows


def core_length(problem: Problem) -> float:
    """The length of the central 95% of Y, which the grid must span."""
    return float(np.ptp(np.clip(problem.quantile([0.025, 0.975]), *problem.fence)))


def affordable(problem: Problem) -> float:
    """The highest frequency whose grid fits in memory."""
    return math.pi * MOST_CELLS / (core_length(problem) or problem.spread)


def rounding_limit(problem: Problem) -> float:
    """Above this frequency, rounding would pass for peaks."""
    return math.pi / problem.step if problem.step else math.inf


def require_feasible(
    problem: Problem, top: float, setting: Callable[[float], str], *, divides: bool = True
) -> None:
    """Refuse a highest frequency that is out of reach. `setting` words the one for a frequency."""
    if top * problem.spread < 1e-6:
        raise InputError(
            f"{setting(top)} would smooth over a million times the spread of the data. "
            f"Check the units, or try {setting(2 / problem.spread)}."
        )
    most = affordable(problem)
    usable = min(top, most)
    if divides and not problem.law.floor:
        usable = usable_up_to(problem, usable)
    if usable < min(top, most):
        raise InputError(
            "The error's characteristic function vanishes within the frequencies that "
            f"{setting(top)} needs, so it cannot be divided out. The finest that works is "
            f"{setting(0.99 * usable)}. For more detail, use Ridge() or the default method."
        )
    if most < top:
        raise InputError(
            f"{setting(top)} needs a grid of more than {MOST_CELLS:,} cells across the data, which "
            f"would exhaust memory. The finest that works is {setting(0.99 * most)}."
        )


def reach(problem: Problem, cell: float) -> tuple[float, float]:
    """The stretch inside the fence, no longer than the grid can be, that holds the most rows."""
    low, high = problem.fence
    if high - low <= TAIL_CELLS * cell:
        return low, high
    length = np.clip(1.05 * core_length(problem), TAIL_CELLS * cell, MOST_CELLS * cell)
    inner = problem.within(low, high)
    last = np.searchsorted(inner.y, inner.y + length, side="right") - 1
    total = np.cumsum(inner.share)
    first = np.round(total[last] - total + inner.share, 10).argmax()
    return float(inner.y[first]), float(inner.y[last[first]])


def points_between(problem: Problem, low: float, high: float) -> slice:
    return slice(np.searchsorted(problem.y, low), np.searchsorted(problem.y, high, side="right"))
