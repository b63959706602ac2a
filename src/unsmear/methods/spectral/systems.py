"""The three routes to the singular system of the weighted convolution.

With errors of unequal size, the data are pairs (class of error size, Y), and pi_Y weighs each
class by its share of the rows.
"""

import math
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from unsmear.arrays import Floats, Indices, Seed
from unsmear.distribution import pdf, ppf
from unsmear.errors import InputError
from unsmear.methods.spectral.weights import (
    Density,
    NormalWeight,
    WeightX,
    as_density,
    require_compact,
    require_covered,
    require_dominant,
)
from unsmear.noise.problem import Problem
from unsmear.theory.spectral import hermite_singular_values

_MOST_HERMITE_TERMS = 5000


def resolves(problem: Problem, step: float) -> bool:
    """Whether the error's density has nothing beyond the frequencies of a grid of this step.

    If so, the trapezoid rule is exact. Kinks, jumps and narrow errors need cell averages instead.
    """
    aliased = np.abs(problem.cf(np.linspace(1, 2, 9) * math.pi / step)).max()
    return bool(aliased < 1e-6 and problem.law.floor == 0)


@dataclass(frozen=True, eq=False, repr=False)
class Operator:
    """Convolution from L2(pi_X) to L2(pi_Y), with the even grid on which it is integrated."""

    problem: Problem
    pi_y: Density
    weight_x: WeightX
    nodes: Floats
    step: float
    width: float  # of the interval over which the error's density is averaged

    @classmethod
    def on(cls, nodes: Floats, problem: Problem, pi_y: Density, pi_x: WeightX) -> Self:
        step = float(np.ptp(nodes)) / (len(nodes) - 1)
        width = step * (1e-4 if resolves(problem, step) else 1)
        return cls(problem, pi_y, pi_x, nodes, step, width)

    def density(self, u: Floats, scale: float, width: Floats | float = 0.0) -> Floats:
        """g(u), averaged over at least `width`."""
        half = np.maximum(width, self.width) / 2
        mass = self.problem.cdf(u + half, scale) - self.problem.cdf(u - half, scale)
        return np.asarray(mass / (2 * half))

    def kernel(self, y: Floats, masses: Floats, x: Floats) -> Floats:
        """sqrt(u_b) g(y_b - x), a class after a class."""
        _, scales, shares = self.problem.classes
        blocks = [
            np.sqrt(share * masses)[:, None] * self.density(y[:, None] - x, scale)
            for scale, share in zip(scales, shares, strict=True)
        ]
        return np.concatenate(blocks)

    def marginal(self, x: Floats) -> Floats:
        masses = self.step * self.pi_y.pdf(self.nodes)
        roots = np.sqrt(np.outer(self.problem.classes.share, masses)).ravel()
        return np.asarray(roots @ self.kernel(self.nodes, masses, x))

    def pi_x(self, x: Floats) -> Floats:
        if not isinstance(self.weight_x, str):
            return np.asarray(as_density(self.weight_x, "pi_x").pdf(x))
        return self.marginal(x) if self.weight_x == "marginal" else np.ones_like(x)

    def check(self, rows: Problem) -> None:
        """Refuse weights that break Assumptions 1 to 4."""
        pi_y, pi_x = self.pi_y.pdf(self.nodes), self.pi_x(self.nodes)
        if not np.isfinite(pi_y).all():
            raise InputError("`pi_y` is unbounded, so the data have no variance. Leave it out.")
        require_covered("pi_y", self.pi_y.pdf(rows.y), pi_y.max(), rows.share, 0.95)
        if not isinstance(self.weight_x, str):
            weight = as_density(self.weight_x, "pi_x")
            require_dominant(weight, rows.law, self.nodes, self.marginal(self.nodes))
        elif self.weight_x == "marginal":
            require_compact(self.pi_y)
        at_rows = np.interp(rows.y, self.nodes, pi_x)
        require_covered("pi_x", at_rows, pi_x.max(), rows.share, 0.01)


class System(Protocol):
    """Singular values, decreasing, and their functions, each as an array (points, terms)."""

    @property
    def values(self) -> Floats: ...

    def phi(self, x: Floats) -> Floats: ...

    def psi(self, y: Floats, classes: Indices, widths: Floats) -> Floats: ...


