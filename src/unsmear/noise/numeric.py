"""Laws without closed forms: a characteristic function from a cdf, and the other way round."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from unsmear.arrays import Complexes, Floats
from unsmear.errors import InputError
from unsmear.noise.law import Noise, Resolved
from unsmear.noise.problem import IQR_PER_SD
from unsmear.sketch import Sketch

_REACH, _FINENESS = 128, 1024  # tables span this many sds each way, in steps of sd / _FINENESS
_FREQUENCIES = 1 << 13  # kept for interpolation: up to 201 / sd


@dataclass(frozen=True, eq=False)
class Numeric:
    """A law given by the cdf of its centred error."""

    centred_cdf: Callable[[Floats], Floats]
    mean: float
    variance: float
    floor: float = 0.0
    spectrum: Complexes | None = None  # if known: the cf at multiples of pi / (_REACH sd)

    def cdf(self, u: Floats) -> Floats:
        return self.centred_cdf(u)

    def cf(self, t: Floats) -> Complexes:
        steps = np.abs(t) * (_REACH * math.sqrt(self.variance) / np.pi)
        values = self._spline(np.minimum(steps, _FREQUENCIES - 1)) * (steps < _FREQUENCIES)
        return np.asarray(np.where(t < 0, values.conj(), values))

    @cached_property
    def _spline(self) -> Any:
        from scipy.interpolate import CubicSpline

        spectrum, size = self.spectrum, 2 * _REACH * _FINENESS
        if spectrum is None:
            edges = np.linspace(-_REACH, _REACH, size + 1) * math.sqrt(self.variance)
            masses = np.diff(self.cdf(edges[1:-1]), prepend=0, append=1)
            steps = np.arange(_FREQUENCIES)
            centring = np.exp(1j * np.pi * steps * (1 / size - 1)) / np.sinc(steps / size)
            spectrum = np.fft.rfft(masses)[:_FREQUENCIES].conj() * centring
        return CubicSpline(np.arange(_FREQUENCIES), spectrum)


@dataclass(frozen=True, eq=False)
class Table:
    """A cdf that is linear between nodes."""

    u: Floats
    cdf: Floats

    def __call__(self, u: Floats) -> Floats:
        return np.interp(u, self.u, self.cdf, left=0, right=1)


@dataclass(frozen=True)
class Frozen(Noise):
    """A frozen `scipy.stats` distribution, as an error model."""

    distribution: Any

    def __str__(self) -> str:
        name = getattr(getattr(self.distribution, "dist", None), "name", "given")
        sd = math.sqrt(self._variance())
        return f"{name} error" + f", sd {sd:.4g}" * math.isfinite(sd)

    # SciPy's newer distribution classes name these two differently.
    def _variance(self) -> Any:
        return (getattr(self.distribution, "var", None) or self.distribution.variance)()

    def _ppf(self, q: Any) -> Any:
        return (getattr(self.distribution, "ppf", None) or self.distribution.icdf)(q)

    def _tabulate(self, mean: float, sd: float) -> Callable[[Floats], Floats]:
        """The centred cdf. Some of SciPy's take a quadrature for each value."""
        from scipy.interpolate import PchipInterpolator

        far = np.geomspace(30, 1e9, 150)
        ends = (self._ppf([0, 1]) - mean) / sd
        near_ends = ends[:, None] + np.outer([1, -1], np.r_[0, np.geomspace(1e-9, 0.3, 100)])
        u = np.r_[-far, np.sinh(np.linspace(-4, 4, 1201)), far, near_ends.ravel()]
        u = sd * np.unique(np.round(u[np.isfinite(u) & (u >= ends[0]) & (u <= ends[1])], 12))
        with np.errstate(all="ignore"):
            cdf = np.fmax.accumulate(np.clip(np.nan_to_num(self.distribution.cdf(u + mean)), 0, 1))
            return partial(_clipped, PchipInterpolator(u, cdf))

    def resolve(self, sketch: Sketch) -> Resolved:
        try:
            variance = self._variance()
        except (TypeError, AttributeError):  # its shape is not given, or it is not univariate
            variance = np.zeros(0)
        if np.ndim(variance) == 0 and not np.isfinite(variance):
            variance = (np.ptp(self._ppf([0.25, 0.75])) / IQR_PER_SD) ** 2
        if np.ndim(variance) or not variance > 0:
            raise InputError(
                "The error's distribution must be one valid law with some spread; check its "
                "parameters. For an sd per row, use us.Normal(sd=...) or us.Laplace(sd=...)."
            )
        mean = self.distribution.mean()
        mean = float(mean if np.isfinite(mean) else self._ppf(0.5))
        law = Numeric(self._tabulate(mean, math.sqrt(variance)), mean, float(variance))
        return Resolved(law, np.ones(len(sketch.cells)))


