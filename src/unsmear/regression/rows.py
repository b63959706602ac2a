"""The rows of a regression, and pooling those that say the same about X."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from unsmear.arrays import Floats, Indices
from unsmear.fit import Fit
from unsmear.inference.posterior import measurements
from unsmear.regression.columns import require_information
from unsmear.sketch.rows import Rows

_EXACT_ROWS = 2000  # beyond this, rows without covariates are pooled
_CHUNK = 4096


@dataclass(frozen=True, eq=False)
class Groups:
    """Rows, or pools of rows that share one mean outcome. Each array has an entry for each."""

    z: Floats
    scale: Floats
    covariates: Floats
    weight: Floats
    outcome: Floats
    scatter: Floats  # the weighted sum of squares about `outcome`
    squared: tuple[Floats, Floats, Floats]  # the three above again, under squared weights

    def misses(self, mean: Floats, part: slice) -> Floats:
        """The sum of each group's squared weighted residuals: the variance of its total."""
        weight, outcome, scatter = (column[part] for column in self.squared)
        return weight * (outcome - mean) ** 2 + scatter


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows that a fit used."""

    z: Floats  # on the scale of the fit
    scale: Floats  # of the error
    measured: Floats  # in the units of the data
    outcome: Floats
    covariates: Floats  # standardised
    weight: Floats  # sums to the effective number of rows
    binary: bool

    @classmethod
    def of(cls, fit: Fit, rows: Rows, table: Floats, names: list[str]) -> Self:
        law = fit.estimate.problem.law
        z, scale = measurements(rows.y, rows.sd, fit.reading, fit.scale, law)
        weight = np.ones(len(z)) if rows.weights is None else rows.weights.astype(float)
        used = np.isfinite(z + scale) & (weight > 0)
        table, weight = table[used], weight[used] / weight[used].max()
        require_information(table, names)
        weight *= weight.sum() / (weight @ weight)
        measured = np.nanmean(rows.y[used].reshape(len(table), -1), axis=1, dtype=float)
        measured -= 0 if fit.units.transform else law.mean
        outcome, covariates = table[:, 0].copy(), table[:, 1:]
        covariates -= weight @ covariates / weight.sum()
        covariates /= covariates.std(axis=0)
        binary = bool(np.isin(outcome, (0, 1)).all())
        return cls(z[used], scale[used], measured, outcome, covariates, weight, binary)

    def moments(self) -> tuple[float, float]:
        """The outcome's mean and standard deviation."""
        mean = np.average(self.outcome, weights=self.weight)
        return mean, np.sqrt(np.average((self.outcome - mean) ** 2, weights=self.weight))

    def averages(self) -> tuple[Floats, Floats]:
        """The mean measurement and outcome in up to 20 groups, of about equal size."""
        if self.covariates.size:  # they would not be comparable with an adjusted curve
            return np.zeros(0), np.zeros(0)
        count = int(np.clip(len(self.z) // 40, 2, 20))
        cuts = np.quantile(self.measured, np.arange(1, count) / count, method="lower")
        pool = np.unique(np.searchsorted(cuts, self.measured), return_inverse=True)[1]
        return average(self.measured, self.weight, pool), average(self.outcome, self.weight, pool)

    def naive(self) -> "Sample":
        """The same rows, with their measurements taken as exact."""
        return replace(self, z=self.measured, scale=np.zeros(len(self.z)))

    def groups(self) -> Groups:
        outcome, weight = self.outcome, self.weight
        if len(weight) <= _EXACT_ROWS or self.covariates.size:
            zeros = np.zeros(len(weight))
            squared = weight**2, outcome, zeros
            return Groups(self.z, self.scale, self.covariates, weight, outcome, zeros, squared)
        pool, z, scale = find_cells(self.z, self.scale, weight)

        def moments(w: Floats) -> tuple[Floats, Floats, Floats]:
            total, mean = np.bincount(pool, w).astype(float), average(outcome, w, pool)
            return total, mean, total * average((outcome - mean[pool]) ** 2, w, pool)

        return Groups(z, scale, self.covariates[: len(z)], *moments(weight), moments(weight**2))


def find_cells(z: Floats, scale: Floats, weight: Floats) -> tuple[Indices, Floats, Floats]:
    """Each row's cell, and each cell's value and scale.

    In the bulk a cell is about 3% of a standard deviation wide. Its scales agree within 10%.
    """
    low, centre, high = np.quantile(z, [0.16, 0.5, 0.84])
    place = np.rint(128 * np.arcsinh((z - centre) / (2 * (high - low) or z.std())))
    size = np.rint(10 * np.log(scale / (scale.max() or 1) + 1e-9))
    cell = np.unique(place * 256 + size, return_inverse=True)[1]
    return cell, average(z, weight, cell), np.sqrt(average(scale**2, weight, cell))


def average(values: Floats, weight: Floats, pool: Indices) -> Floats:
    return np.bincount(pool, weight * values) / np.maximum(np.bincount(pool, weight), 1e-300)


def chunks(count: int, size: int = _CHUNK) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))
