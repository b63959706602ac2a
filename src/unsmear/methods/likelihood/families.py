"""Families of few parameters, for what a smooth log-density lacks: ends, cusps and clusters.

Each is a cdf up to an affine map, of `x` in standard units and parameters `p` that have standard
normal priors. `p` is (parameters, sets, 1), and the result (sets, len(x)). In all but the
mixtures, p[0] is a location and p[1] a log variance.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betainc, gammainc, gammaln, ndtr

from unsmear.arrays import Floats
from unsmear.methods.likelihood.grid import Grid


class Family(NamedTuple):
    name: str
    cdf: Callable[[Floats, Floats], Any]
    start: list[float]
    log_prior: float  # odds against one smoothness prior


def families(grid: Grid, pilot: Floats) -> Iterator[Family]:
    """Each family, with a start taken from the cell masses of a smooth fit."""
    x = grid.centres
    mean = float(pilot @ x)
    variance = pilot @ (x - mean) ** 2
    skew = float(np.clip(pilot @ (x - mean) ** 3 / variance**1.5, -1.6, 1.6))
    mode, size = x[np.argmax(pilot / np.diff(grid.edges))], math.log(variance)
    yield Family("one end", _gamma, [mean, size, math.atanh(skew / 2) / 1.2], -2)
    yield Family("long tail", _lognormal, [mean, size, skew / 1.6], -2)
    yield Family("two ends", _beta, [mean, size, 0.6 - skew / 2, 0.6 + skew / 2], -0.5)
    yield Family("heavy tails", _johnson, [mean, size, 0, skew], -1.5)
    yield Family("sharp peak", _exponential_power, [mode, size, 0, 0], -3)
    means, widths, odds = _clusters(x, pilot, [[0.25], [0.5], [0.8]])
    yield Family("two like clusters", partial(_mixture, 2, 1), [*means, widths.mean(), *odds], -1.5)
    yield Family("two clusters", partial(_mixture, 2, 2), [*means, *widths, *odds], -1.5)
    means, widths, odds = _clusters(x, pilot, [[0.33, 0.67], [0.15, 0.85]])
    yield Family(
        "three like clusters", partial(_mixture, 3, 1), [*means, widths.mean(), *odds], -0.5
    )


def _standard(x: Floats, p: Floats) -> Any:
    return (x - p[0]) * np.exp(-p[1] / 2)


def _gamma(x: Floats, p: Floats) -> Any:
    """Pearson's type III, skewed either way: from the normal to the exponential."""
    skew = np.copysign(np.maximum(np.abs(2 * np.tanh(1.2 * p[2])), 0.05), p[2])
    shape = 4 / skew**2
    return np.sign(skew) * gammainc(shape, np.maximum(shape + 2 / skew * _standard(x, p), 0))


def _lognormal(x: Floats, p: Floats) -> Any:
    """Johnson's SL, skewed either way."""
    s = np.copysign(np.clip(np.abs(p[2] / 2), 1e-4, 3), p[2])
    z = 1 + np.sign(s) * np.sqrt(np.expm1(s * s)) * _standard(x, p)
    return ndtr((np.log(np.maximum(z, 1e-300)) + s * s / 2) / s)


def _beta(x: Floats, p: Floats) -> Any:
    """Pearson's type I, with a bounded density: from the uniform to the normal."""
    a, b = 1 + np.exp(1.3 * p[2:])
    u = (a + np.sqrt(a * b / (a + b + 1)) * _standard(x, p)) / (a + b)
    return betainc(a, b, np.clip(u, 0, 1))


def _johnson(x: Floats, p: Floats) -> Any:
    """Johnson's SU: the sinh of a normal."""
    s, shift = 0.45 * np.exp(p[2] / 2), p[3] / 2
    w = np.exp(s * s)
    sd = np.sqrt((w - 1) * (w * np.cosh(2 * shift) + 1) / 2)
    return ndtr((np.arcsinh(_standard(x, p) * sd + np.sqrt(w) * np.sinh(shift)) - shift) / s)


def _exponential_power(x: Floats, p: Floats) -> Any:
    """exp(-|z|**power), with its own width on each side."""
    z, power = _standard(x, p), 1.3 * np.exp(0.3 * p[2])
    side = np.exp(0.3 * p[3] * np.sign(z))
    sd = np.exp((gammaln(3 / power) - gammaln(1 / power)) / 2)
    return np.sign(z) * side * gammainc(1 / power, (np.abs(z) * sd / side) ** power)


def _mixture(count: int, widths: int, x: Floats, p: Floats) -> Any:
    """Normals: `count` means, then one width or one each, then log odds against the last."""
    parts = ndtr((x - p[:count]) / (0.5 * np.exp(0.55 * p[count : count + widths])))
    return parts[-1] + np.sum(np.exp(p[count + widths :]) * parts[:-1], axis=0)


def _clusters(x: Floats, masses: Floats, cuts: list[list[float]]) -> tuple[Floats, Floats, Floats]:
    """Parameters for `_mixture`: the best of a few EM runs from cuts at quantiles, or in |x|."""
    levels, labels = np.cumsum(masses) - masses / 2, np.arange(len(cuts[0]) + 1)[:, None]
    groups = [np.searchsorted(cut, levels) for cut in cuts]
    groups.append(np.searchsorted(cuts[0], np.abs(2 * levels - 1)))
    parts = np.array([group == labels for group in groups]) + 1e-3
    for _ in range(15):
        weights = parts * (masses / parts.sum(axis=1, keepdims=True))
        share = weights.sum(axis=2, keepdims=True) + 1e-12
        mean = weights @ x[:, None] / share
        squares = (x - mean) ** 2
        variance = np.sum(weights * squares, axis=2, keepdims=True) / share + 1e-4
        parts = share / np.sqrt(variance) * np.exp(np.maximum(-squares / (2 * variance), -200))
    best = np.argmax(np.log(parts.sum(axis=1)) @ masses)
    odds = np.log(share[best, :-1, 0] / share[best, -1, 0])
    return mean[best, :, 0], np.log(2 * np.sqrt(variance[best, :, 0])) / 0.55, odds
