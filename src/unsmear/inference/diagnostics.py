"""Checks of a fit against its data, in figures and in words."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from unsmear.arrays import Floats
from unsmear.distribution import Distribution
from unsmear.inference.posterior import Prior
from unsmear.inference.units import Units
from unsmear.methods.base import Estimate
from unsmear.noise.law import discretise
from unsmear.noise.problem import Problem
from unsmear.noise.tails import plausible_range, strays

_KOLMOGOROV_95 = 1.36
_FEW = 20
_NEGLIGIBLE = 0.005  # a gap between cdfs that is not worth a warning, however many rows prove it


class Blurred(NamedTuple):
    """The cdf of the data, and that of the fit blurred again by the error, at values `y`."""

    y: Floats
    data: Floats
    fit: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Diagnostics:
    """Checks of a fit. `print` it, or read `messages`, for plain words."""

    noise_share: float  # of the measurements' variance, on the scale of the fit
    blurred: Blurred
    distance: float  # the largest gap between the two cdfs of `blurred`
    tolerance: float  # the gap that chance can explain
    stray_rows: int  # so far from the rest that they were kept where they lie, unfitted
    heaping: float  # the step of the round numbers that readings favour, or 0
    sensitivity: dict[float, Distribution]  # the fit if the error's sd were 0.8 or 1.2 times it
    messages: tuple[str, ...]
    cautions: tuple[str, ...]  # those of the messages that call for care

    @property
    def matches(self) -> bool:
        """Whether the fit, blurred again, matches the data."""
        return self.distance <= self.tolerance

    def __repr__(self) -> str:
        return "\n".join(self.messages)


def diagnose(
    estimate: Estimate, prior: Prior, units: Units, sensitivity: dict[float, Distribution]
) -> Diagnostics:
    problem = estimate.problem
    said: dict[str, bool] = {}  # each message, and whether it is a caution

    core = problem.within(*(plausible_range(problem) or problem.fence))
    noise_share = min((core.error_sd / core.std) ** 2, 1.0)
    share = "under 1%" if 0 < noise_share < 0.01 else f"{noise_share:.0%}"
    loud = ": noise outweighs signal, so the shape is only roughly known" * (noise_share > 0.5)
    said[f"Noise is {share} of the measurements' variance{loud}."] = bool(loud)

    blurred = _blur(problem, prior, units)
    distance = float(np.abs(blurred.data - blurred.fit).max())
    # An error law from a sample is itself only so exact.
    tolerance = max(_KOLMOGOROV_95 / math.sqrt(problem.n), _NEGLIGIBLE, problem.law.floor / 2)
    gap = f"the data (largest gap in the cdf {distance:.3f})"
    if distance <= tolerance:
        said[f"Blurred again, the fit matches {gap}."] = False
    else:
        advice = "check the error model and the support, or smooth less"
        said[f"Blurred again, the fit does not match {gap}: {advice}."] = True

    stray = np.logical_or(*strays(problem, estimate.reach))
    stray_rows = round(float(np.sum((problem.share**2 / problem.share2)[stray])))
    if stray_rows:
        said[_about_strays(stray_rows, problem, problem.y[stray][[0, -1]], units)] = True
    if problem.n < _FEW:
        said[f"With under {_FEW} rows, intervals for the tails and the std are too short."] = True
    if problem.heaping:
        said[f"Readings are heaped on multiples of {problem.heaping:g}."] = False
    if len(sensitivity) == 2:
        figures = np.array([[fit.std(), *fit.ppf([0.05, 0.95])] for fit in sensitivity.values()])
        digits = decimals(min(figures[0, 0], figures[0, 2] - figures[0, 1]))
        std, low, high = (f"{a:z.{digits}f} / {b:z.{digits}f}" for a, b in figures.T)
        said[f"If the error were 20% smaller / larger: std {std}, P5 {low}, P95 {high}."] = False

    cautions = tuple(message for message, caution in said.items() if caution)
    return Diagnostics(
        noise_share, blurred, distance, tolerance, stray_rows, problem.heaping, sensitivity,
        tuple(said), cautions,
    )  # fmt: skip


def _about_strays(count: int, problem: Problem, ends: Floats, units: Units) -> str:
    outside = ends[0] < problem.support[0] or ends[1] > problem.support[1]
    ends = ends + problem.law.mean
    ends = units.transform.inverse(ends) if units.transform else ends
    where = " to ".join(dict.fromkeys(f"{end:.4g}" for end in ends))
    fate = "and keep their share unfitted" + ", unless outside the support" * bool(outside)
    return (
        f"{count:,} stray rows ({where}) lie far from the rest {fate}. "
        "They sway the mean and std: if they are mistakes or codes, remove them."
    )


def decimals(spread: float) -> int:
    """How many decimals show three digits of a spread."""
    return max(0, 2 - math.floor(math.log10(spread)))


def _blur(problem: Problem, prior: Prior, units: Units) -> Blurred:
    total = np.cumsum(problem.share)
    points = np.minimum(np.searchsorted(total, np.linspace(0, 1, 200)), len(total) - 1)
    # Rounded data say nothing within a step, so they are compared at the steps' ends.
    y = np.unique((problem.y if problem.rounded is None else problem.rounded[1])[points])
    slack = problem.step * 1e-6
    sides = [np.searchsorted(problem.y, y - slack), np.searchsorted(problem.y, y + slack, "right")]
    data = np.r_[0, total][sides].mean(axis=0)
    errors, chances = discretise(problem.law)
    fit, classes = np.zeros(len(y)), problem.classes
    for scale, share, location, stretch in zip(
        classes.scale, classes.share, *prior.placement(classes.scale), strict=True
    ):
        x = np.subtract.outer(y, scale * errors)
        fit += share * (prior.standard.cdf((x - location) / stretch) @ chances)
    y = y + problem.law.mean
    return Blurred(units.transform.inverse(y) if units.transform else y, data, fit)
