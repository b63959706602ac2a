"""What repeats reveal: a shift between occasions, and an error that grows with the level."""

import numpy as np
from scipy.special import chdtrc

from unsmear.arrays import Floats
from unsmear.sketch import Sketch
from unsmear.sketch.cells import Cells
from unsmear.sketch.transform import BoxCox

_SHIFT_LEVEL = 0.01
_GROWTH_Z = 3.1
_GROWTH_RATIO = 1.15  # of the spread within rows, upper half of the levels over lower


def find_shifts(sketch: Sketch) -> tuple[float, ...]:
    """Each occasion's shift, if they differ. Those that nearly all attended set the level."""
    cells, ledger = sketch.cells, sketch.ledger
    if cells.repeats is None or cells.variance is None:
        return ()
    effects, _, rank, _ = np.linalg.lstsq(ledger.design, ledger.residual, rcond=1e-9)
    freedom = cells.counts @ (cells.repeats - 1)
    between, total = (
        effects @ ledger.residual,
        cells.counts @ (cells.variance * (cells.repeats - 1)),
    )
    if not rank or freedom <= rank or total <= 0:
        return ()
    if chdtrc(rank, between * (freedom - rank) / max(total - between, 1e-9 * total)) > _SHIFT_LEVEL:
        return ()
    level = effects[ledger.readings >= 0.9 * ledger.readings.max()].mean()
    return tuple(map(float, effects - level))


def error_grows(sketch: Sketch) -> bool:
    """Whether the spread within rows rises with their level, both clearly and materially."""
    cells = _repeated(sketch)
    if cells is None or cells.variance is None:
        return False
    spread, upper = np.sqrt(cells.variance), _ranks(cells) > 0
    if upper.all() or not upper.any():
        return False
    high, low = (np.average(spread[half], weights=cells.counts[half]) for half in (upper, ~upper))
    return bool(high > _GROWTH_RATIO * low) and _growth(cells, spread) > _GROWTH_Z


def choose_transform(sketch: Sketch, lowest: float) -> BoxCox | None:
    """The scale on which the spread within rows no longer follows their level.

    Powers are tried from 1 down to the log, then logs shifted towards the `lowest` reading. The
    plain log is preferred where the data cannot tell it from the best. Data with negative
    readings have no natural zero, so only shifted logs serve.
    """
    cells = _repeated(sketch)
    if cells is None or cells.variance is None:
        return None
    # Two readings with each row's mean and variance stand in for its own.
    half = np.sqrt(cells.variance / 2)
    low, high = np.maximum(cells.y - half, lowest), cells.y + half
    positive = low[low > 0].min(initial=np.inf) / 2

    def growth(transform: BoxCox) -> float:
        ends = [
            transform.forward(np.where(e == 0, positive, e) if lowest >= 0 else e)
            for e in (low, high)
        ]
        level = (ends[0] + ends[1]) / 2
        order = np.argsort(level)
        return _growth(cells[order], (ends[1] - ends[0])[order])

    if lowest >= 0:
        path = [BoxCox(power=p / 20) for p in range(19, -1, -1)]
        if abs(growth(path[-1])) < 2:
            return path[-1]
        path += [BoxCox(shift=-lowest * k / 10) for k in range(1, 9) if lowest]
    else:
        span = float(np.average(cells.y, weights=cells.counts)) - lowest
        path = [BoxCox(shift=span * 2.0 ** (-k / 3) - lowest) for k in range(-9, 10)]
    return min(path, key=lambda transform: abs(growth(transform)))


def _repeated(sketch: Sketch) -> Cells | None:
    cells = sketch.cells
    if cells.repeats is None or cells.counts[cells.repeats > 1].sum() < 20:
        return None
    return cells[cells.repeats > 1]


def _ranks(cells: Cells) -> Floats:
    """From -1/2 to 1/2, in the cells' order."""
    return np.asarray((np.cumsum(cells.counts) - cells.counts / 2) / cells.counts.sum() - 0.5)


def _growth(cells: Cells, spread: Floats) -> float:
    """The z-score of the trend in `spread` along the cells. Sampling weights play no part."""
    terms = _ranks(cells) * (spread - np.average(spread, weights=cells.counts))
    return float(cells.counts @ terms / np.sqrt(cells.counts @ terms**2 + 1e-300))
