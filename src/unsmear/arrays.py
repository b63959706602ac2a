"""Array types, and the checks that turn users' arguments into them."""

import math
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unsmear.errors import InputError

Floats: TypeAlias = NDArray[np.float64]
Complexes: TypeAlias = NDArray[np.complex128]
Indices: TypeAlias = NDArray[np.intp]
Seed: TypeAlias = int | np.random.Generator | None

SEED = 0


def as_numbers(values: Any, name: str) -> NDArray[Any]:
    """A real array in its own dtype, not copied if it is one. Masked cells and nulls are NaN."""
    try:
        if isinstance(values, list | tuple) and any(map(np.ma.isMaskedArray, values[:1])):
            values = np.ma.array(values)
        array = np.asarray(values)
    except ValueError:
        raise InputError(
            f"The rows of `{name}` differ in length. Pad the short ones with NaN."
        ) from None
    if array.dtype.kind == "O":
        cells = [_as_number(cell, name) for cell in array.flat]
        array = np.array(cells, dtype=float).reshape(array.shape)
    if array.size and array.dtype.kind not in "fiub":
        kind = "text" if array.dtype.kind in "UST" else f"{array.dtype} values"
        raise InputError(
            f"`{name}` holds {kind}, such as {str(array.flat[0])!r}. Convert it to real numbers."
        )
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.nan, array)
    return array


def _as_number(cell: Any, name: str) -> float:
    if cell is None or type(cell).__name__ == "NAType":  # pandas.NA, without importing pandas
        return math.nan
    if isinstance(cell, str | bytes) or not hasattr(cell, "__float__"):
        kind = "text" if isinstance(cell, str | bytes) else "something other than numbers"
        raise InputError(f"`{name}` holds {kind}, such as {cell!r}. Pass an array of numbers.")
    return float(cell)


def as_floats(values: ArrayLike, name: str) -> Floats:
    """`as_numbers`, in double precision."""
    return as_numbers(values, name).astype(np.float64, copy=False)


def require_positive(value: float | None, name: str) -> None:
    """Check an optional setting."""
    if value is not None and not 0 < value < math.inf:
        raise InputError(
            f"`{name}` must be positive and finite, got {value}. "
            "Leave it out to have it chosen from the data."
        )


def require_level(confidence_level: float) -> None:
    if not (isinstance(confidence_level, Real) and 0 < confidence_level < 1):
        raise InputError(
            f"The confidence level must lie between 0 and 1, got {confidence_level}. "
            "For 95%, give 0.95."
        )


def weighted_quantile(values: Floats, weights: Floats, q: ArrayLike) -> Floats:
    """Quantiles of sorted `values`, each standing at the middle of its own weight."""
    total = np.cumsum(weights)
    return np.asarray(
        np.interp(np.asarray(q, dtype=float) * total[-1], total - weights / 2, values)
    )


def as_range(ends: Any, name: str, *, finite: bool = False) -> tuple[float, float]:
    """A pair (low, high). Unless it must be finite, None stands for an open end."""
    pair = as_floats(ends, name)
    if pair.shape == (2,) and not finite:
        pair = np.where([end is None for end in ends], [-math.inf, math.inf], pair)
    if pair.shape != (2,) or not pair[0] < pair[1] or (finite and np.isinf(pair).any()):
        rule = "both finite" if finite else "either of which may be None"
        raise InputError(f"`{name}` must be (low, high) with low < high, {rule}; got {ends}.")
    return float(pair[0]), float(pair[1])
