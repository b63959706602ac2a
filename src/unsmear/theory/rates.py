"""The resolution rules of Lounici and Nickl (2011), each with the rate that it attains.

A rule's `level` is j for the data divided by `unit`; its own constants are in the data's units.
A `rate` is the order of the expected sup-norm error. Its constant is unknown: it is no error bar.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from unsmear.errors import InputError
from unsmear.theory.meyer import FLAT, PHI_BAND
from unsmear.theory.smoothness import Supersmooth, require_positives


def _crossing(rises: Callable[[float], float], low: float, high: float) -> float:
    """Where an increasing function passes zero, by bisection."""
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if rises(middle) < 0 else (low, middle)
    return high


def _require_decay(w: float) -> None:
    if not 0 <= w < math.inf:
        raise InputError(f"`w` must be 0 or more, got {w}. It is 2 for Laplace error, 0 for none.")


class Rule(ABC):
    """A resolution that depends on the number of rows, for `Wavelet(resolution=rule)`."""

    @abstractmethod
    def level(self, n: float, unit: float = 1.0) -> float:
        """The resolution j for `n` rows."""

    @abstractmethod
    def rate(self, n: float) -> float:
        """The order of the error at that resolution."""

    def rows_to_halve(self, n: float) -> float:
        """How many rows bring the rate to half its value at `n`; infinite if beyond 1e300."""
        half = self.rate(n) / 2
        if self.rate(1e300) > half:
            return math.inf
        return math.exp(_crossing(lambda z: half - self.rate(math.exp(z)), math.log(n), 691))


@dataclass(frozen=True, kw_only=True)
class Theorem2(Rule):
    """Besov smoothness s; error with |cf| >= C exp(-c0 |t|^alpha). The level does not use s.

    Normal error has alpha = 2 and c0 = sd^2 / 2. `margin` is c0 a^alpha nu, with a = 4 pi / 3.
    """

    c0: float
    alpha: float = 2.0
    s: float = 1.0
    margin: float = 0.25

    def __post_init__(self) -> None:
        require_positives(c0=self.c0, alpha=self.alpha, s=self.s)
        if not 0 < self.margin < 0.5:
            raise InputError(f"Theorem 2 needs a `margin` between 0 and 1/2, got {self.margin}.")

    def level(self, n: float, unit: float = 1.0) -> float:
        top = (self.margin * math.log(n) / self.c0) ** (1 / self.alpha)
        return math.log2(top * unit / PHI_BAND)

    def rate(self, n: float) -> float:
        return math.pow(math.log(n), -self.s / self.alpha)


@dataclass(frozen=True, kw_only=True)
class Theorem3(Rule):
    """Besov smoothness s; error with |cf| >= C (1 + t^2)^(-w/2). `constant` multiplies 2^j."""

    s: float
    w: float
    constant: float = 1.0

    def __post_init__(self) -> None:
        require_positives(s=self.s, constant=self.constant)
        _require_decay(self.w)

    def level(self, n: float, unit: float = 1.0) -> float:
        return math.log2(self.constant) + math.log2(n / math.log(n)) / (2 * (self.s + self.w) + 1)

    def rate(self, n: float) -> float:
        return math.pow(math.log(n) / n, self.s / (2 * (self.s + self.w) + 1))


@dataclass(frozen=True, kw_only=True)
class Theorem4(Rule):
    """The level j1 at which thresholding stops. Only the rate, Theorem 3's, uses s."""

    w: float
    s: float = 1.0

    def __post_init__(self) -> None:
        require_positives(s=self.s)
        _require_decay(self.w)

    def level(self, n: float, unit: float = 1.0) -> int:
        return max(1, math.ceil(math.log2(n / math.log(n)) / (2 * self.w + 1)))

    def rate(self, n: float) -> float:
        return Theorem3(s=self.s, w=self.w).rate(n)


@dataclass(frozen=True, kw_only=True)
class Corollary1(Rule):
    """A supersmooth density; error with |cf| >= C (1 + t^2)^(-w/2)."""

    smoothness: Supersmooth
    w: float

    def __post_init__(self) -> None:
        _require_decay(self.w)

    def level(self, n: float, unit: float = 1.0) -> float:
        flat = (math.log(n) / (2 * self.smoothness.c)) ** (1 / self.smoothness.s)
        return math.log2(flat * unit / FLAT)

    def rate(self, n: float) -> float:
        power = (self.w + 0.5) / self.smoothness.s
        return math.sqrt(math.log(math.log(n)) / n) * math.pow(math.log(n), power)


@dataclass(frozen=True, kw_only=True)
class Balanced(Rule):
    """A supersmooth density; error with |cf| >= C exp(-c0 |t|^alpha).

    The level equates the exponential factors of Proposition 4's bias, exp(-c (a' 2^j)^s), and of
    Proposition 1's deviation, exp(c0 (a 2^j)^alpha) / sqrt(n). The rate omits powers of log n.
    """

    smoothness: Supersmooth
    c0: float
    alpha: float = 2.0

    def __post_init__(self) -> None:
        require_positives(c0=self.c0, alpha=self.alpha)

    def _decay(self, j: float) -> float:
        return self.smoothness.c * math.pow(FLAT * 2**j, self.smoothness.s)

    def level(self, n: float, unit: float = 1.0) -> float:
        def excess(j: float) -> float:
            growth = self.c0 * math.pow(PHI_BAND * 2**j, self.alpha)
            return self._decay(j) + growth - math.log(n) / 2

        return _crossing(excess, -100, 100) + math.log2(unit)

    def rate(self, n: float) -> float:
        return math.exp(-self._decay(self.level(n)))
