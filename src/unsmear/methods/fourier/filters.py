"""What an estimator does to the deconvolved spectrum."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from unsmear.arrays import Complexes, Floats
from unsmear.methods.fourier.grid import Grid, fast_size
from unsmear.theory.meyer import PHI_BAND, phi_transform


@dataclass(frozen=True)
class Filter:
    """Multiplication by `window(t, strength)`, up to the frequency `band * rate`.

    A cell, 1 / rate, is about the finest detail that passes.
    """

    rate: float
    origin: float
    window: Callable[[Floats, Floats], Floats]
    band: float = math.pi

    @property
    def top(self) -> float:
        return self.band * self.rate

    def grid(self, low: float, high: float, pad: int) -> Grid:
        """A grid from `low` to `high`, and then `pad` cells to keep the periods apart."""
        first = math.floor((low - self.origin) * self.rate)
        cells = fast_size((high - low) * self.rate + 1 + pad)
        return Grid(self.origin, self.rate, first, cells, self.band)

    def multiplier(self, grid: Grid, strength: Floats) -> Floats:
        # The trapezoid rule's half weight matters to a window that ends in a step.
        return self.window(grid.t, strength) * np.where(grid.t == grid.t[-1], 0.5, 1)

    def apply(self, grid: Grid, strength: Floats, spectrum: Complexes) -> Complexes:
        """The estimate's spectrum, along the last axis."""
        return spectrum * self.multiplier(grid, strength)

    def seen_from(self, grid: Grid, strength: Floats, phases: Floats) -> Complexes:
        """For x this far through a cell, the multiplier that gives the estimate at x."""
        return np.tile(self.multiplier(grid, strength) + 0j, (len(phases), 1))


@dataclass(frozen=True)
class MeyerWindow:
    rate: float

    def __call__(self, t: Floats, strength: Floats) -> Floats:
        return phi_transform(t / self.rate) ** 2


class Projection(Filter):
    """(7), which is not translation invariant: the bands at t and 2 pi rate - t overlap."""

    def _leak(self, grid: Grid) -> Floats:
        angle = grid.t / self.rate
        return phi_transform(angle) * phi_transform(2 * np.pi - angle)

    def apply(self, grid: Grid, strength: Floats, spectrum: Complexes) -> Complexes:
        mirror = np.clip(grid.cells - np.arange(len(grid.t)), 0, len(grid.t) - 1)
        leaked = self._leak(grid) * spectrum[..., mirror].conj()
        return np.asarray(super().apply(grid, strength, spectrum) + leaked)

    def seen_from(self, grid: Grid, strength: Floats, phases: Floats) -> Complexes:
        leaked = np.outer(np.exp(2j * np.pi * phases), self._leak(grid))
        return np.asarray(super().seen_from(grid, strength, phases) + leaked)


def meyer_filter(rate: float, origin: float, averaged: bool) -> Filter:
    """The wavelet projection, or its average over all origins, in which the leaks cancel."""
    return (Filter if averaged else Projection)(rate, origin, MeyerWindow(rate), PHI_BAND)
