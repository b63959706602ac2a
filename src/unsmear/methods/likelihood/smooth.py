"""Log-spline densities under smoothness priors, each with its evidence."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from unsmear.arrays import Floats
from unsmear.methods.likelihood.grid import Counts, Grid
from unsmear.splines import basis

_STEP = 0.75  # in log roughness
_SMOOTHEST = -3.5
_NORMAL_PRECISION = 0.01  # of the linear and quadratic terms, which the penalty leaves free
_TOLERANCE = 0.02  # in log likelihood
_DROP = 7.0
_FAR = 100.0  # after a step that gains this much, the next is doubled


@dataclass(frozen=True, eq=False)
class Profile:
    """A prior on log mass = offset + design @ theta, with independent normal coefficients.

    The first two columns make a normal density. The rest have standard deviation `roughness`,
    and together have third derivatives like white noise whose size varies along the axis.
    """

    name: str
    offset: Floats
    design: Floats
    log_prior: float
    roughest: float

    def precision(self, log_roughness: float) -> Floats:
        precision = np.full(self.design.shape[1], math.exp(-2 * log_roughness))
        precision[:2] = _NORMAL_PRECISION
        return precision

    def masses(self, theta: Floats) -> Floats:
        logs = self.offset + self.design @ theta
        masses = np.exp(np.maximum(logs - logs.max(), -200))
        return np.asarray(masses / masses.sum())


class Smooth(NamedTuple):
    """The posterior mode under one profile at one roughness."""

    profile: Profile
    log_roughness: float
    theta: Floats
    masses: Floats
    log_evidence: float

    def refit(self, edges: Floats, data: Counts) -> "Smooth | None":
        return mode(self.profile, data, self.log_roughness, self.theta)

    @property
    def name(self) -> str:
        return f"spline, {self.profile.name}"

    def draws(self, data: Counts, rng: np.random.Generator, size: int) -> Floats:
        """Masses from the normal approximation, linearised. A sandwich allows for weights."""
        centred, score = scores(self.profile, data, self.masses)
        prior = np.diag(self.profile.precision(self.log_roughness))
        scatter = np.linalg.cholesky(score.T * data.variances @ score + prior)
        root = dpotrs(dpotrf(score.T * data.counts @ score + prior)[0], scatter)[0]
        return np.asarray(
            self.masses * (1 + rng.standard_normal((size, len(root))) @ (centred @ root).T)
        )


def profiles(grid: Grid) -> Iterator[Profile]:
    def make(
        name: str, edges: Floats, slope: float, bend: float, log_prior: float, roughest: float
    ) -> Profile:
        x, count = (edges[1:] + edges[:-1]) / 2, grid.splines
        spacing = (edges[-1] - edges[0]) / (count - 3)
        u = np.clip(edges[0] + spacing * (np.arange(count - 3) + 0.5), -3, 3)
        penalty = np.diff(np.eye(count), 3, axis=0) / spacing**2.5
        penalty *= np.exp(-(slope * u + bend * np.abs(u)) / 2)[:, None]
        # Rotating by the SVD makes the prior diagonal, which keeps rounding error harmless.
        _, values, vectors = np.linalg.svd(penalty, full_matrices=False)
        wiggles = basis(x, edges[0], edges[-1], count) @ (vectors.T / values)
        design = np.column_stack([x, -(x**2) / 2, wiggles])
        return Profile(name, np.log(np.diff(edges)), design, log_prior, roughest)

    yield make("warped", grid.warped, 0, 0, -3, 8)
    if np.ptp(grid.edges) < 3 * grid.splines:  # even knots can resolve the bulk
        yield make("rough left", grid.edges, -1.5, 0, 0, 4)
        yield make("rough right", grid.edges, 1.5, 0, 0, 4)
        yield make("rough tails", grid.edges, 0, 2, 0, 4)
        yield make("rough centre", grid.edges, 0, -2, 0, 4)


def walk(profile: Profile, data: Counts, pilot: Smooth | None) -> list[Smooth]:
    """Fit at each roughness that matters, each from its neighbour.

    The first profile climbs from the smoothest. Later ones set out both ways from the roughness
    and density of the `pilot`, the best fit so far. A walk ends once its evidence has clearly
    fallen, or rises too slowly to catch the pilot's.
    """
    levels = np.arange(_SMOOTHEST, profile.roughest, _STEP)
    start = (
        0
        if pilot is None
        else min(round((pilot.log_roughness - _SMOOTHEST) / _STEP), len(levels) - 1)
    )
    first = _imitation(profile, data, levels[start], pilot)
    found: list[Smooth] = []
    for direction in (1, -1):
        index = start if direction > 0 else start - 1
        last = found[0] if found else None
        while 0 <= index < len(levels):
            fit = mode(profile, data, levels[index], first if last is None else last.theta)
            if fit is not None:
                found.append(fit)
                rise = math.inf if last is None else fit.log_evidence - last.log_evidence
                best = max(each.log_evidence for each in [*found, pilot or fit])
                if last and fit.log_evidence + 8 * max(rise, 0) < best - _DROP * (1 + (rise > 0)):
                    break
                index += direction * (_FAR < rise < math.inf)
                last = fit
            index += direction
    return found


def at_roughness(profile: Profile, data: Counts, log_roughness: float) -> list[Smooth]:
    """The fit at one roughness, reached by way of smoother ones."""
    theta, fit = _imitation(profile, data, log_roughness, None), None
    for level in [*np.arange(_SMOOTHEST, log_roughness, _STEP), log_roughness]:
        fit = mode(profile, data, level, theta)
        theta = theta if fit is None else fit.theta
    return [fit] if fit else []


def _imitation(
    profile: Profile, data: Counts, log_roughness: float, pilot: Smooth | None
) -> Floats:
    """Coefficients to start from: those nearest the pilot's density, or a standard normal's."""
    if pilot is None:
        return np.asarray(np.eye(profile.design.shape[1])[1])
    weights = data.counts.sum() * pilot.masses + 1e-3
    centred = profile.design - weights @ profile.design / weights.sum()
    target = np.log(np.maximum(pilot.masses, 1e-6 / data.counts.sum())) - profile.offset
    system = centred.T * weights @ centred + np.diag(profile.precision(log_roughness))
    return np.asarray(np.linalg.solve(system, centred.T @ (weights * target)))


def scores(profile: Profile, data: Counts, masses: Floats) -> tuple[Floats, Floats]:
    """The design centred on the density, and each bin's score."""
    centred = profile.design - masses @ profile.design
    return centred, data.chances @ (centred * masses[:, None]) / (data.chances @ masses)[:, None]


