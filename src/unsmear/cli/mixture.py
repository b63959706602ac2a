"""`unsmear joint`."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import combinations, combinations_with_replacement
from typing import Any

import numpy as np
import polars as pl

import unsmear as us
from unsmear.arrays import Floats
from unsmear.cli import parsing
from unsmear.cli.job import Job, Results
from unsmear.cli.options import Joining
from unsmear.errors import InputError
from unsmear.files import Batch, Dataset, Roles
from unsmear.files.roles import terms
from unsmear.joint import JointFit
from unsmear.joint.deconvolve import MAX_DIMENSIONS
from unsmear.report import mixture as report


def run(job: Job, given: Joining) -> None:
    sizes = {"--sd-columns": given.sd_columns, "--sd": given.sd, "--cov-columns": given.cov_columns}
    parsing.exactly_one(sizes, "what the error is")
    pairs = {"--corr-columns": given.corr_columns, "--corr": given.corr}
    if any(pairs.values()):
        parsing.exactly_one(pairs | {"--cov-columns": given.cov_columns}, "how errors correlate")
    columns = job.names(given.columns, "--columns")
    if not 2 <= (d := len(columns)) <= MAX_DIMENSIONS:
        raise InputError(
            f"--columns needs 2 to {MAX_DIMENSIONS} names, as in a,b with no space, but got {d}. "
            "For one column, use unsmear fit."
        )
    # What each entry of an error's description belongs to, in the order in which they are given.
    entries = {
        "sd": columns,
        "corr": [" with ".join(pair) for pair in combinations(columns, 2)],
        "cov": [" with ".join(pair) for pair in combinations_with_replacement(columns, 2)],
    }
    per_row, shared = {}, {}
    for what, wanted in entries.items():
        if found := job.names(getattr(given, f"{what}_columns"), f"--{what}-columns"):
            per_row[what] = _one_each(found, wanted, f"--{what}-columns")
            if len(found) > 1 and what != "sd":
                read = "; ".join(f"{a}: {b}" for a, b in zip(wanted, found, strict=True))
                job.notes.append(f"--{what}-columns is read as {read}.")
        if typed := getattr(given, what, ()):
            values = [parsing.number(text, f"--{what}") for text in typed]
            values *= d if what == "sd" and len(values) == 1 else 1
            shared[what] = np.array([_one_each(values, wanted, f"--{what}")])

    def error(batch: Batch) -> dict[str, Any]:
        ends = np.cumsum([len(found) for found in per_row.values()])
        parts = dict(zip(per_row, np.split(batch.extra, ends, axis=1), strict=False))
        if "cov" in parts:
            cov, (a, b) = np.empty((len(batch.rows), d, d)), np.triu_indices(d)
            cov[:, a, b] = cov[:, b, a] = parts["cov"]
            return {"cov": cov}
        return shared | parts

    def analyse(data: Dataset) -> Results:
        batch = data.load()
        y, weights = batch.rows.y, batch.rows.weights
        try:
            fit = us.deconvolve_joint(
                y, **error(batch), weights=weights, components=given.components,
                names=data.roles.values, nan_policy="omit",
            )  # fmt: skip
        except InputError as failure:
            raise InputError(_located(str(failure), data, per_row)) from None
        used = ~np.isnan(y.sum(axis=1) + batch.extra.sum(axis=1))
        weights = np.ones(len(y)) if weights is None else np.nan_to_num(weights)
        found = report.Findings(fit, y[used], weights[used])
        return Results(
            fit.summary(),
            found.figures(),
            found.page,
            partial(_marginals, fit),
            lambda batch: _posteriors(fit, batch.rows.y, error(batch)),
        )

    extra = [name for found in per_row.values() for name in found]
    job.run(Roles(values=columns, extra=extra, weights=job.reading.weights), analyse)


def _one_each(found: list[Any], wanted: Sequence[str], option: str) -> list[Any]:
    if len(found) != len(wanted):
        raise InputError(
            f"{option} needs {len(wanted)}, but got {len(found)}. "
            f"Give one for each of these, in this order: {'; '.join(wanted)}."
        )
    return found


def _located(message: str, data: Dataset, per_row: Mapping[str, Sequence[str]]) -> str:
    """A message about a row of an array, as one about a line of a file."""
    found = re.search(r" in row (\d+) \(counting from 0\)", message)
    if found is None:
        return message
    for what, names in per_row.items():
        message = message.replace(f"`{what}`", ", ".join(map(repr, names)))
    row = int(found[1])
    for file in data.table.files:
        numbers = [column for name in data.roles.numbers() for column in terms(file, name)]
        for _, read in file.pieces(numbers, []):
            if row < len(lines := read().lines):
                return f"{file.name}, {file.unit} {lines[row]}: {message.replace(found[0], '')}"
            row -= len(lines)
    return message


def _marginals(fit: JointFit) -> pl.DataFrame:
    def curve(axis: int) -> pl.DataFrame:
        marginal = fit.marginal(axis)
        inside = marginal.ppf(np.linspace(1e-4, 1 - 1e-4, 250))
        x = np.union1d(inside, np.linspace(inside[0], inside[-1], 250))
        columns = {"column": fit.names[axis], "x": x}
        return pl.DataFrame(columns | {"pdf": marginal.pdf(x), "cdf": marginal.cdf(x)})

    return pl.concat(map(curve, range(len(fit.names))))


def _posteriors(fit: JointFit, y: Floats, error: Mapping[str, Any]) -> Mapping[str, Floats]:
    posterior = fit.posterior(y, **error)
    return {
        **{f"posterior_mean_{n}": v for n, v in zip(fit.names, posterior.mean.T, strict=True)},
        **{f"posterior_std_{n}": v for n, v in zip(fit.names, posterior.std.T, strict=True)},
        **{f"chance_component_{k}": v for k, v in enumerate(posterior.membership.T)},
    }
