"""Reading the rows as often as it takes to settle the transform and the occasions' shifts."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from unsmear.errors import InputError
from unsmear.noise.checks import pile_error
from unsmear.noise.occasions import choose_transform, error_grows, find_shifts
from unsmear.sketch import Sketch
from unsmear.sketch.reading import NanPolicy, Reading
from unsmear.sketch.rows import Rows, Source
from unsmear.sketch.sketch import read
from unsmear.sketch.transform import Transform, as_transform

_MOST_ZEROS = 0.05


class Prepared(NamedTuple):
    sketch: Sketch  # on the scale of the fit
    measured: Sketch  # as the rows came
    notes: list[str]


def prepare(
    rows: Source | Sketch, transform: Transform | Literal["auto"], nan_policy: NanPolicy
) -> Prepared:
    automatic = isinstance(transform, str) and transform == "auto"
    scale = None if automatic else as_transform(transform)
    if isinstance(rows, Sketch):
        if not automatic and scale != rows.reading.transform:
            raise InputError(
                "A sketch cannot change its transform: that takes the rows. "
                "Make it with Sketch.of(y, transform=...), and leave `transform` out here."
            )
        return Prepared(rows, rows, _beyond_a_sketch(rows, automatic))

    sketch = measured = read(rows, Reading(nan_policy))
    reading, notes = sketch.reading, []
    if scale or (automatic and error_grows(sketch)):
        extent = rows.total(partial(_extent, -scale.shift if scale else 0.0))
        if extent.zeros > max(_MOST_ZEROS * extent.readings, 9):
            raise pile_error(extent.zeros / extent.readings, -scale.shift if scale else 0.0)
        scale = scale or choose_transform(sketch, extent.lowest)
        reason = "The error grows with the level, so it" if automatic else "The error"
        meaning = "X transformed back" if sketch.cells.repeats is None else "long-run means"
        notes.append(f"{reason} is taken on the scale {scale}; results are {meaning}.")
        reading = replace(reading, transform=scale)
        if extent.zeros and scale and not scale.power and (not automatic or not scale.shift):
            reading = replace(reading, zero=extent.least_gap / 2 - scale.shift)
            notes.append(
                f"{extent.zeros:,} values of {0 - scale.shift:g} have no log, and were set to "
                f"{reading.zero:.4g}: half-way to the next value."
            )
        sketch = read(rows, reading)
    if shifts := find_shifts(sketch):
        sketch = read(rows, replace(reading, shifts=shifts))
        shown = ", ".join(f"{shift:+.3g}" for shift in shifts[:8]) + ", ..." * (len(shifts) > 8)
        on = " on that scale" if scale else ""
        notes.append(f"The occasions differ by shifts of {shown}{on}, which were removed.")
    return Prepared(sketch, measured, notes)


def _beyond_a_sketch(sketch: Sketch, automatic: bool) -> list[str]:
    notes = []
    if automatic and sketch.reading.transform is None and error_grows(sketch):
        notes.append(
            "The error grows with the level, but a sketch alone cannot choose a transform. "
            "Pass the rows, or make the sketch with transform=."
        )
    if find_shifts(sketch):
        notes.append(
            "The occasions differ by a shift, which a sketch alone cannot remove and so counts "
            "as error. Pass the rows."
        )
    return notes


@dataclass(frozen=True)
class _Extent:
    """Where the single readings lie, relative to the edge of a transform's domain."""

    readings: int = 0
    zeros: int = 0  # at the edge
    lowest: float = math.inf
    least_gap: float = math.inf  # above the edge

    def __add__(self, other: "_Extent") -> "_Extent":
        return _Extent(
            self.readings + other.readings,
            self.zeros + other.zeros,
            min(self.lowest, other.lowest),
            min(self.least_gap, other.least_gap),
        )


def _extent(edge: float, stream: Iterable[Rows]) -> _Extent:
    total = _Extent()
    for chunk in (chunk for batch in stream for chunk in batch.batches(1 << 16)):
        y = chunk.y[~np.isnan(chunk.y)].astype(float)
        gap = y[y > edge].min(initial=math.inf) - edge
        total += _Extent(y.size, int(np.sum(y == edge)), float(y.min(initial=math.inf)), float(gap))
    return total
