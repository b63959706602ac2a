"""Whether, and how, X changes with the size of its row's error.

The model is X = location(u) + stretch(u) * Z, where u is the standardised log sd and Z is
independent of it. The log stretch is linear in u. The location is a polynomial in u, or else
linear in the stretch, as when one factor multiplies both X and its error.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc, exprel

from unsmear.arrays import Floats
from unsmear.noise.problem import Problem

_LEVEL = 0.01  # of each test that adds a term
_MOST_DEGREE = 3
_ROWS_PER_TERM = 10
_STRETCH, _STRETCH_SLOPE, _LOCATION, _LOCATION_SLOPE = range(4)


@dataclass(frozen=True, eq=False)
class Trend:
    """Location and stretch of X as functions of the error's scale. Flat beyond the scales seen."""

    scales: tuple[float, float]
    centre: float
    unit: float
    terms: Floats  # the log stretch's two coefficients, then the location's, lowest first
    proportional: bool = False
    doubts: tuple["Trend", ...] = ()  # one standard error away, in independent directions

    def position(self, scale: Floats) -> Floats:
        return np.asarray((np.log(np.clip(scale, *self.scales)) - self.centre) / self.unit)

    def at(self, scale: Floats) -> tuple[Floats, Floats]:
        u, slope = self.position(scale), self.terms[_STRETCH_SLOPE]
        along = u * exprel(slope * u) if self.proportional else u
        location = np.polyval(self.terms[_LOCATION:][::-1], along)
        return np.asarray(location), np.exp(self.terms[_STRETCH] + slope * u)

    def standardise(self, problem: Problem) -> Problem:
        """The problem of recovering Z."""
        # Where rounding or pooling would show, each class moves as one and keeps its intervals.
        coarse = problem.pooled or problem.step * problem.n**0.5 > 3 * problem.error_sd
        scale = problem.classes.scale[problem.classes.of_point] if coarse else problem.scale
        location, stretch = self.at(scale)
        z = (problem.y - location) / stretch
        order = np.argsort(z)
        rounded, bins = (
            ((ends - location) / stretch)[:, order] if coarse and ends is not None else None
            for ends in (problem.rounded, problem.bins)
        )
        columns = (c[order] for c in (z, problem.share, problem.share2, scale / stretch))
        y, share, share2, scale = columns
        return Problem(
            y, share, share2, scale, problem.law, problem.rows, rounded,
            weighted=problem.weighted, bins=bins,
        )  # fmt: skip


def depends_on_sd(problem: Problem) -> bool:
    """Whether a score test finds a slope in X's location or stretch.

    Its variances are robust ones, so X need not be normal.
    """
    problem = problem.within(*problem.fence)
    if problem.n < 2 * _ROWS_PER_TERM or not _varies(problem):
        return False
    level = _level(problem)
    return min(level.p_value(_STRETCH_SLOPE), level.p_value(_LOCATION_SLOPE)) < _LEVEL


def _varies(problem: Problem) -> bool:
    return bool(problem.scale.min() < 0.95 * problem.scale.max())


def _level(problem: Problem) -> "_Solution":
    """The fit without slopes, in standard units, which keep the equations well conditioned."""
    noisy = problem.scale[problem.scale > 0]
    # Exact rows count as a little more precise than the best of the rest.
    scales = float(noisy.min()) / (1 + (len(noisy) < len(problem.y))), float(noisy.max())
    logs = np.log(np.clip(problem.scale, *scales))
    centre = float(problem.share @ logs)
    unit = float(np.sqrt(problem.share @ (logs - centre) ** 2))
    noise = problem.law.variance * (problem.scale / problem.spread) ** 2
    degree = min(_MOST_DEGREE, len(problem.classes.scale) - 1, int(problem.n / _ROWS_PER_TERM) - 1)
    start = Trend(scales, centre, unit, np.zeros(_LOCATION + max(degree, 1) + 1))
    standard = replace(problem, y=(problem.y - problem.mean) / problem.spread)
    return _Solution(standard, noise, start, [_STRETCH, _LOCATION])


