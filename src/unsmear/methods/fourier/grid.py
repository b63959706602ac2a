"""Fourier transforms between scattered points and a periodic grid.

A spectrum holds the integral of h(x) exp(it(x - start)) at the grid's frequencies t >= 0.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from unsmear.arrays import Complexes, Floats, Indices

# With 16 bins to the shortest wave, 8 terms of the series for exp leave 5e-11.
_BINS_PER_WAVE = 16
_TERMS = 8


def fast_size(least: float) -> int:
    """A length that transforms quickly, and that both 2 and 3 divide."""
    return min(base << max(0, math.ceil(math.log2(least / base))) for base in (6, 18))


@dataclass(frozen=True)
class Grid:
    """One period of `cells` cells, `rate` to the unit. It starts `first` cells after `origin`."""

    origin: float
    rate: float
    first: int
    cells: int
    band: float  # the highest frequency, over `rate`

    @cached_property
    def t(self) -> Floats:
        count = round(self.band * self.cells / (2 * math.pi))
        return np.arange(count + 1, dtype=np.float64) * (2 * math.pi * self.rate / self.cells)

    def nodes(self, per_cell: int) -> Floats:
        steps = np.arange(self.cells * per_cell, dtype=np.float64) / per_cell
        return self.origin + (self.first + steps) / self.rate

    def locate(self, x: Floats, bins: int) -> tuple[Indices, Floats]:
        """The nearest of `bins` even nodes, and the offset from it in bins."""
        place = ((x - self.origin) * self.rate - self.first) * (bins / self.cells)
        nearest = np.rint(place)
        return np.clip(nearest, -(2**62), 2**62).astype(np.intp) % bins, place - nearest

    def transform(self, y: Floats, weights: Floats, group: Indices, groups: int) -> Complexes:
        """The spectrum of each group of weighted points: (groups, frequencies)."""
        count = len(self.t)
        # Several groups multiply the cost, and stand for errors that are only roughly alike.
        bins = fast_size((_BINS_PER_WAVE if groups == 1 else 4) * count)
        index, offset = self.locate(y, bins)
        index += group * bins
        angle = -2j * np.pi * np.arange(count) / bins
        total = np.zeros((groups, count), dtype=complex)
        for term in range(_TERMS):
            moment = np.bincount(index, weights, groups * bins).reshape(groups, bins)
            total += np.fft.rfft(moment)[:, :count] * (angle**term / math.factorial(term))
            weights = weights * offset
        return total.conj()

    def values(self, spectrum: Complexes, per_cell: int) -> Floats:
        """The function at `nodes(per_cell)`, along the last axis."""
        size = self.cells * per_cell
        stride = 1 << math.ceil(math.log2(max(2 * spectrum.shape[-1] / size, 1)))
        scaled = spectrum.conj() * (stride * per_cell * self.rate)
        return np.fft.irfft(scaled, size * stride)[..., ::stride]

    def at(self, spectrum: Complexes, x: Floats) -> Floats:
        """The function anywhere, by its Taylor series about the nearest node."""
        per_cell = math.ceil(_BINS_PER_WAVE * self.band / (2 * math.pi) / 4) * 4
        index, offset = self.locate(x, self.cells * per_cell)
        slope = -1j * self.t / (per_cell * self.rate)
        total = np.zeros(len(x))
        for term in reversed(range(_TERMS)):
            derivative = self.values(spectrum * slope**term, per_cell)
            total = total * offset / (term + 1) + derivative[index]
        return total

    def spikes(self, heights: Floats) -> Complexes:
        """The spectrum of point masses at even nodes, along the last axis."""
        return np.fft.fft(heights).conj()[..., np.arange(len(self.t)) % heights.shape[-1]]

    def squared(self, spectrum: Complexes) -> Complexes:
        """The spectrum of the function's square, whose band is twice as wide."""
        count = spectrum.shape[-1]
        per_cell = 1 << math.ceil(math.log2(4 * count / self.cells))
        square = np.fft.rfft(self.values(spectrum, per_cell) ** 2)[..., : 2 * count - 1]
        return np.asarray(square.conj() / (per_cell * self.rate))
