"""X whose location and spread change with the size of its row's error."""

from copy import copy

import numpy as np

from unsmear.arrays import Floats, weighted_quantile
from unsmear.distribution import cdf, node_lengths
from unsmear.methods.base import Estimate
from unsmear.methods.likelihood.average import Average
from unsmear.noise.dependence import Trend
from unsmear.noise.problem import Problem

_GROUPS = 40
_NODES = 500


class Dependent(Estimate):
    """The mixture, over the rows' sds, of location + stretch * Z. `details` describes Z."""

    proper = True
    se_floor, allowance = Average.se_floor, Average.allowance
    assumes = f"{Average.assumes}, and X's shape does not change with the sd"

    def __init__(self, problem: Problem, trend: Trend, standard: Average) -> None:
        self.problem, self.method, self.details = problem, standard.method, standard.details
        self.reach = problem.fence
        self._trend, self._standard = self.conditional = trend, standard
        inside = (problem.y >= self.reach[0]) & (problem.y <= self.reach[1])
        order = np.flatnonzero(inside)[np.argsort(problem.scale[inside], kind="stable")]
        scale, share = problem.scale[order], problem.share[order]
        # Groups of like sd, narrow both in rank and in log sd.
        u = trend.position(scale)
        place = np.cumsum(share) - share / 2 + (u - u[0]) / np.ptp(u)
        group = np.unique(np.floor(place * _GROUPS / 2), return_inverse=True)[1]
        self._share, self._share2 = (np.bincount(group, c) for c in (share, problem.share2[order]))
        self._scale = np.exp(
            trend.centre + trend.unit * np.bincount(group, share * u) / self._share
        )

        location, stretch = trend.at(self._scale)
        every = np.sort(np.ravel(location[:, None] + stretch[:, None] * standard.x))
        self.x = np.unique(weighted_quantile(every, np.ones(len(every)), np.linspace(0, 1, _NODES)))
        self.curve = self._mix(trend, standard.curve)

    def _parts(self, trend: Trend, curves: Floats) -> list[Floats]:
        """Each group's curves on `x`, each node taking the mass nearest to it."""
        edges = np.r_[-np.inf, (self.x[1:] + self.x[:-1]) / 2, np.inf]
        z = self._standard.x
        curves = curves / (curves @ node_lengths(z))[..., None]
        return [
            np.diff(cdf(z, curves, (edges - location) / stretch)) / node_lengths(self.x)
            for location, stretch in zip(*trend.at(self._scale), strict=True)
        ]

    def _mix(self, trend: Trend, curves: Floats) -> Floats:
        each_node = np.tensordot(self._share, self._parts(trend, np.eye(len(self._standard.x))), 1)
        masses = curves * node_lengths(self._standard.x)
        return np.asarray(masses / masses.sum(axis=-1, keepdims=True) @ each_node)

    def _under(self, trend: Trend, problem: Problem) -> Floats:
        core = problem.within(*self.reach)
        return self._mix(trend, self._standard.refit(trend.standardise(core)))

    def refit(self, problem: Problem) -> Floats:
        return self._under(self._trend, problem)

    def draws(self, rng: np.random.Generator, size: int) -> Floats:
        """Z, the trend and the shares of the groups each add their own scatter."""
        of_trend = [self._under(trend, self.problem) - self.curve for trend in self._trend.doubts]
        parts = np.array(self._parts(self._trend, self._standard.curve))
        of_shares = (parts - self.curve / self._share.sum()) * np.sqrt(self._share2)[:, None]
        moves = np.vstack([*of_trend, of_shares])
        curves = self._mix(self._trend, self._standard.draws(rng, size))
        return curves + rng.standard_normal((size, len(moves))) @ moves

    def aimed(self) -> "Dependent":
        twin = copy(self)
        twin._standard = self._standard.aimed()
        twin.curve = twin._mix(self._trend, twin._standard.curve)
        return twin
