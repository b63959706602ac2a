"""The paper's estimators: the data's singular expansion, damped by Tikhonov or cut off."""

import copy
import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from unsmear.arrays import Floats, Indices, as_floats
from unsmear.errors import InputError
from unsmear.methods.base import Estimate
from unsmear.methods.spectral.cells import local_spreads, precise_rows
from unsmear.methods.spectral.systems import Discretised, Hermite, Operator, System, resolves
from unsmear.methods.spectral.weights import Density, NormalWeight, as_density
from unsmear.noise.problem import Problem
from unsmear.theory.spectral import tikhonov_mise

if TYPE_CHECKING:
    from unsmear.methods.spectral.method import Spectral

_EXACT_POINTS = 2048


class Points(NamedTuple):
    """Where the singular functions are evaluated for the data."""

    y: Floats
    classes: Indices
    widths: Floats  # of the rounding
    inside: Floats  # 0 for stray rows
    share: Floats
    share2: Floats


@dataclass(frozen=True, eq=False, repr=False)
class SeriesDetails:
    """The singular system behind the paper's estimators, and the data's expansion in it.

    Attributes
    ----------
    singular_values : ndarray
        lambda_j, decreasing.
    coefficients, variances : ndarray
        The mean c_j and the variance v_j of pi_Y(Y) psi_j(Y) over the rows.
    gains : ndarray
        What multiplies c_j phi_j in the estimate.
    """

    singular_values: Floats
    coefficients: Floats
    variances: Floats
    gains: Floats
    pilot_alpha: float
    _operator: Operator
    _system: System
    _points: Points

    def phi(self, x: ArrayLike) -> Floats:
        """The functions of X, orthonormal under pi_X: (points, terms)."""
        return self._system.phi(as_floats(x, "x").ravel())

    def psi(self, y: ArrayLike) -> Floats:
        """The functions of Y, orthonormal under pi_Y; with unequal errors, for the smallest."""
        at = as_floats(y, "y").ravel()
        return self._system.psi(at, np.zeros(len(at), dtype=np.intp), np.zeros(len(at)))

    def se(self, x: ArrayLike) -> Floats:
        """The standard error of `fit.raw(x)` (Proposition 4.3). It takes no account of bias."""
        return np.reshape(np.linalg.norm(self._effects(x), axis=0), np.shape(x))[()]

    def mise(self, alpha: ArrayLike) -> Floats:
        """The estimate (3.2) of the Tikhonov estimator's MISE, weighted by pi_X."""
        n = self._operator.problem.n
        return tikhonov_mise(alpha, n, self.singular_values, self.variances, self._pilot())

    def _pilot(self) -> Floats:
        return _tikhonov(self.singular_values, self.pilot_alpha) * self.coefficients

    def _effects(self, x: ArrayLike) -> Floats:
        """What one standard error in each point's share does to the estimate: (points, x)."""
        centred = _terms(self._operator, self._system, self._points) - self.coefficients
        return (np.sqrt(self._points.share2)[:, None] * centred * self.gains) @ self.phi(x).T


