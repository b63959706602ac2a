"""`unsmear fit`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Any, get_args

import numpy as np
import polars as pl

import unsmear as us
from unsmear.arrays import Floats
from unsmear.cli import parsing
from unsmear.cli.job import Job, Results
from unsmear.cli.model import Measurement, configured
from unsmear.cli.options import Asking, Estimating, Knowing, Measuring, MethodName
from unsmear.errors import ConvergenceError, InputError
from unsmear.files import Batch, Dataset
from unsmear.files.cells import choices
from unsmear.report import density as report
from unsmear.report.density import Findings
from unsmear.report.page import as_text
from unsmear.sketch.rows import Rows, Source, Total


def run(
    job: Job, measuring: Measuring, asking: Asking, knowing: Knowing, estimating: Estimating
) -> None:
    measurement = Measurement(job, measuring, {"--error-group": asking.error_group})
    if knowing.min is not None and knowing.max is not None and knowing.min >= knowing.max:
        raise InputError(f"--min ({knowing.min:g}) must be below --max ({knowing.max:g}).")
    deconvolve = partial(
        us.deconvolve,
        method=_method(estimating),
        support=(knowing.min, knowing.max),
        transform=measurement.transform,
        nan_policy="omit",
        independent=knowing.independent,
    )
    kind, level = _band_kind(estimating), asking.confidence
    above = {text: parsing.number(text, "--above") for text in asking.above}
    below = {text: parsing.number(text, "--below") for text in asking.below}
    if asking.error_group is not None and asking.by is None:
        raise InputError("--error-group names a group, so it needs --by and its column.")
    if asking.error_group is not None and measurement.transform not in ("auto", None):
        raise InputError("--error-group gives errors in the data's units. Leave out --transform.")
    banded = job.writing.out or estimating.band or estimating.band_range

    def find(label: str, rows: Source, noise: Any) -> Findings:
        try:
            fit = deconvolve(rows, noise)
            band = partial(fit.band, confidence_level=level, on=estimating.band_range, kind=kind)
            return Findings(fit, above, below, level, band() if banded else None)
        except (InputError, ConvergenceError) as error:
            raise type(error)(f"{label}{error}") from None

    def analyse(data: Dataset) -> Results:
        name, by = measurement.name(data), data.roles.by
        if by is None:
            whole = find("", data.source(), measurement.noise(data))
            page = partial(report.page, name, whole)
            curve = partial(_curve, whole, estimating.points)
            return Results(whole.text(), whole.figures(), page, curve, partial(_posteriors, whole))
        members = data.groups()
        if (blank := asking.error_group) is None:
            noise = measurement.noise(data)
        elif blank in members and len(members) > 1:
            noise = measurement.sample(members.pop(blank), f"group {blank!r}")
            job.notes.append(f"The rows with {by} = {blank} are the error sample.")
        else:
            hint = choices(blank, list(members))
            raise InputError(f"--error-group must be one of several labels in {by!r}. {hint}")
        own = measurement.own_samples(data, list(members))
        groups = {
            label: find(f"Where {by} is {label!r}: ", group.source(), own.get(label, noise))
            for label, group in members.items()
        }
        together = _Together([*members.values()])
        whole = (
            find("In all groups: ", together, noise)
            if len(groups) > 1
            else next(iter(groups.values()))
        )
        return _grouped(name, by, whole, groups, estimating.points)

    job.run(measurement.roles(by=asking.by), analyse, scheduler=estimating.scheduler)


def _method(given: Estimating) -> Any:
    if given.alpha == "paper" and given.method == "ridge":
        raise InputError(
            "--method ridge needs a number for --alpha. Leave it out to have it chosen."
        )
    kinds = {word: getattr(us, word.title().replace("-", "")) for word in get_args(MethodName)}
    names = "roughness", "resolution", "bandwidth", "alpha", "terms"
    return configured("--method", given.method, kinds, **{n: getattr(given, n) for n in names})


def _band_kind(given: Estimating) -> Any:
    if given.smoothness and min(given.smoothness) <= 0:
        raise InputError("--smoothness needs two positive numbers.")
    kinds = {"bootstrap": us.Bootstrap, "finite-sample": us.FiniteSample}
    kinds["rademacher"] = us.Rademacher
    smoothness = us.theory.Besov(*given.smoothness) if given.smoothness else None
    choice = given.band or "default"
    return configured("--band", choice, kinds, smoothness=smoothness, n_resamples=given.resamples)


@dataclass(frozen=True)
class _Together(Source):
    groups: list[Dataset]

    def total(self, summarise: Callable[[Iterable[Rows]], Total]) -> Total:
        return reduce(add, (group.total(summarise) for group in self.groups))


def _grouped(
    name: str, by: str, whole: Findings, groups: Mapping[str, Findings], points: int | None
) -> Results:
    def curves() -> pl.DataFrame:
        return pl.concat(
            _curve(found, points).select(pl.lit(label).alias("group"), pl.all())
            for label, found in groups.items()
        )

    def posteriors(batch: Batch) -> Mapping[str, Floats]:
        columns: dict[str, Floats] = {}
        for label, found in groups.items():
            index = (batch.group == label).arg_true().to_numpy()
            for column, values in _posteriors(found, batch.take(index)).items():
                columns.setdefault(column, np.full(len(batch.rows), np.nan))[index] = values
        return columns

    parts = [f"{by} = {label}\n{found.text()}" for label, found in groups.items()]
    text = "\n\n".join([*parts, as_text(report.comparison(by, whole, groups))])
    each = {label: found.figures() for label, found in groups.items()}
    page = partial(report.grouped_page, name, by, whole, groups)
    return Results(text, whole.figures() | {"by": by, "groups": each}, page, curves, posteriors)


def _curve(found: Findings, points: int | None) -> pl.DataFrame:
    """By default the grid is the band's own, with more points where the tails hold their mass."""
    fit, band = found.fit, found.band
    assert band is not None
    low, high = fit.ppf([1e-4, 1 - 1e-4])
    if points:
        x = np.linspace(min(low, band.x[0]), max(high, band.x[-1]), points)
    else:
        tail = np.geomspace(1e-4, 0.5, 60)
        x = np.r_[np.linspace(low, high, 200), fit.ppf(np.r_[tail, 1 - tail])]
        x = np.union1d(x[(x < band.x[0]) | (x > band.x[-1])], band.x)
    limits = (np.interp(x, band.x, side, np.nan, np.nan) for side in (band.low, band.high))
    cdf = fit.confidence_interval("cdf", x, confidence_level=found.level)
    names = "x", "pdf", "band_low", "band_high", "cdf", "cdf_low", "cdf_high"
    return pl.DataFrame(dict(zip(names, (x, fit.pdf(x), *limits, *cdf), strict=True)))


def _posteriors(found: Findings, batch: Batch) -> Mapping[str, Floats]:
    posterior = found.fit.posterior(batch.rows.y, batch.rows.sd)
    low, high = posterior.interval(found.level)
    return {
        "posterior_mean": posterior.mean,
        "posterior_std": posterior.std,
        "posterior_low": low,
        "posterior_high": high,
        **{f"chance_above_{text}": posterior.sf(t) for text, t in found.above.items()},
        **{f"chance_below_{text}": 1 - posterior.sf(t) for text, t in found.below.items()},
    }
