"""All the candidate densities, averaged by their evidence."""

from collections import Counter
from collections.abc import Sequence
from copy import copy

import numpy as np
from scipy.special import softmax

from unsmear.arrays import Floats
from unsmear.errors import ConvergenceError
from unsmear.methods.base import Estimate, Method
from unsmear.methods.likelihood.families import families
from unsmear.methods.likelihood.grid import Counts, count, make_grid
from unsmear.methods.likelihood.shapes import Shape, integrate
from unsmear.methods.likelihood.smooth import Smooth, at_roughness, profiles, walk
from unsmear.noise.problem import Problem

Candidate = Smooth | Shape
# How candidates are weighted: the power of roughness, and the log odds added to the families.
FIT, SUMMARY, BAND = (0.25, 0.0), (1.0, -1.0), (2.0, 0.0)


class Average(Estimate):
    """`details` maps each kind of candidate to its weight."""

    proper = True
    se_floor = 0.3
    allowance = 1.4
    assumes = (
        "log f is smooth (its third derivative is no rougher than the data allow), "
        "with no jump or cusp in the range"
    )

    def __init__(
        self, problem: Problem, method: Method, roughness: float | None, *, fenced: bool = True
    ) -> None:
        self.problem, self.method = problem, method
        self.reach = problem.fence if fenced else (-np.inf, np.inf)
        self._log_roughness = None if roughness is None else float(np.log(roughness))
        core = problem.within(*self.reach)
        self._mass = problem.share[(problem.y >= core.y[0]) & (problem.y <= core.y[-1])].sum()
        self._grid = make_grid(core)
        self.x = self._grid.nodes
        self._smudged, self._dispersion = False, 1.0
        # Scatter that no density explains would be chased. Ties are the usual cause, and are
        # smudged; what remains counts as noise.
        smooth, excess = self._splines(core)
        if excess > 1 and core.error_sd:
            self._smudged = True
            smooth, excess = self._splines(core)
        if excess > 1:
            self._dispersion = excess
            smooth = self._splines(core)[0]
        self._for_curve, self._for_draws = FIT, SUMMARY
        self._candidates = self._with_families(smooth)
        self.curve = self._curve()
        weights: Counter[str] = Counter()
        for candidate, weight in zip(
            self._candidates, _weights(self._candidates, *FIT), strict=True
        ):
            weights[candidate.name] += weight
        self.details = {name: float(weight) for name, weight in weights.most_common()}

    def _count(self, core: Problem) -> Counts:
        return count(core, self._grid, smudged=self._smudged) / self._dispersion

    def _splines(self, core: Problem) -> tuple[list[Smooth], float]:
        """Count the rows and fit the splines. Also gives the dispersion about the best."""
        self._data = data = self._count(core)
        smooth: list[Smooth] = []
        for profile in profiles(self._grid):
            if self._log_roughness is None:
                smooth += walk(profile, data, max(smooth, key=_evidence, default=None))
            else:
                smooth += at_roughness(profile, data, self._log_roughness)
        if not smooth:
            raise ConvergenceError(
                "The likelihood has no optimum that could be found. Check the error model and "
                "the support, or try another method."
            )
        return smooth, data.dispersion(max(smooth, key=_evidence).masses)

    def _with_families(self, smooth: list[Smooth]) -> list[Candidate]:
        grid, data, pilot = self._grid, self._data, max(smooth, key=_evidence)
        found: list[Candidate] = [*smooth]
        # Where the density is high at an end of the support, a family's own end would make a dip.
        heights = grid.density(pilot.masses)
        if self._log_roughness is None and max(heights[[0, -1]]) < heights.max() / 2:
            best = pilot.log_evidence
            for family in families(grid, pilot.masses):
                if shape := integrate(family, grid.edges, data, best):
                    found.append(shape)
                    best = max(best, shape.log_evidence)
        most = np.max([_weights(found, *tilt) for tilt in (FIT, SUMMARY, BAND)], axis=0)
        return [candidate for candidate, weight in zip(found, most, strict=True) if weight > 1e-8]

    def _curve(self, candidates: Sequence[Candidate] = ()) -> Floats:
        """The weights stay those of the first fit: like any other tuning, they are settings."""
        weights = _weights(self._candidates, *self._for_curve)
        masses = weights @ [c.masses for c in candidates or self._candidates]
        return np.asarray(self._grid.density(masses) * self._mass)

    def refit(self, problem: Problem) -> Floats:
        shift = self.problem.law.mean - problem.law.mean
        core = problem.within(self.reach[0] + shift, self.reach[1] + shift)
        data = self._count(core)
        weights = _weights(self._candidates, *self._for_curve)
        return self._curve(
            [
                (weight > 1e-3 and candidate.refit(self._grid.edges, data)) or candidate
                for candidate, weight in zip(self._candidates, weights, strict=True)
            ]
        )

    def draws(self, rng: np.random.Generator, size: int) -> Floats:
        weights = _weights(self._candidates, *self._for_draws)
        sizes = np.diff(np.round(np.r_[0, np.cumsum(weights)] * size).astype(int))
        parts = [
            c.draws(self._data, rng, k) for c, k in zip(self._candidates, sizes, strict=True) if k
        ]
        return np.asarray(self._grid.density(np.vstack(parts)) * self._mass)

    def aimed(self) -> "Average":
        twin = copy(self)
        twin._for_curve = twin._for_draws = BAND
        twin.curve = twin._curve()
        return twin


def _weights(candidates: list[Candidate], power: float, odds: float) -> Floats:
    tilts = [power * c.log_roughness if isinstance(c, Smooth) else odds for c in candidates]
    return np.asarray(softmax(np.array([c.log_evidence for c in candidates]) + tilts))


def _evidence(candidate: Candidate) -> float:
    return candidate.log_evidence
