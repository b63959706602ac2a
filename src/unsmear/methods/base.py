"""What a method is given, and what it gives back."""

from abc import ABC, abstractmethod
from typing import Any, Protocol, runtime_checkable

import numpy as np

from unsmear.arrays import Floats
from unsmear.distribution import pdf
from unsmear.noise.dependence import Trend
from unsmear.noise.problem import Problem


@runtime_checkable
class Method(Protocol):
    """Immutable settings for an estimator."""

    def estimate(self, problem: Problem) -> "Estimate": ...


class Estimate(ABC):
    """A curve on a grid, and ways to perturb it. It must pickle.

    Rows outside `reach` are left unfitted and keep their mass where they lie, so the curve
    integrates to about the share of rows inside. Projection onto densities, stray rows, intervals
    and bands are all built from this, in `unsmear.inference`.
    """

    problem: Problem
    method: Method  # with the chosen settings filled in
    details: Any  # coefficients or singular system, for users to read
    x: Floats  # increasing nodes, dense enough to interpolate linearly
    curve: Floats  # `raw(x)`; may be negative
    reach: tuple[float, float]
    assumes: str  # what must hold of f for `aimed()` to cover it, in words
    # Whether the curves are whole densities, whose moments can be trusted. The tails of a linear
    # estimate ring, so its mean and std take their intervals from the moments of the data.
    proper: bool = False
    se_floor: float = 0.5  # in a band, no standard error counts as below this share of the largest
    allowance: float = 1.0  # widens the band about `aimed()`, for the bias that even it has
    # If X was modelled as changing with the error's size: how, and the estimate of what remains.
    conditional: "tuple[Trend, Estimate] | None" = None

    def raw(self, x: Floats) -> Floats:
        """The estimator as its formula has it, at any one-dimensional `x`."""
        return pdf(self.x, self.curve, x)

    @abstractmethod
    def refit(self, problem: Problem) -> Floats:
        """The curve on the same nodes, at the same settings, for other shares or another law."""

    def draws(self, rng: np.random.Generator, size: int) -> Floats:
        """Curves that scatter about `curve` as it does about its mean: (size, nodes)."""
        return np.array([self.refit(self.problem.resampled(rng)) for _ in range(size)])

    @abstractmethod
    def aimed(self) -> "Estimate":
        """A rougher twin, whose bias is small beside its scatter. Its nodes may differ."""
