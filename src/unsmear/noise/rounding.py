"""Finding the interval that each rounded or heaped value stands for."""

import numpy as np

from unsmear.arrays import Floats, weighted_quantile
from unsmear.noise.problem import IQR_PER_SD
from unsmear.sketch import Sketch

_HEAPS = (100, 50, 20, 10, 5, 2)


def intervals(sketch: Sketch) -> tuple[Floats | None, float]:
    """Each point's interval, (2, points), if the data are rounded; and the step of any heaping."""
    cells, transform = sketch.cells, sketch.reading.transform
    if cells.shift:
        return None, 0.0
    if sketch.edges is not None:
        above = np.searchsorted(sketch.edges, cells.y)
        return sketch.edges[[above - 1, above]], 0.0
    y = transform.inverse(cells.y) if transform else cells.y
    # Means of k readings lie on a lattice of their own for each k.
    repeats = np.ones(len(y), int) if cells.repeats is None else cells.repeats
    ends, heapings = np.array([y, y]), {}
    for k in np.flatnonzero(np.bincount(repeats)):
        own = repeats == k
        rows = sketch.n * cells.counts[own].sum() / cells.counts.sum()
        if found := _on_a_lattice(y[own], cells.counts[own], rows):
            ends[:, own], heapings[rows] = found
    if sum(heapings) < sketch.n / 10:
        return None, 0.0
    if transform:
        ends = transform.forward(np.maximum(ends, (y - transform.shift) / 2))
    return ends, heapings[max(heapings)]


def _on_a_lattice(y: Floats, counts: Floats, rows: float) -> tuple[Floats, float] | None:
    gaps = np.diff(y)
    new = np.r_[True, gaps > 1e-13 * np.abs(y[1:])]  # means of repeats differ by rounding error
    values, value_of = y[new], np.cumsum(new) - 1
    if not 3 <= len(values) <= round(rows) / 2:
        return None
    gaps = np.diff(values)
    step = float(np.mean(gaps[gaps < 1.1 * gaps.min()]))
    multiples = gaps / step
    if np.abs(multiples - np.round(multiples))[multiples < 20].max() > 0.05:
        return None

    index = np.r_[0, np.cumsum(np.round(multiples))]
    period, residue = _heaping(index, np.bincount(value_of, counts).astype(float))
    offset = ((index - residue + period // 2) % period - period // 2)[value_of]
    ends = y + step * (np.array([[-period / 2], [period / 2]]) - offset)
    # A value midway between two heaps belongs half to each, and has no interval of its own.
    ends = np.where(offset == -period / 2, y + step * np.array([[-1e-4], [1e-4]]), ends)
    return ends, step * period if period > 1 else 0.0


def _heaping(index: Floats, counts: Floats) -> tuple[int, int]:
    """The coarsest period at which one residue is clearly favoured, and that residue."""
    spread = np.ptp(weighted_quantile(index, counts, [0.25, 0.75])) / IQR_PER_SD
    others = np.where(np.arange(len(counts)) == counts.argmax(), 0, counts)
    for period in _HEAPS:
        if period <= spread:
            totals = np.bincount((index % period).astype(int), others, minlength=period)
            second, first = np.sort(totals)[-2:]
            # Setting the commonest value aside must not itself tip the balance.
            tipped = counts.max() * (index[counts.argmax()] % period != totals.argmax())
            if first - second - tipped * (period == 2) > 4 * np.sqrt(first + second) + first / 20:
                return period, int(totals.argmax())
    return 1, 0
