"""Errors of a named law, with one standard deviation or one per row."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy.special import ndtr

from unsmear.arrays import Floats, as_floats
from unsmear.errors import InputError
from unsmear.noise.law import Law, Noise, Resolved
from unsmear.sketch import Sketch
from unsmear.sketch.cells import EXACT_ROWS, Cells
from unsmear.sketch.cluster import is_dask


@dataclass(frozen=True, kw_only=True)
class Named(Noise):
    """A centred law that its standard deviation determines. With one `sd`, it is a `Law`."""

    sd: Any = None
    mean: ClassVar[float] = 0.0
    floor: ClassVar[float] = 0.0

    def __post_init__(self) -> None:
        if self.sd is None or is_dask(self.sd) or np.ndim(self.sd):
            return
        sd = float(as_floats(self.sd, "sd"))
        if not 0 <= sd < math.inf:
            raise InputError(
                f"`sd` must be finite and not negative, got {sd:g}. "
                "Give the error's standard deviation, in the units of `y`."
            )
        object.__setattr__(self, "sd", sd)

    def __str__(self) -> str:
        size = f"sd {self.sd:.4g}" if isinstance(self.sd, float) else "an sd per row"
        return f"{type(self).__name__} error, {size}"

    @property
    def variance(self) -> float:
        return float(self.sd) ** 2

    @property
    def per_row(self) -> Any:
        return None if isinstance(self.sd, float) else self.sd

    def resolve(self, sketch: Sketch) -> Resolved:
        cells = sketch.cells
        if isinstance(self.sd, float):
            scale = np.full(len(cells), self.sd)
        elif cells.variance is None:
            raise InputError(
                f"The error's size is not given. Use us.{type(self).__name__}(sd=...), "
                "or a sketch made with Sketch.of(y, sd=...)."
            )
        else:
            scale = np.sqrt(cells.variance if sketch.n <= EXACT_ROWS else _by_class(cells))
        law: Law = replace(self, sd=1.0)  # type: ignore[assignment]
        return Resolved(law, scale)


def _by_class(cells: Cells) -> Floats:
    """Each cell's variance as the mean of its class.

    A pooled cell's own mean rises towards the tails of Y, which would pass for dependence.
    """
    of_cell = np.unique(np.asarray(cells.class_keys()), return_inverse=True)[1]
    variance = np.asarray(cells.variance)
    least = np.full(of_cell.max() + 1, np.inf)
    np.minimum.at(least, of_cell, variance)
    excess = np.bincount(of_cell, cells.weights * (variance - least[of_cell]))
    return np.asarray(least + excess / np.bincount(of_cell, cells.weights))[of_cell]


class Normal(Named):
    """Normal error. `sd` is a number or one per row; leave it out to take a sketch's own."""

    def cf(self, t: Floats) -> Floats:
        return np.asarray(np.exp(-0.5 * (self.sd * t) ** 2))

    def cdf(self, u: Floats) -> Floats:
        return np.asarray(ndtr(u / self.sd))


class Laplace(Named):
    """Laplace error. `sd` is its standard deviation, which is sqrt(2) times its scale."""

    def cf(self, t: Floats) -> Floats:
        return np.asarray(1 / (1 + 0.5 * (self.sd * t) ** 2))

    def cdf(self, u: Floats) -> Floats:
        tail = 0.5 * np.exp(np.abs(u) * (-math.sqrt(2) / self.sd))
        return np.asarray(np.where(u < 0, tail, 1 - tail))


class Uniform(Named):
    """Uniform error. `sd` is its standard deviation: it lies within sqrt(3) sd of zero."""

    def cf(self, t: Floats) -> Floats:
        return np.asarray(np.sinc(self.sd * math.sqrt(3) / np.pi * t))

    def cdf(self, u: Floats) -> Floats:
        return np.asarray(np.clip(0.5 + u / (self.sd * math.sqrt(12)), 0, 1))


@dataclass(frozen=True)
class NoNoise(Noise):
    """No error: ordinary density estimation."""

    def __str__(self) -> str:
        return "no error"

    def resolve(self, sketch: Sketch) -> Resolved:
        return Resolved(Normal(sd=1.0), np.zeros(len(sketch.cells)))
