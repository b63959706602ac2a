"""Whether, and how, X changes with the size of its row's error.

The model is X = location(u) + stretch(u) * Z, where u is the standardised log sd and Z is
independent of it. The location is a polynomial in u and the log stretch is linear in u.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc

from unsmear.arrays import Floats
from unsmear.noise.problem import Problem

_LEVEL = 0.005  # of each test that adds a term
_MOST_DEGREE = 3
_ROWS_PER_TERM = 10


@dataclass(frozen=True, eq=False)
class Trend:
    """Location and stretch of X as functions of the error's scale. Flat beyond the scales seen."""

    scales: tuple[float, float]
    centre: float
    unit: float
    location: Floats  # polynomial coefficients, lowest first
    log_stretch: Floats
    doubts: tuple["Trend", ...] = ()  # one standard error away, in independent directions

    def powers(self, scale: Floats, count: int) -> Floats:
        u = (np.log(np.clip(scale, *self.scales)) - self.centre) / self.unit
        return np.vander(u, count, increasing=True)

    def at(self, scale: Floats) -> tuple[Floats, Floats]:
        location = self.powers(scale, len(self.location)) @ self.location
        return location, np.exp(self.powers(scale, len(self.log_stretch)) @ self.log_stretch)

    def standardise(self, problem: Problem) -> Problem:
        """The problem of recovering Z."""
        location, stretch = self.at(problem.scale)
        z = (problem.y - location) / stretch
        order = np.argsort(z)
        return Problem(
            y=z[order],
            share=problem.share[order],
            share2=problem.share2[order],
            scale=(problem.scale / stretch)[order],
            law=problem.law,
            rows=problem.rows,
            weighted=problem.weighted,
        )


def find_trend(problem: Problem) -> Trend | None:
    """The trend of X with the error's scale, or None where the data show none.

    Terms are added while a score test asks for them. Its variances are robust ones, so X need
    not be normal.
    """
    problem = problem.within(*problem.fence)
    noisy = problem.scale[problem.scale > 0]
    if problem.n < 2 * _ROWS_PER_TERM or not len(noisy) or problem.scale.min() > 0.95 * noisy.max():
        return None
    # Exact rows count as a little more precise than the best of the rest.
    scales = float(noisy.min()) / (1 + (len(noisy) < len(problem.y))), float(noisy.max())
    logs = np.log(np.clip(problem.scale, *scales))
    centre = float(problem.share @ logs)
    unit = float(np.sqrt(problem.share @ (logs - centre) ** 2))
    start = Trend(scales, centre, unit, np.array([problem.mean]), np.log([problem.spread]))
    trend = _fit(problem, start)
    most = min(_MOST_DEGREE, len(problem.classes.scale) - 1, problem.n // _ROWS_PER_TERM - 1)
    while True:
        wider = []
        if len(trend.location) <= most:
            wider.append(replace(trend, location=np.r_[trend.location, 0]))
        if len(trend.log_stretch) < 2:
            wider.append(replace(trend, log_stretch=np.r_[trend.log_stretch, 0]))
        tests = [
            _score_test(problem, each, len(each.location) > len(trend.location)) for each in wider
        ]
        if not tests or min(tests) > _LEVEL:
            break
        trend = _fit(problem, wider[int(np.argmin(tests))])
    if len(trend.location) == len(trend.log_stretch) == 1:
        return None
    # Once there is dependence, a slope too faint to prove can still bias the whole: fit both.
    location, log_stretch = (
        np.r_[c, 0][: max(len(c), 2)] for c in (trend.location, trend.log_stretch)
    )
    return _fit(problem, replace(trend, location=location, log_stretch=log_stretch))


def _equations(problem: Problem, trend: Trend) -> list[tuple[Floats, Floats, Floats]]:
    """For the location and then the log stretch: design, working residuals and precisions."""
    location, stretch = trend.at(problem.scale)
    total = stretch**2 + problem.law.variance * problem.scale**2
    residual, signal = problem.y - location, np.maximum(stretch**2 / total, 1e-12)
    excess = (residual**2 / total - 1) / (2 * signal)
    return [
        (trend.powers(problem.scale, len(trend.location)), residual, 1 / total),
        (trend.powers(problem.scale, len(trend.log_stretch)), excess, 2 * signal**2),
    ]


def _score_test(problem: Problem, trend: Trend, of_location: bool) -> float:
    """The p-value for the last term of one part, which stands at zero."""
    design, residual, precision = _equations(problem, trend)[not of_location]
    weight = problem.share * precision
    old, new = design[:, :-1], design[:, -1]
    new = new - old @ np.linalg.solve(old.T * weight @ old, old.T * weight @ new)
    scores = new * residual * precision
    # Trust the larger of the robust variance and the model's: few rows may carry the first.
    variance = max(problem.share2 @ scores**2, problem.share2 @ (new**2 * precision))
    return float(chdtrc(1, (problem.share @ scores) ** 2 / variance))


def _fit(problem: Problem, trend: Trend) -> Trend:
    """Normal quasi-likelihood by Fisher scoring, with a weak prior on the stretch.

    The prior keeps the stretch finite where noise outweighs signal: its log is within about 2 of
    that of the data's spread, and changes by about 1 for each unit of log sd.
    """
    guess = np.array([np.log(problem.spread), 0])[: len(trend.log_stretch)]
    prior = np.array([0.25, 1 / trend.unit**2])[: len(guess)] / problem.n
    for _ in range(200):
        steps, errors = [], []
        pulls = [(np.zeros(len(trend.location)), 0.0), (prior, guess - trend.log_stretch)]
        for (design, residual, precision), (ridge, pull) in zip(
            _equations(problem, trend), pulls, strict=True
        ):
            scores = design.T * (residual * precision)
            inverse = np.linalg.inv(
                design.T * (problem.share * precision) @ design + np.diag(ridge)
            )
            steps.append(inverse @ (scores @ problem.share + ridge * pull))
            scatter = scores * problem.share2 @ scores.T + np.diag(ridge) / problem.n
            errors.append(inverse @ scatter @ inverse)
        stretch_step = steps[1] / max(1.5, 2 * np.abs(steps[1]).max())
        trend = replace(
            trend, location=trend.location + steps[0], log_stretch=trend.log_stretch + stretch_step
        )
        if max(np.abs(steps[0]).max() / problem.spread, np.abs(steps[1]).max()) < 1e-8:
            break
    moves = [_slope_directions(covariance) for covariance in errors]
    plain = replace(trend, doubts=())
    doubts = [replace(plain, location=trend.location + move) for move in moves[0]]
    doubts += [replace(plain, log_stretch=trend.log_stretch + move) for move in moves[1]]
    return replace(trend, doubts=tuple(doubts))


def _slope_directions(covariance: Floats) -> Floats:
    """Independent moves of the slopes, with the intercept following. Its own error is Z's."""
    values, vectors = np.linalg.eigh(covariance[1:, 1:])
    real = values > 1e-12 * values.max(initial=0)
    return np.asarray((covariance[:, 1:] @ vectors[:, real] / np.sqrt(values[real])).T)
