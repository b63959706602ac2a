"""The ridge estimator and the truncated inverse, which pass over zeros of the error's cf."""

import math
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from unsmear.arrays import Floats, require_positive
from unsmear.errors import InputError
from unsmear.methods.fourier.estimate import FourierEstimate
from unsmear.methods.fourier.filters import Filter
from unsmear.methods.fourier.inverse import invert, usable_up_to
from unsmear.methods.fourier.limits import TAIL_CELLS, require_feasible, rounding_limit
from unsmear.methods.fourier.survey import Survey, robust_std
from unsmear.noise.problem import Problem

_PILOT = 0.1
_ALPHAS = np.geomspace(1e-8, 0.99, 129)


def _kept(strength: Floats, alpha: float | Floats, truncated: bool) -> Floats:
    """The multiplier times the error's cf."""
    return np.where(strength >= alpha, 1.0, 0.0) if truncated else strength / (strength + alpha)


@dataclass(frozen=True)
class RidgeWindow:
    alpha: float
    truncated: bool

    def __call__(self, t: Floats, strength: Floats) -> Floats:
        return _kept(strength, self.alpha, self.truncated)


@dataclass(frozen=True, slots=True)
class Ridge:
    """Multiply by conj(cf) / (|cf|^2 + alpha): (6.1) of Carrasco and Florens (2002).

    Parameters
    ----------
    alpha : float, optional
        By default, the value of least estimated risk.
    truncated : bool
        Instead, divide by the cf where |cf|^2 >= alpha, and drop the other frequencies.
    cutoff : float, optional
        The highest frequency, in radians per unit of the data. By default it is chosen with alpha;
        for a given alpha it is as high as matters and the grid allows.
    """

    alpha: float | None = None
    _: KW_ONLY
    truncated: bool = False
    cutoff: float | None = None

    def __post_init__(self) -> None:
        if self.alpha is not None and not 1e-24 <= self.alpha <= 1e6:
            raise InputError(
                f"`alpha` is compared with |cf|^2, and must lie between 1e-24 and 1e6, got "
                f"{self.alpha}. Leave it out to have it chosen from the data."
            )
        require_positive(self.cutoff, "cutoff")
        if self.truncated and (self.alpha or 0) >= 1:
            raise InputError(f"alpha={self.alpha} would drop every frequency. Give less than 1.")

    def estimate(self, problem: Problem) -> FourierEstimate:
        scale = robust_std(problem)
        if self.cutoff:
            require_feasible(problem, self.cutoff, lambda top: f"cutoff={top:.3g}", divides=False)
        alpha, top = self.alpha, self.cutoff
        if alpha is None:
            alpha, top = self._choose(problem, scale)
        top = top or max(40 / scale, math.pi * TAIL_CELLS / (np.ptp(problem.fence) + scale))
        window = RidgeWindow(alpha, self.truncated)
        top = _last_frequency(problem, window, top)
        filter = Filter(top / math.pi, float(problem.quantile(0.5)), window)
        estimate = FourierEstimate(problem, replace(self, alpha=alpha, cutoff=top), filter)
        estimate.preset = self.alpha is not None and self.cutoff is not None
        return estimate

    def _choose(self, problem: Problem, scale: float) -> tuple[float, float]:
        """Alpha, by a risk whose signal is a pilot ridge; and the cutoff.

        Alpha acts only through the error, so a faint error would leave the curve unsmoothed.
        The cutoff is therefore twice the band that the wavelet rule finds to hold signal.
        """
        top = self.cutoff
        if top is None:
            top = 2 * math.pi * Survey.of(problem).rates(averaged=True)[0]
            if usable_up_to(problem, top) < top:  # that rule may have been stopped by a zero
                top = max(top, 40 / scale)
            top = min(top, rounding_limit(problem))
        survey = Survey.up_to(problem, top, scale)
        kept = _kept(survey.strength, _ALPHAS[:, None], self.truncated)
        pilot = survey.strength * survey.power / (survey.strength + _PILOT) ** 2
        variance = kept**2 @ (survey.gain * (1 - survey.power)) / survey.n
        risk = variance + (1 - kept) ** 2 @ (survey.dt * pilot)
        return float(_ALPHAS[np.argmin(risk)]), top


def _last_frequency(problem: Problem, window: RidgeWindow, top: float) -> float:
    """Where the multiplier ends or becomes negligible, at most `top`."""
    least = window.alpha if window.truncated else (1e-10 * window.alpha) ** 2
    low, high = 0.0, top
    for _ in range(4):
        t = np.linspace(low, high, 513)
        last = np.flatnonzero(invert(problem, t).strength >= least).max(initial=0)
        if last == 512:
            return high
        low, high = float(t[last]), float(t[last + 1])
    return low * (1 - 1e-12)
