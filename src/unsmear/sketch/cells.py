"""Weighted points, and how they are pooled once there are too many.

A bin is the set of floats that share their leading bits, so its width is a power of two and
grows away from zero. Long tails and far outliers therefore take few bins, and no range or unit
is needed in advance. `shift` counts the trailing bits that are ignored. It is the least that
keeps the occupied bins within the limit, which depends only on the set of rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unsmear.arrays import Floats, Indices

EXACT_ROWS = 1 << 15
_CLASSED_LIMIT = 1 << 17
_VARIANCE_SHIFT = 50  # four classes to each doubling of the variance
_VARIANCE_BITS = 63 - _VARIANCE_SHIFT


@dataclass(frozen=True, eq=False, repr=False)
class Cells:
    """Rows, or means of rows. A column that the data do not have is None."""

    y: Floats
    weight: Floats | None = None  # None stands for ones
    weight2: Floats | None = None  # sums of squared sampling weights
    variance: Floats | None = None  # the squared sd, or the variance among a row's repeats
    repeats: Indices | None = None
    shift: int = 0

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, keep: NDArray[Any] | slice) -> "Cells":
        columns: list[Any] = [None if c is None else c[keep] for c in self.columns]
        return replace(Cells(*columns), shift=self.shift)

    @property
    def columns(self) -> tuple[NDArray[Any] | None, ...]:
        return self.y, self.weight, self.weight2, self.variance, self.repeats

    @property
    def weights(self) -> Floats:
        return np.ones(len(self)) if self.weight is None else self.weight

    @property
    def counts(self) -> Floats:
        """Rows in each cell; with sampling weights, the effective number."""
        return self.weights if self.weight2 is None else self.weights**2 / self.weight2

    def bins(self) -> Floats:
        """The two ends of each cell's bin: (2, cells)."""
        keys = self.y.view(np.int64) >> self.shift
        return np.sort((np.array([keys, keys + 1]) << self.shift).view(np.float64), axis=0)

    def class_keys(self) -> NDArray[np.int64] | None:
        """Cells pool only within a class: like variance, and the same number of repeats."""
        if self.variance is None:
            return None
        keys = self.variance.view(np.int64) >> _VARIANCE_SHIFT
        if self.repeats is not None:
            keys |= self.repeats << _VARIANCE_BITS
        return keys


def class_bounds(keys: NDArray[np.int64]) -> tuple[Floats, Floats, Indices]:
    """The least and greatest variance, and the number of repeats, in each class."""
    low = (keys & ((1 << _VARIANCE_BITS) - 1)) << _VARIANCE_SHIFT
    high = low | ((1 << _VARIANCE_SHIFT) - 1)
    return low.view(np.float64), high.view(np.float64), keys >> _VARIANCE_BITS


def pool(parts: Sequence[Cells], rows: int) -> Cells:
    """One cell per occupied bin, ordered by value. Up to `EXACT_ROWS` rows, only ties merge."""
    cells = _join(parts)
    keys = cells.class_keys()
    if not len(cells):
        return cells
    if keys is None and cells.weight is None:
        cells = Cells(np.sort(cells.y), shift=cells.shift)
    elif keys is None:
        cells = cells[np.argsort(cells.y)]
    else:
        exact = [c for c in (cells.variance, cells.repeats) if c is not None]
        classes = exact if rows <= EXACT_ROWS else [keys]
        order = np.argsort(cells.y)
        order = order[np.lexsort([column[order] for column in classes])]
        cells, new_class = cells[order], np.any([np.diff(c[order]) for c in classes], axis=0)

    bits = cells.y.view(np.uint64)
    differ = bits[1:] ^ bits[:-1]
    limit, shift = EXACT_ROWS, cells.shift
    if keys is not None:
        limit, differ[new_class] = _CLASSED_LIMIT, np.iinfo(np.uint64).max
    if len(differ) >= limit:
        shift = max(shift, min(int(np.partition(differ, -limit)[-limit]).bit_length(), 63))
    pooled = _means(cells, np.r_[True, differ >> np.uint64(shift) > 0], shift)
    return pooled if keys is None else pooled[np.argsort(pooled.y, kind="stable")]


def _join(parts: Sequence[Cells]) -> Cells:
    if any(part.weight is not None for part in parts):
        parts = [replace(part, weight=part.weights) for part in parts]
    columns: list[Any] = [
        None if column[0] is None else np.concatenate(column)
        for column in zip(*(part.columns for part in parts), strict=True)
    ]
    columns[0] += 0.0  # -0.0 has other bits than 0.0
    return replace(Cells(*columns), shift=max(part.shift for part in parts))


def _means(cells: Cells, first: NDArray[np.bool_], shift: int) -> Cells:
    """Pool each run of cells. `first` marks where the runs begin."""
    starts, run = np.flatnonzero(first), np.cumsum(first) - 1

    def total(values: Floats | None) -> Floats:
        return np.bincount(run, values).astype(np.float64, copy=False)

    weight = total(cells.weight)

    def mean(values: Floats, shift: int) -> Floats:
        # Offsets from a run's first member keep ties exact. Rounding must not leave its bin.
        base = values[starts]
        offsets = values - base[run]
        means = base + total(offsets if cells.weight is None else offsets * cells.weight) / weight
        return np.where((means.view(np.int64) ^ base.view(np.int64)) >> shift, base, means)

    return Cells(
        mean(cells.y, shift),
        weight,
        None if cells.weight2 is None else total(cells.weight2),
        None if cells.variance is None else mean(cells.variance, _VARIANCE_SHIFT),
        None if cells.repeats is None else cells.repeats[starts],
        shift,
    )
