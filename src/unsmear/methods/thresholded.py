"""The hard-thresholded wavelet estimator."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property

import numpy as np

from unsmear.arrays import Complexes, Floats, require_positive
from unsmear.errors import InputError
from unsmear.methods.base import Estimate
from unsmear.methods.fourier.coefficients import Analysis, Expansion
from unsmear.methods.fourier.estimate import FourierEstimate
from unsmear.methods.fourier.filters import Filter, meyer_filter
from unsmear.methods.fourier.grid import Grid
from unsmear.methods.fourier.inverse import invert, usable_up_to
from unsmear.methods.fourier.limits import affordable, require_feasible, rounding_limit
from unsmear.methods.fourier.survey import Survey, robust_std
from unsmear.methods.wavelet import Wavelet
from unsmear.noise.problem import Problem
from unsmear.theory.meyer import PHI_BAND
from unsmear.theory.rates import Rule, Theorem4

_ORIGINS = 8
_MOST_LEVELS = 8


@dataclass(frozen=True, slots=True)
class ThresholdedWavelet:
    """`Wavelet`, plus those wavelet coefficients of finer levels that stand out from the noise.

    By default a coefficient is kept if it exceeds sqrt(2 log n) standard errors and an allowance
    for single rows. `kappa` gives (13) of Lounici and Nickl (2011) instead.

    Parameters
    ----------
    resolution, origin, unit
        Of the linear part, as for `Wavelet`. With `kappa`, the resolution defaults to 0.
    levels : int, optional
        How many levels to threshold, at most 8. By default 3, or Theorem 4's j1 with `kappa`;
        fewer where the error, rounding or memory allows no more.
    averaged : bool, optional
        Average over 8 origins. The default, except with `kappa`.
    kappa : float, optional
        The threshold at level l is kappa max(sqrt(gmax unit), 1) 2^(wl) sqrt(log n / n).
    w, gmax : float, optional
        For `kappa`: the power at which the error's cf decays, and the peak of Y's density.
        By default they are read from the error's law and from the data.
    """

    resolution: float | Rule | None = None
    origin: float | None = None
    unit: float | None = None
    _: KW_ONLY
    levels: int | None = None
    averaged: bool | None = None
    kappa: float | None = None
    w: float | None = None
    gmax: float | None = None

    def __post_init__(self) -> None:
        Wavelet(self.resolution, self.origin, self.unit)
        Theorem4(w=self.w or 0)
        require_positive(self.gmax, "gmax")
        if self.kappa is None and (self.w, self.gmax) != (None, None):
            raise InputError("`w` and `gmax` belong to the paper's threshold: give `kappa` too.")
        if self.kappa is not None and not 0 <= self.kappa < math.inf:
            raise InputError(f"`kappa` must be 0 or more, got {self.kappa}.")
        if self.levels is not None and self.levels not in range(_MOST_LEVELS + 1):
            raise InputError(
                f"`levels` must be a whole number from 0 to {_MOST_LEVELS}, got {self.levels}: "
                "each level doubles the memory needed. For finer detail, raise `resolution`."
            )

    def estimate(self, problem: Problem) -> "ThresholdedEstimate":
        paper = self.kappa is not None
        averaged = not paper if self.averaged is None else self.averaged
        base = 0 if paper and self.resolution is None else self.resolution
        level, origin, unit = Wavelet(base, self.origin, self.unit, averaged).settle(problem)
        top = PHI_BAND * 2**level / unit
        w, gmax, levels = self.w, self.gmax, self.levels
        if paper:
            w = _decay(problem) if w is None else w
            narrowest = np.diff(problem.quantile(np.linspace(0, 1, 11))).min()
            gmax = gmax or 0.1 / float(max(narrowest, problem.step, 1e-3 * problem.spread))
        if levels is None:
            levels = 3 if w is None else min(Theorem4(w=w).level(problem.n), _MOST_LEVELS)
            limit = min(top * 2**levels, rounding_limit(problem), affordable(problem))
            limit = usable_up_to(problem, limit)
            limit = min(limit, 0.7 * Survey.up_to(problem, limit, robust_std(problem)).possible)
            levels = max(0, math.floor(math.log2(limit / top) + 1e-9))
        else:
            require_feasible(
                problem, top * 2**levels, lambda t: f"levels={int(math.log2(t / top) + 1e-9)}"
            )
        filled = replace(self, resolution=level, origin=origin, unit=unit, levels=levels)
        filled = replace(filled, averaged=averaged, w=w, gmax=gmax)
        linear = meyer_filter(2**level / unit, origin, averaged)
        return ThresholdedEstimate(problem, filled, linear, unit)


def _decay(problem: Problem) -> float:
    """The w of |cf| ~ t^-w, from two high frequencies."""
    if problem.error_sd == 0:
        return 0.0
    t = np.array([30, 60]) / problem.error_sd
    if usable_up_to(problem, t[1]) < t[1]:
        raise InputError(
            "`kappa` is for an error whose characteristic function decays like a power, as "
            "Laplace's does. Leave it out for the default threshold, or give `w` as well."
        )
    near, far = invert(problem, t).strength
    return max(0.0, round(math.log2(near / far) / 2, 1))


class ThresholdedEstimate(FourierEstimate):
    """Its draws threshold the perturbed coefficients anew, since it is not linear in the data."""

    method: ThresholdedWavelet

    def __init__(self, problem: Problem, method: ThresholdedWavelet, linear: Filter, unit: float):
        self.unit, self.octaves = unit, range(int(method.levels or 0))
        super().__init__(problem, method, replace(linear, band=PHI_BAND * 2 ** len(self.octaves)))

    def _threshold(self, analysis: Analysis, octave: int, se: Floats) -> Floats:
        n, kappa = self.problem.n, self.method.kappa
        if kappa is not None:
            growth = (self.filter.rate * self.unit * 2**octave) ** (self.method.w or 0)
            height = math.sqrt(max((self.method.gmax or 0) * self.unit, 1))
            return np.full_like(se, kappa * height * growth * math.sqrt(math.log(n) / n))
        # Bernstein's inequality. Without its second term, one row in a tail passes for a peak.
        one_row = analysis.grid.values(analysis.factor * analysis.atom(octave), 16 * 2**octave)
        heaviest = np.max(self.problem.share2 / self.problem.share)
        jump = float(np.abs(one_row).max() * heaviest)
        return math.sqrt(2 * math.log(n)) * se + 2 * math.log(n) * jump / 3

    def _smoother(
        self, problem: Problem, grid: Grid, points: slice
    ) -> Callable[[Complexes], Complexes]:
        linear = super()._smoother(problem, grid, points)
        analysis = Analysis(problem, grid, points, self.unit)
        levels = []
        for octave in self.octaves:
            # Averaging over origins is thresholding on a lattice as many times finer.
            per_cell = max(2**octave, _ORIGINS if self.method.averaged else 1)
            atom = analysis.atom(octave)
            threshold = self._threshold(analysis, octave, analysis.moments(atom, per_cell)[1])
            levels.append((atom, per_cell, threshold, 2**octave / per_cell / self.unit))

        def smooth(spectrum: Complexes) -> Complexes:
            total = linear(spectrum)
            for atom, per_cell, threshold, weight in levels:
                beta = grid.values(spectrum * atom, per_cell)
                total += grid.spikes(beta * (np.abs(beta) > threshold)) * (weight * atom.conj())
            return total

        return smooth

    @cached_property
    def details(self) -> Expansion:
        """The coefficients at the stated origin, before thresholding, and their thresholds."""
        analysis = Analysis.for_reading(self, self.filter.band, self.unit)
        beta = []
        for octave in self.octaves:
            level = analysis.coefficients(octave)
            beta.append(level._replace(threshold=self._threshold(analysis, octave, level.se)))
        return Expansion(analysis.coefficients(None), tuple(beta))

    def aimed(self) -> Estimate:
        """The default threshold, over an undersmoothed linear part."""
        level = math.log2(Survey.of(self.problem).rates(averaged=True)[1] * self.unit)
        return ThresholdedWavelet(level, self.filter.origin, self.unit).estimate(self.problem)
