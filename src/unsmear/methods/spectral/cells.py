"""The cells on which the recommended form works, and the convolution between them."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from unsmear.arrays import Floats, Indices, weighted_quantile
from unsmear.noise.problem import IQR_PER_SD, Problem

_FEWEST, _MOST_EVEN, _WARPED = 96, 200, 128


@dataclass(frozen=True, eq=False, repr=False)
class Cells:
    """Cells for X, cells for Y, and the cell of each point.

    Distances are measured along a warped axis, in units of Y's spread there. Unless heavy tails
    or far clusters would starve the bulk of cells, that axis is x itself.
    """

    x_edges: Floats
    y_edges: Floats
    x_at: Floats  # the cells' centres on the warped axis
    y_at: Floats
    y_widths: Floats
    of_point: Indices  # (2, points): of each half, counting through the classes in turn
    signal: float  # X's spread over Y's
    reach: tuple[float, float]

    @classmethod
    def of(cls, problem: Problem) -> Self:
        guide = precise_rows(problem.within(*problem.fence))
        spread = guide.spread
        margin = max(spread, problem.step)
        low, high = problem.fence[0] - margin, problem.fence[1] + margin
        growth = min(max(problem.n / 20_000, 1) ** 0.15, 2)
        knots, widths = local_spreads(guide)

        if high - low <= 0.1 * spread * _MOST_EVEN and widths.min() >= 0.1 * spread:
            count = max(math.ceil((high - low) / (0.1 * spread) * growth), _FEWEST)
            axis = np.array([low, high])
            warped = (axis - low) / spread
        else:
            count = round(_WARPED * growth)
            first, last = np.arcsinh((np.array([[low], [high]]) - knots) / widths)
            axis = np.unique(knots + widths * np.sinh(np.linspace(first, last, 200)))
            warped = np.arcsinh((axis[:, None] - knots) / widths).mean(axis=1)
            at = np.interp(guide.y, axis, warped)
            warped /= math.sqrt(guide.share @ (at - guide.share @ at) ** 2)

        def cut(*ends: float) -> Floats:
            first, last = np.interp(ends, axis, warped)
            return np.asarray(np.interp(np.linspace(first, last, count + 1), warped, axis))

        x_edges = cut(max(low, problem.support[0]), min(high, problem.support[1]))
        y_edges, y = cut(low, high), problem.y
        if problem.rounded is not None:
            y = problem.rounded.mean(axis=0)
            # Means of fewer repeats lie on a coarser lattice, and have the last word.
            for index in range(len(problem.classes.scale)):
                y_edges = _snapped(y_edges, problem.rounded[:, problem.classes.of_point == index])
        x_at, y_at = np.interp(x_edges, axis, warped), np.interp(y_edges, axis, warped)
        # A value midway between two heaps lies on an edge, and belongs half to each cell.
        halves = y + 1e-3 * problem.step * np.array([[-1], [1]])
        of_point = np.searchsorted(y_edges[1:-1], halves, side="right")
        return cls(
            x_edges,
            y_edges,
            middles(x_at),
            middles(y_at),
            np.diff(y_at),
            of_point + problem.classes.of_point * (len(y_edges) - 1),
            math.sqrt(max(1 - (guide.error_sd / spread) ** 2, 0.05)),
            problem.fence,
        )

    def totals(self, values: Floats, problem: Problem) -> Floats:
        """Sum a value per point over each Y cell, leaving out stray rows: (classes, Y cells)."""
        inside = (problem.y >= self.reach[0]) & (problem.y <= self.reach[1])
        shape = len(problem.classes.scale), len(self.y_at)
        halves = np.tile(values * inside / 2, 2)
        totals = np.bincount(self.of_point.ravel(), halves, math.prod(shape))
        return np.asarray(totals, dtype=float).reshape(shape)

    def convolution(self, problem: Problem, shift: float = 0.0) -> Floats:
        """P(Y in a cell | X in a cell), by class: (classes, Y cells, X cells).

        `shift` is added to an error of scale 1.
        """
        gaps = self.y_edges[:, None] - middles(self.x_edges)
        cdfs = [problem.cdf(gaps - shift * scale, scale) for scale in problem.classes.scale]
        return np.diff(cdfs, axis=1)


def middles(edges: Floats) -> Floats:
    return (edges[1:] + edges[:-1]) / 2


def local_spreads(problem: Problem) -> tuple[Floats, Floats]:
    """Nine quantiles of Y, and the finest scale worth resolving about each."""
    knots = problem.quantile((np.arange(9) + 0.5) / 9)
    finest = max(problem.error_sd, problem.step, 1e-3 * problem.spread)
    return knots, np.maximum(np.gradient(knots), finest)


def precise_rows(problem: Problem) -> Problem:
    """The rows whose error is no larger than the spread of the most precise quarter."""
    if len(problem.classes.scale) == 1:
        return problem
    order = np.argsort(problem.scale)
    quartile = float(weighted_quantile(problem.scale[order], problem.share[order], 0.25))
    best = problem.scale <= quartile
    quartiles = weighted_quantile(problem.y[best], problem.share[best], [0.25, 0.75])
    limit = np.ptp(quartiles) / IQR_PER_SD / math.sqrt(problem.law.variance)
    keep = problem.scale <= max(quartile, limit)
    if problem.n * problem.share[keep].sum() < 10 or np.ptp(problem.y[keep]) == 0:
        return problem
    return problem.select(keep)


def _snapped(edges: Floats, intervals: Floats) -> Floats:
    """Move each edge that would cut a rounded value's interval to that interval's nearer end."""
    wide = intervals[:, intervals[1] > intervals[0]]
    if not wide.size:
        return edges
    low, high = wide[:, np.argsort(wide[0])]
    cut = np.maximum(np.searchsorted(low, edges) - 1, 0)
    low, high = low[cut], high[cut]
    nearer = np.where(edges - low < high - edges, low, high)
    moved = np.unique(np.where((low < edges) & (edges < high), nearer, edges))
    # Neighbouring intervals share an end only up to rounding error.
    return np.asarray(moved[np.diff(moved, prepend=-np.inf) > 1e-3 * np.diff(edges).min()])