@dataclass(frozen=True, eq=False, repr=False)
class Hermite:
    """The closed form for normal error, a normal pi_Y and the marginal pi_X."""

    values: Floats
    pi_y: NormalWeight
    pi_x: NormalWeight

    @classmethod
    def of(cls, operator: Operator, smallest: float) -> Self:
        """Down to a singular value of `smallest`."""
        problem, pi_y, t = operator.problem, operator.pi_y, np.linspace(0, 4, 9)
        sd = problem.error_sd
        normal = sd > problem.step and np.allclose(
            problem.cf(t / sd), np.exp(-t * t / 2), rtol=0, atol=1e-6
        )
        if not (normal and isinstance(pi_y, NormalWeight) and operator.weight_x == "marginal"):
            raise InputError(
                "The Hermite closed form needs a normal error with one sd, larger than any "
                "rounding, a normal `pi_y` and the marginal `pi_x`. Leave out `system`."
            )
        terms = math.ceil(-2 * math.log(smallest) / math.log1p((sd / pi_y.sd) ** 2))
        if terms > _MOST_HERMITE_TERMS:
            raise InputError(
                f"An error this small beside `pi_y` needs {terms:,} Hermite terms; the limit is "
                f"{_MOST_HERMITE_TERMS:,}. Leave out `system`, or narrow `pi_y`."
            )
        values = hermite_singular_values(max(terms, 2), sd=sd, width=pi_y.sd)
        return cls(values, pi_y, NormalWeight(pi_y.mean, math.hypot(pi_y.sd, sd)))

    def _polynomials(self, at: Floats, weight: NormalWeight) -> Floats:
        z = np.clip((at - weight.mean) / weight.sd, -30, 30)  # they overflow soon after
        rows = [np.ones_like(z), z]
        for j in range(1, len(self.values) - 1):
            rows.append((z * rows[j] - math.sqrt(j) * rows[j - 1]) / math.sqrt(j + 1))
        return np.array(rows).T

    def phi(self, x: Floats) -> Floats:
        return self._polynomials(x, self.pi_x)

    def psi(self, y: Floats, classes: Indices, widths: Floats) -> Floats:
        return self._polynomials(y, self.pi_y)


@dataclass(frozen=True, eq=False, repr=False)
class Discretised:
    """Section 5: the SVD of the operator between nodes, extended to any point by T and T*."""

    values: Floats
    operator: Operator
    y: Floats
    masses: Floats
    x: Floats
    to_phi: Floats  # U / lambda
    to_psi: Floats  # sqrt(l / pi_X) V / lambda

    @classmethod
    def between(cls, operator: Operator, y: Floats, u: Floats, x: Floats, lengths: Floats) -> Self:
        roots = np.sqrt(_over(lengths, operator.pi_x(x)))
        left, values, right = np.linalg.svd(operator.kernel(y, u, x) * roots, full_matrices=False)
        keep = values >= 1e-9 * values[0]
        values, left, right = values[keep], left[:, keep], right[keep].T
        # Signs are arbitrary: make each function positive on its last large lobe, as Hermite's are.
        large = np.abs(right) > 0.1 * np.abs(right).max(axis=0)
        last = np.where(large, x[:, None], -np.inf).argmax(axis=0)
        scaled = np.sign(right[last, np.arange(len(values))]) / values
        return cls(values, operator, y, u, x, left * scaled, roots[:, None] * right * scaled)

    @classmethod
    def by_quadrature(cls, operator: Operator) -> Self:
        nodes, lengths = operator.nodes, np.full(len(operator.nodes), operator.step)
        return cls.between(operator, nodes, lengths * operator.pi_y.pdf(nodes), nodes, lengths)

    @classmethod
    def by_simulation(cls, operator: Operator, size: int, rng: Seed) -> Self:
        """Y's nodes are drawn from pi_Y, and X's from the marginal."""
        for_y, for_x = np.random.default_rng(rng).random((2, size))
        omega = operator.marginal(operator.nodes)
        omega /= omega.sum() * operator.step
        x = ppf(operator.nodes, omega, for_x)
        lengths = _over(np.full(size, 1 / size), pdf(operator.nodes, omega, x))
        return cls.between(operator, operator.pi_y.ppf(for_y), np.full(size, 1 / size), x, lengths)

    def phi(self, x: Floats) -> Floats:
        kernel = self.operator.kernel(self.y, self.masses, x)
        return _over(kernel, self.operator.pi_x(x)).T @ self.to_phi

    def psi(self, y: Floats, classes: Indices, widths: Floats) -> Floats:
        densities = np.empty((len(y), len(self.x)))
        for index, scale in enumerate(self.operator.problem.classes.scale):
            own = classes == index
            densities[own] = self.operator.density(y[own, None] - self.x, scale, widths[own, None])
        return densities @ self.to_psi


def _over(values: Floats, weight: Floats) -> Floats:
    """Zero where the weight has underflowed."""
    return np.divide(values, weight, out=np.zeros_like(values), where=weight > 1e-250)
