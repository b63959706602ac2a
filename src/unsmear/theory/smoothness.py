"""Classes of densities, and how far a wavelet projection can be from a member."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from unsmear.arrays import Complexes, Floats, as_floats
from unsmear.errors import InputError
from unsmear.theory.meyer import C_PHI, C_PSI, FLAT, PHI_L1, phi_transform, psi_transform


def require_positives(**values: ArrayLike) -> None:
    for name, value in values.items():
        numbers = as_floats(value, name)
        if not np.all((numbers > 0) & (numbers < math.inf)):
            raise InputError(f"`{name}` must be positive and finite, got {value!r}.")


def matern(distances: Floats, lengths: ArrayLike) -> Floats:
    """A matrix of Matern 5/2 correlations for each length. Its norm penalises three derivatives."""
    r = np.multiply.outer(math.sqrt(5) / np.asarray(lengths), distances)
    return np.asarray((1 + r + r * r / 3) * np.exp(-r))


@dataclass(frozen=True, slots=True)
class Besov:
    """B(s, L): densities whose `besov_norm` with p = q = infinity is at most L.

    The norm is that of the density of (X - origin) / unit. For another p, give s - 1/p.
    """

    s: float
    L: float
    _: KW_ONLY
    origin: float = 0.0
    unit: float = 1.0

    def __post_init__(self) -> None:
        require_positives(s=self.s, L=self.L, unit=self.unit)

    def bias_bound(self, j: float, origin: float | None = 0.0, unit: float = 1.0) -> float:
        """Bound on sup |K_j f - f|, in the data's units. `origin=None` stands for any origin."""
        j += math.log2(self.unit / unit)

        def details_from(level: float) -> float:
            return float(C_PSI * self.L * 2 ** (-level * self.s) / (1 - 2**-self.s) / self.unit)

        if origin == self.origin and j >= 0 and j == round(j):
            return details_from(j)
        # Off the class's own lattices, K_j still reproduces every level up to j - 1,
        # and magnifies what is left by at most c(phi) ||phi||_1.
        rest = details_from(j // 1 - 1) if j >= 1 else details_from(0) + C_PHI * self.L / self.unit
        return (1 + C_PHI * PHI_L1) * rest


@dataclass(frozen=True, slots=True)
class Supersmooth:
    """A(c, s, L): densities with the integral of |cf(t)|^2 exp(2c|t|^s) at most 2 pi L.

    The constants are in the data's units.
    """

    c: float
    s: float
    L: float

    def __post_init__(self) -> None:
        require_positives(c=self.c, s=self.s, L=self.L)

    def bias_bound(self, j: float, origin: float | None = 0.0, unit: float = 1.0) -> float:
        """Proposition 4, with its constant: sup |K_j f - f|, in the data's units, at any origin."""
        from scipy.special import gammaincc

        power = 1 / self.s
        tail = gammaincc(power, 2 * self.c * (FLAT * 2**j / unit) ** self.s) * math.gamma(power)
        energy = self.L * tail / (math.pi * self.s * (2 * self.c) ** power)
        return (1 + math.sqrt(2)) / 2 * math.sqrt(energy)


Smoothness: TypeAlias = Besov | Supersmooth


def besov_norm(
    cf: Callable[[Floats], Complexes | Floats],
    s: float,
    p: float = math.inf,
    q: float = math.inf,
    *,
    levels: int = 10,
) -> float:
    """Definition 1 over the first `levels` levels, for the density with this cf.

    The density should be negligible beyond 128 units from zero.
    """

    def norm(transform: Callable[[Floats], Complexes | Floats], level: int) -> float:
        rate, cells = 2**level, 256 * 2**level
        angle = 2 * np.pi * np.arange(-2 * cells, 2 * cells) / cells
        folded = (cf(rate * angle) * transform(angle)).reshape(4, cells).sum(axis=0)
        return float(np.linalg.norm(np.fft.fft(folded).real * math.sqrt(rate) / cells, p))

    details = [2 ** (j * (s + 0.5 - 1 / p)) * norm(psi_transform, j) for j in range(levels)]
    return norm(phi_transform, 0) + float(np.linalg.norm(details, q))
