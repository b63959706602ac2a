"""The fast way into bins: a dense table over the range where a pilot sample found rows."""

import numpy as np
from numpy.typing import NDArray

from unsmear.arrays import Floats
from unsmear.sketch.cells import Cells, class_bounds

_MAGNITUDE = np.uint64((1 << 63) - 1)
_SLOTS, _CLASSED_SLOTS = 1 << 19, 1 << 21
_MOST_CLASSES = 512
# Scattering is the slow step, so an unweighted row's count and its place within its bin travel
# in one integer: the place in the low bits, and the count above the sum of the places.
_PLACE_BITS, _COUNT_BITS = 16, 24
_ONE_ROW = np.uint64(1 << (_PLACE_BITS + _COUNT_BITS))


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
            self.known[self._slots(rarest_first)[0]] = rarest_first
        self.weight, self.y, self.weight2, self.variance = np.zeros((4, self.spare + 1))
        self.packed, self.packed_rows = np.zeros(self.spare + 1, np.uint64), 0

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
        self.unplaced = np.uint64(max(self.shift - _PLACE_BITS, 0))

    def _slots(self, y: Floats) -> tuple[NDArray[np.int64], bool]:
        """Each value's slot within its class, and whether any lies outside the window."""
        bits = y.view(np.uint64)
        slots = bits & self.mask
        slots -= self.base  # below the window this wraps round, to above it
        slots >>= np.uint64(self.shift - 1)
        if outside := bool(slots.max() >= 2 * self.window):
            slots[slots > 2 * self.window] = 2 * self.window
        slots |= bits >> np.uint64(63)
        return slots.view(np.int64), outside

    def add(self, rows: Cells) -> Cells | None:
        """Count `rows`, and return those that must be pooled the slow way."""
        slots, outside = self._slots(rows.y)
        missed = slots >= 2 * self.window if outside else None
        if self.known is not None:
            missed = self.known.take(slots) != rows.y
        if (keys := rows.class_keys()) is not None:
            slots += self.class_start.take(keys, mode="clip")
            missed = slots >= self.spare if missed is None else missed | (slots >= self.spare)
        left = np.zeros(0, np.intp) if missed is None else np.flatnonzero(missed)
        slots[left] = self.spare

        if rows.weight is not None and rows.weight2 is not None:
            np.add.at(self.weight, slots, rows.weight)
            np.add.at(self.weight2, slots, rows.weight2)
            if self.known is None:
                np.add.at(self.y, slots, rows.weight * self._places(rows.y).view(np.int64))
        elif self.known is not None:
            np.add.at(self.weight, slots, 1.0)
        else:
            if self.packed_rows + len(rows) >= 1 << _COUNT_BITS:
                self._unpack()
            places = self._places(rows.y)
            places |= _ONE_ROW
            np.add.at(self.packed, slots, places)
            self.packed_rows += len(rows)
        if rows.variance is not None:
            weighted = rows.variance if rows.weight is None else rows.variance * rows.weight
            np.add.at(self.variance, slots, weighted)
        return rows[left] if len(left) else None

    def _places(self, y: Floats) -> NDArray[np.uint64]:
        places = y.view(np.uint64) & (_MAGNITUDE ^ self.mask)
        places >>= self.unplaced
        return places

    def _unpack(self) -> None:
        slots = np.flatnonzero(self.packed > 0)
        counts, places = np.divmod(self.packed[slots], _ONE_ROW)
        self.weight[slots] += counts
        self.y[slots] += places
        self.packed[slots], self.packed_rows = 0, 0

    def cells(self) -> Cells:
        """What has been counted."""
        self._unpack()
        slots = np.flatnonzero(self.weight[:-1] > 0)
        group, place = np.divmod(slots, self.stride)
        weight = self.weight[slots]
        if self.known is None:
            low = (place.astype(np.uint64) >> np.uint64(1) << np.uint64(self.shift)) + self.base
            within = ((self.y[slots] / weight + 0.5) * 2.0**self.unplaced).astype(np.uint64)
            y = (low | within).view(np.float64) * (1 - 2 * (place & 1))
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
