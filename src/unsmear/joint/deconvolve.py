"""The way from users' rows to a `JointFit`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from unsmear.arrays import Floats, Indices, as_numbers, weighted_quantile
from unsmear.errors import InputError
from unsmear.joint.measurements import BLOCK_ROWS, SLACK, Measurements
from unsmear.joint.mixture import Block, Mixture, log_density, outer
from unsmear.joint.optimise import climb
from unsmear.joint.result import JointFit
from unsmear.joint.search import MAX_COMPONENTS, search, thin
from unsmear.sketch.rows import per_row

MAX_DIMENSIONS = 10
_SEARCH_ROWS = (8_000, 64_000)
_BARRIER = 0.3  # times the error: more smooths small samples better, but widens true spikes
_FARTHEST = 1e7  # spreads from the centre; the square of more would swamp double precision


def deconvolve_joint(
    y: ArrayLike,
    cov: ArrayLike | None = None,
    *,
    sd: ArrayLike | None = None,
    corr: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    components: int | None = None,
    names: Sequence[str] | None = None,
    nan_policy: Literal["raise", "omit"] = "raise",
) -> JointFit:
    """Recover the joint distribution of X from Y = X + normal error, as a mixture of normals.

    Parameters
    ----------
    y : (n, d) array or data frame
        The measurements, in 2 to 10 columns.
    cov : (d, d) or (n, d, d) array, optional
        The error's covariance, shared or per row. It may be singular: an axis may be exact.
    sd : float, (d,) or (n, d) array, optional
        The error's standard deviations, in place of `cov`.
    corr : array, optional
        The correlations that go with `sd`, shared or per row; zero by default. Each is a (d, d)
        matrix or its upper triangle, in the order (0, 1), (0, 2), ..., (1, 2), ...
        For two columns that is one number.
    weights : (n,) array, optional
        Sampling weights. Only their ratios matter.
    components : int, optional
        The number of normals, up to 40. By default, chosen from the data.
    names : sequence of str, optional
        Labels for the columns. By default, those of the data frame.
    nan_policy : {"raise", "omit"}
        Whether a row with a missing value is refused, or left out and counted.
    """
    values = as_numbers(y, "y")
    if values.ndim != 2 or not 2 <= values.shape[1] <= MAX_DIMENSIONS:
        raise InputError(
            f"`y` has shape {values.shape}. Give one row per object and 2 to {MAX_DIMENSIONS} "
            "columns; for a single variable, use `us.deconvolve`."
        )
    n, d = values.shape
    if names is None:
        names = getattr(y, "columns", [f"x{axis}" for axis in range(d)])
    labels = tuple(map(str, names))
    if len(labels) != d or isinstance(names, str):
        raise InputError(f"`names` is {names!r}. Give a list of {d} names, one for each column.")
    if components is not None and components not in range(1, MAX_COMPONENTS + 1):
        raise InputError(
            f"`components` must be a whole number from 1 to {MAX_COMPONENTS}, got {components!r}. "
            "Leave it out to have it chosen from the data."
        )
    data = Measurements.of(values, cov, sd, corr)
    kept, omitted = _weights(data, weights, nan_policy)
    needed = (d + 1) * (components or 1) + 1
    if kept.sum() < needed - 1e-9:
        raise InputError(
            f"There are {kept.sum():.3g} usable rows, allowing for any weights, but {d} columns "
            f"and {components or 1} component(s) need at least {needed}. Give more rows."
        )
    rows, barrier, notes = _standardise(data, kept, labels)
    mixture = _fit(rows, barrier, components and int(components))
    if components is None and len(mixture.shares) == MAX_COMPONENTS:
        notes.append(f"The limit of {MAX_COMPONENTS} components was reached; detail may be lost.")
    shares, means, covs = mixture.take(np.argsort(-mixture.shares))
    return JointFit(
        shares=shares,
        means=rows.centre + means * rows.scale,
        covariances=(covs + np.diag(rows.floor)) * outer(rows.scale),
        names=labels,
        n=n - omitted,
        omitted=omitted,
        effective_n=float(kept.sum()),
        notes=tuple(notes),
    )


def _weights(data: Measurements, weights: Any, nan_policy: str) -> tuple[Floats, int]:
    """Weights that sum to the effective size and are 0 in omitted rows; how many those are."""
    if nan_policy not in ("raise", "omit"):
        raise InputError(f'`nan_policy` must be "raise" or "omit", got {nan_policy!r}.')
    column = per_row(weights, "weights", len(data.y))
    given = np.ones(len(data.y)) if column is None else column.astype(float)
    if (wrong := np.flatnonzero((given < 0) | np.isinf(given))).size:
        raise InputError(
            f"`weights` in row {wrong[0]} (counting from 0) is {given[wrong[0]]:g}. "
            "A weight must be finite and not negative."
        )
    missing = np.flatnonzero(~data.check() | np.isnan(given))
    if missing.size and nan_policy == "raise":
        raise InputError(
            f"A value, error or weight is missing in {missing.size:,} of {len(given):,} rows, "
            f'first in row {missing[0]} (counting from 0). Pass nan_policy="omit" to drop them.'
        )
    given[missing] = 0
    return _effective(given) if given.any() else given, missing.size


def _effective(weights: Floats) -> Floats:
    """Rescaled to sum to Kish's effective sample size."""
    weights = weights / weights.max()
    return np.asarray(weights * (weights.sum() / (weights @ weights)))


