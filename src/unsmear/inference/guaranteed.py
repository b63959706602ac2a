"""Bands whose level is guaranteed at every number of rows."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import erf

from unsmear.arrays import Floats, require_positive
from unsmear.errors import InputError
from unsmear.inference.influence import FAR, PER_CELL, PHASES, Influence, error_peak, refuse
from unsmear.inference.results import Band, ChosenRange
from unsmear.methods.base import Estimate
from unsmear.methods.fourier.estimate import FourierEstimate
from unsmear.methods.fourier.grid import Grid
from unsmear.methods.fourier.inverse import empirical, invert, usable_up_to
from unsmear.methods.fourier.limits import points_between
from unsmear.methods.wavelet import WaveletEstimate
from unsmear.noise.known import Laplace, Named, Normal
from unsmear.noise.problem import Problem
from unsmear.theory.bounds import (
    SHARP_CONSTANTS,
    certified_limits,
    delta,
    printed_constants,
    sigma_r,
)
from unsmear.theory.meyer import PHI_BAND, PSI_BAND
from unsmear.theory.smoothness import Smoothness

_VARIANTS = ("printed", "expectation", "practical", "sharp")
_EXACT_POINTS = 4096
_SIGN_DRAWS = 50
_CENTRAL_NODES = 4 * PER_CELL


def _sure(level: float, why: str) -> str:
    return f"with probability at least {100 * level:g}% at any number of rows ({why})"


@dataclass(frozen=True, kw_only=True, slots=True)
class FiniteSample:
    """A band with a guaranteed level, for `Wavelet`, `Kernel` or `Ridge` and a known error.

    It is about twice as wide as the bootstrap's if the method's settings were all given, and about
    eight times if any came from the data.

    Parameters
    ----------
    smoothness : us.theory.Besov or us.theory.Supersmooth, optional
        A class that f lies in. The band then covers f, not only its smoothed form.
    """

    smoothness: Smoothness | None = None

    def band(
        self, estimate: Estimate, on: tuple[float, float], level: float, rng: np.random.Generator
    ) -> Band:
        influence, alpha = Influence(estimate, on, self.smoothness), 1 - level
        filter, problem = influence.filter, influence.problem
        roaming = isinstance(on, ChosenRange)
        # The nodes must not depend on the rows, so either the range or the origin must be given.
        anchored = influence.estimate.anchored
        if not influence.estimate.preset or (roaming and not anchored):
            width = influence.dkw(alpha)
            return influence.band(-width, width, _sure(level, "by the DKW inequality"))
        if not anchored:
            filter = replace(filter, origin=on[0])

        side = FAR / filter.rate
        grid = filter.grid(on[0] - side, on[1] + side, 0)
        nodes = grid.nodes(PER_CELL)
        first, last = np.searchsorted(nodes, on)
        index = np.arange(first - 1, last + 1)
        mean, square = (moment[index] for moment in kernel_moments(influence.estimate, grid))
        height, slope, bend = influence.height, influence.slope, influence.bend
        square += influence.displacement(
            height**2, 2 * height * slope, 2 * (slope**2 + height * bend)
        )
        square += 2 * height * influence.tail
        shares = np.full(len(index), 1 / len(index))
        if roaming:  # every node on the line gets a share of alpha, so any range may be looked at
            away = np.abs(index + grid.first * PER_CELL + 0.5) - 0.5 + _CENTRAL_NODES
            shares = _CENTRAL_NODES / (2 * away * (away + 1))
        least, most = influence.least[index % PER_CELL], influence.most[index % PER_CELL]
        z = np.log(3 / (0.9 * alpha * shares))
        limits = certified_limits(mean, square, least, most, problem.rows, z, influence.slack)
        # The deviation is band-limited, so the DKW bound on its size also bounds its curvature.
        between = (filter.band / PER_CELL) ** 2 / 8 * influence.dkw(alpha / 10)
        below, above = (np.interp(influence.x, nodes[index], limit - mean) for limit in limits)
        return influence.band(
            below - between, above + between, _sure(level, "by Bernstein's inequality")
        )


def kernel_moments(estimate: FourierEstimate, grid: Grid) -> tuple[Floats, Floats]:
    """The means of K*(x, Y) and of its square, at `grid.nodes(PER_CELL)`."""
    problem, inverse = estimate.problem, invert(estimate.problem, grid.t)
    points = points_between(problem, *grid.nodes(1)[[0, -1]])
    transform = empirical(problem, replace(grid, band=2 * grid.band), problem.share, points)
    kernels = estimate.filter.seen_from(grid, inverse.strength, PHASES) * inverse.factor
    node = np.arange(grid.cells * PER_CELL)
    mean, square = (
        grid.values(power * transform[:, : power.shape[1]], PER_CELL)[node % PER_CELL, node]
        for power in (kernels, grid.squared(kernels))
    )
    return mean, square


@dataclass(frozen=True, kw_only=True, slots=True)
class Rademacher:
    """Proposition 3 of Lounici and Nickl (2011), for `Wavelet`. `FiniteSample` is far narrower.

    Parameters
    ----------
    variant : {"printed", "expectation", "practical", "sharp"}
        (15) as printed; with R_n averaged over the signs; the paper's unproved suggestion; or with
        the smallest constants that its proof allows.
    gmax : float, optional
        A bound on the density of Y. By default one is derived, unless there is no error.
    smoothness : us.theory.Besov or us.theory.Supersmooth, optional
        A class that f lies in. The band then covers f, not only its smoothed form (Corollary 2).
    """

    variant: Literal["printed", "expectation", "practical", "sharp"] = "printed"
    gmax: float | None = None
    smoothness: Smoothness | None = None

    def __post_init__(self) -> None:
        require_positive(self.gmax, "gmax")
        if self.variant not in _VARIANTS:
            raise InputError(f"`variant` must be one of {list(_VARIANTS)}, got {self.variant!r}.")

    def band(
        self, estimate: Estimate, on: tuple[float, float], level: float, rng: np.random.Generator
    ) -> Band:
        if not isinstance(estimate, WaveletEstimate):
            refuse("Proposition 3 is about method=us.Wavelet() only")
        influence = Influence(estimate, on, self.smoothness)
        problem, alpha = estimate.problem, 1 - level
        rate, a = estimate.filter.rate, PHI_BAND if self.variant == "sharp" else PSI_BAND
        if usable_up_to(problem, a * rate, least=1e-130) < a * rate:
            refuse('the error\'s cf vanishes within (9), which variant="sharp" would halve')
        gmax, spent = (self.gmax, 0.0) if self.gmax else density_bound(problem, alpha / 10)

        y = problem.y[estimate.points]
        counts = np.rint(problem.share[estimate.points] * problem.rows)
        exact = len(y) <= _EXACT_POINTS and not problem.pooled and problem.rounded is None
        if len(y) > _EXACT_POINTS:
            starts = np.flatnonzero(np.diff(np.floor((y - y[0]) * rate * 64), prepend=-1))
            y, counts = np.add.reduceat(y * counts, starts), np.add.reduceat(counts, starts)
            y /= counts
        draws = _SIGN_DRAWS if self.variant == "expectation" else 1
        signs = 2 * rng.binomial(counts.astype(np.int64), 0.5, (draws, len(y))) - counts
        supremum = float(np.mean([rademacher_supremum(estimate, y, row) for row in signs]))
        supremum += influence.height * (1 - counts.sum() / problem.rows)  # rows beyond the grid

        constants = SHARP_CONSTANTS if self.variant == "sharp" else printed_constants()
        claim = _sure(level, f"by Proposition 3, {self.variant} variant")
        if self.variant == "practical":
            supremum, constants = supremum * 4 / 6, (constants[0], 0.0)
            claim = f"at a nominal {100 * level:g}% (Proposition 3's practical variant, unproved)"
        j = math.log2(rate)
        least = delta(lambda t: problem.cf(t)[0], j, a)
        width = sigma_r(supremum, problem.rows, -math.log(alpha - spent), j, least, gmax, constants)
        if not (exact and estimate.preset and (self.gmax or isinstance(problem.law, Named))):
            width = max(width, influence.dkw(alpha))  # outside the proposition's terms, DKW vouches
        return influence.band(-width, width, claim)


def rademacher_supremum(estimate: FourierEstimate, y: Floats, signs: Floats) -> float:
    """R_n from above, within 0.06%. `signs` sums the random signs of the rows at each `y`."""
    grid, inverse = estimate.grid, invert(estimate.problem, estimate.grid.t)
    signed = grid.transform(y, signs / estimate.problem.rows, np.zeros(len(y), dtype=np.intp), 1)
    values = grid.values(estimate.filter.apply(grid, inverse.strength, signed * inverse.factor), 64)
    return float(np.abs(values).max()) / math.cos(grid.band / 128)


def density_bound(problem: Problem, risk: float) -> tuple[float, float]:
    """A bound on the density of Y, and the probability, 0 or `risk`, that it fails.

    The density is nowhere above the error's peak, and falls from its own no faster than the
    error's does, so that a high peak would crowd some window with rows.
    """
    sd = problem.error_sd
    if sd == 0:
        raise InputError(
            "Without error, nothing bounds the density of Y. Give Rademacher(gmax=...), "
            "or use FiniteSample(), which needs no bound."
        )
    peak = error_peak(problem)
    if not isinstance(problem.law, Normal | Laplace):
        return peak, 0.0
    h = sd * 2.0 ** np.arange(-4, 3)
    # Windows open at no more than 512 of the points, and last h past the next such point.
    total, y = np.r_[0, np.cumsum(problem.share)], problem.y
    opens = np.arange(0, len(y), -(-len(y) // 512))
    closes = np.searchsorted(y, y[np.r_[opens[1:], len(y)] - 1] + h[:, None], side="right")
    crowd = (total[closes] - total[opens]).max(axis=1)
    inside = (
        erf(h / sd / 8**0.5) if isinstance(problem.law, Normal) else -np.expm1(-h / sd / 2**0.5)
    )
    bound = (
        float(np.min((crowd + math.sqrt(2 * math.log(2 / risk) / problem.rows)) / inside)) * peak
    )
    return min(bound, peak), risk
