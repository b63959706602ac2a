"""Intervals and bands, as users get them."""

from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from unsmear.arrays import Floats
from unsmear.methods.base import Estimate


class Interval(NamedTuple):
    """An estimate and its confidence limits: numbers, or arrays shaped like the question."""

    estimate: float | Floats
    low: float | Floats
    high: float | Floats


class Band(NamedTuple):
    """Limits that hold at every `x` at once. `covers` says, in words, what lies between them."""

    x: Floats
    low: Floats
    high: Floats
    covers: str


class ChosenRange(tuple[float, float]):
    """A range for a band that was taken from the data, because the user gave none."""


@runtime_checkable
class BandKind(Protocol):
    """A way to build a band."""

    def band(
        self, estimate: Estimate, on: tuple[float, float], level: float, rng: np.random.Generator
    ) -> Band:
        """On the scale of the estimate; the fit maps it back to the units of `y`."""
