"""The weights pi_Y and pi_X, and the paper's assumptions about them."""

import math
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

import numpy as np
from scipy.special import ndtri

from unsmear.arrays import Floats
from unsmear.errors import InputError
from unsmear.noise.law import Law


class Density(Protocol):
    """What is used of a frozen `scipy.stats` distribution."""

    def pdf(self, x: Any, /) -> Any: ...

    def ppf(self, q: Any, /) -> Any: ...


class NormalWeight(NamedTuple):
    mean: float
    sd: float

    def pdf(self, x: Floats) -> Floats:
        return np.exp(-(((x - self.mean) / self.sd) ** 2) / 2) / (self.sd * math.sqrt(math.tau))

    def ppf(self, q: Floats) -> Floats:
        return np.asarray(self.mean + self.sd * ndtri(q))


Weight: TypeAlias = Density | tuple[float, float]
WeightX: TypeAlias = Weight | Literal["marginal", "flat"]


def as_density(weight: Any, name: str) -> Density:
    """A pair becomes a normal density, and a normal density is recognised as one."""
    if hasattr(weight, "pdf") and hasattr(weight, "ppf"):
        levels = np.array([0.01, 0.25, 0.5, 0.75, 0.99])
        at = weight.ppf(levels)
        normal = NormalWeight(float(at[2]), float((at[3] - at[2]) / ndtri(0.75)))
        if normal.sd > 0:
            is_normal = np.allclose(normal.pdf(at), weight.pdf(at), rtol=1e-9, atol=0)
            return normal if is_normal and not isinstance(weight, NormalWeight) else weight
    pair = np.asarray(weight)
    if pair.shape == (2,) and pair.dtype.kind in "fiu" and np.isfinite(pair).all() and pair[1] > 0:
        return NormalWeight(float(pair[0]), float(pair[1]))
    names = ', "marginal" or "flat"' if name == "pi_x" else ""
    raise InputError(
        f"`{name}` must be (mean, sd) of a normal density with a positive sd, a frozen "
        f"continuous scipy.stats distribution{names}; got {weight!r}."
    )


def require_compact(pi_y: Density) -> None:
    """Assumption 4 for the marginal pi_X, which power tails of pi_Y would copy."""
    low, high = pi_y.ppf(np.array([0.25, 0.75]))
    with np.errstate(all="ignore"):
        far = pi_y.pdf(low + 1e4 * (high - low) * np.array([-1, 1]))
    if np.any(far > 0):
        raise InputError(
            "`pi_y` has such heavy tails that, with the marginal `pi_x`, the operator has no "
            'singular values (Assumption 4). Give a normal `pi_y`, or `pi_x="flat"`.'
        )


def require_dominant(weight: Density, law: Law, nodes: Floats, marginal: Floats) -> None:
    """Assumptions 1, 3 and 4 for a pi_X of the user's own.

    Marginal over pi_X must stay bounded, so it may not peak where the marginal runs out. Past the
    nodes, pi_X may not fall as fast as a normal density unless the error's does too.
    """
    pi_x = weight.pdf(nodes)
    if not np.isfinite(pi_x).all():
        raise InputError(
            '`pi_x` is unbounded, so f may have no norm (Assumption 3). Use `pi_x="marginal"`.'
        )
    seen = marginal > 1e-8 * marginal.max()
    ratio = marginal[seen] / np.maximum(pi_x[seen], 1e-200 * marginal.max())
    rises = ratio.max() > 1e100 or max(ratio[[0, -1]]) > 1.001 * ratio[5:-5].max(initial=0)
    low, middle, high = weight.ppf(np.array([0.16, 0.5, 0.84]))
    far = np.array([-15.0, 15.0])
    light = weight.pdf(middle + far * (high - low) / 2) <= 1e-40 * pi_x.max()
    heavy = np.abs(law.cdf(-far * math.sqrt(law.variance)) - [1, 0]) > 1e-12
    if rises or np.any(light & heavy):
        raise InputError(
            "`pi_x` has lighter tails than `pi_y` smeared by the error, so the operator is "
            'unbounded (Assumptions 1 and 4). Widen it, or use `pi_x="marginal"` or `"flat"`.'
        )


def require_covered(name: str, at_rows: Floats, peak: float, share: Floats, most: float) -> None:
    """Assumption 2: a weight may vanish at no more than a share `most` of the rows."""
    missed = float(share @ (at_rows <= 1e-12 * peak))
    if missed > most:
        raise InputError(
            f"`{name}` is all but zero where {missed:.0%} of the rows lie, so f cannot be seen "
            "there (Assumption 2). Centre `pi_y` on the data and widen it, or leave it out."
        )
