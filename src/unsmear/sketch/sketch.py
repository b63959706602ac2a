"""`Sketch`: a small, mergeable stand-in for the rows."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from unsmear.arrays import Floats, as_floats
from unsmear.errors import InputError
from unsmear.sketch.cells import EXACT_ROWS, Cells, pool
from unsmear.sketch.cluster import DaskRows, is_dask
from unsmear.sketch.reading import Ledger, NanPolicy, Reading
from unsmear.sketch.rows import Rows, Source
from unsmear.sketch.tally import Tally
from unsmear.sketch.transform import Transform, as_transform

# Rows at a time: few enough for the processor's cache, and enough that threads seldom wait for
# each other. Rows that are not plain need more working arrays, and get one thread.
_CHUNK = 1 << 17
_PILOT = 1 << 17


@dataclass(frozen=True, eq=False)
class Sketch:
    """What every method sees in place of the rows. Sketches merge with `+` or `sum`.

    Up to 32,768 distinct values are kept exactly. Beyond that they are pooled into at most that
    many bins (131,072 with sds or repeats), which depend only on the set of rows.
    """

    cells: Cells
    ledger: Ledger
    reading: Reading
    edges: Floats | None = None  # of the histogram that it was made from

    @classmethod
    def of(
        cls,
        y: Any,
        *,
        sd: Any = None,
        weights: Any = None,
        transform: Transform = None,
        nan_policy: NanPolicy = "raise",
    ) -> "Sketch":
        """Read the rows once. `sd` is one number or one per row; the rest is as in `deconvolve`."""
        return read(as_source(y, sd, weights), Reading(nan_policy, as_transform(transform)))

    @classmethod
    def from_histogram(cls, counts: ArrayLike, edges: ArrayLike) -> "Sketch":
        """From how many rows lie between each pair of `edges`, as `np.histogram` gives them."""
        weight, ends = as_floats(counts, "counts"), as_floats(edges, "edges").copy()
        if weight.ndim != 1 or ends.shape != (len(weight) + 1,):
            raise InputError(
                f"{weight.size:,} counts need {weight.size + 1:,} edges, got {ends.size:,}. "
                "Give the bins' edges, not their centres."
            )
        if not np.isfinite(ends).all() or (np.diff(ends) <= 0).any():
            raise InputError("`edges` must be finite and increasing. Close any open-ended bin.")
        if not np.all(np.isfinite(weight) & (weight >= 0) & (weight == np.round(weight))):
            raise InputError(
                "`counts` must be whole numbers, none negative. Give frequencies, not shares or "
                "densities; sampling weights go in `weights=`."
            )
        ledger = Ledger(int(weight.sum()))
        cells = pool([Cells((ends[1:] + ends[:-1]) / 2, weight)[weight > 0]], ledger.rows)
        return cls(cells, ledger, Reading(), ends)

    @property
    def n(self) -> int:
        """The number of rows that it stands for."""
        return self.ledger.rows

    def __repr__(self) -> str:
        return f"<Sketch of {self.n:,} rows ({self._kind()}) in {len(self.cells):,} points>"

    def _kind(self) -> str:
        cells, transform = self.cells, self.reading.transform
        parts = [
            "repeats" if cells.repeats is not None else "values",
            "sds" if cells.variance is not None and cells.repeats is None else "",
            "weights" if cells.weight2 is not None else "",
            repr(transform) if transform else "",
            "from a histogram" if self.edges is not None else "",
        ]
        return ", ".join(filter(None, parts))

    def __add__(self, other: "Sketch") -> "Sketch":
        if not isinstance(other, Sketch):
            return NotImplemented
        ledger = self.ledger + other.ledger
        if not self.n or not other.n:
            return replace(self if self.n else other, ledger=ledger)
        if self._kind() != other._kind() or self.reading.transform != other.reading.transform:
            raise InputError(
                f"A sketch of ({self._kind()}) cannot be merged with one of ({other._kind()}). "
                "Make every part with the same arguments."
            )
        if self.edges is not None and not np.array_equal(self.edges, np.asarray(other.edges)):
            raise InputError("Histograms merge only if their edges are the same. Rebin them alike.")
        return replace(self, cells=pool([self.cells, other.cells], ledger.rows), ledger=ledger)

    def __radd__(self, other: Literal[0]) -> "Sketch":
        return self if isinstance(other, int) and other == 0 else NotImplemented


def as_source(y: Any, sd: Any = None, weights: Any = None) -> Source:
    if isinstance(y, Source):
        if sd is not None or weights is not None:
            raise InputError("A source of rows brings its own sds and weights. Leave those out.")
        return y
    return DaskRows.of(y, sd, weights) if is_dask(y) else Rows.of(y, sd, weights)


def read(source: Source, reading: Reading) -> Sketch:
    """One pass over the rows, on all the workers that the source has."""
    return source.total(partial(_sketch_stream, reading))


def _sketch_stream(reading: Reading, stream: Iterable[Rows]) -> Sketch:
    ledger, parts, waiting = Ledger(), list[Cells](), 0
    tally, planned_at = None, 0
    for batch in stream:
        large = ledger.rows + len(batch) > _PILOT
        for chunk in batch.batches(_CHUNK if batch.plain else _CHUNK // 4):
            points = reading.points(chunk, ledger)[0]
            if not len(points):
                continue
            if tally is None and large and ledger.rows > EXACT_ROWS:
                pilot = pool([*parts, points[:1], *_sample(reading, batch)], ledger.rows)
                tally, planned_at = Tally(pilot), ledger.rows
            missed = tally.add(points) if tally else points
            if missed is not None:
                # A source may reuse a batch's memory, so what waits must be a copy.
                parts.append(missed[np.arange(len(missed))])
                waiting += len(missed)
            # Plan again when the table misses too much, or coarser bins would now do.
            if waiting > 2 * _PILOT or (tally and ledger.rows > 256 * planned_at):
                parts = [pool([*parts, *([tally.cells()] if tally else [])], ledger.rows)]
                tally, waiting = None, 0
    parts += [tally.cells()] if tally else []
    return Sketch(pool(parts or [Cells(np.zeros(0))], ledger.rows), ledger, reading)


def _sample(reading: Reading, batch: Rows) -> list[Cells]:
    """Rows from all over a batch, which may be sorted."""
    with suppress(InputError):  # a bad row is reported when its turn comes, with its number
        return [reading.points(batch[:: len(batch) // _PILOT + 1], Ledger())[0]]
    return []
