"""Empirical coefficients in Meyer's basis, with their standard errors."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from unsmear.arrays import Complexes, Floats, Indices
from unsmear.methods.fourier.estimate import FourierEstimate
from unsmear.methods.fourier.grid import Grid
from unsmear.methods.fourier.inverse import empirical, invert
from unsmear.noise.problem import Problem
from unsmear.theory.meyer import phi_transform, psi_transform


class Coefficients(NamedTuple):
    """One level's coefficients, for the density of (X - origin) / unit."""

    level: float
    k: Indices
    value: Floats
    se: Floats
    threshold: Floats | None = None


class Expansion(NamedTuple):
    """The scaling coefficients alpha, and the wavelet coefficients beta of (11), level by level."""

    alpha: Coefficients
    beta: tuple[Coefficients, ...]


class Analysis:
    """Inner products of the deconvolved data with shifted copies of a basis function."""

    def __init__(self, problem: Problem, grid: Grid, points: slice, unit: float):
        self.grid, self.unit, self.n = grid, unit, problem.n
        self.factor = invert(problem, grid.t).factor
        self.spectrum = np.sum(self.factor * empirical(problem, grid, problem.share, points), 0)
        self._squares = empirical(
            problem, replace(grid, band=2 * grid.band), problem.share2, points
        )

    def atom(self, octave: int | None) -> Complexes:
        """The transform of the wavelet this many octaves above the grid's rate; None for phi."""
        rate = self.grid.rate * 2 ** (octave or 0)
        transform = phi_transform if octave is None else psi_transform
        return np.asarray(transform(self.grid.t / rate) * math.sqrt(self.unit / rate) + 0j)

    def moments(self, atom: Complexes, per_cell: int) -> tuple[Floats, Floats]:
        """The coefficient at each node, and its standard error."""
        value = self.grid.values(self.spectrum * atom, per_cell)
        squares = np.sum(self.grid.squared(self.factor * atom) * self._squares, axis=0)
        variance = self.grid.values(squares, per_cell) - value**2 / self.n
        return value, np.sqrt(np.maximum(variance, 0))

    @classmethod
    def for_reading(cls, estimate: FourierEstimate, band: float, unit: float) -> "Analysis":
        """On a grid that reaches as far to either side of the rows as coefficients matter."""
        side = 64 / estimate.filter.rate
        grid = estimate.filter.grid(estimate.x[0] - side, estimate.x[-1] + side, 0)
        return cls(estimate.problem, replace(grid, band=band), estimate.points, unit)

    def coefficients(self, octave: int | None) -> Coefficients:
        per_cell = 2 ** (octave or 0)
        value, se = self.moments(self.atom(octave), per_cell)
        k = self.grid.first * per_cell + np.arange(len(value))
        level = math.log2(self.grid.rate * self.unit * per_cell)
        return Coefficients(level, k, value, se)
