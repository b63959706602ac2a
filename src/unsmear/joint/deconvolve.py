"""The way from users' rows to a `JointFit`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unsmear.arrays import Floats, as_numbers
from unsmear.errors import InputError
from unsmear.joint.measurements import Measurements
from unsmear.joint.mixture import Mixture, log_density, outer
from unsmear.joint.optimise import climb
from unsmear.joint.result import JointFit
from unsmear.joint.search import MAX_COMPONENTS, search, thin
from unsmear.joint.standard import Standard, effective, standardise
from unsmear.noise.dependence import depends_on_sd
from unsmear.noise.known import Normal
from unsmear.noise.problem import Problem
from unsmear.sketch.reading import Ledger, NanPolicy, Reading
from unsmear.sketch.rows import Rows

MAX_DIMENSIONS = 10
_SEARCH_ROWS = (8_000, 64_000)


def deconvolve_joint(
    y: ArrayLike,
    cov: ArrayLike | None = None,
    *,
    sd: ArrayLike | None = None,
    corr: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    components: int | None = None,
    names: Sequence[str] | None = None,
    nan_policy: NanPolicy = "raise",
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
    d = values.shape[1]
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
    kept, ledger = _weights(data, weights, Reading(nan_policy))
    needed = (d + 1) * (components or 1) + 1
    if kept.sum() < needed - 1e-9:
        raise InputError(
            f"There are {kept.sum():.3g} usable rows, allowing for any weights, but {d} columns "
            f"and {components or 1} component(s) need at least {needed}. Give more rows."
        )
    notes: list[str] = []
    rows = standardise(data, kept, labels, notes)
    notes += _dependence(data, kept, labels)
    mixture = _fit(rows, components and int(components))
    if components is None and len(mixture.shares) == MAX_COMPONENTS:
        notes.append(f"The limit of {MAX_COMPONENTS} components was reached; detail may be lost.")
    shares, means, covs = mixture.take(np.argsort(-mixture.shares))
    return JointFit(
        shares=shares,
        means=rows.centre + means * rows.scale,
        covariances=(covs + np.diag(rows.floor)) * outer(rows.scale),
        names=labels,
        n=ledger.rows,
        left_out=dict(ledger.left_out),
        effective_n=float(kept.sum()),
        notes=tuple(notes),
    )


def _weights(data: Measurements, weights: Any, reading: Reading) -> tuple[Floats, Ledger]:
    """Weights that sum to the effective size and are 0 in unused rows; and the count of those."""
    complete, ledger = data.check(allow_missing=reading.nan_policy == "omit"), Ledger()
    rows = Rows.of(np.where(complete, 0.0, np.nan), weights=weights)
    points, keep = reading.points(rows, ledger)
    kept = np.zeros(len(rows))
    if ledger.rows:
        kept[... if keep is None else keep] = effective(points.weights)
    return kept, ledger


def _dependence(data: Measurements, kept: Floats, labels: Sequence[str]) -> list[str]:
    """A caution for the columns whose values change with the size of their error."""
    used = np.flatnonzero(kept)
    used = used[:: len(used) // _SEARCH_ROWS[0] + 1]
    (y, cov, _), share, found = data.take(used), kept[used] / kept[used].sum(), []
    for axis, label in enumerate(labels if cov.shape[-1] > 1 else ()):
        order = np.argsort(y[axis])
        columns = (c[order] for c in (y[axis], share, share**2, np.sqrt(cov[axis, axis])))
        values, shares, squares, sd = columns
        problem = Problem(values, shares, squares, sd, Normal(sd=1), len(used), weighted=True)
        found += [label] * bool(problem.spread and depends_on_sd(problem))
    caution = (
        f"The values of {', '.join(found)} change with the size of their error, which a joint fit "
        "does not model: it leans towards the precise rows. A fit of one column does model it."
    )
    return [caution] * bool(found)


def _fit(rows: Standard, components: int | None) -> Mixture:
    """Search on a small sample, then on a larger one, and finish on every row."""
    used, barrier = np.flatnonzero(rows.weights), rows.barrier
    importance = rows.weights[used]
    mixture = None
    for size in _SEARCH_ROWS:
        if mixture is not None:
            # Favour rows that the mixture does not explain, so that rare groups reach the sample.
            log_p = log_density(mixture, rows)
            importance *= np.clip(np.median(log_p) - log_p - len(barrier), 1, len(used) / size)
        index, chance = thin(importance, size if len(used) > 1.5 * size else len(used))
        sample = rows.take(used[index])
        sample = sample._replace(weights=effective(sample.weights / chance))
        mixture = search(sample, barrier, mixture, components)
        if len(index) == len(used):
            return climb(mixture, [sample], barrier, tolerance=1e-3).mixture
    assert mixture is not None
    return climb(mixture, rows, barrier, tolerance=0.1).mixture
