"""The fast way into bins: a dense table over the range where a pilot sample found rows."""

import numpy as np
from numpy.typing import NDArray

from unsmear.arrays import Floats
from unsmear.sketch.cells import Cells, class_bounds

_MAGNITUDE = np.uint64((1 << 63) - 1)
_SLOTS, _CLASSED_SLOTS = 1 << 19, 1 << 21
_MOST_CLASSES = 512


class Tally:
    """Sums by bin, with no sorting. Rows that have no slot are handed back.

    The pilot must be pooled from some of the rows. Its bins are then at least as fine as the
    final ones, so the result does not depend on it.
    """

    def __init__(self, pilot: Cells) -> None:
        self.pilot = pilot
        keys = pilot.class_keys()
        self.classes = np.zeros(1, np.int64)
        if keys is not None:
            weights = np.bincount(keys, pilot.counts)
            self.classes = np.argsort(-weights)[: min(np.count_nonzero(weights), _MOST_CLASSES)]
        # A class's slots alternate in sign over a window of magnitudes; the last two are spare.
        self.window = (_SLOTS if keys is None else _CLASSED_SLOTS) // len(self.classes) // 2 - 1
        self.stride = 2 * self.window + 2
        self.spare = len(self.classes) * self.stride
        self.class_start = np.full(self.classes.max() + 2, self.spare)
        self.class_start[self.classes] = np.arange(len(self.classes)) * self.stride
        self._place_window()
        # Rounded data stay exact: a slot then takes only the one value that it is known to hold.
        self.known: Floats | None = None
        if not pilot.shift:
            self.known = np.full(self.stride, np.nan)
            rarest_first = pilot.y[np.argsort(pilot.weights)]
            self.known[self._slots(rarest_first)] = rarest_first
        self.weight, self.y, self.weight2, self.variance = np.zeros((4, self.spare + 1))

    def _place_window(self) -> None:
        bits = self.pilot.y.view(np.uint64) & _MAGNITUDE
        order = np.argsort(bits)
        bits, counts = bits[order].view(np.int64), np.r_[0, np.cumsum(self.pilot.counts[order])]
        self.shift = self.pilot.shift
        if not self.shift:
            distinct = np.unique(bits)
            apart = distinct[1:] ^ distinct[:-1]
            self.shift = max(int(np.quantile(apart, 0.02)).bit_length() - 1, 1) if len(apart) else 1
        keys = bits >> self.shift
        ends = np.searchsorted(keys, keys + self.window)
        best = int(np.argmax(counts[ends] - counts[:-1]))
        first = max((int(keys[best]) + int(keys[ends[best] - 1]) - self.window) // 2 + 1, 0)
        self.base = np.uint64(first << self.shift)
        self.mask = _MAGNITUDE >> np.uint64(self.shift) << np.uint64(self.shift)

    def _slots(self, y: Floats) -> NDArray[np.int64]:
        bits = y.view(np.uint64)
        slots = bits & self.mask
        slots -= self.base  # below the window this wraps round, to above it
        slots >>= np.uint64(self.shift - 1)
        if slots.max() > 2 * self.window:
            slots[slots > 2 * self.window] = 2 * self.window
        slots |= bits >> np.uint64(63)
        return slots.view(np.int64)

    def add(self, rows: Cells) -> Cells | None:
        """Count `rows`, and return those that must be pooled the slow way."""
        slots = self._slots(rows.y)
        missed = slots >= 2 * self.window if self.known is None else self.known[slots] != rows.y
        keys = rows.class_keys()
        if keys is not None:
            slots += self.class_start.take(keys, mode="clip")
            missed |= slots >= self.spare
        left = np.flatnonzero(missed)
        slots[left] = self.spare

        np.add.at(self.weight, slots, 1.0 if rows.weight is None else rows.weight)
        if rows.weight2 is not None:
            np.add.at(self.weight2, slots, rows.weight2)
        values = rows.y if self.known is None else None
        for sums, column in ((self.y, values), (self.variance, rows.variance)):
            if column is not None:
                np.add.at(sums, slots, column if rows.weight is None else column * rows.weight)
        return rows[left] if len(left) else None

    def cells(self) -> Cells:
        """What has been counted. Means are clipped to their bins, against rounding error."""
        slots = np.flatnonzero(self.weight[:-1] > 0)
        group, place = np.divmod(slots, self.stride)
        weight = self.weight[slots]
        if self.known is None:
            low = (place.astype(np.uint64) >> np.uint64(1) << np.uint64(self.shift)) + self.base
            high = low | (_MAGNITUDE ^ self.mask)
            y = np.clip(np.abs(self.y[slots]) / weight, low.view(float), high.view(float))
            y *= 1 - 2 * (place & 1)
        else:
            y = self.known[place]
        least, most, repeats = class_bounds(self.classes[group])
        like = self.pilot
        return Cells(
            y,
            weight,
            None if like.weight2 is None else self.weight2[slots],
            None if like.variance is None else np.clip(self.variance[slots] / weight, least, most),
            None if like.repeats is None else repeats,
            like.shift,
        )
