"""The cells that hold X's mass, and the chance that each gives a measurement in each bin of Y."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from unsmear.arrays import Floats, weighted_quantile
from unsmear.distribution import cdf
from unsmear.methods.dispersion import dispersion
from unsmear.noise.problem import IQR_PER_SD, Problem

_FINEST_BIN = 0.25  # in error sds: finer bins of Y tell no more. Doubled over many classes.
_THIRDS = np.array([[1], [1.5], [2]]) / 3  # a narrow middle third marks a far, tight cluster
_PLACES = np.array([[0.75, 0.25], [0.25, 0.75]])
_SMUDGE = 0.5  # in error sds
_NORMAL = np.polynomial.hermite_e.hermegauss(32)
_TINY = 1e-13  # the least chance of any bin, so that no row is impossible


@dataclass(frozen=True, eq=False)
class Grid:
    """Cells in standard units, (x - centre) / unit, where the unit is about X's std."""

    centre: float
    unit: float
    edges: Floats
    warped: Floats  # the edges on a scale that spreads out the crowded parts, standardised
    splines: int

    @cached_property
    def centres(self) -> Floats:
        return (self.edges[1:] + self.edges[:-1]) / 2

    @cached_property
    def nodes(self) -> Floats:
        """Both ends and the centres, in the units of the data."""
        return np.asarray(
            self.centre + self.unit * np.r_[self.edges[0], self.centres, self.edges[-1]]
        )

    def density(self, masses: Floats) -> Floats:
        """Cell masses as heights at `nodes`."""
        heights = masses / (np.diff(self.edges) * self.unit)
        return np.concatenate([heights[..., :1], heights, heights[..., -1:]], axis=-1)


