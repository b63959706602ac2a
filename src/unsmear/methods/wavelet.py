"""The linear band-limited wavelet estimator."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real

from unsmear.arrays import require_positive
from unsmear.errors import InputError
from unsmear.methods.base import Method
from unsmear.methods.fourier.coefficients import Analysis, Expansion
from unsmear.methods.fourier.estimate import FourierEstimate
from unsmear.methods.fourier.filters import Filter, Projection, meyer_filter
from unsmear.methods.fourier.inverse import usable_up_to
from unsmear.methods.fourier.limits import require_feasible
from unsmear.methods.fourier.survey import Survey, robust_std
from unsmear.noise.problem import Problem
from unsmear.theory.meyer import PHI_BAND, PSI_BAND
from unsmear.theory.rates import Rule
from unsmear.theory.smoothness import Smoothness


@dataclass(frozen=True, slots=True)
class Wavelet:
    """Linear wavelet deconvolution in Meyer's basis: (7) of Lounici and Nickl (2011).

    Parameters
    ----------
    resolution : float or a rule from `unsmear.theory`, optional
        The level j, any real number: detail down to about unit / 2^j is kept.
        By default, chosen from the data.
    origin, unit : float, optional
        The estimator is applied to (y - origin) / unit. By default, the median and the standard
        deviation (at most 1.5 interquartile ranges). The paper's own scale is origin=0, unit=1.
    averaged : bool
        Average the estimate over all origins, so that it depends on none.
    """

    resolution: float | Rule | None = None
    origin: float | None = None
    unit: float | None = None
    averaged: bool = False

    def __post_init__(self) -> None:
        require_positive(self.unit, "unit")
        level = None if isinstance(self.resolution, Rule) else self.resolution
        for name, value in ("resolution", level), ("origin", self.origin):
            if value is not None and not (isinstance(value, Real) and math.isfinite(value)):
                raise InputError(
                    f"`{name}` must be a finite number, got {value!r}. "
                    "Leave it out to have it chosen from the data."
                )

    def settle(self, problem: Problem) -> tuple[float, float, float]:
        """The resolution, origin and unit for these data."""
        origin = float(problem.quantile(0.5)) if self.origin is None else self.origin
        unit = self.unit or robust_std(problem)
        if abs(origin - problem.mean) > 1e11 * problem.std:
            raise InputError(
                f"origin={origin:g} is so far from the data that subtracting it would lose their "
                "digits. Give one near them, or leave it out."
            )
        level = self.resolution
        if level is None:
            return math.log2(Survey.of(problem).rates(self.averaged)[0] * unit), origin, unit
        if isinstance(level, Rule):
            level = level.level(problem.n, unit)
        if abs(level) > 200:
            raise InputError(
                f"`resolution` is the exponent j in 2^j, and {level:g} is beyond any memory. "
                "Try a number near 0, or leave it out to have it chosen from the data."
            )
        require_feasible(
            problem,
            PHI_BAND * 2**level / unit,
            lambda top: f"resolution={math.log2(top * unit / PHI_BAND):.2f}",
        )
        return level, origin, unit

    def estimate(self, problem: Problem) -> "WaveletEstimate":
        level, origin, unit = self.settle(problem)
        filled = replace(self, resolution=level, origin=origin, unit=unit)
        filter = meyer_filter(2**level / unit, origin, self.averaged)
        estimate = WaveletEstimate(problem, filled, filter, unit)
        estimate.anchored = self.origin is not None
        # Settings copied from an automatic fit to the same rows give themselves away by their unit.
        scaled = self.resolution is not None and unit != robust_std(problem)
        estimate.preset = scaled and (estimate.anchored or self.averaged)
        return estimate


class WaveletEstimate(FourierEstimate):
    def __init__(self, problem: Problem, method: Method, filter: Filter, unit: float):
        self.unit, self.level = unit, round(math.log2(filter.rate * unit), 12)
        super().__init__(problem, method, filter)

    @cached_property
    def details(self) -> Expansion:
        """The level's scaling coefficients; and its wavelet coefficients, if the error allows."""
        top = PSI_BAND * self.filter.rate
        analysis = Analysis.for_reading(self, PSI_BAND, self.unit)
        beta = (analysis.coefficients(0),) if usable_up_to(self.problem, top) == top else ()
        return Expansion(analysis.coefficients(None), beta)

    def bias_bound(self, smoothness: Smoothness) -> float:
        """The farthest that the estimate's mean can be from a density of this class."""
        origin = self.filter.origin if isinstance(self.filter, Projection) else None
        return smoothness.bias_bound(self.level, origin, self.unit)