@dataclass(frozen=True, eq=False)
class _Standard:
    """The rows in standard units, converted as they are read.

    `floor` is variance that every component must have. It is fitted as if it were error.
    """

    data: Measurements
    weights: Floats
    centre: Floats
    scale: Floats
    floor: Floats

    def take(self, index: Indices) -> Block:
        y, cov, _ = self.data.take(index)
        inflation = (1 + SLACK * np.eye(len(y))) / outer(self.scale)
        return Block(
            (y - self.centre[:, None]) / self.scale[:, None],
            cov * inflation[..., None] + np.diag(self.floor)[..., None],
            self.weights[index],
        )

    def __iter__(self) -> Iterator[Block]:
        used = np.flatnonzero(self.weights)
        return (self.take(used[at : at + BLOCK_ROWS]) for at in range(0, len(used), BLOCK_ROWS))


def _standardise(
    data: Measurements, weights: Floats, names: tuple[str, ...]
) -> tuple[_Standard, Floats, list[str]]:
    """The rows, the barrier against collapse, and what the user should know about the axes."""
    index, chance = thin(weights, _SEARCH_ROWS[-1])
    y, cov, _ = data.take(index)
    sampled = _effective(weights[index] / chance)
    centre, scale, floor = np.zeros((3, len(y)))
    notes = []
    for axis, name in enumerate(names):
        values, variance = y[axis], cov[axis, axis]
        order = np.argsort(values)
        low, centre[axis], high = weighted_quantile(values[order], sampled[order], [0.1, 0.5, 0.9])
        error, spread = np.median(variance), np.cov(values - centre[axis], aweights=sampled)
        scale[axis] = max((high - low) / 2.56, np.sqrt(error)) or np.sqrt(spread)
        if not scale[axis]:
            raise InputError(f"Column {name!r} is constant and has no error. Leave it out.")
        far = np.abs(data.y[:, axis] - centre[axis]) > _FARTHEST * scale[axis]
        if (wrong := np.flatnonzero(far & (weights > 0))).size:
            raise InputError(
                f"Column {name!r} in row {wrong[0]} (counting from 0) is "
                f"{data.y[wrong[0], axis]:g}, over {_FARTHEST:,.0f} spreads from the rest. "
                "If it stands for a missing value, use NaN; if it is real, take logarithms."
            )
        if spread < variance.min() * (1 - 3 * np.sqrt(2 / sampled.sum())):
            notes.append(
                f"{name} varies less than its error alone would make it. Check the error's units."
            )
        # Rounded values would each get a spike, unless no component is narrower than half a step.
        # A step above the whole spread marks a discrete variable, whose spikes are real.
        gaps = np.diff(np.unique(values))
        step = np.median(gaps) if 0 < len(gaps) < 0.9 * len(values) else 0.0
        if 4 * error < step**2 < 1.5 * spread and np.mean(np.abs(gaps / step - 1) < 0.05) > 0.5:
            floor[axis] = (step**2 / 4 - error) / scale[axis] ** 2
            notes.append(f"{name} comes in steps of {step:.3g}; finer detail is smoothed over.")
    # The better rows set the limit of resolution. The second term stands in where they are exact.
    cov = cov / outer(scale)[..., None]
    size = np.trace(cov)
    typical = cov[..., size <= np.median(size) * (1 + SLACK)].mean(axis=-1)
    barrier = _BARRIER * typical + np.eye(len(y)) / sampled.sum()
    return _Standard(data, weights, centre, scale, floor), barrier, notes


def _fit(rows: _Standard, barrier: Floats, components: int | None) -> Mixture:
    """Search on a small sample, then on a larger one, and finish on every row."""
    used = np.flatnonzero(rows.weights)
    importance = rows.weights[used]
    mixture = None
    for size in _SEARCH_ROWS:
        if mixture is not None:
            # Favour rows that the mixture does not explain, so that rare groups reach the sample.
            log_p = log_density(mixture, rows)
            importance *= np.clip(np.median(log_p) - log_p - len(barrier), 1, len(used) / size)
        index, chance = thin(importance, size if len(used) > 1.5 * size else len(used))
        sample = rows.take(used[index])
        sample = sample._replace(weights=_effective(sample.weights / chance))
        mixture = search(sample, barrier, mixture, components)
        if len(index) == len(used):
            return climb(mixture, [sample], barrier, tolerance=1e-3).mixture
    assert mixture is not None
    return climb(mixture, rows, barrier, tolerance=0.1).mixture
