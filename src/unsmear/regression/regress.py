"""`regress`: from measurements and outcomes to a curve."""

from dataclasses import replace
from typing import Any, Literal, get_args

import numpy as np

from unsmear.density import deconvolve
from unsmear.distribution import Distribution
from unsmear.errors import InputError
from unsmear.methods.base import Method
from unsmear.methods.kernel import Kernel
from unsmear.methods.likelihood import Likelihood
from unsmear.noise import as_noise
from unsmear.regression import spline
from unsmear.regression.columns import read_columns
from unsmear.regression.curve import Curve, Form
from unsmear.regression.kernel import Smoother
from unsmear.regression.rows import Sample
from unsmear.sketch import Sketch
from unsmear.sketch.reading import NanPolicy
from unsmear.sketch.rows import Rows
from unsmear.sketch.transform import Transform

_DEFAULT = Likelihood()


def regress(
    y: Any,
    outcome: Any,
    noise: Any,
    *,
    method: Method = _DEFAULT,
    form: Form = "smooth",
    covariates: Any = None,
    weights: Any = None,
    transform: Transform | Literal["auto"] = "auto",
    nan_policy: NanPolicy = "raise",
) -> Curve:
    """Estimate E[outcome | X = x] from measurements y = X + error.

    The error must say nothing about the outcome beyond what X and the covariates say.

    Parameters
    ----------
    y : array-like
        One value per row, or (n, k) repeats with NaN for a missing one.
    outcome : array-like
        One number per row. If all are 0 or 1, the curve is a risk.
    noise : error model
        As in `deconvolve`.
    method : Likelihood or Kernel
        By default the curve is fitted through each row's posterior for X. `Kernel` gives the
        estimator of Fan and Truong (1993), which is smooth and takes no covariates.
    form : "smooth", "linear" or "logistic"
        A penalised spline, a straight line, or a straight line in the log odds.
    covariates : array-like, data frame or mapping of columns, optional
        Numbers measured without error, to adjust for. Each acts linearly, on X and the outcome.
    weights, transform, nan_policy
        As in `deconvolve`. Whatever the transform, the curve is in the units of `y`.
    """
    _require_settings(y, method, form, covariates)
    noise = as_noise(noise)
    rows = Rows.of(y, noise.per_row, weights)
    table, names = read_columns(outcome, covariates, len(rows), nan_policy)
    if (missing := np.isnan(table).any(axis=1)).any():
        rows = replace(rows, y=np.where(missing, np.nan, rows.y.T).T)
    fit = deconvolve(
        rows.y,
        noise,
        method=_DEFAULT if isinstance(method, Kernel) else method,
        weights=rows.weights,
        transform=transform,
        nan_policy=nan_policy,
    )
    sample = Sample.of(fit, rows, table, names)
    if form == "logistic" and not sample.binary:
        raise InputError(
            "The logistic form needs an outcome of 0s and 1s, and this one holds "
            f"{np.setdiff1d(sample.outcome, (0, 1))[0]:g}. "
            'Recode it, or use form="linear" or "smooth".'
        )
    logit = sample.binary and form != "linear"
    averages, (centre, unit) = sample.averages(), (0.0, 1.0) if logit else sample.moments()
    sample = replace(sample, outcome=(sample.outcome - centre) / unit)

    traces = spline.estimate(fit, sample, smooth=form == "smooth", logit=logit)
    if isinstance(method, Kernel):
        smoother = Smoother(fit, sample, risk=logit)
        method = smoother.tuned(method, pilot=traces[0])
        traces = smoother.trace(method), smoother.trace(method, naive=True)
    else:
        method = fit.method

    notes = list(fit.notes)
    low, high = fit.estimate.problem.fence
    margin = fit.estimate.problem.spread
    if strays := np.count_nonzero((sample.z < low - margin) | (sample.z > high + margin)):
        notes.append(f"Rows far from all the rest, which may sway the curve: {strays:,}.")
    if count := len(names) - 1:
        notes.append(f"Adjusted for {count} covariate{'s' * (count > 1)}, held at the mean.")
    return Curve(
        traces[0].rescaled(centre, unit), traces[1].rescaled(centre, unit), form, method,
        sample.binary, fit.n, fit.noise, Distribution(fit.x, fit.density), averages, fit.left_out,
        tuple(notes),
    )  # fmt: skip


def _require_settings(y: Any, method: Method, form: Form, covariates: Any) -> None:
    if isinstance(y, Sketch):
        raise InputError("A sketch has no rows to match with outcomes. Pass the rows themselves.")
    if form not in get_args(Form):
        raise InputError(f"`form` is one of {get_args(Form)}, not {form!r}.")
    if not isinstance(method, Likelihood | Kernel):
        raise InputError(
            f"For a regression `method` is us.Likelihood() or us.Kernel(), not {method!r}."
        )
    if isinstance(method, Kernel) and (form != "smooth" or covariates is not None):
        raise InputError(
            "The kernel estimator gives only a smooth curve, without covariates. "
            "For a slope, an odds ratio or an adjusted curve, use the default method."
        )
