"""`unsmear regress`."""

from functools import partial

import numpy as np
import polars as pl

import unsmear as us
from unsmear.arrays import Floats
from unsmear.cli import parsing
from unsmear.cli.job import Job, Results
from unsmear.cli.model import Measurement, configured
from unsmear.cli.options import Measuring, Regressing
from unsmear.errors import InputError
from unsmear.files import Dataset
from unsmear.files.cells import MISSING, listing
from unsmear.files.roles import in_order, terms
from unsmear.report.curve import Findings

_MOST_CATEGORIES = 20
_ANSWERS = {"no": 0.0, "false": 0.0, "yes": 1.0, "true": 1.0}


def run(job: Job, measuring: Measuring, given: Regressing) -> None:
    measurement = Measurement(job, measuring, {})
    kinds = {"likelihood": us.Likelihood, "kernel": us.Kernel}
    method = configured("--method", given.method, kinds, bandwidth=given.bandwidth)
    at = {text: parsing.number(text, "--at") for text in given.at}
    if given.per is not None and (given.form == "smooth" or not given.per):
        raise InputError("--per is a step other than 0, for --form linear or logistic.")
    first, typed = job.table.files[0], job.names(given.covariates, "--covariates")
    outcome, *covariates = named = ["+".join(terms(first, n)) for n in (given.outcome, *typed)]
    texts = {*first.sample.columns} - {*first.numeric_columns()}
    numbers = [name for name in named if name not in texts]

    def analyse(data: Dataset) -> Results:
        used = [*named, *(c for name in data.roles.values for c in terms(first, name))]
        if twice := [name for name in named if used.count(name) > 1]:
            raise InputError(f"Column {twice[0]!r} is named twice. Each role needs its own column.")
        batch = data.load()
        columns = dict(zip(numbers, batch.extra.T, strict=True))
        values = columns.pop(outcome) if outcome in columns else _answers(_labels(data, outcome))
        for name in covariates:
            columns |= _categories(_labels(data, name), job) if name in texts else {}
        curve = us.regress(
            batch.rows.y,
            values,
            measurement.noise(data, batch.rows.sd),
            method=method,
            form=given.form,
            covariates=columns or None,
            weights=batch.rows.weights,
            transform=measurement.transform,
            nan_policy="omit",
        )
        band = curve.band(confidence_level=given.confidence, on=given.band_range)
        found = Findings(curve, band, at, given.per or 1.0, given.confidence)
        page = partial(found.page, measurement.name(data), outcome, covariates)
        table = {"x": band.x, "estimate": curve.predict(band.x), "band_low": band.low}
        table |= {"band_high": band.high, "naive": curve.naive(band.x)}
        return Results(found.summary, found.figures(), page, partial(pl.DataFrame, table))

    job.run(measurement.roles(extra=numbers), analyse, per_row=False)


def _labels(data: Dataset, name: str) -> pl.Series:
    """A column of text, with nulls for its missing cells."""
    parts = [batch.cells.get_column(name, default=None) for batch in data.batches()]
    if any(part is None for part in parts):
        raise InputError(f"Column {name!r} must be constant within each subject of --id.")
    text: pl.Series = pl.concat([part.cast(pl.String) for part in parts]).str.strip_chars()
    # Among categories, "none" is usually one of them.
    missing = text.str.to_lowercase().is_in([mark for mark in MISSING if mark != "none"])
    return text.set(missing.fill_null(False), None)


def _answers(labels: pl.Series) -> Floats:
    words = labels.str.to_lowercase()
    if others := sorted({*words.drop_nulls()} - _ANSWERS.keys()):
        raise InputError(
            f"--outcome needs numbers, or no and yes, but {labels.name!r} holds "
            f"{listing(others, 4)}. Recode it, with 1 for the event and 0 for its absence."
        )
    return words.replace_strict(_ANSWERS, default=None, return_dtype=pl.Float64).to_numpy()


def _categories(labels: pl.Series, job: Job) -> dict[str, Floats]:
    """A 0/1 column for each label but the first."""
    if not 2 <= (count := labels.drop_nulls().n_unique()) <= _MOST_CATEGORIES:
        raise InputError(
            f"A covariate of text needs 2 to {_MOST_CATEGORIES} categories, and {labels.name!r} "
            f"has {count:,}. Merge some, or leave it out."
        )
    kinds = in_order(labels.drop_nulls())
    job.notes.append(f"{labels.name!r} is taken as the categories {listing(kinds)}.")
    flags = {f"{labels.name} = {kind}": (labels == kind).cast(pl.Float64) for kind in kinds[1:]}
    return {name: np.asarray(flag) for name, flag in flags.items()}