def _clipped(spline: Any, u: Floats) -> Floats:
    return np.asarray(spline(np.clip(u, spline.x[0], spline.x[-1])))


@dataclass(frozen=True)
class CharacteristicFunction(Noise):
    """An error given by `cf`: an array of t -> E exp(i t error)."""

    cf: Callable[[Floats], Any]

    def __str__(self) -> str:
        return "error given by its characteristic function"

    def _at(self, t: Floats) -> Complexes:
        with np.errstate(all="ignore"):
            try:
                values = np.asarray(self.cf(t), dtype=complex)
            except (TypeError, ValueError) as error:
                raise InputError(
                    f"`cf` failed on an array of frequencies ({error}). "
                    "Write it with NumPy functions, or wrap it in np.vectorize."
                ) from error
        if values.shape != t.shape:
            raise InputError("`cf` must return one value for each frequency in the array it gets.")
        return np.where(t == 0, 1, values)

    def _moments(self) -> tuple[float, float]:
        """Mean and variance from the behaviour near zero, in whatever unit the error has."""
        t = 2.0 ** np.arange(-100, 100, 0.25)
        values = self._at(t)
        fall = int(np.argmax(np.abs(values) < 0.7))
        near = fall - 40  # a thousandth of that frequency
        if near < 0 or abs(values[near]) < 0.99 or np.any(np.abs(values[near:fall]) > 1 + 1e-9):
            raise InputError(
                "`cf` is not the characteristic function of an error: it must be 1 at t = 0, never "
                "above 1 in modulus, and fall as t grows. For no error, use us.NoNoise()."
            )
        mean = 0.0
        for frequency, value in zip(t[: near + 1], np.nan_to_num(values), strict=False):
            mean += float(np.angle(value * np.exp(-1j * frequency * mean))) / frequency
        close, far = -2 * np.log(np.abs(values[[near, fall]])) / t[[near, fall]] ** 2
        return mean, float(close if close < 20 * far else far)  # heavy tails have no variance

    def resolve(self, sketch: Sketch) -> Resolved:
        mean, variance = self._moments()
        sd, steps = math.sqrt(variance), np.arange(_FREQUENCIES)
        t = steps.astype(float) * (np.pi / (_REACH * sd))
        spectrum = self._at(t) * np.exp(-1j * t * mean)
        if not np.isfinite(spectrum).all():
            raise InputError(
                f"`cf` is not finite at t = {t[~np.isfinite(spectrum)][0]:g}. Mend it."
            )
        # The taper blurs by about sd / 50, which stops a jump in the density from ringing.
        taper = np.exp(-8 * (steps / _FREQUENCIES) ** 2) * (-1.0) ** steps
        masses = np.fft.irfft(spectrum.conj() * taper, 4 * _FREQUENCIES)
        total = np.clip(np.maximum.accumulate(np.cumsum(masses) - masses / 2), 0, 1)
        u = np.linspace(-_REACH * sd, _REACH * sd, len(masses), endpoint=False)
        law = Numeric(Table(u, total), mean, variance, spectrum=spectrum)
        return Resolved(law, np.ones(len(sketch.cells)))
