"""Simultaneous bands from draws."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from unsmear.arrays import Floats
from unsmear.distribution import pdf
from unsmear.errors import InputError
from unsmear.inference.draws import Draws
from unsmear.inference.results import Band
from unsmear.inference.units import Units
from unsmear.methods.base import Estimate

RESAMPLES = 1000
MOST_RESAMPLES = 20_000


def half_widths(
    deviations: Floats, level: float, floor: float, cap: Floats | float = np.inf
) -> Floats:
    """Half-widths, in proportion to the standard errors, that hold whole draws at this level.

    Standard errors near zero are badly estimated, so none counts below `floor` of the largest,
    or below `cap` where that is less.
    """
    se = np.sqrt(np.mean(deviations**2, axis=0))
    se = np.maximum(se, np.clip(cap, np.finfo(float).tiny, floor * se.max() + np.finfo(float).tiny))
    return np.asarray(se * np.quantile(np.abs(deviations / se).max(axis=1), level))


def limits(draws: Draws, x: Floats, level: float) -> tuple[Floats, Floats]:
    centre, curves = draws.of(lambda nodes, curves: pdf(nodes, curves, x))
    estimate = draws.estimate
    # A whole density's errors shrink with it, so a peak must not set the width of the tails.
    cap = centre / 2 if estimate.proper else np.inf
    half = half_widths(curves - centre, level, estimate.se_floor, cap) * estimate.allowance
    return centre - half, centre + half


@dataclass(frozen=True, kw_only=True, slots=True)
class Bootstrap:
    """An approximate band for the smoothed density, drawn from the sketch.

    Parameters
    ----------
    smoothness : a smoothness class from `us.theory`, optional
        Adds the bound on the bias over that class, so that the band covers f itself.
    n_resamples : int
        From 100 to 20,000.
    """

    smoothness: Any = None
    n_resamples: int = RESAMPLES

    def __post_init__(self) -> None:
        if not (isinstance(self.n_resamples, int) and 100 <= self.n_resamples <= MOST_RESAMPLES):
            raise InputError(
                f"`n_resamples` must be a whole number from 100 to {MOST_RESAMPLES:,}, "
                f"got {self.n_resamples}. The default, {RESAMPLES:,}, is usually enough."
            )

    def band(
        self, estimate: Estimate, on: tuple[float, float], level: float, rng: np.random.Generator
    ) -> Band:
        if estimate.proper:
            raise InputError(
                "The bootstrap band is for linear estimators, such as Wavelet or Kernel. "
                "Leave the kind of band out, to get this method's own."
            )
        bias, covers = 0.0, "the smoothed density (the estimator's mean), not f itself"
        if self.smoothness is not None:
            if not hasattr(estimate, "bias_bound"):
                raise InputError(
                    f"{type(estimate.method).__name__} has no bound on its bias. "
                    "Use Wavelet, or leave out `smoothness`."
                )
            bias = estimate.bias_bound(self.smoothness)
            covers = f"f itself, if it lies in {self.smoothness}"
        draws = Draws(estimate, Units(None, estimate.problem.law, 0), rng, self.n_resamples, False)
        x = np.linspace(*on, 257)
        low, high = limits(draws, x, level)
        words = f"{covers}, at every x at once, with about {level * 100:g}% confidence"
        return Band(x, low - bias, high + bias, words)
