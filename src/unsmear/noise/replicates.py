"""An error learnt from repeated measurements."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincinv, gammaln, ndtr

from unsmear.arrays import Floats
from unsmear.errors import InputError
from unsmear.noise import rounding
from unsmear.noise.known import Normal
from unsmear.noise.law import Law, Noise, Resolved
from unsmear.noise.numeric import Numeric, Table
from unsmear.sketch import Sketch

_FEWEST = 3
# Repeats that were rounded to the same value stand for an sd of this many steps. By the
# Euler-Maclaurin formula, the mean sd is then that of unrounded readings of the same variance.
_TIED_SD = 1 / (6 * math.sqrt(2))
_SHAPES = np.geomspace(0.4, 200, 200)


@dataclass(frozen=True)
class Replicates(Noise):
    """`y` is (n, k): repeated measurements of each X, with NaN for a missing repeat.

    The error is taken to be symmetric. Its size and the weight of its tails are learnt from the
    spread within rows: it is normal, with a variance that varies over rows by a gamma law.
    That family holds the normal and the mean of two Laplace errors exactly.
    """

    def __str__(self) -> str:
        return "error learnt from repeats"

    def resolve(self, sketch: Sketch) -> Resolved:
        cells = sketch.cells
        if cells.repeats is None or cells.variance is None:
            raise InputError(
                "us.Replicates() needs two or more columns of repeats, and `y` has one. "
                "Pass an (n, k) table, with NaN for missing repeats."
            )
        repeated = cells.repeats > 1
        counts = cells.counts[repeated]
        if counts.sum() < _FEWEST:
            raise InputError(
                f"Only {counts.sum():.0f} rows were measured more than once, and it takes "
                f"{_FEWEST} to learn the error. If you know its sd, give that instead."
            )
        freedom, variance = cells.repeats[repeated] - 1, cells.variance[repeated]
        share = cells.weights[repeated] * freedom
        share /= share.sum()
        pooled = share @ variance
        if pooled <= (1e-14 * np.abs(cells.y).max()) ** 2:
            raise InputError(
                "The repeats agree exactly in every row, so they show no error. "
                "Check that the columns differ; for exact data use us.NoNoise()."
            )
        ends, heaping = rounding.intervals(sketch)
        widths = 0.0 if ends is None or heaping else np.ptp(ends, axis=0)[repeated]
        steps = widths * (freedom + 1)  # of single readings
        # Unbiased estimates of each row's variance and sd, in units of the pooled ones.
        sds = np.maximum(np.sqrt(variance), _TIED_SD * steps) / _mean_root(freedom / 2)
        samples = np.array([variance / pooled, sds / math.sqrt(pooled)])
        moments = samples @ share
        centred = samples - moments[:, None]
        values, vectors = np.linalg.eigh((centred * share**2 / counts) @ centred.T)
        moves = (vectors * np.sqrt(np.maximum(values, 0))).T
        # Step towards heavier tails: the other way the family ends, at the normal.
        moves *= np.where(moves @ [moments[1] / 2, -1] < 0, -1, 1)[:, None]
        doubts = tuple(_law(*(moments + move)) for move in moves)
        # Sheppard's correction: the intervals of the means already hold this much of the error.
        pooled = max(pooled - float(np.sum(share * steps * widths)) / 12, pooled / 2)
        return Resolved(_law(*moments), np.sqrt(pooled / cells.repeats), doubts)


def _mean_root(shape: Floats) -> Floats:
    """E sqrt(V), for V gamma with this shape and mean 1."""
    return np.asarray(np.exp(gammaln(shape + 0.5) - gammaln(shape)) / np.sqrt(shape))


def _law(variance: float, mean_sd: float) -> Law:
    """The member of the family whose rows' variances and sds have these means."""
    sd = math.sqrt(max(variance, 0.05))
    shape = np.interp(mean_sd / sd, _mean_root(_SHAPES), _SHAPES)
    if shape >= _SHAPES[-1]:
        return Normal(sd=sd)
    logits = np.linspace(-9, 12, 43)
    levels = 1 / (1 + np.exp(-logits))
    weights = levels * (1 - levels) / (levels @ (1 - levels))
    variances = gammaincinv(shape, levels)
    u = sd * np.sinh(np.linspace(-4, 4, 1601))
    cdf = ndtr(u[:, None] / (sd * np.sqrt(variances / (weights @ variances)))) @ weights
    return Numeric(Table(u, cdf), 0.0, sd**2, floor=1e-4)
