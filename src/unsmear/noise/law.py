"""What users say about the error (`Noise`), and what methods may ask of its `Law`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from unsmear.arrays import Complexes, Floats
from unsmear.sketch import Sketch


class Law(Protocol):
    """The law of an error, with its mean taken out."""

    @property
    def mean(self) -> float:
        """What was taken out. `cf` and `cdf` describe the error minus this."""

    @property
    def variance(self) -> float:
        """For a law too heavy-tailed to have one, that of the normal with the same quartiles."""

    @property
    def floor(self) -> float:
        """Below this modulus `cf` is only sampling noise. Zero for an exact formula."""

    def cf(self, t: Floats) -> Complexes | Floats:
        """E exp(i t error), elementwise."""

    def cdf(self, u: Floats) -> Floats:
        """P(error <= u), elementwise."""


def discretise(law: Law) -> tuple[Floats, Floats]:
    """Values and probabilities that stand in for a law in an expectation."""
    edges = np.sinh(np.linspace(-3.2, 3.2, 322)) * np.sqrt(law.variance)
    return (edges[1:] + edges[:-1]) / 2, np.diff(law.cdf(edges[1:-1]), prepend=0, append=1)


class Resolved(NamedTuple):
    """The error at each of a sketch's points is `scale` times a draw from `law`."""

    law: Law
    scale: Floats
    doubts: tuple[Law, ...] = ()  # see `Problem.doubts`


class Noise(ABC):
    """What is known about the error. `str` describes it in a few words."""

    @property
    def per_row(self) -> Any:
        """Standard deviations that must be read along with the rows, if any."""
        return None

    @abstractmethod
    def resolve(self, sketch: Sketch) -> Resolved: ...


@dataclass(frozen=True)
class Stretched:
    """A law widened about its mean."""

    law: Law
    factor: float

    @property
    def mean(self) -> float:
        return self.law.mean

    @property
    def variance(self) -> float:
        return self.law.variance * self.factor**2

    @property
    def floor(self) -> float:
        return self.law.floor

    def cf(self, t: Floats) -> Complexes | Floats:
        return self.law.cf(t * self.factor)

    def cdf(self, u: Floats) -> Floats:
        return self.law.cdf(u / self.factor)
