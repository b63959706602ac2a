"""Densities that are linear between nodes, with their exact cdf, quantiles and moments.

The functions take one curve, or a stack of curves along the first axis.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from unsmear.arrays import SEED, Floats, Indices, Seed, as_floats
from unsmear.errors import InputError


def node_lengths(x: Floats) -> Floats:
    """Trapezoid weights: `curve @ node_lengths(x)` is the curve's integral."""
    return np.convolve(np.diff(x), [0.5, 0.5])


def project(x: Floats, curve: Floats, mass: float = 1.0) -> Floats:
    """One `curve` made non-negative, with this mass.

    Each negative lobe is paid for by its neighbours, in ever wider windows, and what is left by
    one level taken off everywhere. That level alone would make the far tails pay for ringing
    beside a peak. A curve short of mass is scaled up, since lifting it would fill empty tails.
    """
    lengths, index = node_lengths(x), np.arange(len(x))

    def near(values: Floats, half: int) -> Floats:
        total = np.r_[0, np.cumsum(values)]
        return np.asarray(
            total[np.minimum(index + half + 1, len(x))] - total[np.maximum(index - half, 0)]
        )

    for half in (2**k for k in range(3, len(x).bit_length() - 1)):
        payers = np.where(curve > 0, 1.0, 0.0)
        room = near(payers * lengths, half)
        debt = np.where(room > 0, np.minimum(curve, 0), 0)
        paid = curve - debt + payers * near(debt * lengths / np.where(room > 0, room, 1), half)
        if np.maximum(paid, 0) @ lengths < mass / 2:  # a wild curve, whose lobes cancel
            break
        curve = paid
    order = np.argsort(-curve)
    levels = (np.cumsum((curve * lengths)[order]) - mass) / np.cumsum(lengths[order])
    clipped = np.maximum(curve - max(levels.max(), 0.0), 0.0)
    return np.asarray(clipped * (mass / (clipped @ lengths)))


def _locate(x: Floats, at: Floats) -> tuple[Indices, Floats]:
    cell = np.clip(np.searchsorted(x, at, side="right") - 1, 0, len(x) - 2)
    return cell, np.clip((at - x[cell]) / (x[cell + 1] - x[cell]), 0, 1)


def cumulative(x: Floats, curves: Floats) -> Floats:
    """The integral up to each node."""
    cells = (curves[..., 1:] + curves[..., :-1]) * (np.diff(x) / 2)
    return np.concatenate([np.zeros_like(cells[..., :1]), np.cumsum(cells, axis=-1)], axis=-1)


def pdf(x: Floats, curves: Floats, at: Floats) -> Floats:
    cell, part = _locate(x, at)
    inside = (at >= x[0]) & (at <= x[-1])
    return np.asarray((curves[..., cell] * (1 - part) + curves[..., cell + 1] * part) * inside)


def cdf(x: Floats, curves: Floats, at: Floats) -> Floats:
    cell, part = _locate(x, at)
    height = curves[..., cell] * (1 - part / 2) + curves[..., cell + 1] * (part / 2)
    return cumulative(x, curves)[..., cell] + height * part * (x[cell + 1] - x[cell])


def ppf(x: Floats, curves: Floats, q: Floats) -> Floats:
    """Quantiles. Where a curve dips below zero, the first crossing counts."""
    stack = np.atleast_2d(curves)
    total = np.maximum.accumulate(cumulative(x, stack), axis=1)
    target = np.clip(q.ravel(), np.finfo(float).tiny, total[:, -1:])
    found = [row.searchsorted(levels) for row, levels in zip(total, target, strict=True)]
    cell, row = np.clip(np.array(found) - 1, 0, len(x) - 2), np.arange(len(stack))[:, None]
    width, rest = x[cell + 1] - x[cell], target - total[row, cell]
    left, right = stack[row, cell] * width, stack[row, cell + 1] * width
    root = left + np.sqrt(np.maximum(left**2 + 2 * (right - left) * rest, 0))
    values = x[cell] + width * np.clip(2 * rest / np.maximum(root, 1e-300), 0, 1)
    return np.asarray(values).reshape(curves.shape[:-1] + q.shape)[()]


def moments(x: Floats, curves: Floats) -> tuple[Floats, Floats]:
    """Mean and variance. Each node carries a triangle, whose own moments are known."""
    before, after = np.diff(x, prepend=x[0]), np.diff(x, append=x[-1])
    masses = curves * node_lengths(x)
    masses = masses / masses.sum(axis=-1, keepdims=True)
    centres = x + (after - before) / 3
    mean = masses @ centres
    spread = (before**2 + before * after + after**2) / 18
    return mean, np.sum(masses * ((centres - mean[..., None]) ** 2 + spread), axis=-1)


@dataclass(frozen=True, eq=False, repr=False)
class Distribution:
    """A proper distribution: `density` at increasing nodes `x`, of mass 1, and zero outside."""

    x: Floats
    density: Floats

    def pdf(self, x: ArrayLike) -> Floats:
        """The density at `x`."""
        return pdf(self.x, self.density, as_floats(x, "x"))

    def cdf(self, x: ArrayLike) -> Floats:
        """The share at or below `x`."""
        at = as_floats(x, "x")
        return np.where(at >= self.x[-1], 1.0, np.minimum(cdf(self.x, self.density, at), 1))[()]

    def sf(self, x: ArrayLike) -> Floats:
        """The share above `x`."""
        return 1 - self.cdf(x)

    def ppf(self, q: ArrayLike) -> Floats:
        """The value below which a share `q` lies."""
        return ppf(self.x, self.density, as_shares(q))

    def mean(self) -> float:
        """The mean."""
        return float(moments(self.x, self.density)[0])

    def var(self) -> float:
        """The variance."""
        return float(moments(self.x, self.density)[1])

    def std(self) -> float:
        """The standard deviation."""
        return float(np.sqrt(self.var()))

    def rvs(self, size: int | tuple[int, ...] | None = None, rng: Seed = SEED) -> Floats:
        """Random values. The seed is fixed unless you pass another `rng`."""
        return self.ppf(np.random.default_rng(rng).random(size))


def as_shares(q: ArrayLike) -> Floats:
    shares = as_floats(q, "q")
    wrong = shares[(shares < 0) | (shares > 1)]
    if wrong.size:
        raise InputError(
            f"A quantile's level must lie between 0 and 1, got {wrong[0]:g}. "
            "For the 95th percentile, give 0.95."
        )
    return shares
