"""Pointwise confidence intervals for the density, shares, percentiles, mean and std of X."""

from functools import partial
from typing import Literal, TypeAlias

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from unsmear import distribution
from unsmear.arrays import Floats
from unsmear.inference.draws import Draws
from unsmear.noise.problem import Problem
from unsmear.noise.tails import plausible_range

Quantity: TypeAlias = Literal["pdf", "cdf", "sf", "ppf", "mean", "std"]

_MARGIN = 1.04  # for what the draws leave out: linearisation, and the choice among fits


def _figure(of: Quantity, at: Floats, x: Floats, curves: Floats) -> Floats:
    if of == "pdf":
        return distribution.pdf(x, curves, at)
    if of == "ppf":
        return distribution.ppf(x, curves, at)
    if of in ("cdf", "sf"):
        below = distribution.cdf(x, curves, at)
        return below if of == "cdf" else 1 - below
    return distribution.moments(x, curves)[of == "std"][:, None]


def limits(draws: Draws, of: Quantity, at: Floats, level: float, transformed: bool) -> Floats:
    """Lower and upper limits, (2, len(at)): quantiles of the figure over the draws."""
    problem, tail = draws.estimate.problem, (1 - level) / 2
    if of in ("mean", "std") and not (
        draws.estimate.proper or transformed or plausible_range(problem)
    ):
        ends = _from_moments(problem, of == "std", tail)
    else:
        # Student's quantile, since the scatter of the draws was itself estimated from the rows.
        wide = ndtr(stdtrit(problem.n - 1, tail) * _MARGIN)
        blocks = np.array_split(at, len(at) // 2000 + 1)  # bounds the memory
        parts = (draws.of(partial(_figure, of, block))[1] for block in blocks)
        ends = np.hstack([np.quantile(part, [wide, 1 - wide], axis=0) for part in parts])
    if of in ("cdf", "sf"):
        # No sample of this size can show a share to be nearer to 0 or 1 than this.
        unseen = 1 - tail ** (1 / problem.n)
        return np.array([np.clip(ends[0], 0, 1 - unseen), np.clip(ends[1], unseen, 1)])
    if of == "std":
        # A variance's error grows with it, so the limits are set on the log of a shifted one.
        shift = 0 if transformed else min(problem.error_sd, 2 * problem.spread) ** 2 / 2
        centre = max(ends.mean() + shift, np.ptp(ends) / 4)
        return np.asarray(
            np.sqrt(np.maximum(centre * np.exp((ends + shift) / centre - 1) - shift, 0))
        )
    return np.maximum(ends, 0) if of == "pdf" else ends


def _from_moments(problem: Problem, variance: bool, tail: float) -> Floats:
    """Limits for X's mean or variance, from Y's less the error's."""

    # Imprecise rows count for less, unless X differs among them.
    noise = problem.law.variance * problem.scale**2 * (not problem.dependent)
    precision = 1 / (1 + noise / (problem.spread**2 + noise.min()))
    weight = precision ** (1 + variance) / (problem.share @ precision ** (1 + variance))
    share = problem.share * weight

    def terms(problem: Problem) -> Floats:
        if not variance:
            return problem.y
        squares = (problem.y - share @ problem.y) ** 2 * problem.n / (problem.n - 1)
        rounding = 0 if problem.rounded is None else np.ptp(problem.rounded, axis=0) ** 2 / 12
        return np.asarray(squares - problem.law.variance * problem.scale**2 - rounding)

    centre = share @ terms(problem)
    doubts = [share @ terms(problem.with_law(law)) - centre for law in problem.doubts]
    sampling = problem.share2 @ (weight * (terms(problem) - centre)) ** 2
    half = np.hypot(
        stdtrit(problem.n - 1, tail) * np.sqrt(sampling), ndtri(tail) * np.linalg.norm(doubts)
    )
    return np.array([[centre - half], [centre + half]])
