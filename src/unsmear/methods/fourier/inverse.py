"""Division by the error's characteristic function, and how far it can be taken."""

import math
from typing import NamedTuple

import numpy as np

from unsmear.arrays import Complexes, Floats
from unsmear.methods.fourier.grid import Grid
from unsmear.noise.problem import Problem

_UNDERFLOW = 1e-280
_ERASED = 0.02  # of the mean of |cf|^2 over the rows


class Inverse(NamedTuple):
    """What undoes the error at each frequency. It is zero where the cf is unusable."""

    factor: Complexes  # (classes, frequencies); multiplies each class's empirical transform
    weight: Floats  # (classes, frequencies); how much a row of the class counts, 1 on average
    strength: Floats  # |cf|^2; for unequal errors, that of the one error with the same variance


def invert(problem: Problem, t: Floats) -> Inverse:
    """Precise rows count for more (Delaigle and Meister, 2008), unless X depends on precision.

    Then rows count equally, except at frequencies that their own error has all but erased:
    otherwise the noisiest row would set the resolution for all.
    """
    cf, share = problem.cf(t), problem.classes.share
    power = np.abs(cf) ** 2
    mean = share @ power
    # An estimated cf is only noise below its floor (Neumann, 1997).
    usable = mean > max(problem.law.floor**2, _UNDERFLOW)
    mean = np.where(usable, mean, 1)
    if not problem.dependent:
        return Inverse(np.conj(cf) * (usable / mean) + 0j, power * (usable / mean), mean * usable)
    reciprocal = usable / np.maximum(power, _ERASED * mean)
    reciprocal /= np.where(usable, share @ (power * reciprocal), 1)
    weight = power * reciprocal
    strength = usable / np.where(usable, share @ (weight * reciprocal), 1)
    return Inverse(np.conj(cf) * reciprocal + 0j, weight, strength)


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
