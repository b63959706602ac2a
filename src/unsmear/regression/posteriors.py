"""Each row's posterior for X, as a few nodes, and the ways in which those could be wrong."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from unsmear.arrays import SEED, Floats, Indices
from unsmear.density import deconvolve
from unsmear.distribution import Distribution
from unsmear.errors import InputError
from unsmear.fit import Fit
from unsmear.inference.layout import Layout
from unsmear.inference.posterior import Prior
from unsmear.methods.base import Estimate
from unsmear.noise.law import Noise, Resolved
from unsmear.noise.problem import Problem
from unsmear.regression.rows import Groups, chunks, find_cells
from unsmear.sketch import Sketch

# A posterior is cut at these levels, and each slice stands at its own mean.
_LEVELS = ndtr(np.linspace(-2.8, 2.8, 15))
CHANCES = np.diff(_LEVELS, prepend=0, append=1)
_DRAWS = 200


@dataclass(frozen=True)
class _Settled(Noise):
    """The error law that an earlier fit arrived at, with each row's scale."""

    problem: Problem
    scale: Floats

    @property
    def per_row(self) -> Floats | None:
        return self.scale if np.ptp(self.scale) else None

    def resolve(self, sketch: Sketch) -> Resolved:
        variance = sketch.cells.variance
        scale = np.full(len(sketch.cells), self.scale[0]) if variance is None else np.sqrt(variance)
        return Resolved(self.problem.law, scale, self.problem.doubts)


def _given_covariates(fit: Fit, rows: Groups) -> tuple[Fit, Floats]:
    """X as a linear function of the covariates plus a remainder: its fit, and each row's shift."""
    z, scale, weight, covariates = rows.z, rows.scale, rows.weight, rows.covariates
    problem, weighted = fit.estimate.problem, covariates.T * weight
    shift = covariates @ np.linalg.solve(weighted @ covariates, weighted @ (z - problem.mean))
    # Least squares leaves residuals too narrow, by one degree of freedom for each covariate.
    widen = np.sqrt((len(z) - 1) / (len(z) - 1 - covariates.shape[1]))
    rest = problem.mean + (z - shift - problem.mean) * widen + problem.law.mean
    try:
        if np.std(rest) < 1e-6 * problem.spread:
            raise InputError("Nothing remains.")
        return deconvolve(
            rest,
            _Settled(problem, scale),
            weights=weight if problem.weighted else None,
            transform=None,
            independent=fit.scale is not None,
        ), shift
    except InputError as error:
        raise InputError(
            "The covariates explain all of `y` but its error, so X's own effect cannot be told "
            "from theirs. Leave out any that is another measure of X."
        ) from error


@dataclass(frozen=True, eq=False)
class Posteriors:
    """On the scale of the fit, a group's X is its `shift` plus the X of its `cell`."""

    fit: Fit
    z: Floats  # of each cell
    scale: Floats
    cell: Indices  # of each group
    shift: Floats

    @classmethod
    def of(cls, fit: Fit, groups: Groups) -> "Posteriors":
        fit, shift = _given_covariates(fit, groups) if groups.covariates.size else (fit, 0.0)
        cell, z, scale = find_cells(groups.z - shift, groups.scale, groups.weight)
        return cls(fit, z, scale, cell, groups.z - z[cell])

    @cached_property
    def nodes(self) -> Floats:
        """(cells, slices); each slice has its probability in `CHANCES`."""
        return self.under(self.fit.prior)

    def under(self, prior: Prior) -> Floats:
        z = self.z + (self.fit.prior.law.mean - prior.law.mean)
        parts = chunks(len(z), 256)
        return np.vstack([_slices(*prior.update(z[p], self.scale[p])) for p in parts])

    @property
    def _estimate(self) -> Estimate:
        return (self.fit.estimate.conditional or (None, self.fit.estimate))[1]

    def doubts(self) -> Iterator[Prior]:
        """Priors one standard error away: in the error law, or in X's trend with the error."""
        prior, estimate = self.fit.prior, self._estimate
        for trend in prior.trend.doubts if prior.trend else ():
            yield replace(prior, trend=trend)
        for law in estimate.problem.doubts:
            layout, curve = Layout(estimate), estimate.refit(estimate.problem.with_law(law))
            yield replace(prior, standard=Distribution(layout.z, layout.proper(curve)), law=law)

    def scatter(self) -> tuple[Floats, Floats]:
        """The nodes' places on the prior's own grid, and errors of its log there: (grid, draws)."""
        estimate = self._estimate
        location, stretch = self.fit.prior.placement(self.scale)
        places = np.interp((self.nodes - location) / stretch, estimate.x, range(len(estimate.x)))
        draws = estimate.draws(np.random.default_rng(SEED), _DRAWS)
        logs = np.log(np.maximum(draws, 1e-6 * estimate.curve.max()))
        return places, (logs - logs.mean(axis=0)).T / np.sqrt(_DRAWS - 1)


def _slices(edges: Floats, chances: Floats) -> Floats:
    """The mean of each slice of each posterior, spread out a little to keep the variance."""
    rows, widths = np.arange(len(edges))[:, None], np.diff(edges)
    centres = edges[:, :-1] + widths / 2
    mean = np.sum(chances * centres, axis=1, keepdims=True)
    centres -= mean
    total, moment = np.cumsum(chances, axis=1), np.cumsum(chances * centres, axis=1)
    at = np.searchsorted((total + 2 * rows).ravel(), _LEVELS + 2 * rows)
    over = total.take(at) - _LEVELS
    beyond = over * (centres.take(at) + widths.take(at) / 2 * (1 - over / chances.take(at)))
    nodes = np.diff(moment.take(at) - beyond, prepend=0, append=0) / CHANCES
    ratio = np.sum(chances * centres**2, axis=1) / np.maximum(nodes**2 @ CHANCES, 1e-300)
    return np.asarray(mean + nodes * np.sqrt(np.clip(ratio, 1, 1.2))[:, None])
