"""`deconvolve`: from measurements to a fit."""

import math
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from unsmear.arrays import as_range
from unsmear.errors import InputError
from unsmear.fit import Fit
from unsmear.inference.layout import Layout
from unsmear.inference.observed import Observed
from unsmear.inference.units import Units
from unsmear.methods.base import Method
from unsmear.methods.likelihood import Likelihood
from unsmear.noise import as_noise, pose
from unsmear.noise.checks import require_within
from unsmear.noise.dependence import depends_on_sd
from unsmear.noise.problem import Problem
from unsmear.noise.tails import plausible_range
from unsmear.preparation import prepare
from unsmear.sketch import Sketch
from unsmear.sketch.reading import NanPolicy
from unsmear.sketch.sketch import as_source
from unsmear.sketch.transform import Transform

_DEFAULT = Likelihood()


def deconvolve(
    y: Any,
    noise: Any,
    *,
    method: Method = _DEFAULT,
    weights: Any = None,
    support: tuple[float | None, float | None] | None = None,
    transform: Transform | Literal["auto"] = "auto",
    nan_policy: NanPolicy = "raise",
    independent: bool = False,
) -> Fit:
    """Recover the distribution of X from measurements y = X + error.

    Parameters
    ----------
    y : array-like, Dask array or series, or Sketch
        One value per row, or (n, k) repeats with NaN for a missing one.
    noise : error model
        `Normal`, `Laplace`, `Uniform`, `Replicates`, `ErrorSample`, `CharacteristicFunction`,
        `NoNoise`, or a frozen `scipy.stats` distribution.
    method : method
        The estimator. Each tunes itself unless given its settings.
    weights : array-like, optional
        Sampling weights, one per row. Only their ratios matter.
    support : (low, high), optional
        Known limits of X. Either may be None.
    transform : "auto", None, "log" or BoxCox
        The scale on which the error, and any sd, is additive. "auto" is None unless repeats show
        the error growing with the level. Results are in the units of `y`.
    nan_policy : "raise" or "omit"
        What to do with rows that have a missing value. The fit reports those left out.
    independent : bool
        Take X to be independent of its row's sd or number of repeats, whatever the data say.
    """
    noise = as_noise(noise)
    if not isinstance(method, Method) or isinstance(method, type):
        raise InputError(f"`method` must be a method such as us.Wavelet(), not {method!r}.")
    if isinstance(y, Sketch) and (weights is not None or noise.per_row is not None):
        raise InputError(
            "A sketch has no rows to match with weights or sds. "
            "Give them to Sketch.of, and use a bare us.Normal() here."
        )
    rows = y if isinstance(y, Sketch) else as_source(y, noise.per_row, weights)
    sketch, measured, notes = prepare(rows, transform, nan_policy)
    problem, repeats = pose(sketch, noise), sketch.cells.repeats

    scale: float | None = float(problem.scale[0])
    if repeats is not None:
        scale = float(problem.scale[0] * math.sqrt(repeats[0]))
        sd = scale * math.sqrt(problem.law.variance)
        where = " on that scale" if sketch.reading.transform else ""
        notes.append(f"One reading's error has sd {sd:.3g}{where}.")
    elif np.ptp(problem.scale):
        scale = None
    if not independent and np.ptp(problem.scale) and depends_on_sd(problem):
        problem = replace(problem, dependent=True)
        cause = "the size of its row's error" if repeats is None else "how often it was measured"
        remedy = "that is modelled" if isinstance(method, Likelihood) else "so rows count equally"
        notes.append(f"X depends on {cause}, and {remedy}.")
    units = Units(
        sketch.reading.transform, problem.law, scale if scale and repeats is not None else 0
    )
    low, high = _support(support, units, problem)
    if (ends := plausible_range(problem)) and max(low, ends[0]) < min(high, ends[1]):
        low, high = max(low, ends[0]), min(high, ends[1])
        notes.append(
            "The error's heavy tails explain the farthest rows, so X is taken to lie between "
            "{:.4g} and {:.4g}.".format(*units(np.array([low, high])))
        )
    problem = replace(problem, support=(low, high))

    estimate = method.estimate(problem)
    found = Layout(estimate).distribution(estimate.curve, units)
    left_out = dict(measured.ledger.left_out)
    notes[:0] = [f"Rows left out with {why}: {count:,}." for why, count in left_out.items()]
    if problem.weighted:
        notes.append(f"The weights leave an effective {problem.n:,.0f} rows.")
    naive = Observed.of(measured, problem.n)
    return Fit(
        found.x, found.density, estimate, units, sketch.reading, scale, str(noise), naive,
        left_out, tuple(notes), tuple(getattr(y, "columns", ())),
    )  # fmt: skip


def _support(support: Any, units: Units, problem: Problem) -> tuple[float, float]:
    """The support on the scale of the fit."""
    ends = as_range((None, None) if support is None else support, "support")
    low, high = map(float, units.inverse(np.array(ends)))
    if support is not None:
        require_within(problem, (low, high), ends)
    return low, high
