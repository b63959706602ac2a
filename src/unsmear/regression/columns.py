"""Reading and checking the outcome and the covariates."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from unsmear.arrays import Floats, as_floats
from unsmear.errors import InputError
from unsmear.sketch.reading import NanPolicy
from unsmear.sketch.rows import per_row

MOST_COVARIATES = 100
ROWS_PER_TERM = 5
_LARGEST = 1e150  # squares must not overflow


def read_columns(
    outcome: Any, covariates: Any, rows: int, nan_policy: NanPolicy
) -> tuple[Floats, list[str]]:
    """The outcome and then each covariate, as the columns of one table; and their names."""
    if covariates is None:
        covariates = {}
    elif not isinstance(covariates, Mapping) and hasattr(covariates, "columns"):
        covariates = {name: covariates[name] for name in covariates.columns}
    elif not isinstance(covariates, Mapping):
        table = np.atleast_1d(as_floats(covariates, "covariates"))
        covariates = dict(enumerate(table.T if table.ndim > 1 else [table]))
        per_row(np.empty(len(table)), "covariates", rows)
    if len(covariates) > MOST_COVARIATES:
        raise InputError(
            f"There are {len(covariates):,} covariates, and the limit is {MOST_COVARIATES}. "
            "Keep those that bear on both X and the outcome."
        )
    named = {"outcome": outcome} | {f"covariates[{k!r}]": v for k, v in covariates.items()}
    table = np.empty((rows, len(named)), order="F")
    for column, (name, values) in zip(table.T, named.items(), strict=True):
        column[:] = per_row(np.nan if values is None else values, name, rows)
        if (wrong := np.abs(column) > _LARGEST).any():
            fault, remedy = f"{column[wrong][0]:g}", "Correct or remove infinite and huge values."
        elif nan_policy == "raise" and (wrong := np.isnan(column)).any():
            fault, remedy = "missing (NaN)", "Pass nan_policy='omit' to leave such rows out."
        else:
            continue
        raise InputError(
            f"`{name}` is {fault} in row {wrong.argmax():,} (counting from 0). {remedy}"
        )
    return table, list(named)


def require_information(table: Floats, names: list[str]) -> None:
    """Refuse an outcome that cannot be explained, or covariates that cannot be told apart."""
    terms = table.shape[1] + 1
    if len(table) < ROWS_PER_TERM * terms:
        raise InputError(
            f"{len(table):,} rows are too few: this regression needs {ROWS_PER_TERM * terms}, "
            f"which is {ROWS_PER_TERM} for each of the intercept, the slope and any covariate."
        )
    for name, column in zip(names, table.T, strict=True):
        if column.min() == column.max():
            remedy = "there is nothing to explain" if name == "outcome" else "leave it out"
            raise InputError(
                f"`{name}` is constant: {column[0]:g} in every row used, so {remedy}. "
                "Check that it is the right column."
            )
    correlation = np.atleast_2d(np.corrcoef(table, rowvar=False))[1:, 1:]
    for count, name in enumerate(names[2:], start=2):
        if np.linalg.eigvalsh(correlation[:count, :count])[0] < 1e-10:
            raise InputError(
                f"`{name}` follows from the covariates before it, so their effects cannot be told "
                "apart. Leave it out; of a set of 0/1 columns for categories, drop one."
            )
