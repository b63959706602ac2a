"""Standard units, so that the fit is the same in any, and the finest detail it may show."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtr

from unsmear.arrays import Floats, Indices, weighted_quantile
from unsmear.errors import InputError
from unsmear.joint.measurements import SLACK, Measurements
from unsmear.joint.mixture import Block, outer
from unsmear.joint.search import thin

_SAMPLE = 64_000
_BARRIER = 0.3  # times the error: more smooths small samples better, but widens true spikes
_FARTHEST = 1e7  # spreads from the centre; the square of more would swamp double precision


def effective(weights: Floats) -> Floats:
    """Rescaled to sum to Kish's effective sample size."""
    weights = weights / weights.max()
    return np.asarray(weights * (weights.sum() / (weights @ weights)))


@dataclass(frozen=True, eq=False)
class Standard:
    """The rows in standard units, converted as they are read.

    `floor` is variance that every component must have, which is fitted as if it were error.
    `barrier` sets the penalty on narrow components.
    """

    data: Measurements
    weights: Floats
    centre: Floats
    scale: Floats
    floor: Floats
    barrier: Floats

    def take(self, index: slice | Indices) -> Block:
        y, cov, _ = self.data.take(index)
        inflation = (1 + SLACK * np.eye(len(y))) / outer(self.scale)
        return Block(
            (y - self.centre[:, None]) / self.scale[:, None],
            cov * inflation[..., None] + np.diag(self.floor)[..., None],
            self.weights[index],
        )

    def __iter__(self) -> Iterator[Block]:
        for part in self.data.parts():
            weights = self.weights[part]
            yield self.take(part if weights.all() else part.start + np.flatnonzero(weights))


def standardise(
    data: Measurements, weights: Floats, names: tuple[str, ...], notes: list[str]
) -> Standard:
    """Choose the units from a sample, and add to `notes` what users should know of each axis."""
    index, chance = thin(weights, _SAMPLE)
    y, cov, _ = data.take(index)
    sampled = effective(weights[index] / chance)
    centre, scale, floor = np.zeros((3, len(y)))
    for axis, name in enumerate(names):
        values, variance = y[axis], cov[axis, axis]
        order = np.argsort(values)
        low, centre[axis], high = weighted_quantile(values[order], sampled[order], [0.1, 0.5, 0.9])
        values = values - centre[axis]
        error, spread = np.median(variance), np.cov(values, aweights=sampled)
        scale[axis] = max((high - low) / 2.56, np.sqrt(error)) or np.sqrt(spread)
        if not scale[axis]:
            raise InputError(f"Column {name!r} is constant and has no error. Leave it out.")
        far = np.abs(data.y[:, axis] - centre[axis]) > _FARTHEST * scale[axis]
        if (wrong := np.flatnonzero(far & (weights > 0))).size:
            raise InputError(
                f"Column {name!r} is {data.y[wrong[0], axis]:g} in row {wrong[0]:,} "
                f"(counting from 0), over {_FARTHEST:,.0f} spreads from the rest. "
                "If it stands for a missing value, use NaN; if it is real, take logarithms."
            )
        notes += _check_error(values / scale[axis], variance / scale[axis] ** 2, sampled, name)
        # Rounded values would each get a spike, unless no component is narrower than half a step.
        # A step well above the spread marks a discrete variable, whose spikes are real.
        step = _step(values)
        if 4 * error < step**2 < 1.5 * spread:
            floor[axis] = (step**2 / 4 - error) / scale[axis] ** 2
            notes.append(f"{name} comes in steps of {step:.3g}; finer detail is smoothed over.")
    # The better rows set the limit of resolution. The second term stands in where they are exact.
    cov = cov / outer(scale)[..., None]
    size = np.trace(cov)
    typical = cov[..., size <= np.median(size) * (1 + SLACK)].mean(axis=-1)
    barrier = _BARRIER * typical * (1 + SLACK * np.eye(len(y))) + np.eye(len(y)) / sampled.sum()
    return Standard(data, weights, centre, scale, floor, barrier)


def _step(values: Floats) -> float:
    """The spacing of tied, evenly spaced values; 0 for any others."""
    gaps = np.diff(np.unique(values))
    if not 0 < len(gaps) < 0.9 * len(values):
        return 0.0
    step = float(np.median(gaps))
    return step if np.mean(np.abs(gaps / step - 1) < 0.05) > 0.5 else 0.0


def _check_error(values: Floats, variance: Floats, weights: Floats, name: str) -> list[str]:
    """Even if X were constant, the squared residuals over their variances would be chi-squared."""
    precision = weights / np.maximum(variance, 1e-100)
    total = precision @ (values - np.average(values, weights=precision)) ** 2
    ratio, chance = total / (weights.sum() - 1), chdtr(weights.sum() - 1, total)
    if chance > 1e-3 or not variance.all():
        return []
    problem = f"The spread of {name} is only {ratio**0.5:.0%} of what its error alone would give."
    if chance < 1e-6 and ratio < 0.8:
        raise InputError(
            f"{problem} Check the error's units, and that `cov` holds variances and `sd` their "
            "square roots."
        )
    return [f"{problem} The error may be overstated."]
