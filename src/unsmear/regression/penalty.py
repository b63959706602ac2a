"""Choosing the penalty on a spline, by averaging over many in proportion to their evidence.

Each penalty is a normal prior on the spline's coefficients: a Matern process of some length and
height. The other coefficients are free, so the heaviest penalty leaves a straight line.
"""

from functools import cache

import numpy as np

from unsmear.arrays import Floats
from unsmear.theory.smoothness import matern

SPLINES = 32
_LENGTHS = (24, 12, 6, 3)  # in knots
_HEIGHTS = np.geomspace(0.003, 12, 25)  # in standard deviations of the outcome, or in log odds


@cache
def _roots() -> Floats:
    """A square root of each length's covariance: (lengths, splines, splines)."""
    gaps = np.abs(np.subtract.outer(range(SPLINES), range(SPLINES)))
    return np.asarray(np.linalg.cholesky(matern(gaps, _LENGTHS)), float)


class Penalised:
    """The fit to a quadratic log likelihood. The last `splines` coefficients are penalised."""

    def __init__(self, information: Floats, target: Floats, splines: int) -> None:
        free = len(target) - splines
        self.information = information
        self.base = np.pad(np.linalg.inv(information[:free, :free]), (0, splines))
        self.coefficients = self.base @ target
        self.splines = splines
        if not splines:
            return
        # Directions that the free terms cannot mimic, and that the data inform independently.
        directions = (np.eye(len(target)) - self.base @ information)[:, free:] @ _roots()
        strengths, turns = np.linalg.eigh(directions.mT @ information @ directions)
        self.directions = directions @ turns
        gain = _HEIGHTS[:, None] ** 2 * np.maximum(strengths, 0)[:, None]
        self.variances = _HEIGHTS[:, None] ** 2 / (1 + gain)  # (lengths, heights, directions)
        pulls = (target @ self.directions)[:, None]
        evidence = np.sum(self.variances * pulls**2 - np.log1p(gain), axis=2) / 2
        self.chances = np.exp(evidence - evidence.max()).ravel()
        self.chances /= self.chances.sum()
        fits = ((self.variances * pulls) @ self.directions.mT).reshape(len(self.chances), -1)
        self.departures = fits - self.chances @ fits
        self.coefficients += self.chances @ fits

    def uncertainty(self, scatter: Floats) -> tuple[Floats, Floats]:
        """How the coefficients respond to the score; their covariance if it has this scatter.

        The covariance also holds the bias that the penalty expects, and the doubt about it.
        """
        if not self.splines:
            return self.base, self.base @ scatter @ self.base
        directions = self.directions[:, None]
        each = self.base + (directions * self.variances[:, :, None]) @ directions.mT
        each = each.reshape(-1, *self.base.shape)
        within = np.tensordot(self.chances, each + each @ (scatter - self.information) @ each, 1)
        between = self.departures.T * self.chances @ self.departures
        return np.tensordot(self.chances, each, 1), within + between