def make_grid(problem: Problem) -> Grid:
    """Cells half-way between even and warped, so that neither the bulk nor long tails starve."""
    sd = problem.scale * math.sqrt(problem.law.variance)
    guide = _precise_rows(problem, sd)
    y, share = problem.y[guide], problem.share[guide] / problem.share[guide].sum()
    centre = float(y[0] + share @ (y - y[0]))
    variance, error = share @ (y - centre) ** 2, share @ sd[guide] ** 2
    unit = math.sqrt(max(variance - error, 0.05 * variance))

    y, every, sd = (y - centre) / unit, (problem.y - centre) / unit, sd / unit
    pad = 0.3 + 5 / math.sqrt(problem.n) + problem.step / unit / 2
    low = min(y[0], np.min(every + 2.5 * sd)) - pad
    high = max(y[-1], np.max(every - 2.5 * sd)) + pad
    ends = (np.array(problem.support) - centre) / unit
    low, high = max(min(low, ends[1] - 1), ends[0]), min(max(high, ends[0] + 1), ends[1])

    before, anchors, after = weighted_quantile(y, share, (np.arange(9) + _THIRDS) / 9)
    finest = max(math.sqrt(error) / unit, problem.step / unit, 1e-6)
    widths = np.maximum(np.minimum(np.gradient(anchors), 12 * (after - before)), finest)

    def warp(x: Floats) -> Floats:
        return np.asarray(np.arcsinh((x[:, None] - anchors) / widths).mean(axis=1))

    reach = np.sinh(np.linspace(-1, 1, 101)[:, None] * np.arcsinh((high - low) / widths))
    table = np.union1d(np.clip(anchors + widths * reach, low, high), np.linspace(low, high, 200))
    bent = warp(table)
    blend = (table - low) / (high - low) + (bent - bent[0]) / (bent[-1] - bent[0])
    splines = int(np.clip(36 * (problem.n / 5000) ** 0.2, 30, 100))
    edges = np.interp(np.linspace(0, 2, 45 + 5 * splines // 2), blend, table)
    typical = warp(weighted_quantile(y, share, (np.arange(200) + 0.5) / 200))
    warped = (warp(edges) - typical.mean()) / max(typical.std(), 0.1)
    return Grid(centre, unit, edges, warped, splines)


def _precise_rows(problem: Problem, sd: Floats) -> np.ndarray:
    """Rows whose error does not swamp the spread of the most precise quarter."""
    order = np.argsort(sd, kind="stable")
    quartile = weighted_quantile(sd[order], problem.share[order], 0.25) * (1 + 1e-9)
    best = sd <= quartile
    spread = np.ptp(weighted_quantile(problem.y[best], problem.share[best], [0.25, 0.75]))
    guide = sd <= np.maximum(quartile, spread / IQR_PER_SD)
    enough = len(np.unique(problem.y[guide])) >= 10
    return guide if enough else np.ones(len(sd), dtype=bool)


class Counts(NamedTuple):
    """The occupied bins of Y, over all classes of error."""

    chances: Floats  # (bins, cells)
    counts: Floats  # summing to the effective number of rows
    variances: Floats  # of the counts; they differ from the counts under sampling weights
    totals: Floats  # the count of each bin's whole class

    def dispersion(self, masses: Floats) -> float:
        expected = self.totals * (self.chances @ masses)
        return dispersion(self.counts, expected, self.variances / self.counts)

    def __truediv__(self, factor: float) -> "Counts":
        return Counts(self.chances, *(column / factor for column in self[1:]))


def count(problem: Problem, grid: Grid, *, smudged: bool = False) -> Counts:
    """Bin the rows. Ties off any lattice would fill the bins unevenly, unless `smudged`.

    Smudging spreads each such point by a normal law, and adds that law to its error.
    """
    ends = problem.bins if problem.rounded is None else problem.rounded
    ends = np.array([problem.y, problem.y]) if ends is None else ends
    ends = (ends - grid.centre) / grid.unit
    classes, found = problem.classes, []
    finest = _FINEST_BIN * (1 + (len(classes.scale) > 2))
    for index, scale in enumerate(classes.scale / grid.unit):
        own, sd = classes.of_point == index, scale * math.sqrt(problem.law.variance)
        smudge = _SMUDGE * sd * (smudged and (problem.pooled or np.array_equal(*ends[:, own])))
        edges = _bin_edges(grid.edges, ends[:, own], sd * finest)
        shares = np.array([problem.share[own], problem.share2[own]])
        if smudge:
            share, share2 = _smudged(
                edges, (problem.y[own] - grid.centre) / grid.unit, shares, smudge
            )
        else:
            # Each point counts half at each of two places, which splits one that straddles an edge.
            bins = np.searchsorted(edges[1:-1], _PLACES @ ends[:, own]).ravel()
            share, share2 = (np.bincount(bins, np.tile(s, 2) / 2, len(edges) - 1) for s in shares)
        used = np.flatnonzero(share)
        needed, place = np.unique([used, used + 1], return_inverse=True)
        below = _below(problem, scale, smudge, edges[needed], grid.edges)[place.reshape(2, -1)]
        chances = np.maximum(below[1] - below[0], _TINY)
        counts, variances = share[used] * problem.n, share2[used] * problem.n**2
        found.append((chances, counts, variances, np.full(len(used), counts.sum())))
    return Counts(*(np.concatenate(column) for column in zip(*found, strict=True)))


def _smudged(edges: Floats, y: Floats, columns: Floats, sd: float) -> Floats:
    """The total of each of the points' columns in each bin. Mere traces of a row are dropped."""
    totals = np.diff([columns @ ndtr((edge - y) / sd) for edge in edges], axis=0).T
    return np.asarray(totals * (totals > 1e-3 * columns.min(axis=1)[:, None]).all(axis=0))


def _bin_edges(cells: Floats, ends: Floats, finest: float) -> Floats:
    """The cells' edges, thinned or extended to suit the error. None cuts a point's interval."""
    low, high = ends
    finest = max(finest, 1e-9)
    outer = cells[[0, -1], None] + np.outer([-1, 1], finest * np.sinh(np.arange(1, 160) / 12) * 12)
    last = max(finest, cells[1] - cells[0], cells[-1] - cells[-2])
    edges = np.unique(np.r_[cells, outer.ravel(), low[0] - last, high[-1] + last])
    edges = edges[np.r_[True, np.diff(np.floor(edges[:-1] / finest)) > 0, True]]
    point = np.minimum(np.searchsorted(high, edges), len(high) - 1)
    nearer = np.where(edges - low[point] < high[point] - edges, low[point], high[point])
    edges = np.unique(np.where((edges > low[point]) & (edges < high[point]), nearer, edges))
    # The ends of neighbouring intervals can differ by a rounding error.
    return np.asarray(edges[np.r_[True, np.diff(edges) > 1e-3 * np.median(high - low)]])


def _below(problem: Problem, scale: float, smudge: float, at: Floats, cells: Floats) -> Floats:
    """P(Y <= at), for X even within each cell: differences of the integral of the error's cdf."""
    gaps = np.subtract.outer(at, cells)
    if scale == 0:
        return np.asarray(-np.diff(np.maximum(gaps, 0), axis=1) / np.diff(cells))
    sd = scale * math.sqrt(problem.law.variance)
    reach = math.asinh(1.01 * np.abs(gaps).max() / sd)
    nodes = sd * np.sinh(np.linspace(-reach, reach, 1001))
    z, weights = _NORMAL if smudge else (np.zeros(1), np.ones(1))
    heights = problem.cdf(nodes[:, None] - smudge * z, scale) @ (weights / weights.sum())
    return np.asarray(-np.diff(cdf(nodes, heights, gaps), axis=1) / np.diff(cells))
