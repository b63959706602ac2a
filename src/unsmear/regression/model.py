"""Fitting a curve so that its average over each row's posterior matches the row's outcome.

These are quasi-likelihood equations. For a 0/1 outcome they are those of the exact likelihood;
for any other they assume nothing about its distribution but its mean.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import expit, ndtri

from unsmear.arrays import Floats, Indices
from unsmear.errors import InputError
from unsmear.regression.penalty import Penalised
from unsmear.regression.rows import Groups, chunks

_MOST_STEPS = 32  # separated log odds grow by about 1 a step, and beyond 36 a risk rounds to 1
_BINS_PER_SD = 10
_REWEIGHTINGS = 4  # any weights give a consistent fit, so they need not settle
_MANY = 50_000  # groups; beyond this each step lands so near that fewer are taken


def split(places: Floats, size: int) -> tuple[NDArray[np.int32], Floats]:
    """The grid node before each fractional place, and the way from it to the next."""
    left = np.minimum(places.astype(np.int32), size - 2)
    return left, places - left


def gather(places: Floats, weights: Floats, size: int) -> "csr_array[np.float64]":
    """The matrix that takes values on a grid to their weighted sum at each row of `places`."""
    left, part = split(places, size)
    later = weights * part
    entries, columns = np.hstack([weights - later, later]), np.hstack([left, left + 1])
    starts = np.arange(0, columns.size + 1, columns.shape[1], dtype=np.int32)
    return csr_array((entries.ravel(), columns.ravel(), starts), (len(left), size))


class Local(NamedTuple):
    """Some groups, under one set of coefficients."""

    values: Floats  # the mean outcome at each of their nodes
    mean: Floats
    variance: Floats  # of one row's outcome
    gradient: Floats  # of `mean`, in the coefficients


@dataclass(eq=False)
class Model:
    """The coefficients are those of the covariates, and then those of the columns of `design`."""

    groups: Groups
    places: Floats  # (groups, nodes): where on the grid each group's X may be
    chances: Floats  # of each node
    design: Floats  # (grid, terms): 1, x, then any splines
    logit: bool
    noise: Floats = field(init=False)  # for each group, the outcome's variance about the curve

    @property
    def splines(self) -> int:
        return int(self.design.shape[1] - 2)

    @cached_property
    def _bins(self) -> Indices:
        """Where each group stands among the others, in bins that are even in normal scores."""
        order, bins = np.argsort(self.groups.z), np.empty(len(self.places), dtype=np.intp)
        weight = self.groups.weight[order]
        scores = ndtri(np.clip((np.cumsum(weight) - weight / 2) / weight.sum(), 1e-4, 1 - 1e-4))
        bins[order] = np.rint(_BINS_PER_SD * (scores + 4))
        return bins

    def values(self, coefficients: Floats, places: Floats, part: slice) -> Floats:
        covariates = self.groups.covariates[part]
        curve = self.design @ coefficients[covariates.shape[1] :]
        left, way = split(places, len(curve))
        values = curve.take(left) + way * np.diff(curve).take(left)
        values += (covariates @ coefficients[: covariates.shape[1]])[:, None]
        return np.asarray(expit(values) if self.logit else values)

    def local(self, coefficients: Floats, part: slice) -> Local:
        places = self.places[part]
        values = self.values(coefficients, places, part)
        mean = values @ self.chances
        if self.logit:
            slopes = values * (1 - values) * self.chances
            variance = np.maximum(mean * (1 - mean), 1e-30)
        else:
            slopes = np.broadcast_to(self.chances, places.shape)
            variance = self.noise[part] + (values - mean[:, None]) ** 2 @ self.chances
        terms = np.asarray(gather(places, slopes, len(self.design)) @ self.design)
        gradient = np.hstack([self.groups.covariates[part] * terms[:, :1], terms])
        return Local(values, mean, variance, gradient)

    def _update_noise(self, coefficients: Floats) -> None:
        groups, sums = self.groups, np.empty((3, len(self.places)))
        for part in chunks(len(self.places)):
            values = self.values(coefficients, self.places[part], part)
            mean = values @ self.chances
            blur = (values - mean[:, None]) ** 2 @ self.chances
            sums[:, part] = np.ones(len(mean)), (groups.outcome[part] - mean) ** 2, blur
        sums *= groups.weight
        sums[1] += groups.scatter
        near = sums.sum(axis=1, keepdims=True) / groups.weight.sum()
        if self.splines:  # a spline would take a patch of wide scatter for a wiggle
            binned = np.array([np.bincount(self._bins, row) for row in sums])
            gaps = np.subtract.outer(*2 * [np.arange(binned.shape[1])]) / _BINS_PER_SD
            window = np.exp(-((gaps * groups.weight.sum() ** 0.2) ** 2) / 4)
            near = (binned @ window + 2 * near)[:, self._bins]
        total, blur = near[1:] / near[0]
        # Without a floor, rows where the curve is flat would take all the weight.
        noise = np.maximum(total - blur, total / 10 + 1e-10)
        self.noise = np.broadcast_to(noise, len(self.places))

    def _step(self, coefficients: Floats) -> Penalised:
        size, groups = len(coefficients), self.groups
        information, score = np.zeros((size, size)), np.zeros(size)
        for part in chunks(len(self.places)):
            _, mean, variance, gradient = self.local(coefficients, part)
            roots = np.sqrt(groups.weight[part] / variance)
            gradient *= roots[:, None]
            information += gradient.T @ gradient
            score += (roots * (groups.outcome[part] - mean)) @ gradient
        target, splines = information @ coefficients + score, self.splines
        if splines and self.logit:  # a risk that jumps must not send the slope to infinity
            information[-splines - 1, -splines - 1] += 1 / 5**2
        return Penalised(information, target, splines)

    def solve(self, start: Floats) -> Penalised:
        """Fisher scoring from `start`, which is padded with zeros."""
        size = self.groups.covariates.shape[1] + self.design.shape[1]
        coefficients = np.pad(start, (0, size - len(start)))
        many = len(self.places) > _MANY
        if not self.logit:
            for _ in range(2 if many else _REWEIGHTINGS):
                self._update_noise(coefficients)
                found = self._step(coefficients)
                coefficients = found.coefficients
            return found
        smooth, pace, last = self.splines > 0, 1.0, np.zeros(size)
        for _ in range(_MOST_STEPS * (1 + 4 * smooth)):
            try:
                found = self._step(coefficients)
            except np.linalg.LinAlgError:
                break
            step = found.coefficients - coefficients
            moved = step @ found.information @ step  # in squared standard errors
            if moved < (0.25 if many else 1e-4) if smooth else np.abs(step).max() < 1e-5:
                return found
            overshot = step @ found.information @ last < -moved / 2
            pace, last = pace / 2 if overshot else min(1.5 * pace, 1), step
            reach = max(2, np.abs(coefficients).max())
            coefficients = coefficients + step * min(pace, reach / np.abs(step).max())
        if smooth:
            raise InputError(
                "The risk changes too abruptly for a smooth curve to settle, as when ranges of `y` "
                "separate the 0s from the 1s. Check that the outcome was not computed from `y`."
            )
        raise self.separation()

    def separation(self) -> InputError:
        if len(self.chances) > 1:
            return InputError(
                "Once the error is allowed for, X may separate the 0s of the outcome from the 1s "
                'perfectly, so the odds ratio is infinite. Check the error, or use form="smooth".'
            )
        cause = "and the covariates separate" if self.groups.covariates.size else "separates"
        return InputError(
            f"`y` {cause} the 0s of the outcome from the 1s perfectly, in all rows or in a part, "
            "so an odds ratio would be infinite. Check that the outcome was not computed from a "
            "predictor, and merge any categories in which it never varies."
        )

    def uncertainty(self, found: Penalised) -> tuple[Floats, Floats]:
        """As `Penalised.uncertainty`, with the posteriors taken as known."""
        groups, scatter = self.groups, np.zeros_like(found.information)
        response = found.uncertainty(found.information)[0]
        unweighted = np.allclose(groups.weight, groups.squared[0])
        for part in chunks(len(self.places)):
            _, mean, variance, gradient = self.local(found.coefficients, part)
            if self.logit and unweighted:
                misses = groups.weight[part] * variance
            else:  # a row draws the fit towards itself, which hides some of its residual
                own = groups.squared[0][part] / groups.weight[part] / variance
                leverage = own * np.vecdot(gradient @ response, gradient)
                misses = groups.misses(mean, part) / np.maximum(1 - leverage, 0.1) ** 2
            gradient *= (np.sqrt(misses) / variance)[:, None]
            scatter += gradient.T @ gradient
        return found.uncertainty(scatter)
