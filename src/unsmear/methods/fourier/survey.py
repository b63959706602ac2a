"""The data's power against frequency, from which every automatic setting is chosen."""

import math
from dataclasses import dataclass

import numpy as np

from unsmear.arrays import Floats
from unsmear.methods.fourier.grid import Grid
from unsmear.methods.fourier.inverse import empirical, invert, usable_up_to
from unsmear.methods.fourier.limits import affordable, rounding_limit
from unsmear.noise.problem import Problem
from unsmear.theory.meyer import PHI_BAND, phi_transform

_STEPS = 8  # candidate levels to the octave
_BLOCKS = 128  # frequencies are averaged in blocks this many times narrower than their height
_HOPELESS = 2.0  # an integrated variance, for data of scale 1
# The rough twin's variance, over the automatic fit's; and the most that its rate may grow.
_ROUGH_VARIANCE = 16.0
_ROUGH_RATE = 2.0


def robust_std(problem: Problem) -> float:
    """Y's standard deviation, unless a few far rows have inflated it."""
    return min(problem.std, 2 * problem.spread)


@dataclass(frozen=True, eq=False)
class Survey:
    """Quadrature nodes `t` from 0 to `top`: `h(t) @ dt` integrates an even h, over 2 pi."""

    t: Floats
    dt: Floats
    strength: Floats  # |cf|^2 of the error
    power: Floats  # |empirical cf|^2 of Y
    n: float
    scale: float
    top: float
    possible: float  # the frequency up to which X + error can have so much power

    @classmethod
    def up_to(cls, problem: Problem, top: float, scale: float) -> "Survey":
        # Rows farther apart than the period wrap round, which hardly changes the power.
        period = min(problem.y[-1] - problem.y[0], 64 * scale) + max(32 * scale, 256 / top)
        grid = Grid(float(problem.quantile(0.5)), 1 / period, 0, 1, top * period - math.pi)
        inverse = invert(problem, grid.t)
        spectrum = np.sum(inverse.factor * empirical(problem, grid, problem.share, slice(None)), 0)
        power = np.abs(spectrum * np.sqrt(inverse.strength)) ** 2
        index = np.arange(len(grid.t))
        block = np.minimum(index, _BLOCKS) + _BLOCKS * np.log(np.maximum(index / _BLOCKS, 1))
        block = np.unique(np.rint(block), return_inverse=True)[1]
        size = np.bincount(block)
        t, strength, power = (
            np.bincount(block, v) / size for v in (grid.t, inverse.strength, power)
        )
        # No X gives Y more power than the error has. Any more comes from ties or a wrong law.
        most = (np.sqrt(strength) + 3 / math.sqrt(problem.n)) ** 2
        possible, power = t[power > 4 * most].min(initial=math.inf), np.minimum(power, most)
        dt = (2 * size - (t == 0)) / period
        return cls(t, dt, strength, power, problem.n, scale, top, float(possible))

    @classmethod
    def of(cls, problem: Problem) -> "Survey":
        """Up to level 6, or as far as the error allows; further if the data have finer detail."""
        scale = robust_std(problem)
        limit = min(rounding_limit(problem), 0.99 * affordable(problem))
        for _ in range(3):
            wanted = 64 * PHI_BAND / scale
            top = usable_up_to(problem, wanted)
            if problem.law.floor:  # nothing blows up there, and the end of a band counts for little
                top = min(wanted, 4 / 3 * top)
            # Nor is there a use for frequencies at which the variance has long passed any signal.
            t = np.linspace(0, top, 257)
            strength = invert(problem, t).strength
            variance = np.cumsum(t[1] / np.where(strength, strength, np.inf)) / math.pi / problem.n
            top = min(top, 1.5 * t[np.sum(variance[:-1] < _HOPELESS / scale)])
            survey = cls.up_to(problem, min(top, limit), scale)
            last = survey.t > wanted / 4
            if survey.top < wanted / 2 or survey.n * survey.power[last].mean() < 4:
                break
            scale /= 8
        return survey

    @property
    def gain(self) -> Floats:
        """Weights that integrate against 1 / |cf|^2."""
        return self.dt / np.where(self.strength > 0, self.strength, np.inf)

    def criterion(self, rates: Floats, averaged: bool) -> tuple[Floats, Floats]:
        """The wavelet estimator's variance and penalised risk at each rate 2^j / unit."""
        window, gain = phi_transform(self.t / rates[:, None]) ** 2, self.gain
        variance = window @ gain / self.n
        # A penalty that grows with the noise gain: an unbiased one lets wild fits win.
        penalty = 2 * variance * np.maximum(2, 1 + np.log(self.n * variance / rates))
        kept = window * (2 - window) if averaged else window
        return variance, penalty - kept @ (gain * self.power)

    def rates(self, averaged: bool) -> tuple[float, float]:
        """The best rate, and a rougher one at which bias is small beside scatter."""
        highest = math.floor(_STEPS * math.log2(self.top * self.scale / PHI_BAND) + 1e-6)
        rates = 2 ** (np.arange(min(-2 * _STEPS, highest), highest + 1) / _STEPS) / self.scale
        variance, risk = self.criterion(rates, averaged)
        best = risk.argmin()
        rough = np.interp(np.log(_ROUGH_VARIANCE * variance[best]), np.log(variance), rates)
        return float(rates[best]), float(min(rough, _ROUGH_RATE * rates[best]))
