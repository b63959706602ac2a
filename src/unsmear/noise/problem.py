"""A sketch joined to its error model: all that a method sees."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unsmear.arrays import Complexes, Floats, Indices, weighted_quantile
from unsmear.noise.law import Law

IQR_PER_SD = 1.349
_CLASSES = 26


class Classes(NamedTuple):
    """Points grouped by the size of their error."""

    of_point: Indices
    scale: Floats  # root mean square within each class
    share: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """Weighted points standing for the rows. At each, Y = X + scale * (a draw from `law`).

    Every array has one entry per point. A small sample has a point per row.
    """

    y: Floats  # increasing, with the error's mean removed
    share: Floats  # of the total weight; sums to 1
    share2: Floats  # the sum of the squared shares of the point's rows: its sampling variance
    scale: Floats  # zero for exact rows
    law: Law
    rows: int
    rounded: Floats | None = None  # (2, points): the interval that each value stands for
    heaping: float = 0.0  # the step of round numbers that readings favour, in the units of y
    support: tuple[float, float] = (-math.inf, math.inf)
    weighted: bool = False
    bins: Floats | None = None  # (2, points): where rows were pooled, the bin of each point
    dependent: bool = False  # whether X's distribution changes with `scale`
    # If the law was estimated: laws one standard error away, in independent directions.
    doubts: tuple[Law, ...] = ()

    @property
    def pooled(self) -> bool:
        """Whether a point may be the mean of different values."""
        return self.bins is not None

    @cached_property
    def n(self) -> float:
        """The effective number of rows: `rows`, unless they are weighted."""
        return float(1 / self.share2.sum()) if self.weighted else float(self.rows)

    @cached_property
    def mean(self) -> float:
        return float(self.y[0] + self.share @ (self.y - self.y[0]))

    @cached_property
    def std(self) -> float:
        """Of Y, with divisor n - 1."""
        return math.sqrt(self.share @ (self.y - self.mean) ** 2 * self.n / (self.n - 1))

    def quantile(self, q: ArrayLike) -> Floats:
        """Of Y. With a point per unweighted row, the same as `np.quantile`."""
        levels = (np.asarray(q) * (self.n - 1) + 0.5) / self.n
        return weighted_quantile(self.y, self.share, levels)

    @cached_property
    def spread(self) -> float:
        """Y's standard deviation, or that of the normal with its quartiles if that is less."""
        return min(self.std, float(np.ptp(self.quantile([0.25, 0.75]))) / IQR_PER_SD or math.inf)

    @cached_property
    def error_sd(self) -> float:
        """Root mean square over the rows."""
        return math.sqrt(self.law.variance * (self.share @ self.scale**2))

    @cached_property
    def step(self) -> float:
        """The typical step to which values were rounded; zero if they were not."""
        if self.rounded is None:
            return 0.0
        return float(self.share @ (self.rounded[1] - self.rounded[0]))

    @cached_property
    def classes(self) -> Classes:
        """One class per scale if there are few; otherwise classes even in log scale."""
        keys = self.scale
        if len(np.unique(keys)) > _CLASSES:
            logs = np.log(keys, out=np.full(len(keys), -np.inf), where=keys > 0)
            low = logs[keys > 0].min()
            keys = np.round((logs - low) / max(0.12, (logs.max() - low) / (_CLASSES - 2)))
        of_point = np.unique(keys, return_inverse=True)[1]
        share = np.bincount(of_point, self.share).astype(float)
        variance = np.bincount(of_point, self.share * self.scale**2) / share
        return Classes(of_point, np.sqrt(variance), share)

    def cf(self, t: Floats) -> Complexes | Floats:
        """Each class's error characteristic function at `t`: (classes, *t.shape)."""
        return self.law.cf(np.multiply.outer(self.classes.scale, t))

    def cdf(self, u: Floats, scale: float) -> Floats:
        """The cdf of an error of this scale."""
        return self.law.cdf(u / scale) if scale > 0 else np.heaviside(u, 0.5)

    @cached_property
    def fence(self) -> tuple[float, float]:
        """The range of Y without stray rows.

        Walking out from the central 90%, it ends at the first gap wider than both ten error sds
        and the way back to the far side of that core.
        """
        noise = 10 * math.sqrt(self.law.variance) * self.scale.max()
        low, high = self.quantile([0.05, 0.95])
        gaps, before, after = np.diff(self.y), self.y[:-1], self.y[1:]
        wide = gaps > max(noise, high - low or math.inf)
        right = before[wide & (after > high) & (gaps > before - low)]
        left = after[wide & (before < low) & (gaps > high - after)]
        return float(left.max(initial=self.y[0])), float(right.min(initial=self.y[-1]))

    def within(self, low: float, high: float) -> "Problem":
        return self.select((self.y >= low) & (self.y <= high))

    def select(self, keep: NDArray[np.bool_]) -> "Problem":
        """Some of the points, with shares summing to 1 again."""
        if keep.all():
            return self
        total = self.share[keep].sum()
        return replace(
            self,
            y=self.y[keep],
            share=self.share[keep] / total,
            share2=self.share2[keep] / total**2,
            scale=self.scale[keep],
            rows=max(round(self.rows * total), 2),
            rounded=None if self.rounded is None else self.rounded[:, keep],
            bins=None if self.bins is None else self.bins[:, keep],
        )

    def with_law(self, law: Law) -> "Problem":
        """The same data under another error law."""
        shift = self.law.mean - law.mean
        rounded, bins = (
            None if ends is None else ends + shift for ends in (self.rounded, self.bins)
        )
        return replace(self, y=self.y + shift, rounded=rounded, bins=bins, law=law)

    def resampled(self, rng: np.random.Generator) -> "Problem":
        """A Bayesian bootstrap of the rows: the same points, with perturbed shares."""
        size = self.share2 / self.share
        share = rng.gamma(self.share / size) * size
        return replace(self, share=share / share.sum())
