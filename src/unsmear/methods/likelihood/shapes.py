"""The posterior mean and the evidence of a parametric family."""

from functools import cache
from typing import NamedTuple

import numpy as np

from unsmear.arrays import Floats
from unsmear.methods.likelihood.families import Family
from unsmear.methods.likelihood.grid import Counts

_DRAWS = 48
_NUDGE = 1e-4
_HOPELESS = 7.0  # log evidence below the best


class Shape(NamedTuple):
    """Weighted draws of the cell masses from a family's posterior."""

    family: Family  # starting at the mode
    samples: Floats
    weights: Floats
    log_evidence: float

    def refit(self, edges: Floats, data: Counts) -> "Shape | None":
        return integrate(self.family, edges, data, -np.inf)

    @property
    def name(self) -> str:
        return self.family.name

    @property
    def masses(self) -> Floats:
        return self.weights @ self.samples

    def draws(self, data: Counts, rng: np.random.Generator, size: int) -> Floats:
        """Normal, with the samples' mean and covariance."""
        spread = (self.samples - self.masses) * np.sqrt(self.weights)[:, None]
        return self.masses + rng.standard_normal((size, len(spread))) @ spread


def integrate(family: Family, edges: Floats, data: Counts, best: float) -> Shape | None:
    """Importance sampling about the mode. None if the evidence is far below `best`."""

    def evaluate(sets: Floats) -> tuple[Floats, Floats, Floats]:
        with np.errstate(all="ignore"):  # wild parameters give NaN, and are then passed over
            masses = np.diff(family.cdf(edges, np.clip(sets, -8, 8).T[..., None]))
            masses = np.maximum(masses, 1e-200)
            masses /= masses.sum(axis=1, keepdims=True)
            logs = np.log(masses @ data.chances.T)
        return logs @ data.counts - np.sum(sets**2, axis=1) / 2 + family.log_prior, logs, masses

    p = np.array(family.start)
    identity = np.eye(len(p))
    around = np.vstack([0 * p, _NUDGE * identity])
    values, logs, _ = evaluate(p + around)
    length = 1.0
    for iteration in range(30):
        scores = (logs[1:] - logs[0]) / _NUDGE
        precision = scores * data.counts @ scores.T + identity
        gradient = scores @ data.counts - p
        if not np.isfinite(precision).all() or precision.max() > 1e14:
            return None
        step = np.linalg.solve(precision, gradient)
        gain = gradient @ step / 2
        hope = values[0] - np.linalg.slogdet(precision)[1] / 2 + gain * (3 + 30 / 3**iteration)
        if hope < best - _HOPELESS:
            return None
        if gain < 0.05:
            break
        length = min(2 * length, 1.0)
        while (
            length > 0.01 and not (trial := evaluate(p + length * step + around))[0][0] > values[0]
        ):
            length /= 3
        if length <= 0.01:  # a kink, as at an end point; the sampling does not need more
            break
        p, (values, logs, _) = p + length * step, trial

    root, normals = np.linalg.cholesky(np.linalg.inv(precision)), _normals(len(p))
    values, _, masses = evaluate(p + normals @ root.T)
    logs = values + np.sum(normals**2, axis=1) / 2
    if not np.isfinite(logs).all():
        return None
    weights = np.exp(logs - logs.max())
    log_evidence = logs.max() + np.log(weights.mean()) + np.log(root.diagonal()).sum()
    weights = np.minimum(weights, weights.mean() * np.sqrt(_DRAWS))  # no draw may dominate
    return Shape(family._replace(start=[*p]), masses, weights / weights.sum(), float(log_evidence))


@cache
def _normals(dimensions: int) -> Floats:
    """Fixed points with exactly the mean and covariance of the standard normal."""
    half = np.linalg.qr(np.random.default_rng(0).standard_normal((_DRAWS // 2, dimensions)))[0]
    return np.asarray(np.vstack([half, -half]) * np.sqrt(len(half)))
