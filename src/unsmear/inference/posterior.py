"""X given one row's measurement, with the fitted distribution as the prior."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from unsmear.arrays import Floats, as_floats, require_level
from unsmear.distribution import Distribution
from unsmear.errors import InputError
from unsmear.inference.table import tabulated
from unsmear.inference.units import Units
from unsmear.noise.dependence import Trend
from unsmear.noise.law import Law
from unsmear.sketch.reading import Ledger, Reading
from unsmear.sketch.rows import Rows

_BLOCK = 256
_NEAR = np.sinh(np.linspace(-2.8, 2.8, 81))  # cell edges about a row's own value, in error sds

# Takes cell edges and each cell's probability, a row for each measurement.
Statistic = Callable[[Floats, Floats], Floats]


def by_occasion(y: Any, names: tuple[Any, ...], count: int) -> Any:
    """New repeats with each under its own occasion, so that the right shifts are taken off."""
    given = list(getattr(y, "columns", [getattr(y, "name", None)]))
    values = as_floats(y, "y")
    if set(given) <= set(names):
        table = np.full((len(values), count), np.nan)
        table[:, [names.index(name) for name in given]] = values.reshape(len(values), len(given))
        return table
    if values.ndim == 2 and values.shape[1] not in (1, count):
        raise InputError(
            f"The fit removed a shift from each of {count} occasions, but `y` has "
            f"{values.shape[1]} columns. Give one for each, with NaN for a missing repeat."
        )
    return y


def measurements(
    y: Any, sd: Any, reading: Reading, scale: float | None, law: Law
) -> tuple[Floats, Floats]:
    """Each row's value on the scale of the fit and its error's scale. NaN where it is missing."""
    rows = Rows.of([y] if np.isscalar(y) else y, sd)
    if rows.sd is None and scale is None:
        raise InputError("Each row of this fit had its own sd. Pass those of these rows as `sd`.")
    points, keep = replace(reading, nan_policy="omit").points(rows, Ledger())
    kept = slice(None) if keep is None else keep
    z, scales = np.full((2, len(rows)), np.nan)
    z[kept] = points.y - law.mean
    if rows.sd is None:
        scales[kept] = scale / np.sqrt(1 if points.repeats is None else points.repeats)
    else:
        scales = rows.sd / np.sqrt(law.variance)
        z[np.isinf(scales)] = 0  # any value will do for a row that says nothing
    return z, scales


@dataclass(frozen=True, eq=False)
class Prior:
    """The distribution of X on the scale of the fit, for a row whose error has a given scale."""

    standard: Distribution
    trend: Trend | None
    law: Law
    support: tuple[float, float]

    def placement(self, scale: Floats) -> tuple[Floats, Floats]:
        """X is location + stretch * (a draw from `standard`). Both come as columns."""
        if self.trend is None:
            return np.zeros((len(scale), 1)), np.ones((len(scale), 1))
        location, stretch = self.trend.at(scale)
        return location[:, None], stretch[:, None]

    @cached_property
    def _edges(self) -> Floats:
        x = self.standard.x
        return np.asarray(x[np.unique(np.linspace(0, len(x) - 1, 300).round().astype(int))])

    def update(self, y: Floats, scale: Floats) -> tuple[Floats, Floats]:
        """Cell edges and probabilities. The cells are fine both where X is and near `y`."""
        location, stretch = self.placement(scale)
        span, sd = np.ptp(self._edges) * stretch, np.sqrt(self.law.variance)
        own = np.clip(scale[:, None], 1e-12 * (np.abs(y[:, None]) + span) / sd, 1e3 * span / sd)
        edges = np.hstack([location + stretch * self._edges, y[:, None] + own * sd * _NEAR])
        edges = np.clip(np.sort(edges, axis=1), *self.support)
        heights = self.standard.pdf(((edges[:, 1:] + edges[:, :-1]) / 2 - location) / stretch)
        # A trace of flat prior lets a new row far from all the old ones speak for itself.
        heights += 1e-14 * self.standard.density.max()
        chances = heights * -np.diff(self.law.cdf((y[:, None] - edges) / own), axis=1)
        # A row that no X in the support could give goes to the nearest end.
        lost = chances.sum(axis=1) <= 0
        edges[lost], chances[lost] = np.clip(y[lost, None], *self.support), 1
        return edges, chances / chances.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """For each row, X given its measurement. A missing row gives NaN.

    The fitted distribution is taken as known, so intervals hold X at their level on average over
    the rows, and leave out the uncertainty of the fit.
    """

    _prior: Prior
    _units: Units
    _y: Floats
    _scale: Floats

    @cached_property
    def mean(self) -> Floats:
        """The shrunken estimate of each row's X."""
        return self._each(lambda edges, chances: self._moments(edges, chances)[0])

    @cached_property
    def std(self) -> Floats:
        """The uncertainty that remains in it."""
        return self._each(lambda edges, chances: self._moments(edges, chances)[1])

    def sf(self, t: float) -> Floats:
        """The chance that X exceeds `t`."""
        if np.ndim(t) or np.isnan(t):
            raise InputError("`t` must be one number. Call `sf` once for each threshold.")
        cut = self._units.inverse(np.array([t], dtype=float))[0]

        def above(edges: Floats, chances: Floats) -> Floats:
            inside = np.clip(edges[:, 1:] - cut, 0, np.diff(edges))
            part = np.divide(
                inside, np.diff(edges), out=1.0 * (edges[:, 1:] > cut), where=inside > 0
            )
            return np.asarray(np.minimum(np.sum(chances * part, axis=1), 1))

        exact = (self._scale == 0) & ~np.isnan(self._y)
        return np.where(exact, self._y > cut, self._each(above, jump=0.05))

    def interval(self, confidence_level: float = 0.95) -> tuple[Floats, Floats]:
        """The lower and upper ends of the central interval."""
        require_level(confidence_level)
        return self._quantile((1 - confidence_level) / 2), self._quantile(
            (1 + confidence_level) / 2
        )

    def _quantile(self, q: float) -> Floats:
        def statistic(edges: Floats, chances: Floats) -> Floats:
            total = np.cumsum(chances, axis=1)
            rows, cell = np.arange(len(edges)), np.argmax(total >= q, axis=1)
            back = (total[rows, cell] - q) / chances[rows, cell] * np.diff(edges)[rows, cell]
            return self._units(edges[rows, cell + 1] - back)

        return self._each(statistic)

    def _moments(self, edges: Floats, chances: Floats) -> tuple[Floats, Floats]:
        if self._units.transform is not None:
            used = np.unique(
                np.hstack([edges[:, :-1][chances > 1e-12], edges[:, 1:][chances > 1e-12]])
            )
            nodes = np.union1d(used[:: len(used) // 500 + 1], np.linspace(used[0], used[-1], 500))
            edges = np.interp(edges, nodes, self._units(nodes))
        centres = (edges[:, 1:] + edges[:, :-1]) / 2
        mean = np.sum(chances * centres, axis=1)
        squares = (centres - mean[:, None]) ** 2 + np.diff(edges) ** 2 / 12
        return mean, np.sqrt(np.sum(chances * squares, axis=1))

    def _each(self, statistic: Statistic, jump: float = np.inf) -> Floats:
        def direct(y: Floats, scale: Floats) -> Floats:
            blocks = [slice(start, start + _BLOCK) for start in range(0, len(y), _BLOCK)]
            return np.concatenate([statistic(*self._prior.update(y[b], scale[b])) for b in blocks])

        result = np.full(len(self._y), np.nan)
        known = ~np.isnan(self._y + self._scale)
        # Exact, noisy and uninformative rows each get a table of their own.
        kinds = np.sign(self._scale) + np.isinf(self._scale)
        for rows in (known & (kinds == kind) for kind in range(3)):
            if rows.any():
                result[rows] = tabulated(direct, self._y[rows], self._scale[rows], jump)
        return result
