"""How much one row can move a linear Fourier estimate: what the guaranteed bands rest on."""

import math
from typing import NoReturn

import numpy as np

from unsmear.arrays import Floats
from unsmear.errors import InputError
from unsmear.inference.results import Band
from unsmear.methods.base import Estimate
from unsmear.methods.fourier.estimate import FourierEstimate
from unsmear.methods.fourier.inverse import invert
from unsmear.methods.fourier.limits import MOST_CELLS
from unsmear.methods.thresholded import ThresholdedEstimate
from unsmear.methods.wavelet import WaveletEstimate
from unsmear.noise.known import Named
from unsmear.noise.problem import Problem
from unsmear.theory.smoothness import Smoothness

PER_CELL = 16  # places within a cell at which the kernel is tabulated, and the estimate certified
PHASES = np.arange(PER_CELL, dtype=np.float64) / PER_CELL
FAR = 96  # cells beyond which a row is left out, its influence being bounded instead
_GAPS = 1.05  # covers what lies between the table's entries


def refuse(reason: str) -> NoReturn:
    raise InputError(
        f"No finite-sample guarantee can be given here: {reason}. "
        "Use kind=us.Bootstrap(), or the default band, which are approximate."
    )


def error_peak(problem: Problem) -> float:
    """The height of the error's density: exact for a named law, read from the cdf otherwise."""
    reach = 1e-6 if isinstance(problem.law, Named) else 8
    u = np.linspace(-reach, reach, 1025) * problem.error_sd
    return float(np.diff(problem.cdf(u, problem.scale[0])).max() / (u[1] - u[0]))


class Influence:
    """Bounds on the kernel K*(x, y) of (6), whose mean over the rows y is the estimate at x."""

    def __init__(self, estimate: Estimate, on: tuple[float, float], smoothness: Smoothness | None):
        problem = estimate.problem
        if not isinstance(estimate, FourierEstimate) or isinstance(estimate, ThresholdedEstimate):
            refuse("it is proved for method=us.Wavelet(), us.Kernel() and us.Ridge() only")
        if problem.doubts or problem.law.floor:
            refuse("the error's law was estimated")
        if problem.weighted:
            refuse("the rows are weighted")
        if np.ptp(problem.scale):
            refuse("the rows' errors differ in size")
        if problem.heaping:
            refuse("the values are heaped on round numbers, which is an error of unknown law")
        self.estimate, self.problem, self.filter = estimate, problem, estimate.filter
        cells = (on[1] - on[0]) * self.filter.rate
        if not cells <= MOST_CELLS:
            raise InputError(
                f"`on` spans {cells:.3g} times the estimate's finest detail, and at most "
                f"{MOST_CELLS:,} fit in memory. Ask for a shorter range."
            )
        self.x = np.linspace(*on, max(257, math.ceil(2 * PER_CELL * cells)), dtype=np.float64)
        self.smoothness, self.bias = smoothness, self._bias(smoothness)

        grid = self.filter.grid(0, 0, 2 * FAR - 1)
        inverse = invert(problem, grid.t)
        spectra = self.filter.seen_from(grid, inverse.strength, PHASES) * inverse.factor
        table = grid.values(spectra, 128)
        steps = np.abs(np.diff(table, append=table[:, :1]))
        outer = slice(table.shape[1] // 4, -table.shape[1] // 4)
        if steps[:, outer].sum() > 1e-3 * steps.sum():
            refuse("the method's window ends in a step, so that its kernel never dies out")
        self.variation = _GAPS * float(steps.sum(axis=1).max())
        self.height = _GAPS * float(np.abs(table).max())
        self.least = table.min(axis=1) - 1e-3 * self.height
        self.most = table.max(axis=1) + 1e-3 * self.height
        self.tail = 4 * float(np.abs(table[:, outer]).max())
        # Bernstein's inequality bounds the derivatives of a band-limited function.
        self.slope, self.bend = self.height * self.filter.top, self.height * self.filter.top**2

    def _bias(self, smoothness: Smoothness | None) -> float:
        if smoothness is None:
            return 0.0
        if not isinstance(smoothness, Smoothness):
            raise InputError("`smoothness` must be a us.theory.Besov or us.theory.Supersmooth.")
        if not isinstance(self.estimate, WaveletEstimate):
            raise InputError(
                "`smoothness` needs a bound on the bias, which only method=us.Wavelet() has. "
                "Leave it out for a band on the smoothed density."
            )
        return self.estimate.bias_bound(smoothness)

    def dkw(self, alpha: float) -> float:
        """A half-width for all x and all settings at once (Dvoretzky, Kiefer and Wolfowitz)."""
        return self.variation * math.sqrt(math.log(2 / alpha) / (2 * self.problem.rows))

    def displacement(self, span: float, slope: float, bend: float) -> float:
        """How far pooling or rounding can have moved the mean of a function with these bounds."""
        problem = self.problem
        if problem.rounded is not None:
            moves = slope * np.abs(problem.rounded - problem.y).max(axis=0)
        elif problem.pooled:
            # A point is the mean of rows between its neighbours, which limits their variance.
            gaps = np.diff(problem.y)
            moves = bend / 2 * np.r_[np.inf, gaps[1:] * gaps[:-1], np.inf]
            moves[problem.share * problem.rows < 1.5] = 0
        else:
            return 0.0
        return float(problem.share @ np.minimum(moves, span))

    @property
    def slack(self) -> float:
        """How far the computed estimate can be from the one that exact rows stand behind."""
        problem, moved = self.problem, self.displacement(2 * self.height, self.slope, self.bend)
        if problem.rounded is not None and problem.error_sd and isinstance(problem.law, Named):
            half = np.abs(problem.rounded - problem.y)
            if np.ptp(half) < 1e-6 * half.max():
                # On an even lattice the moves all but cancel: Y's density varies no more than
                # the error's, whose total variation is twice its peak.
                moved = min(
                    moved, half.max() ** 2 * (self.slope * error_peak(problem) + self.bend / 2)
                )
        return moved + self.tail

    def band(self, below: Floats | float, above: Floats | float, claim: str) -> Band:
        """Limits at these offsets from the estimate, widened by the slack and any bias bound."""
        centre, extra = self.estimate.raw(self.x), self.slack + self.bias
        low, high = centre + below - extra, centre + above + extra
        if self.smoothness is None:
            return Band(self.x, low, high, f"the smoothed density (the estimate's mean), {claim}")
        covers = f"the density of X itself if it lies in {self.smoothness}, {claim}"
        return Band(self.x, np.maximum(low, 0), np.maximum(high, 0), covers)