class Series(Estimate):
    assumes = "f is smooth enough for the bias to be negligible at a tenth of the penalty"
    method: "Spectral"
    details: SeriesDetails

    def __init__(self, method: "Spectral", problem: Problem) -> None:
        if problem.dependent:
            raise InputError(
                "X changes with the size of the error, which would bias the paper's estimator "
                "towards the precise rows. Use `us.Likelihood()` or `us.Spectral()` as it comes, "
                "or pass `independent=True` to accept that."
            )
        # Beyond 12 spreads the weights vanish, and the error hardly matters.
        largest = math.sqrt(problem.law.variance) * problem.scale.max()
        ends = problem.quantile(0.5) + np.array([-1, 1]) * (12 * problem.spread + 4 * largest)
        self.reach = max(problem.fence[0], ends[0]), min(problem.fence[1], ends[1])
        core = problem.within(*self.reach)
        default = NormalWeight(core.mean, 2 * core.std)
        pi_y = default if method.pi_y is None else as_density(method.pi_y, "pi_y")
        self.problem, self.method = problem, replace(method, pi_y=pi_y)

        nodes = _nodes(core, pi_y, method.nodes)
        operator = Operator.on(nodes, problem, pi_y, method.pi_x)
        operator.check(core)
        self._tune(self._expand(operator, problem))
        margin = core.spread + core.error_sd + 2 * operator.step
        self.x = nodes[(nodes >= core.y[0] - margin) & (nodes <= core.y[-1] + margin)]
        self.curve = self.raw(self.x)

    def _expand(self, operator: Operator, problem: Problem) -> SeriesDetails:
        method = self.method
        system: System
        if method.system == "hermite":
            alpha = 1e-3 if isinstance(method.alpha, str | None) else min(method.alpha, 1)
            system = Hermite.of(operator, 1e-8 * alpha)
        elif method.system == "simulation":
            system = Discretised.by_simulation(operator, method.nodes or 1000, method.rng)
        else:
            system = Discretised.by_quadrature(operator)
        points = self._points(operator, problem)
        terms = _terms(operator, system, points)
        means = points.share @ terms
        variances = problem.n * points.share2 @ (terms - means) ** 2
        pilot = method.pilot_alpha or float(0.1 * system.values[0] ** 2)
        gains = np.zeros_like(means)
        return SeriesDetails(
            system.values, means, variances, gains, pilot, operator, system, points
        )

    def _points(self, operator: Operator, problem: Problem) -> Points:
        """The problem's own points or, if they are many, their means in quarters of a cell."""
        y, widths, classes = problem.y, np.zeros_like(problem.y), problem.classes.of_point
        if problem.rounded is not None and operator.width == operator.step:
            y, widths = problem.rounded.mean(axis=0), np.ptp(problem.rounded, axis=0)
        inside = 1.0 * (self.problem.y >= self.reach[0]) * (self.problem.y <= self.reach[1])
        y = np.clip(y, operator.nodes[0], operator.nodes[-1]) - operator.nodes[0]
        keys = np.arange(len(y))
        if len(y) > _EXACT_POINTS:
            keys = np.where(inside, 4 * y // operator.step * (classes.max() + 1) + classes, -1)
        _, first, pool = np.unique(keys, return_index=True, return_inverse=True)
        summed = problem.share, problem.share2, problem.share * y
        share, share2, moment = np.array([np.bincount(pool, values) for values in summed])
        y = operator.nodes[0] + moment / share
        return Points(y, classes[first], widths[first], inside[first], share, share2)

    def _tune(self, details: SeriesDetails) -> None:
        """Fill in alpha, by rule (3.2), or the number of terms, by its analogue."""
        values, alpha, terms = details.singular_values, self.method.alpha, self.method.terms
        if terms == "paper":
            gained = details._pilot() ** 2 - details.variances / (self.problem.n * values**2)
            terms = int(np.cumsum(gained).argmax()) + 1
        elif terms is None and isinstance(alpha, str | None):
            alphas = values[0] ** 2 * np.logspace(-8, 1, 91)
            alpha = float(alphas[details.mise(alphas).argmin()])
        if terms is not None and terms > len(values):
            raise InputError(
                f"`terms` is {terms}, but only {len(values)} singular values can be computed "
                'accurately. Give fewer, or `terms="paper"` to have them chosen from the data.'
            )
        self.method = replace(self.method, alpha=alpha, terms=terms)
        self.details = self._damped(details)

    def _damped(self, details: SeriesDetails) -> SeriesDetails:
        values, alpha, terms = details.singular_values, self.method.alpha, self.method.terms
        if isinstance(alpha, str | None):
            return replace(details, gains=(np.arange(len(values)) < int(terms or 0)) / values)
        return replace(details, gains=_tikhonov(values, alpha))

    def raw(self, x: Floats) -> Floats:
        """Zero beyond the quadrature's nodes, where the weights have vanished."""
        nodes = self.details._operator.nodes
        weights = self.details.gains * self.details.coefficients
        parts = np.array_split(np.clip(x, nodes[0], nodes[-1]), len(x) // 1024 + 1)
        values = np.concatenate([self.details.phi(part) @ weights for part in parts])
        return np.asarray(values * ((x >= nodes[0]) & (x <= nodes[-1])))

    def refit(self, problem: Problem) -> Floats:
        details = self._damped(
            self._expand(replace(self.details._operator, problem=problem), problem)
        )
        return details.phi(self.x) @ (details.gains * details.coefficients)

    def draws(self, rng: np.random.Generator, size: int) -> Floats:
        effects = self.details._effects(self.x)
        return self.curve + rng.standard_normal((size, len(effects))) @ effects

    def aimed(self) -> "Series":
        """A tenth of the penalty, or twice the terms."""
        twin, alpha, terms = copy.copy(self), self.method.alpha, self.method.terms
        if isinstance(alpha, str | None):
            terms = min(2 * int(terms or 0), len(self.details.singular_values))
            twin.method = replace(self.method, terms=terms)
            twin.assumes = "f is smooth enough for the bias to be negligible at twice the terms"
        else:
            twin.method = replace(self.method, alpha=alpha / 10)
        twin.details = twin._damped(self.details)
        twin.curve = twin.raw(self.x)
        return twin


def _tikhonov(values: Floats, alpha: float) -> Floats:
    return values / (alpha + values**2)


def _terms(operator: Operator, system: System, points: Points) -> Floats:
    """q_ij = pi_Y(Y_i) psi_j(Y_i)."""
    weights = points.inside * operator.pi_y.pdf(points.y)
    return np.asarray(weights[:, None] * system.psi(points.y, points.classes, points.widths))


def _nodes(core: Problem, pi_y: Density, count: int | None) -> Floats:
    """An even grid over the data and the weight. Its cells never split a rounding step."""
    sd = core.error_sd
    smooth = sd > 0.01 * core.std and resolves(core, 0.3 * sd)
    # Exact quadrature gains from the far tails; under any other error, a finer step gains more.
    ends = core.mean + core.std * np.array([-1, 1]) * (12 if smooth else 6)
    farthest = core.mean + core.std * np.array([-48, 48])
    weight = np.clip(pi_y.ppf(np.array([1e-9, 1 - 1e-9])), *farthest)
    low = min(ends[0], weight[0], core.y[0] - core.std)
    span = max(ends[1], weight[1], core.y[-1] + core.std) - low
    most = 600 if len(core.classes.scale) == 1 else 300
    wanted = 0.0  # a finer grid cannot resolve a faint error, and would only add noise
    if sd > 0.01 * core.std:
        wanted = max(span, 24 * core.std) / (sd * (0.3 if smooth else 0.08))
    step = span / (count - 1 if count else min(max(wanted, 240), most))
    if step > 3 * local_spreads(precise_rows(core))[1].min() and not count:
        raise InputError(
            f"The rows span {np.ptp(core.y):.3g}, yet many crowd within {step:.3g}: the paper's "
            "even grid cannot resolve them. Use `us.Spectral()` as it comes, or `us.Likelihood()`."
        )
    if core.rounded is None:
        return np.linspace(low, low + span, round(span / step) + 1)
    widths = np.ptp(core.rounded, axis=0)
    commonest = (core.share * (widths > 0)).argmax()
    step = widths[commonest] * max(round(step / widths[commonest]), 1)
    first = core.rounded[0, commonest] + step / 2
    return np.asarray(first + step * ((low - first) // step + np.arange(span // step + 3)))