def mode(profile: Profile, data: Counts, log_roughness: float, theta: Floats) -> Smooth | None:
    """Newton's method, with the scores' outer product where the curvature is not positive."""
    precision, n = profile.precision(log_roughness), data.counts.sum()
    diagonal = np.diag(precision)

    def objective(theta: Floats) -> tuple[float, Floats, Floats]:
        masses = profile.masses(theta)
        fitted = data.chances @ masses
        return float(data.counts @ np.log(fitted) - precision @ theta**2 / 2), masses, fitted

    value, masses, fitted = objective(theta)
    for _ in range(100):
        centred, score = scores(profile, data, masses)
        gradient = data.counts @ score - precision * theta
        outer = score.T * data.counts @ score + diagonal
        surplus = masses * (n - (data.counts / fitted) @ data.chances)
        root, failed = dpotrf(outer + centred.T * surplus @ centred)
        if failed:
            root, failed = dpotrf(outer + centred.T * np.maximum(surplus, 0) @ centred)
        step = dpotrs(root, gradient)[0]
        gain = gradient @ step / 2
        if failed or not np.isfinite(gain):
            return None
        for _ in range(30):
            trial = objective(theta + step)
            if trial[0] >= value:
                break
            step /= 2
        else:
            trial, step = (value, masses, fitted), 0 * step
            gain = 0 if gain < 1e-9 * n else gain  # rounding error hides so small a gain
        theta, (value, masses, fitted) = theta + step, trial
        if gain < _TOLERANCE:
            root, failed = dpotrf(outer)
            occam = np.log(precision).sum() / 2 - np.log(np.abs(root.diagonal())).sum()
            # Few rows cannot vouch for a rough density.
            prior = profile.log_prior - min(1, 100 / n) * max(log_roughness, 0)
            found = Smooth(profile, log_roughness, theta, masses, value + occam + prior)
            return None if failed else found
    return None
