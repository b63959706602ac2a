"""The recommended form: evidence-tuned Tikhonov inversion under an envelope from a pilot fit."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from unsmear.arrays import Floats, Indices
from unsmear.distribution import node_lengths
from unsmear.methods.base import Estimate, Method
from unsmear.methods.spectral.average import ALPHAS, LENGTHS, Average, correlations
from unsmear.methods.spectral.cells import Cells, middles
from unsmear.noise.problem import Problem

_GROUPS, _ROWS_PER_GROUP = 5, 25
# Detail grows only as about the tenth root of 1 / alpha, so this resolves nearly twice as much.
_UNDERSMOOTHING = 300


class Group(NamedTuple):
    """Classes of rows whose X is fitted together."""

    classes: Indices
    average: Average
    cut: Floats | None  # the shape taken off the fit to make it a density; None leaves it linear

    def masses(self, shares: Floats) -> Floats:
        """From shares by class and Y cell, or a stack of such tables."""
        own = shares[..., self.classes, :].reshape(*shares.shape[:-2], -1)
        masses = self.average.masses(own)
        return masses if self.cut is None else _lowered(masses, self.cut, own.sum(axis=-1))

    def expected(self, shares: Floats) -> Floats:
        """The shares by class and Y cell that the fit implies."""
        return (self.average.convolution @ self.masses(shares)).reshape(len(self.classes), -1)


@dataclass(frozen=True, eq=False)
class EvidenceDetails:
    """What `Spectral()` chose. The curve averages many fits; this is the one with most evidence.

    Attributes
    ----------
    alpha : float
        Its penalty, as a multiple of the largest squared singular value.
    length : float
        The distance over which it lets f vary, in standard deviations of X.
    singular_values : ndarray
        Of its weighted operator, decreasing.
    x, phi : ndarray
        The centres of the cells, and the singular functions there: (cells, terms).
    credible_sd : ndarray
        The posterior standard deviation of f at `x`. It is too small for a confidence interval.
    """

    alpha: float
    length: float
    singular_values: Floats
    x: Floats
    phi: Floats
    credible_sd: Floats


class Recommended(Estimate):
    assumes = "f is about as smooth as the fitted curve, with no spike, corner or sharp edge"

    def __init__(self, method: Method, problem: Problem) -> None:
        self.method, self.problem = method, problem
        self.cells = cells = Cells.of(problem)
        self.reach = cells.reach
        self.shares = cells.totals(problem.share, problem)
        convolution = cells.convolution(problem)
        self.groups = [self._tune(classes, convolution) for classes in _groups(problem)]
        self.expected = np.concatenate([group.expected(self.shares) for group in self.groups])
        # Half a cell past each end the curve reaches zero, unless the support cuts it off sooner.
        edges, centres = cells.x_edges, middles(cells.x_edges)
        ends = np.clip(2 * edges[[0, -1]] - centres[[0, -1]], *problem.support)
        self.x = np.r_[ends[0], centres, ends[1]]
        self.walls = np.isin(ends, problem.support)
        # The length that each centre's height counts for, so that the curve has the cells' mass.
        lengths = node_lengths(self.x)
        self.widths = lengths[1:-1]
        self.widths[[0, -1]] += self.walls * lengths[[0, -1]]
        self.curve = self._curves(self.groups, self.shares)

    def _tune(self, classes: Indices, convolution: Floats) -> Group:
        cells, n, shares = self.cells, self.problem.n, self.shares[classes]
        distances = np.abs(cells.x_at[:, None] - cells.x_at) / cells.signal
        kernels = correlations(distances)
        operator, convolution = _stacked(convolution, self.problem, classes), convolution[classes]
        rows = self.problem.classes.share[classes, None] / self.problem.classes.share[classes].sum()

        def blurred(at: Floats, widths: Floats | float) -> Floats:
            kernel = np.exp(-(((cells.y_at[:, None] - at) / (2 * n**-0.2)) ** 2) / 2) * widths
            return np.asarray(shares.sum(axis=0) / (kernel.sum(axis=1) + 1e-100) @ kernel)

        pilot = blurred(cells.x_at, 1.0)
        expected = convolution @ pilot if len(rows) > 1 else blurred(cells.y_at, cells.y_widths)
        for _ in range(2):
            precision = n / (rows * (expected + 0.5 * cells.y_widths / n))
            envelope = (pilot / pilot.max() + 0.002) ** 1.5
            average = Average(operator, precision.ravel(), envelope, kernels)
            raw = average.masses(shares.ravel())
            cut = _cut(raw, shares.sum(), middles(cells.x_edges), kernels[1])
            masses = _lowered(raw, cut, shares.sum())
            expected = convolution @ masses
            length = LENGTHS[average.best(shares.ravel())[0]]
            pilot = np.exp(-((distances / min(1, length)) ** 2) / 2) @ masses
        return Group(classes, average, cut)

    def _curves(self, groups: list[Group], shares: Floats) -> Floats:
        density = np.sum([group.masses(shares) for group in groups], axis=0) / self.widths
        ends = density[..., [0, -1]] * self.walls
        return np.concatenate([ends[..., :1], density, ends[..., 1:]], axis=-1)

    @cached_property
    def details(self) -> EvidenceDetails:
        shares = [self.shares[group.classes].ravel() for group in self.groups]
        variance = sum(g.average.variances(s) for g, s in zip(self.groups, shares, strict=True))
        average = self.groups[0].average
        length, alpha = average.best(shares[0])
        squares, psi, cross = (part[length] for part in average.systems[1:])
        terms = np.flatnonzero(squares > 1e-12 * squares[-1])[::-1]
        values, widths = np.sqrt(squares[terms]), self.widths
        return EvidenceDetails(
            float(ALPHAS[alpha]),
            float(LENGTHS[length]),
            values,
            self.x[1:-1],
            cross @ psi[:, terms] / values / widths[:, None],
            np.sqrt(variance) / widths,
        )

    def refit(self, problem: Problem) -> Floats:
        groups = self.groups
        if problem.law is not self.problem.law:
            # The points stay in their cells, and the change in the error's mean moves the operator.
            convolution = self.cells.convolution(problem, problem.law.mean - self.problem.law.mean)
            groups = [
                Group(
                    classes,
                    replace(average, convolution=_stacked(convolution, problem, classes)),
                    cut,
                )
                for classes, average, cut in groups
            ]
        return self._curves(groups, self.cells.totals(problem.share, self.problem))

    def draws(self, rng: np.random.Generator, size: int) -> Floats:
        """Refits to shares drawn about the data's, with the variance that the fit implies.

        The data's own variance would be too small just where the curve happens to be too low.
        """
        squares = self.cells.totals(self.problem.share2, self.problem)
        # What one row weighs in each cell.
        unit = (squares + 1e-9 / self.problem.n**2) / (self.shares + 1e-9 / self.problem.n)
        variance = self.expected * unit
        variance *= squares.sum() / variance.sum()
        noise = rng.standard_normal((size, *variance.shape)) * np.sqrt(variance)
        noise -= self.shares * noise.sum(axis=(1, 2), keepdims=True)
        return self._curves(self.groups, self.shares + noise)

    def aimed(self) -> "Recommended":
        twin = copy.copy(self)
        twin.groups = [
            Group(classes, average.rougher(_UNDERSMOOTHING, self.shares[classes].ravel()), None)
            for classes, average, _ in self.groups
        ]
        twin.curve = twin._curves(twin.groups, self.shares)
        return twin


def _groups(problem: Problem) -> list[Indices]:
    """Where X changes with the size of the error, rows of like precision are fitted apart.

    The fits add up by their shares of the rows, so that precise rows do not outvote the rest.
    """
    count = np.clip(problem.n // _ROWS_PER_GROUP, 1, _GROUPS) if problem.dependent else 1
    share = problem.classes.share
    labels = np.minimum(((np.cumsum(share) - share / 2) * count).astype(int), count - 1)
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def _stacked(convolution: Floats, problem: Problem, classes: Indices) -> Floats:
    """From the masses of a group's X to the shares of its Y cells, a class after a class."""
    share = problem.classes.share[classes]
    return np.concatenate(convolution[classes] * (share / share.sum())[:, None, None])


