"""`regress`: from measurements and outcomes to a curve."""

from dataclasses import replace
from typing import Any, Literal, get_args

import numpy as np

from unsmear.arrays import Floats
from unsmear.density import deconvolve
from unsmear.distribution import Distribution
from unsmear.errors import InputError
from unsmear.fit import Fit
from unsmear.inference.posterior import measurements
from unsmear.methods.base import Method
from unsmear.methods.kernel import Kernel
from unsmear.methods.likelihood import Likelihood
from unsmear.noise import as_noise
from unsmear.regression.curve import Curve, Form, Trace
from unsmear.regression.kernel import Smoother
from unsmear.regression.posteriors import Posteriors, find_cells, given_covariates
from unsmear.regression.rows import Groups, average, read_columns, require_information
from unsmear.regression.spline import Layout, corrected_trace, naive_trace
from unsmear.sketch import Sketch
from unsmear.sketch.reading import NanPolicy
from unsmear.sketch.rows import Rows
from unsmear.sketch.transform import Transform

_DEFAULT = Likelihood()
_EXACT_ROWS = 2000  # beyond this, rows without covariates are pooled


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
    z, scale = measurements(rows.y, rows.sd, fit.reading, fit.scale, fit.prior.law)
    weight = np.ones(len(z)) if rows.weights is None else rows.weights.astype(float)
    used = np.isfinite(z + scale) & (weight > 0)
    z, scale, table, weight = z[used], scale[used], table[used], weight[used] / weight[used].max()
    weight *= weight.sum() / (weight @ weight)
    measured = np.nanmean(rows.y[used].reshape(len(z), -1), axis=1, dtype=float)
    measured -= 0 if fit.units.transform else fit.prior.law.mean

    require_information(table, names)
    binary = bool(np.isin(table[:, 0], (0, 1)).all())
    if form == "logistic" and not binary:
        stray = np.setdiff1d(table[:, 0], (0, 1))[0]
        raise InputError(
            f"The logistic form needs an outcome of 0s and 1s, and this one holds {stray:g}. "
            'Recode it, or use form="linear" or "smooth".'
        )
    averages = _averages(measured, table[:, 0], weight)
    logit = binary and form != "linear"
    centre = weight @ table / weight.sum()
    unit = np.sqrt(weight @ (table - centre) ** 2 / weight.sum())
    if logit:
        centre[0], unit[0] = 0, 1
    table = (table - centre) / unit
    method, traces = _estimate(fit, z, scale, measured, table, weight, method, form, logit)

    def restored(trace: Trace) -> Trace:
        values = trace.table * unit[0]
        values[:, 0] += centre[0]
        return replace(trace, table=values)

    notes = list(fit.notes)
    if count := table.shape[1] - 1:
        notes.append(f"Adjusted for {count} covariate{'s' * (count > 1)}, held at the mean.")
    return Curve(
        restored(traces[0]), restored(traces[1]), form, method, binary, fit.n, fit.noise,
        Distribution(fit.x, fit.density), averages, fit.left_out, tuple(notes),
    )  # fmt: skip


def _estimate(
    fit: Fit, z: Floats, scale: Floats, measured: Floats, table: Floats, weight: Floats,
    method: Method, form: Form, logit: bool,
) -> tuple[Method, tuple[Trace, Trace]]:  # fmt: skip
    """The method as tuned, and the corrected and naive curves of the standardised outcome."""
    outcome, covariates = table[:, 0], table[:, 1:]
    pooled = len(z) > _EXACT_ROWS and not covariates.size
    # The naive fit pools by the measurement, which with repeats and a transform is not `z`.
    pool = np.unique(np.rint(_rank(measured, fit)), return_inverse=True)[1] if pooled else None
    raw = Groups.of(outcome, weight, covariates, pool)
    groups = raw
    if pool is not None:
        measured = average(measured, weight, pool)
        pool = find_cells(z, scale, fit.estimate.problem)
        groups = Groups.of(outcome, weight, covariates, pool)
        z, scale = average(z, weight, pool), np.sqrt(average(scale**2, weight, pool))

    def through_posteriors() -> tuple[Trace, Trace]:
        rest, shift = fit, np.zeros(len(z))
        if covariates.size:
            rest, shift = given_covariates(fit, z, scale, weight, covariates)
        posteriors = Posteriors.of(rest, z, scale, groups.weight, shift)
        layout = Layout.of(fit, posteriors, measured, form == "smooth")
        naive, start = naive_trace(layout, raw, measured, logit)
        return corrected_trace(layout, groups, posteriors, fit.units, start, logit), naive

    traces = through_posteriors()
    if not isinstance(method, Kernel):
        return fit.method, traces
    smoother = Smoother(fit, groups, z, scale)
    if method.bandwidth or method.rule:
        method = replace(method, bandwidth=smoother.bandwidth(method))
    else:
        method = smoother.tuned(method, traces[0])
    return method, (smoother.trace(method), smoother.trace(method, naive=True))


def _rank(measured: Floats, fit: Fit) -> Floats:
    return np.asarray(512 * np.arcsinh((measured - fit.ppf(0.5)) / np.ptp(fit.ppf([0.16, 0.84]))))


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


def _averages(measured: Floats, outcome: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """The mean measurement and outcome in up to 20 groups, of about equal size."""
    count = int(np.clip(len(measured) // 40, 2, 20))
    cuts = np.quantile(measured, np.arange(1, count) / count)
    pool = np.unique(np.searchsorted(cuts, measured), return_inverse=True)[1]
    return average(measured, weight, pool), average(outcome, weight, pool)
