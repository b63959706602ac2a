"""Checking rows, and reducing each to one point on the scale of the fit."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from unsmear.arrays import Floats
from unsmear.errors import InputError
from unsmear.sketch.cells import Cells
from unsmear.sketch.rows import Rows
from unsmear.sketch.transform import BoxCox

NanPolicy: TypeAlias = Literal["raise", "omit"]

MOST_REPEATS = 1000
_LARGEST = 1e150  # squares must not overflow


@dataclass
class Ledger:
    """What is noted on the way besides the points. Ledgers add."""

    rows: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    # Normal equations for the occasions' effects, given one effect per row: (k, k), (k,), and
    # the readings on each occasion. Unweighted, since a shift belongs to the measuring.
    design: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    residual: Floats = field(default_factory=lambda: np.zeros(0))
    readings: Floats = field(default_factory=lambda: np.zeros(0))

    def __add__(self, other: "Ledger") -> "Ledger":
        k = max(len(self.readings), len(other.readings))

        def plus(a: Floats, b: Floats) -> Floats:
            return np.pad(a, (0, k - len(a))) + np.pad(b, (0, k - len(b)))

        return Ledger(
            self.rows + other.rows,
            self.left_out + other.left_out,
            plus(self.design, other.design),
            plus(self.residual, other.residual),
            plus(self.readings, other.readings),
        )


@dataclass(frozen=True)
class Reading:
    """How rows are read. A fit keeps this, to read new rows as it read its own."""

    nan_policy: NanPolicy = "raise"
    transform: BoxCox | None = None
    zero: float | None = None  # stands in for values at the very edge of a log's domain
    shifts: tuple[float, ...] = ()  # taken off each occasion, after the transform

    def __post_init__(self) -> None:
        if self.nan_policy not in ("raise", "omit"):
            raise InputError(f"`nan_policy` is 'raise' or 'omit', not {self.nan_policy!r}.")

    def points(self, rows: Rows, ledger: Ledger) -> tuple[Cells, NDArray[np.bool_] | None]:
        """The usable rows as points, and which rows those are (None if all)."""
        y = np.asarray(rows.y, dtype=np.float64)
        sd, weights = (None if c is None else np.asarray(c, float) for c in (rows.sd, rows.weights))
        keep = None
        if len(y) and not _all_usable(y, sd, weights):
            keep = self._sift(y, sd, weights, rows.start, ledger)
            y = y[keep]
            sd, weights = (None if c is None else c[keep] for c in (sd, weights))
        ledger.rows += len(y)
        y = self._transformed(y)
        variance, repeats = None if sd is None else sd * sd, None
        if y.ndim == 2:
            if sd is not None:
                raise InputError(
                    "Repeats give their own error. Leave out `sd`, or pass one column."
                )
            y, variance, repeats = self._summarise_repeats(y, ledger)
        weight2 = None if weights is None else weights * weights
        return Cells(np.ascontiguousarray(y), weights, weight2, variance, repeats), keep

    def _sift(
        self, y: Floats, sd: Floats | None, weights: Floats | None, start: int, ledger: Ledger
    ) -> NDArray[np.bool_]:
        def refuse(wrong: Any, name: str, values: Floats, remedy: str) -> None:
            if wrong.any():
                at = np.argwhere(wrong)[0]
                raise InputError(
                    f"`{name}` is {values[tuple(at)]:g} in row {start + at[0]:,} "
                    f"(counting from 0). {remedy}".replace("is nan", "is missing (NaN)")
                )

        refuse(np.abs(y) > _LARGEST, "y", y, "Correct or remove infinite and huge values.")
        unknown = {"y": np.isnan(y) if y.ndim == 1 else np.isnan(y).all(axis=1)}
        idle = {}
        if sd is not None:
            refuse(sd < 0, "sd", sd, "A standard deviation cannot be negative; check the column.")
            unknown["sd"], idle["an infinite sd"] = np.isnan(sd), sd > _LARGEST
        if weights is not None:
            wrong = (weights < 0) | (weights > _LARGEST)
            refuse(wrong, "weights", weights, "Weights must be finite and not negative.")
            tiny = (weights > 0) & (weights < 1 / _LARGEST)
            refuse(tiny, "weights", weights, "Scale the weights up, or set negligible ones to 0.")
            unknown["weights"], idle["zero weight"] = np.isnan(weights), weights == 0
        if self.nan_policy == "raise":
            for name, missing in unknown.items():
                remedy = "Pass nan_policy='omit' to leave such rows out."
                refuse(missing, name, np.full(len(y), np.nan), remedy)
        keep = np.ones(len(y), dtype=bool)
        missing = np.asarray(np.any([*unknown.values()], axis=0))
        for reason, drop in {"a missing value": missing, **idle}.items():
            ledger.left_out += Counter({reason: int(np.count_nonzero(drop & keep))})
            keep &= ~drop
        return keep

    def _transformed(self, y: Floats) -> Floats:
        if self.transform is None:
            return y
        edge = -self.transform.shift
        if self.zero is not None:
            y = np.where(y == edge, self.zero, y)
        outside = y < edge if self.transform.power else y <= edge
        if outside.any():
            raise InputError(
                f"The scale {self.transform} is not defined at y = {y[outside].min():g}. "
                "Use a larger shift, us.BoxCox(power=, shift=), or no transform."
            )
        return self.transform.forward(y)

    def _summarise_repeats(self, y: Floats, ledger: Ledger) -> tuple[Floats, Floats, NDArray[Any]]:
        """Each row's mean, variance and count."""
        n, k = y.shape
        if k > MOST_REPEATS:
            raise InputError(
                f"`y` has {k:,} columns, and the limit is {MOST_REPEATS:,} repeats. Rows are "
                "people and columns their repeats: transpose it, or give each row's mean and sd."
            )
        y = np.array(y.T, order="C")
        y[: len(self.shifts)] -= np.array(self.shifts[:k])[:, None]
        mean = y.sum(axis=0)
        if np.isnan(mean.sum()):
            seen = ~np.isnan(y)
            repeats = seen.sum(axis=0)
            mean = np.where(seen, y, 0).sum(axis=0) / repeats
            y = np.where(seen, y - mean, 0)
            readings, overlap = seen.sum(axis=1, dtype=float), (seen / repeats) @ seen.T
            variance = np.einsum("kn,kn->n", y, y) / np.maximum(repeats - 1, 1)
        else:
            mean /= k
            y -= mean
            repeats, readings, overlap = np.full(n, k), np.full(k, n, float), np.full((k, k), n / k)
            variance = np.einsum("kn,kn->n", y, y) / max(k - 1, 1)
        found = Ledger(design=np.diag(readings) - overlap, residual=y.sum(1), readings=readings)
        if len(ledger.readings) != k:
            vars(ledger).update(vars(ledger + found))
        else:
            ledger.design += found.design
            ledger.residual += found.residual
            ledger.readings += found.readings
        return mean, variance, repeats


def _all_usable(y: Floats, sd: Floats | None, weights: Floats | None) -> bool:
    """The quick check that nearly every chunk passes. NaN fails each comparison."""
    return bool(
        -_LARGEST <= y.min() <= y.max() <= _LARGEST
        and (sd is None or 0 <= sd.min() <= sd.max() <= _LARGEST)
        and (weights is None or 1 / _LARGEST <= weights.min() <= weights.max() <= _LARGEST)
    )
