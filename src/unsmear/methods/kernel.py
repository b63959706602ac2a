"""The deconvolution kernel estimator, and its three bandwidth rules."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal

import numpy as np

from unsmear.arrays import Floats, require_positive
from unsmear.errors import InputError
from unsmear.methods.fourier.estimate import FourierEstimate
from unsmear.methods.fourier.filters import Filter
from unsmear.methods.fourier.inverse import invert, usable_up_to
from unsmear.methods.fourier.limits import require_feasible
from unsmear.methods.fourier.survey import Survey
from unsmear.noise.problem import Problem

_SECOND_MOMENTS = {"cubic": 6.0, "normal": 1.0, "sinc": 0.0}
_RULES = ("plug-in", "bootstrap", "cross-validation")
_NORMAL_BAND = 6.5  # exp(-u^2 / 2) is below 1e-9 from here on


def kernel_transform(kernel: str, u: Floats) -> Floats:
    if kernel == "normal":
        return np.exp(-(u**2) / 2)
    if kernel == "sinc":
        return np.where(u <= 1 + 1e-12, 1.0, 0.0)
    inside = np.maximum(1 - u**2, 0)
    return np.asarray(inside * inside * inside)


@dataclass(frozen=True)
class KernelWindow:
    kernel: str
    bandwidth: float

    def __call__(self, t: Floats, strength: Floats) -> Floats:
        return kernel_transform(self.kernel, self.bandwidth * t)


@dataclass(frozen=True, slots=True)
class Kernel:
    """Deconvolution kernel estimator (Stefanski and Carroll, 1990), as in R's `deconvolve`.

    Parameters
    ----------
    bandwidth : float, optional
        In the units of the data. By default, chosen by `rule`.
    kernel : {"cubic", "normal", "sinc"}
        The kernel whose transform is (1 - t^2)^3 on [-1, 1], exp(-t^2 / 2), or 1 on [-1, 1].
    rule : {"plug-in", "bootstrap", "cross-validation"}, optional
        By default the two-stage plug-in; for the sinc kernel, which has none, cross-validation.
        Where cross-validation finds no minimum, the plug-in or `Wavelet`'s rule stands in.
    """

    bandwidth: float | None = None
    _: KW_ONLY
    kernel: Literal["cubic", "normal", "sinc"] = "cubic"
    rule: Literal["plug-in", "bootstrap", "cross-validation"] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.bandwidth, str):
            raise InputError(
                f"`bandwidth` is a number. To name a rule, use rule={self.bandwidth!r}."
            )
        require_positive(self.bandwidth, "bandwidth")
        if self.kernel not in _SECOND_MOMENTS:
            raise InputError(f"`kernel` must be one of {[*_SECOND_MOMENTS]}, got {self.kernel!r}.")
        if self.rule not in (None, *_RULES):
            raise InputError(f"`rule` must be one of {list(_RULES)}, got {self.rule!r}.")
        if self.kernel == "sinc" and self.rule in _RULES[:2]:
            raise InputError(
                f"The {self.rule} rule needs the kernel's second moment, and the sinc kernel has "
                'none. Use rule="cross-validation", or another kernel.'
            )

    def estimate(self, problem: Problem) -> FourierEstimate:
        bandwidth = self.bandwidth or self._choose(problem)
        if self.kernel == "normal":
            top = _normal_top(problem, bandwidth)
        else:
            top = 1 / bandwidth
            require_feasible(problem, top, lambda top: f"bandwidth={1 / top:.3g}")
        window = KernelWindow(self.kernel, bandwidth)
        filter = Filter(top / math.pi, float(problem.quantile(0.5)), window)
        estimate = FourierEstimate(problem, replace(self, bandwidth=bandwidth), filter)
        estimate.preset = self.bandwidth is not None
        return estimate

    def _choose(self, problem: Problem) -> float:
        survey = Survey.of(problem)
        least = (3 if self.kernel == "normal" else 1.02) / survey.top
        if self.kernel == "normal" and not problem.law.floor:
            least = 16 / usable_up_to(problem, 16 / least, least=1e-46)  # wider than a normal error
        h = np.geomspace(least, max(survey.scale, 1.01 * least), 320)
        window = kernel_transform(self.kernel, np.outer(h, survey.t))
        square, gain, n = window**2, survey.gain, survey.n
        # Where noise outweighs signal, every rule can take noise for roughness and run wild.
        rate = np.array(survey.rates(averaged=True)[:1])
        variance = square @ gain / n
        sane = variance <= max(
            8 * survey.criterion(rate, True)[0][0], 0.01 / survey.scale, variance[-1]
        )
        rule = self.rule or ("cross-validation" if self.kernel == "sinc" else "plug-in")
        if rule == "cross-validation":
            unbiased = (n * survey.power - 1) / (n - 1)
            risk = square @ (gain * survey.power) - 2 * window @ (gain * unbiased)
            # The largest local minimiser: the global one is often wild. Sinc's risk has flats.
            falls = np.flatnonzero(risk[:-1] > risk[1:] + 1e-12 / survey.scale) + 1
            if sane[falls].any():
                return float(h[falls[-1]])
            if self.kernel == "sinc":
                return float(1 / (math.pi * rate[0]))

        # Delaigle and Gijbels (2004). Theta is the integrated square of a derivative of f.
        moment, t = _SECOND_MOMENTS[self.kernel], survey.t * survey.scale
        width = h / survey.scale
        signal = max(1 - (problem.error_sd / survey.scale) ** 2, 0.05)
        theta = 105 / (32 * math.sqrt(math.pi) * signal**4.5 * survey.scale)
        for order in (3, 2):
            weights = gain * t ** (2 * order)
            excess = np.log(moment * width**2 * theta / (square @ weights / n + 1e-300))
            pilot = kernel_transform(self.kernel, np.interp(0, excess, h) * survey.t) ** 2
            theta = pilot @ (weights * survey.power)
        bias = moment**2 * width**4 * theta / 4
        if rule == "bootstrap":
            bias = ((1 - 1 / n) * square - 2 * window) @ (pilot * gain * survey.power)
        return float(h[sane][np.argmin((variance + bias)[sane])])


def _normal_top(problem: Problem, bandwidth: float) -> float:
    """The frequency beyond which the normal kernel has overcome the error for good."""

    def setting(top: float) -> str:
        return f"bandwidth={_NORMAL_BAND / top:.3g}"

    require_feasible(problem, _NORMAL_BAND / bandwidth, setting, divides=False)
    u = np.linspace(_NORMAL_BAND, 24, 71)
    strength = invert(problem, u / bandwidth).strength
    spent = u[np.exp(-(u**2)) <= 1e-18 * np.maximum(strength, problem.law.floor**2)]
    if spent.size:
        top = float(spent[0]) / bandwidth
        if problem.law.floor or usable_up_to(problem, top, least=1e-130) == top:
            return top
    raise InputError(
        f"The normal kernel of bandwidth {bandwidth:.3g} cannot undo this error. It needs an error "
        "whose characteristic function has no zeros, and, if that is normal, a bandwidth "
        f'above its sd ({problem.error_sd:.3g}). Use kernel="cubic", or Ridge().'
    )
