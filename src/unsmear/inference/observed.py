"""The measurements taken at face value: the naive answers that a fit is set beside."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from unsmear.arrays import Floats, weighted_quantile
from unsmear.noise import rounding
from unsmear.sketch import Sketch


@dataclass(frozen=True, eq=False, repr=False)
class Observed:
    """The distribution of the measurements (of each row's mean, with repeats), error ignored."""

    values: Floats
    share: Floats
    n: float  # effective
    step: float  # of the rounding; zero if there is none

    @classmethod
    def of(cls, sketch: Sketch, n: float) -> "Observed":
        values, group = np.unique(sketch.cells.y, return_inverse=True)
        transform, weights = sketch.reading.transform, np.bincount(group, sketch.cells.weights)
        values = transform.inverse(values) if transform else values
        ends, heaping = (None, 0.0) if transform else rounding.intervals(sketch)
        step = 0.0 if ends is None else heaping or float(np.median(ends[1] - ends[0]))
        return cls(values, weights / weights.sum(), n, step)

    def mean(self) -> float:
        return float(self.share @ self.values)

    def std(self) -> float:
        squares = (self.values - self.mean()) ** 2
        return float(np.sqrt(self.share @ squares * self.n / (self.n - 1)))

    def ppf(self, q: ArrayLike) -> Floats:
        return weighted_quantile(self.values, self.share, q)

    def cdf(self, x: ArrayLike) -> Floats:
        below = np.searchsorted(self.values, np.asarray(x, dtype=float), side="right")
        return np.asarray(np.r_[0, np.cumsum(self.share)][below])

    def sf(self, x: ArrayLike) -> Floats:
        return np.maximum(1 - self.cdf(x), 0)

    def histogram(self, on: tuple[float, float]) -> tuple[Floats, Floats]:
        """Heights and edges over a range. Bars hold whole rounding steps, so none is favoured."""
        width, start = (on[1] - on[0]) / np.clip(2.5 * self.n ** (1 / 3), 8, 100), on[0]
        if self.step:
            width = np.ceil(width / self.step) * self.step
            start -= (start - self.values[self.share.argmax()] - self.step / 2) % self.step
        edges = np.arange(start, on[1] + width, width)
        return np.diff(self.cdf(edges)) / width, edges
