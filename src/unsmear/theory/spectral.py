"""Risks, rates and source conditions from Carrasco and Florens (2002), with their numbering.

`sd` is the error's standard deviation and `width` that of the normal weight pi_Y. A MISE here is
weighted by pi_X.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from unsmear.arrays import Floats, as_floats
from unsmear.theory.smoothness import require_positives


class TikhonovRate(NamedTuple):
    """The order of the best alpha and of the MISE that it gives, without their constants."""

    alpha: float
    mise: float


def hermite_singular_values(terms: int, *, sd: float, width: float) -> Floats:
    """The first singular values for normal error, a normal pi_Y and the marginal pi_X."""
    require_positives(terms=terms, sd=sd, width=width)
    return np.asarray((width / math.hypot(width, sd)) ** np.arange(terms))


def tikhonov_mise(
    alpha: ArrayLike,
    n: float,
    singular_values: ArrayLike,
    variances: ArrayLike,
    coefficients: ArrayLike,
) -> Floats:
    """The exact MISE (3.1), at one alpha or at many.

    `variances` are those of pi_Y(Y) psi_j(Y), and `coefficients` are f's on the phi_j.
    """
    require_positives(alpha=alpha, n=n)
    alphas = as_floats(alpha, "alpha")[..., None]
    squares = as_floats(singular_values, "singular_values") ** 2
    noise = squares * as_floats(variances, "variances") / n
    bias = alphas * as_floats(coefficients, "coefficients")
    return np.asarray(np.sum((noise + bias**2) / (alphas + squares) ** 2, axis=-1))[()]


def tikhonov_risk_bound(
    alpha: ArrayLike, n: float, singular_values: ArrayLike, *, variance: float, source_norm: float
) -> Floats:
    """The bound (3.3) to (3.6) on the MISE, under Condition A: f = T* k.

    `variance` bounds every variance of pi_Y(Y) psi_j(Y), and `source_norm` is the norm of k.
    """
    values = as_floats(singular_values, "singular_values")
    return tikhonov_mise(alpha, n, values, variance, source_norm * values)


def tikhonov_rate(n: float, *, hermite: bool = False) -> TikhonovRate:
    """The rates under Condition A: Proposition 3.2, or Corollary 3.4 for the Hermite case."""
    require_positives(n=n)
    order = float(n ** (-1 / 2 if hermite else -1 / 3))
    return TikhonovRate(alpha=order, mise=order)


def condition_a_holds(cf: Callable[[Floats], ArrayLike], *, sd: float, width: float) -> bool:
    """Whether X's characteristic function meets (3.8), which gives Condition A for normal error.

    That asks for exp(sd^2 t^2 / (2 rho)) |cf(t)| to be integrable. It is judged from the
    highest frequencies at which `cf` has not underflowed.
    """
    require_positives(sd=sd, width=width)
    t = np.geomspace(1e-6, 1e6, 4000) / sd
    modulus = np.abs(np.asarray(cf(t)))
    seen = np.flatnonzero(modulus > 1e-290)
    if seen.size < 2 or (seen[-1] < len(t) - 1 and modulus[seen[-1]] > 1e-200):
        return True  # it drops to exactly zero: X is band-limited
    t, modulus = t[seen[-2:]], modulus[seen[-2:]]
    logs = np.log(modulus * t * sd) + (sd * t) ** 2 * (1 + (sd / width) ** 2) / 2
    return bool(logs[1] < min(logs[0], 0))


def condition_a_width(std: float, *, sd: float) -> float:
    """The width (8.8) that pi_Y must exceed for a normal X to meet Condition A.

    It is infinite unless X's standard deviation `std` exceeds the error's.
    """
    require_positives(std=std, sd=sd)
    return sd**2 / math.sqrt(std**2 - sd**2) if std > sd else math.inf
