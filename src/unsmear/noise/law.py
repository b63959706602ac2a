"""What every method may ask of an error's law."""

from typing import Protocol

from unsmear.arrays import Complexes, Floats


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
