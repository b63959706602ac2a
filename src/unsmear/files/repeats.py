"""Repeats in long format, a row for each measurement, turned into a row for each subject."""

from typing import Any, NoReturn

import numpy as np
import polars as pl
from numpy.typing import NDArray

from unsmear.errors import InputError
from unsmear.files.cells import Chunk
from unsmear.files.roles import Batch, Roles, in_order, terms
from unsmear.sketch.rows import Rows

MAX_REPEAT_CELLS = 100_000_000  # subjects times occasions


def pivot(chunks: list[Chunk], long: Batch, roles: Roles) -> Batch:
    """`long`, which holds the rows of `chunks`, with subjects in order of first appearance."""

    def refuse(wrong: NDArray[np.bool_], name: str, why: str) -> None:
        if wrong.any():
            _refuse(chunks, int(wrong.argmax()), name, why)

    def labels(name: str) -> pl.Series:
        found = pl.concat([chunk.labels(chunk.file.find(name)) for chunk in chunks])
        refuse((found == "").to_numpy(), name, "is empty. Fill it in, or remove the row.")
        return found

    ids = labels(roles.id or "")
    subject = _codes(ids, ids.unique(maintain_order=True))
    by_subject = pl.DataFrame({"subject": subject})
    if roles.occasion:
        occasions = labels(roles.occasion)
        occasion = _codes(occasions, pl.Series(in_order(occasions)))
        again = ~by_subject.with_columns(o=occasion).to_struct().is_first_distinct()
        refuse(again.to_numpy(), roles.occasion, "occurs twice for one id. Number the repeats.")
    else:
        occasion = by_subject.select(pl.int_range(pl.len()).over("subject")).to_series().to_numpy()
    shape = int(subject.max()) + 1, int(occasion.max()) + 1
    if shape[0] * shape[1] > MAX_REPEAT_CELLS:
        raise InputError(
            f"{shape[0]:,} ids on {shape[1]:,} occasions pass the limit of {MAX_REPEAT_CELLS:,} "
            "cells. Check that --id names subjects, and that no placeholder is used as an id."
        )
    y = np.full(shape, np.nan)
    y[subject, occasion] = long.rows.y

    def constant(values: pl.Series, name: str) -> pl.Series:
        """A subject's one value, which may be left out of some of its rows."""
        table = by_subject.with_columns(value=values)
        first = table.group_by("subject", maintain_order=True).agg(pl.all().drop_nulls().first())
        differs = (values != first["value"].gather(subject)).fill_null(False)
        why = f"differs from an earlier row with the same {roles.id!r}. It must be constant there."
        refuse(differs.to_numpy(), name, why)
        return first["value"]

    def numbers(values: NDArray[Any] | None, name: str | None) -> Any:
        return name and constant(pl.Series(values, nan_to_null=True), name).to_numpy()

    sd = numbers(long.rows.sd, roles.sd or roles.variance)
    extra = np.array([numbers(*pair) for pair in zip(long.extra.T, roles.extra, strict=True)])
    first_rows = np.unique(subject, return_index=True)[1]
    same = [c.name for c in long.cells if c.eq_missing(c.gather(first_rows[subject])).all()]
    return Batch(
        Rows(y, sd, numbers(long.rows.weights, roles.weights)),
        extra.reshape(len(roles.extra), len(y)).T,
        constant(long.group.replace("", None), roles.by).fill_null("") if roles.by else long.group,
        long.cells[first_rows, same] if same else pl.DataFrame(),
    )


def _codes(labels: pl.Series, order: pl.Series) -> NDArray[np.int64]:
    return labels.replace_strict(order, pl.Series(np.arange(len(order)))).to_numpy()


def _refuse(chunks: list[Chunk], row: int, name: str, why: str) -> NoReturn:
    for chunk in chunks:
        if row < chunk.cells.height:
            break
        row -= chunk.cells.height
    chunk.refuse(row, terms(chunk.file, name)[0], why)
