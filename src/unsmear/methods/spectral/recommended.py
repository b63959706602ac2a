"""The recommended form: evidence-tuned Tikhonov inversion under an envelope from a pilot fit."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from unsmear.arrays import Floats, Indices
from unsmear.distribution import node_lengths, project
from unsmear.methods.base import Estimate, Method
from unsmear.methods.dispersion import dispersion
from unsmear.methods.spectral.average import ALPHAS, LENGTHS, Average
from unsmear.methods.spectral.cells import Cells, middles
from unsmear.noise.problem import Problem
from unsmear.theory.smoothness import matern

_GROUPS, _ROWS_PER_GROUP = 5, 25
# Detail grows only as about the tenth root of 1 / alpha, so this resolves nearly twice as much.
_UNDERSMOOTHING = 300


class Group(NamedTuple):
    """Classes of rows whose X is fitted together."""

    classes: Indices
    average: Average
    lift: bool  # whether the cells are even, so that missing mass may be spread over them all
    dispersion: float

    def masses(self, shares: Floats) -> Floats:
        """From shares by class and Y cell, or a stack of such tables."""
        own = shares[..., self.classes, :].reshape(*shares.shape[:-2], -1)
        masses = self.average.masses(own)
        if self.average.evidence is not None:  # the rough twin stays linear
            return masses
        fits = map(self.proper, np.atleast_2d(masses), np.atleast_1d(own.sum(axis=-1)))
        return np.reshape([*fits], masses.shape)

    def proper(self, masses: Floats, total: float) -> Floats:
        """One fit made non-negative, with this total."""
        short = max(total - np.maximum(masses, 0).sum(), 0) if self.lift else 0
        # The empty cell at each end leaves every other a length of 1.
        padded = np.pad(masses + short / len(masses), 1)
        return project(np.arange(len(padded), dtype=float), padded, total)[1:-1]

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
    rough = False  # whether this is the twin from `aimed`

    def __init__(self, method: Method, problem: Problem) -> None:
        self.method, self.problem = method, problem
        self.cells = cells = Cells.of(problem)
        self.reach = cells.reach
        self.shares = cells.totals(problem.share, problem)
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

    @cached_property
    def groups(self) -> list[Group]:
        convolution = self.cells.convolution(self.problem)
        groups = [self._tune(classes, convolution) for classes in _groups(self.problem)]
        return self._rougher(groups) if self.rough else groups

    def __getstate__(self) -> dict[str, Any]:
        """The matrices run to megabytes, and are found again if they are needed."""
        return {k: v for k, v in vars(self).items() if k not in ("groups", "details")}

    def _tune(self, classes: Indices, convolution: Floats) -> Group:
        cells, n, shares = self.cells, self.problem.n, self.shares[classes]
        distances = np.abs(cells.x_at[:, None] - cells.x_at) / cells.signal
        kernels = matern(distances, LENGTHS)
        operator, convolution = _stacked(convolution, self.problem, classes), convolution[classes]
        rows = self.problem.classes.share[classes, None] / self.problem.classes.share[classes].sum()

        def blurred(at: Floats, widths: Floats | float) -> Floats:
            kernel = np.exp(-(((cells.y_at[:, None] - at) / (2 * n**-0.2)) ** 2) / 2) * widths
            return np.asarray(shares.sum(axis=0) / (kernel.sum(axis=1) + 1e-100) @ kernel)

        lift = bool(np.diff(cells.x_edges).max() < 1.1 * np.diff(cells.x_edges).min())
        pilot = blurred(cells.x_at, 1.0)
        expected = convolution @ pilot if len(rows) > 1 else blurred(cells.y_at, cells.y_widths)
        for _ in range(2):
            precision = (n / (rows * (expected + 0.5 * cells.y_widths / n))).ravel()
            envelope = (pilot / pilot.max() + 0.002) ** 1.5
            average = Average(operator, precision, envelope, kernels)
            excess = dispersion(n * shares.ravel(), n * operator @ average.masses(shares.ravel()))
            if excess > 1:
                average = replace(average, precision=precision / excess)
            group = Group(classes, average, lift, excess)
            masses = group.masses(self.shares)
            expected = convolution @ masses
            length = LENGTHS[average.best(shares.ravel())[0]]
            pilot = np.exp(-((distances / min(1, length)) ** 2) / 2) @ masses
        return group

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
                group._replace(
                    average=replace(
                        group.average, convolution=_stacked(convolution, problem, group.classes)
                    )
                )
                for group in groups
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
        variance *= max(g.dispersion for g in self.groups) * squares.sum() / variance.sum()
        noise = rng.standard_normal((size, *variance.shape)) * np.sqrt(variance)
        noise -= self.shares * noise.sum(axis=(1, 2), keepdims=True)
        return self._curves(self.groups, self.shares + noise)

    def _rougher(self, groups: list[Group]) -> list[Group]:
        return [
            g._replace(average=g.average.rougher(_UNDERSMOOTHING, self.shares[g.classes].ravel()))
            for g in groups
        ]

    def aimed(self) -> "Recommended":
        twin = copy.copy(self)
        twin.rough, twin.groups = True, self._rougher(self.groups)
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
