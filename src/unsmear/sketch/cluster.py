"""Dask collections as a source of rows. Dask is imported only when it is used."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib import import_module
from operator import add
from typing import Any, Self, cast

import numpy as np

from unsmear.errors import InputError
from unsmear.sketch.rows import Rows, Source, Total, per_row


def is_dask(values: Any) -> bool:
    return hasattr(values, "__dask_graph__")


def require_dask(module: str = "dask") -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            "This needs Dask, which is an extra. In a clone of unsmear, run "
            "pip install '.[dask]' to install unsmear[dask]."
        ) from None


def tree_total(parts: list[Any]) -> Any:
    """Add delayed summaries in pairs, on whatever scheduler is active."""
    delayed = require_dask().delayed
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=False)
        parts = [delayed(add)(*pair) for pair in pairs] + parts[len(parts) // 2 * 2 :]
    return parts[0].compute()


@dataclass(frozen=True)
class DaskRows(Source):
    """Delayed `Rows`, one per block."""

    blocks: list[Any]

    @classmethod
    def of(cls, y: Any, sd: Any, weights: Any) -> Self:
        delayed = require_dask().delayed
        if hasattr(y, "rechunk") and y.ndim == 2:
            y = y.rechunk({1: -1})
        values = _blocks(y)
        columns = [_beside(y, sd, "sd"), _beside(y, weights, "weights")]
        # A data frame's lengths are not known ahead, so its rows are numbered within a partition.
        sizes = y.chunks[0] if hasattr(y, "rechunk") else [0] * len(values)
        starts = np.nan_to_num(np.cumsum([0, *sizes[:-1]])).astype(int).tolist()
        rows = zip(values, *columns, starts, strict=True)
        return cls([delayed(Rows.of)(*row) for row in rows])

    def total(self, summarise: Callable[[Iterable[Rows]], Total]) -> Total:
        delayed = require_dask().delayed
        return cast(Total, tree_total([delayed(summarise)([block]) for block in self.blocks]))


def _blocks(collection: Any) -> list[Any]:
    return list(np.ravel(np.array(collection.to_delayed(), dtype=object)))


def _beside(y: Any, column: Any, name: str) -> list[Any]:
    """A column cut into the same blocks as `y`."""
    count = y.npartitions
    if column is None or (not is_dask(column) and np.ndim(column) == 0):
        return [column] * count
    if hasattr(y, "rechunk") and not np.isnan(y.shape[0]):
        if not is_dask(column):
            column = require_dask("dask.array").from_array(per_row(column, name, y.shape[0]))
        if hasattr(column, "rechunk") and column.shape == y.shape[:1]:
            column = column.rechunk(y.chunks[:1])
    if not is_dask(column) or column.npartitions != count:
        raise InputError(
            f"`{name}` does not line up with `y`. Take both from one Dask data frame, "
            "or give Dask arrays of the same length."
        )
    return _blocks(column)