def _lowered(masses: Floats, cut: Floats, total: Floats) -> Floats:
    """max(masses - level * cut, 0), at the level that leaves `total`. Takes a stack of fits too."""
    order = np.argsort(-masses / cut, axis=-1)
    excess = np.cumsum(np.take_along_axis(masses, order, -1), axis=-1) - total[..., None]
    level = np.max(excess / np.cumsum(cut[order], axis=-1), axis=-1, keepdims=True)
    return np.asarray(np.maximum(masses - level * cut, 0))


def _cut(masses: Floats, total: Floats, x: Floats, nearness: Floats) -> Floats:
    """A level cut, unless it would spoil the tails.

    Beside a spike or an edge the fit dips below zero, and the level that pays for the dips can
    top the tails: they are then paid for from the mass near them. A fit that is short of mass
    would have its empty tails filled: on warped cells, which reach far, it is scaled up.
    """

    def variance(masses: Floats) -> float:
        return float(masses @ (x - masses @ x / masses.sum()) ** 2 / masses.sum())

    level, positive = np.ones_like(masses), np.maximum(masses, 1e-30)
    if positive.sum() < total:
        return level if np.diff(x).max() < 1.1 * np.diff(x).min() else positive
    if variance(_lowered(masses, level, total)) > 0.9 * variance(masses):
        return level
    return np.asarray(nearness @ (positive * (1 + 1e-6) - masses))
