"""X whose distribution changes with the size of its row's error."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from unsmear.arrays import Floats, weighted_quantile
from unsmear.distribution import cdf, node_lengths
from unsmear.methods.base import Estimate
from unsmear.methods.likelihood.average import Average
from unsmear.noise.dependence import Trend, fit_trend
from unsmear.noise.problem import Problem

_ROWS_PER_STRATUM, _MOST_STRATA = 1000, 4
_FAINT = 0.25  # the error's sd over the rows' spread
_GROUPS = 30
_NODES = 500


class Stratum:
    """Rows among which X = location + stretch * Z, with Z independent of the sd."""

    def __init__(
        self,
        problem: Problem,
        members: NDArray[np.bool_],
        fit: Callable[[Problem], Average],
        *,
        narrow: bool = False,
    ) -> None:
        """A `narrow` stratum under faint noise takes one sd for all its rows, and so no trend.

        Its rows nearly show X, and a trend would smear any feature that does not follow it.
        """
        self.members, own = members, problem.select(members)
        self._level = narrow and own.error_sd < _FAINT * own.spread
        own = self._levelled(own)
        self.trend = trend = fit_trend(own)
        self.standard = fit(trend.standardise(own))
        # Groups are narrow both in rank and in log sd, and each stands at its mean log sd.
        u = trend.position(own.scale)
        place = _ranks(own) + (u - u.min()) / (np.ptp(u) or 1)
        group = np.unique(np.floor(place * _GROUPS / 2), return_inverse=True)[1]
        self.share = np.bincount(group, problem.share[members])
        self.share2 = np.bincount(group, problem.share2[members])
        mean_u = np.bincount(group, problem.share[members] * u) / self.share
        self.scale = np.exp(trend.centre + trend.unit * mean_u)

    def _levelled(self, own: Problem) -> Problem:
        if not self._level:
            return own
        return replace(own, scale=np.full(len(own.y), own.error_sd / own.law.variance**0.5))

    def nodes(self) -> Floats:
        location, stretch = self.trend.at(self.scale)
        return np.ravel(location[:, None] + stretch[:, None] * self.standard.x)

    def parts(self, x: Floats, trend: Trend, curves: Floats) -> Floats:
        """Curves of Z as each group has them, a node of `x` taking the mass nearest to it."""
        edges, z = np.r_[-np.inf, (x[1:] + x[:-1]) / 2, np.inf], self.standard.x
        curves = curves / (curves @ node_lengths(z))[..., None]
        placements = zip(*trend.at(self.scale), strict=True)
        return np.diff([cdf(z, curves, (edges - a) / b) for a, b in placements]) / node_lengths(x)

    def curve(self, x: Floats) -> Floats:
        return self.share @ self.parts(x, self.trend, self.standard.curve)

    def refit(self, x: Floats, trend: Trend, problem: Problem) -> Floats:
        z = self.standard.refit(trend.standardise(self._levelled(problem.select(self.members))))
        return self.share @ self.parts(x, trend, z)

    def draws(self, x: Floats, whole: Estimate, rng: np.random.Generator, size: int) -> Floats:
        """Z, the trend and the shares of the groups each add their own scatter."""
        z, curve = self.standard, self.curve(x)
        of_trend = [self.refit(x, doubt, whole.problem) - curve for doubt in self.trend.doubts]
        others = whole.curve / (whole.curve @ node_lengths(x))
        of_shares = (self.parts(x, self.trend, z.curve) - others) * np.sqrt(self.share2)[:, None]
        moves = np.vstack([*of_trend, of_shares])
        masses = z.draws(rng, size) * node_lengths(z.x)
        per_node = np.tensordot(self.share, self.parts(x, self.trend, np.eye(len(z.x))), 1)
        curves = masses / masses.sum(axis=1, keepdims=True) @ per_node
        return np.asarray(curves + rng.standard_normal((size, len(moves))) @ moves)


class Dependent(Estimate):
    """The mixture over the rows' sds. `details` describes Z among the most precise rows.

    One trend cannot follow a change of shape, and with many rows that bias would outgrow the
    intervals. So large samples are cut by sd into strata, each with its own trend and Z.
    """

    proper = True
    se_floor, allowance = Average.se_floor, Average.allowance
    assumes = f"{Average.assumes}, among rows of like sd"

    def __init__(self, problem: Problem, fit: Callable[[Problem], Average]) -> None:
        self.problem, self.reach, self._fit = problem, problem.fence, fit
        self._inside = (problem.y >= self.reach[0]) & (problem.y <= self.reach[1])
        count = int(np.clip(problem.n // _ROWS_PER_STRATUM, 1, _MOST_STRATA))
        labels = np.floor(_ranks(problem) * count)
        members = [self._inside & (labels == label) for label in np.unique(labels)]
        if min(len(np.unique(problem.y[each])) for each in members) < 30:
            members = [self._inside]
        self._strata = [Stratum(problem, each, fit, narrow=len(members) > 1) for each in members]
        self.method, self.details = (
            self._strata[0].standard.method,
            self._strata[0].standard.details,
        )
        nodes = np.sort(np.concatenate([stratum.nodes() for stratum in self._strata]))
        self.x = np.unique(weighted_quantile(nodes, np.ones(len(nodes)), np.linspace(0, 1, _NODES)))
        self.curve = np.sum([stratum.curve(self.x) for stratum in self._strata], axis=0)

    @cached_property
    def conditional(self) -> tuple[Trend, Estimate]:  # type: ignore[override]
        """One trend over all the rows, so that a posterior moves smoothly with its row's sd."""
        whole = self._strata[0]
        if len(self._strata) > 1:
            whole = Stratum(self.problem, self._inside, self._fit)
        return whole.trend, whole.standard

    def refit(self, problem: Problem) -> Floats:
        return np.asarray(sum(s.refit(self.x, s.trend, problem) for s in self._strata))

    def draws(self, rng: np.random.Generator, size: int) -> Floats:
        return np.asarray(sum(s.draws(self.x, self, rng, size) for s in self._strata))

    def aimed(self) -> "Dependent":
        twin = copy(self)
        twin._strata = [copy(stratum) for stratum in self._strata]
        for stratum in twin._strata:
            stratum.standard = stratum.standard.aimed()
        twin.curve = np.sum([stratum.curve(self.x) for stratum in twin._strata], axis=0)
        return twin


def _ranks(problem: Problem) -> Floats:
    """The share of rows with a smaller sd, counting half of those with the same."""
    of_point = np.unique(problem.scale, return_inverse=True)[1]
    share = np.bincount(of_point, problem.share)
    return np.asarray((np.cumsum(share) - share / 2)[of_point])
