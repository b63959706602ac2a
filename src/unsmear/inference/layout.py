"""Making an estimate a distribution: stray rows added, the support imposed, the units restored."""

import numpy as np

from unsmear.arrays import Floats
from unsmear.distribution import Distribution, node_lengths, pdf, project
from unsmear.errors import InputError
from unsmear.inference.units import Units
from unsmear.methods.base import Estimate
from unsmear.noise.tails import strays

_LUMPS = 60  # on each side, at most


class Layout:
    """The nodes `z` that hold an estimate's curve and the lumps left by rows beyond its reach."""

    def __init__(self, estimate: Estimate) -> None:
        self.estimate = estimate
        x, (low, high) = estimate.x, estimate.problem.support
        centres, widths, self.shares, self.shares2 = _lumps(estimate)
        nodes = [x, np.array([end for end in (low, high) if x[0] < end < x[-1]])]
        if len(centres):
            drops = x[[0, -1]] + (x[[0, -1]] - x[[1, -2]]) / 64
            nodes += [drops, centres - widths, centres, centres + widths]
        z = np.unique(np.concatenate(nodes))
        self.z = z[(z >= low) & (z <= high)]
        if len(self.z) < 3 or pdf(x, estimate.curve, self.z).max() <= 0:
            raise InputError("The data lie outside the support. Check its ends and their units.")
        triangles = [
            np.interp(self.z, [c - w, c, c + w], [0, 1 / w, 0])
            for c, w in zip(centres, widths, strict=True)
        ]
        self.lumps = np.reshape(triangles, (len(centres), len(self.z)))

    def proper(self, curve: Floats) -> Floats:
        """One of the estimate's curves, as a density on `z`."""
        x, body = self.estimate.x, pdf(self.estimate.x, curve, self.z)
        if not self.estimate.proper:
            own = (self.z >= x[0]) & (self.z <= x[-1])
            body[own] = project(self.z[own], body[own], 1 - self.shares.sum())
        whole = body + self.shares @ self.lumps
        return np.asarray(whole / (whole @ node_lengths(self.z)))

    def signed(self, curves: Floats, rng: np.random.Generator | None = None) -> Floats:
        """A stack of curves on `z`, not projected. With `rng`, the lumps' masses vary too."""
        whole = pdf(self.estimate.x, curves, self.z) + self.shares @ self.lumps
        if rng is not None and len(self.shares):
            sizes = self.shares2 / self.shares
            masses = rng.gamma(self.shares / sizes, size=(len(curves), len(sizes))) * sizes
            whole += (masses - self.shares) @ self.lumps
        return np.asarray(whole / (whole @ node_lengths(self.z))[..., None])

    def in_units(self, curves: Floats, units: Units) -> tuple[Floats, Floats]:
        """Nodes and curves in the units of the data. Each node keeps its mass."""
        if units.transform is None:
            return self.z, curves
        x = units(self.z)
        keep = np.r_[x[1:] > np.maximum.accumulate(x)[:-1], True] & np.isfinite(x)
        masses = (curves * node_lengths(self.z))[..., keep]
        return x[keep], masses / masses.sum(axis=-1, keepdims=True) / node_lengths(x[keep])

    def distribution(self, curve: Floats, units: Units) -> Distribution:
        return Distribution(*self.in_units(self.proper(curve), units))


def _lumps(estimate: Estimate) -> Floats:
    """Centres, half-widths, shares and squared shares of triangles that hold the stray rows."""
    problem = estimate.problem
    found = [np.zeros((4, 0))]
    for side, end in zip(strays(problem, estimate.reach), estimate.reach, strict=True):
        if not side.any():
            continue
        y, share = problem.y[side], problem.share[side]
        distance = np.log1p(np.abs(y - end) / problem.spread)
        group = np.unique(np.ceil(distance / distance.max() * _LUMPS), return_inverse=True)[1]
        shares = np.bincount(group, share)
        centres = np.bincount(group, share * y) / shares
        widths = np.sqrt(6 * np.bincount(group, share * (y - centres[group]) ** 2) / shares)
        widths = np.maximum(widths, np.maximum(problem.spread / 10, 1e-9 * np.abs(centres)))
        found.append(np.array([centres, widths, shares, np.bincount(group, problem.share2[side])]))
    return np.hstack(found)
