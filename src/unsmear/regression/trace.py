"""A fitted curve on a grid, with its uncertainty."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, ndtri

from unsmear.arrays import Floats, as_floats, require_level
from unsmear.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """A curve and its uncertainty, linear between nodes and beyond them."""

    x: Floats
    table: Floats  # a row per node: the value, then its independent errors of one sd each
    scale: Literal["plain", "logit", "risk"] = "plain"  # of the table

    def at(self, x: Floats) -> Floats:
        cell = np.clip(np.searchsorted(self.x, x) - 1, 0, len(self.x) - 2)
        part = ((x - self.x[cell]) / np.diff(self.x)[cell])[..., None]
        return np.asarray(self.table[cell] + part * (self.table[cell + 1] - self.table[cell]))

    def mean(self, values: Floats) -> Floats:
        if self.scale == "logit":
            return np.asarray(expit(values))
        return np.clip(values, 0, 1) if self.scale == "risk" else values

    def rescaled(self, centre: float, unit: float) -> "Trace":
        table = self.table * unit
        table[:, 0] += centre
        return replace(self, table=table)

    def predict(self, x: ArrayLike) -> Floats:
        return self.mean(Trace(self.x, self.table[:, :1]).at(as_places(x))[..., 0])[()]


def root(covariance: Floats) -> Floats:
    """Independent errors, as columns, that add up to this covariance."""
    values, vectors = np.linalg.eigh(covariance)
    keep = np.flatnonzero(values >= 1e-9 * values[-1])[::-1]
    signs = np.sign(np.cos(np.arange(len(values))) @ vectors)  # so that draws do not flip
    return np.asarray((vectors * signs)[:, keep] * np.sqrt(values[keep]))


def as_places(x: ArrayLike) -> Floats:
    at = as_floats(x, "x")
    if np.isinf(at).any():
        raise InputError("`x` holds an infinite value, where the curve is not defined. Remove it.")
    return at


def normal_limits(rows: Floats, level: float) -> Floats:
    """The estimate and its normal limits, from rows of a trace's table."""
    require_level(level)
    half = ndtri((1 + level) / 2) * np.linalg.norm(rows[..., 1:], axis=-1)
    return np.array([rows[..., 0], rows[..., 0] - half, rows[..., 0] + half])
