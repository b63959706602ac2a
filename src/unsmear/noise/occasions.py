"""What repeats reveal: a shift between occasions, and an error that grows with the level."""

import numpy as np
from scipy.special import chdtrc

from unsmear.arrays import Floats
from unsmear.errors import InputError
from unsmear.sketch import Sketch
from unsmear.sketch.cells import Cells
from unsmear.sketch.reading import Ledger
from unsmear.sketch.transform import BoxCox

_SHIFT_LEVEL = 0.01
_GROWTH_Z = _RETEST_Z = 3.1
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
    _require_no_retesting(cells, ledger, np.asarray(effects, float), float(total / freedom))
    level = effects[ledger.readings >= 0.9 * ledger.readings.max()].mean()
    return tuple(map(float, effects - level))


def _require_no_retesting(cells: Cells, ledger: Ledger, effects: Floats, noise: float) -> None:
    """Refuse a shift that regression to the mean explains, in rows chosen by their reading."""
    first, again = ledger.readings.argmax(), np.asarray(cells.repeats) > 1
    if again.all() or ledger.readings[first] < 0.9 * ledger.rows:
        return
    counts, attendance = cells.counts, ledger.design.diagonal()
    offsets = effects - effects[first]
    y = cells.y - again * np.average(offsets, weights=attendance)  # as first readings
    y -= np.average(y, weights=counts)
    variance = np.average(y**2 + noise * (1 - 1 / np.asarray(cells.repeats)), weights=counts)
    gap = np.average(y[again], weights=counts[again])
    chance = variance * (1 / counts[again].sum() - 1 / counts.sum())
    expected, seen = (
        -gap * noise / variance,
        attendance @ offsets / np.delete(attendance, first).sum(),
    )
    if gap**2 > _RETEST_Z**2 * chance and expected**2 > 0.02 * noise and seen / expected > 0.5:
        side = "high" if gap > 0 else "low"
        raise InputError(
            f"Rows were measured again mostly where the first reading was {side}, and the later "
            "readings fall back towards the mean. Such repeats misstate the error. "
            "Fit the first readings alone with a known sd, or keep only repeats that were taken "
            "regardless of the reading. If the change is a real shift, subtract it first."
        )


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