def fit_trend(problem: Problem) -> Trend:
    """Both slopes, since one too faint to prove can still bias the whole, and any clear bends."""
    origin, spread = problem.mean, problem.spread
    if not _varies(problem):
        return Trend((1, 1), 0, 1, np.array([np.log(spread), 0, origin]))
    level = _level(problem)
    problem, noise, size = level.problem, level.noise, 4
    found = _Solution(problem, noise, level.trend, [*range(size)])
    while size < len(found.prior) and found.p_value(size) < _LEVEL:
        size += 1
        found = _Solution(problem, noise, found.trend, [*range(size)])
    if size > 4:
        tied = replace(found.trend, terms=found.trend.terms[:4], proportional=True)
        found = min(found, _Solution(problem, noise, tied, [*range(4)]), key=_Solution.aic)

    def in_units(terms: Floats) -> Trend:
        location = terms[_LOCATION:] * spread
        location[0] += origin
        stretch = terms[:_LOCATION] + np.log([spread, 1])
        return replace(found.trend, terms=np.r_[stretch, location])

    doubts = tuple(in_units(found.trend.terms + move) for move in found.slope_errors())
    return replace(in_units(found.trend.terms), doubts=doubts)


class _Solution:
    """Normal quasi-likelihood for the `free` terms, by Fisher scoring.

    A weak prior keeps the stretch finite where noise outweighs signal: its log is within about 2
    of that of the data's spread, and changes by at most about 2 for each unit of log sd.
    """

    def __init__(self, problem: Problem, noise: Floats, trend: Trend, free: list[int]) -> None:
        self.problem, self.noise, self.trend, self.free = problem, noise, trend, free
        self.prior = np.zeros(len(trend.terms))
        self.prior[:_LOCATION] = np.array([0.25, 0.25 / trend.unit**2]) / problem.n
        for iteration in range(200):
            self._linearise()
            gradient = self.scores @ problem.share - self.prior * self.trend.terms
            step = np.zeros(len(gradient))
            step[free] = self.inverse @ gradient[free]
            if np.abs(step).max() < 1e-3 / np.sqrt(problem.n):
                break
            step /= max(1 + iteration / 20, 2 * np.abs(step[:_LOCATION]).max())
            self.trend = replace(self.trend, terms=self.trend.terms + step)

    def _linearise(self) -> None:
        trend, problem = self.trend, self.problem
        (location, stretch), u = trend.at(problem.scale), trend.position(problem.scale)
        of_location, of_stretch = np.zeros((2, len(trend.terms), len(u)))
        of_stretch[_STRETCH], of_stretch[_STRETCH_SLOPE] = 1, u
        of_location[_LOCATION:] = np.vander(u, len(trend.terms) - _LOCATION, increasing=True).T
        if trend.proportional:
            bu = trend.terms[_STRETCH_SLOPE] * u
            of_location[_LOCATION_SLOPE] = u * exprel(bu)
            rise = (exprel(bu + 1e-4) - exprel(bu - 1e-4)) / 2e-4
            of_location[_STRETCH_SLOPE] = trend.terms[_LOCATION_SLOPE] * u * u * rise
        self.total = stretch**2 + self.noise
        self.z = (problem.y - location) / np.sqrt(self.total)
        # Scaled so that each is the square root of a row's information.
        self.roots = (
            of_location / np.sqrt(self.total),
            of_stretch * (2**0.5 * stretch**2 / self.total),
        )
        self.scores = self.roots[0] * self.z + self.roots[1] * ((self.z**2 - 1) / 2**0.5)
        self.information = sum(r * problem.share @ r.T for r in self.roots) + np.diag(self.prior)
        self.inverse = np.linalg.pinv(self.information[np.ix_(self.free, self.free)])

    def aic(self) -> float:
        deviance = self.problem.n * (self.problem.share @ (np.log(self.total) + self.z**2))
        return float(deviance + 2 * len(self.free))

    def p_value(self, term: int) -> float:
        """Of the score test for a term that stands at zero."""
        contrast = np.eye(len(self.prior))[term]
        contrast[self.free] -= self.inverse @ self.information[self.free, term]
        scores, share2 = contrast @ self.scores, self.problem.share2
        # Trust the larger of the robust variance and the model's: few rows may carry the first.
        variance = max(share2 @ scores**2, sum(share2 @ (contrast @ r) ** 2 for r in self.roots))
        return float(chdtrc(1, (self.problem.share @ scores) ** 2 / variance))

    def slope_errors(self) -> Floats:
        """Independent moves of the slopes, with the intercepts following. Theirs are Z's errors."""
        scatter = self.scores * self.problem.share2 @ self.scores.T
        scatter += np.diag(self.prior) / self.problem.n
        covariance = np.zeros_like(scatter)
        block = np.ix_(self.free, self.free)
        covariance[block] = self.inverse @ scatter[block] @ self.inverse
        slopes = [term for term in self.free if term not in (_STRETCH, _LOCATION)]
        values, vectors = np.linalg.eigh(covariance[np.ix_(slopes, slopes)])
        real = values > 1e-12 * values.max()
        return np.asarray((covariance[:, slopes] @ vectors[:, real] / np.sqrt(values[real])).T)
