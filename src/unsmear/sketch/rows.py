"""Rows on their way into a sketch, from wherever they are kept."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from unsmear.arrays import as_numbers
from unsmear.errors import InputError

_ROWS_PER_THREAD = 1 << 20


class Addable(Protocol):
    def __add__(self, other: Self, /) -> Self: ...


Total = TypeVar("Total", bound=Addable)


class Source(ABC):
    """Rows that can be read more than once, in batches."""

    @abstractmethod
    def total(self, summarise: Callable[[Iterable["Rows"]], Total]) -> Total:
        """Read every row once: summarise one stream of batches per worker, and add the results."""


@dataclass(frozen=True, eq=False)
class Rows(Source):
    """Arrays in memory or mapped from disk, of any real dtype. NaN marks a missing value.

    `y` is (n,), or (n, k) for repeats. `start` is the first row's index, for messages.
    """

    y: NDArray[Any]
    sd: NDArray[Any] | None = None
    weights: NDArray[Any] | None = None
    start: int = 0

    @classmethod
    def of(cls, y: Any, sd: Any = None, weights: Any = None, start: int = 0) -> Self:
        values = as_numbers(y, "y")
        if values.ndim == 2 and values.shape[1] == 1:
            values = values[:, 0]
        if values.ndim not in (1, 2):
            raise InputError(
                f"`y` has shape {values.shape}. Give one value per row, "
                "or an (n, k) table of repeats with `us.Replicates()`."
            )
        if sd is not None and np.isscalar(sd):
            sd = np.broadcast_to(as_numbers(sd, "sd"), len(values))
        n = len(values)
        return cls(values, per_row(sd, "sd", n), per_row(weights, "weights", n), start)

    @property
    def plain(self) -> bool:
        """Whether a row is one value and nothing else."""
        return self.y.ndim == 1 and self.sd is None and self.weights is None

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, part: slice) -> "Rows":
        sd, weights = (None if c is None else c[part] for c in (self.sd, self.weights))
        return Rows(self.y[part], sd, weights, self.start + (part.start or 0))

    def batches(self, size: int) -> Iterable["Rows"]:
        return (self[start : start + size] for start in range(0, len(self), size))

    def total(self, summarise: Callable[[Iterable["Rows"]], Total]) -> Total:
        # Scattering into bins holds the GIL. It is half the work for plain rows and more for the
        # others, so further threads would only wait for each other.
        workers = min(cores(), 1 + self.plain, len(self) // _ROWS_PER_THREAD)
        if workers < 2:
            return summarise([self])
        streams = ([part] for part in self.batches(-(-len(self) // workers)))
        with ThreadPoolExecutor(workers) as pool:
            return reduce(add, pool.map(summarise, streams))


def per_row(values: Any, name: str, rows: int) -> NDArray[Any] | None:
    """An optional column that must be as long as `y`."""
    if values is None:
        return None
    column = as_numbers(values, name)
    if column.shape not in ((rows,), (rows, 1)):
        raise InputError(
            f"`{name}` has {column.size:,} values but `y` has {rows:,} rows. Give one for each "
            f"row; if you removed rows from `y`, remove them from `{name}` too."
        )
    return column.reshape(rows)


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
