"""Division by the error's characteristic function, and how far it can be taken."""

import math
from typing import NamedTuple

import numpy as np

from unsmear.arrays import Complexes, Floats
from unsmear.methods.fourier.grid import Grid
from unsmear.noise.problem import Problem

_UNDERFLOW = 1e-280


class Inverse(NamedTuple):
    """What undoes the error at each frequency. It is zero where the cf is unusable."""

    factor: Complexes  # (classes, frequencies); multiplies each class's empirical transform
    weight: Floats  # (classes, frequencies); how much a row of the class counts, 1 on average
    strength: Floats  # |cf|^2; for unequal errors, that of the one error with the same variance


def invert(problem: Problem, t: Floats) -> Inverse:
    """Precise rows count for more (Delaigle and Meister, 2008), unless X depends on precision."""
    cf = problem.cf(t)
    power = np.abs(cf) ** 2
    if problem.dependent:
        divisor = power
        strength = 1 / (problem.classes.share @ (1 / np.maximum(power, _UNDERFLOW)))
    else:
        divisor = strength = problem.classes.share @ power
    # An estimated cf is only noise below its floor (Neumann, 1997).
    usable = (divisor > max(problem.law.floor**2, _UNDERFLOW)).reshape(-1, len(t)).all(axis=0)
    reciprocal = usable / np.maximum(divisor, _UNDERFLOW)
    return Inverse(np.conj(cf) * reciprocal + 0j, power * reciprocal, strength * usable)


def empirical(problem: Problem, grid: Grid, weights: Floats, points: slice) -> Complexes:
    """The spectrum of each class's weights: (classes, frequencies)."""
    classes = problem.classes
    return grid.transform(
        problem.y[points], weights[points], classes.of_point[points], len(classes.share)
    )


def usable_up_to(problem: Problem, top: float, least: float = 1e-12) -> float:
    """The frequency just short of where the cf first vanishes; `top` if it does not by then."""
    if problem.error_sd == 0:
        return top
    largest = math.sqrt(problem.law.variance) * problem.scale.max()
    t = np.geomspace(min(top, 1 / largest) / 8, 1.02 * top, 1024)
    strength = invert(problem, t).strength
    before, here, after = strength[:-2], strength[1:-1], strength[2:]
    # A zero between two nodes shows as a dip far sharper than the nodes' spacing.
    dips = (here <= np.minimum(before, after)) & (4 * here < np.maximum(before, after))
    lost = np.flatnonzero(dips | (here < least**2))
    return min(top, float(t[lost[0]])) if lost.size else top
