"""Pointwise confidence intervals for the density, shares, percentiles, mean and std of X."""

from typing import Literal, TypeAlias

import numpy as np
from scipy.special import ndtri, stdtrit

from unsmear import distribution
from unsmear.arrays import Floats
from unsmear.inference.draws import Draws
from unsmear.noise.problem import Problem

Quantity: TypeAlias = Literal["pdf", "cdf", "sf", "ppf", "mean", "std"]


def _figure(of: Quantity, at: Floats, x: Floats, curves: Floats) -> Floats:
    if of == "pdf":
        return distribution.pdf(x, curves, at)
    if of == "ppf":
        return np.array([distribution.ppf(x, curve, at) for curve in curves])
    if of in ("cdf", "sf"):
        below = distribution.cdf(x, curves, at)
        return below if of == "cdf" else 1 - below
    return distribution.moments(x, curves)[of == "std"][:, None]


def limits(draws: Draws, of: Quantity, at: Floats, level: float, transformed: bool) -> Floats:
    """Lower and upper limits, (2, len(at)): quantiles of the figure over the draws."""
    problem, tail = draws.estimate.problem, (1 - level) / 2
    if of in ("mean", "std") and not (draws.estimate.proper or transformed):
        ends = _from_moments(problem, of == "std", tail)
    else:
        blocks = np.array_split(at, len(at) // 2000 + 1)  # bounds the memory
        parts = (draws.of(lambda x, curves, b=b: _figure(of, b, x, curves))[1] for b in blocks)  # type: ignore[misc]
        ends = np.hstack([np.quantile(part, [tail, 1 - tail], axis=0) for part in parts])
    if of in ("cdf", "sf"):
        # No sample of this size can show a share to be nearer to 0 or 1 than this.
        unseen = 1 - tail ** (1 / problem.n)
        return np.array([np.clip(ends[0], 0, 1 - unseen), np.clip(ends[1], unseen, 1)])
    if of == "std":
        return np.sqrt(np.maximum(ends, 0))
    return np.maximum(ends, 0) if of == "pdf" else ends


def _from_moments(problem: Problem, variance: bool, tail: float) -> Floats:
    """Limits for X's mean or variance, from Y's less the error's."""

    def terms(problem: Problem) -> Floats:
        squares = (problem.y - problem.mean) ** 2 * problem.n / (problem.n - 1)
        return squares - problem.law.variance * problem.scale**2 if variance else problem.y

    centre = problem.share @ terms(problem)
    doubts = [problem.share @ terms(problem.with_law(law)) - centre for law in problem.doubts]
    sampling = problem.share2 @ (terms(problem) - centre) ** 2
    half = np.hypot(
        stdtrit(problem.n - 1, tail) * np.sqrt(sampling), ndtri(tail) * np.linalg.norm(doubts)
    )
    return np.array([[centre - half], [centre + half]])
