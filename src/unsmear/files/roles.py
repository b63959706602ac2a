"""What the chosen columns mean: from cells to the rows of a sketch."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from unsmear.arrays import Floats
from unsmear.errors import InputError
from unsmear.files.cells import Chunk, File, fold
from unsmear.files.table import Table
from unsmear.sketch.rows import Rows


@dataclass(frozen=True, kw_only=True, slots=True)
class Roles:
    """Which columns hold what. Wherever numbers are read, ``"a+b"`` is the mean of two columns.

    Parameters
    ----------
    values : sequence of str
        The measurement, or one name for each repeat. By default, the only numeric column.
    sd, variance : str, optional
        Each row's error, as one or the other.
    weights : str, optional
    id : str, optional
        Rows with the same id are repeats of one subject, in file order or that of `occasion`.
    occasion : str, optional
    by : str, optional
        Labels that divide the rows into groups.
    extra : sequence of str
        Further numbers to carry along, such as an outcome and covariates.
    """

    values: Sequence[str] = ()
    sd: str | None = None
    variance: str | None = None
    weights: str | None = None
    id: str | None = None
    occasion: str | None = None
    by: str | None = None
    extra: Sequence[str] = ()

    def numbers(self) -> list[str]:
        named = (*self.values, self.sd, self.variance, self.weights, *self.extra)
        return [name for name in named if name is not None]

    def labels(self) -> list[str]:
        return [name for name in (self.id, self.occasion, self.by) if name is not None]


class Batch(NamedTuple):
    """Aligned rows; with `id`, one for each subject. NaN marks a missing number."""

    rows: Rows
    extra: Floats  # (n, len(roles.extra))
    group: pl.Series  # labels, "" where missing; of length 0 without `by`
    cells: pl.DataFrame  # the file's own columns, where they were asked for

    def take(self, index: NDArray[Any]) -> "Batch":
        sd, weights = (None if c is None else c[index] for c in (self.rows.sd, self.rows.weights))
        group = self.group[index] if len(self.group) else self.group
        cells = self.cells[index] if self.cells.width else self.cells
        return Batch(Rows(self.rows.y[index], sd, weights), self.extra[index], group, cells)

    def within(self, label: str | None) -> "Batch":
        return self if label is None else self.take((self.group == label).arg_true().to_numpy())


def join(batches: Sequence[Batch]) -> Batch:
    rows, extras, groups, cells = zip(*batches, strict=True)
    y, *optional = zip(*((part.y, part.sd, part.weights) for part in rows), strict=True)
    sd, weights = (None if parts[0] is None else np.concatenate(parts) for parts in optional)
    return Batch(
        Rows(np.concatenate(y), sd, weights),
        np.concatenate(extras),
        pl.concat(groups),
        pl.concat(cells, how="vertical_relaxed"),
    )


def terms(file: File, name: str) -> list[str]:
    """The columns in ``a+b``, unless that is itself a column, as CD4+ may be."""
    parts = name.split("+")
    whole = fold(name) in map(fold, file.sample.columns) or not all(map(str.strip, parts))
    return [file.find(part) for part in ([name] if whole else parts)]


def resolve(table: Table, roles: Roles) -> Roles:
    """Check `roles` against every file, and spell the names as the first file does."""
    if roles.sd is not None and roles.variance is not None:
        raise InputError("Give --sd-column or --variance-column, not both.")
    if roles.occasion is not None and roles.id is None:
        raise InputError("--occasion orders the repeats of a subject, so it needs --id.")
    if roles.id is not None and len(roles.values) > 1:
        raise InputError("Repeats are either in columns (--replicates) or in rows (--id).")
    first = table.files[0]
    if not roles.values:
        taken = [column for name in roles.numbers() for column in terms(first, name)]
        only = table.only_numeric_column([*taken, *map(first.find, roles.labels())])
        roles = replace(roles, values=[only])

    def spelt(name: str) -> str:
        found = [terms(file, name) for file in table.files]
        return "+".join(found[0])

    one: dict[str, Any] = {
        role: (spelt if role in ("sd", "variance", "weights") else table.find)(name)
        for role in ("sd", "variance", "weights", "id", "occasion", "by")
        if (name := getattr(roles, role)) is not None
    }
    roles = Roles(values=[*map(spelt, roles.values)], extra=[*map(spelt, roles.extra)], **one)
    measured = [column for name in roles.values for column in terms(first, name)]
    used = [*measured, roles.sd, roles.variance, roles.id, roles.occasion, roles.by]
    if twice := [column for column in measured if used.count(column) > 1]:
        raise InputError(f"Column {twice[0]!r} is named twice. Each role needs its own column.")
    return roles


def interpret(chunk: Chunk, roles: Roles, own: Sequence[str] = ()) -> Batch:
    """The batch in a chunk, with its cells in the columns `own`."""

    def read(name: str, signed: bool = True, infinite: bool = False) -> NDArray[Any]:
        parts = []
        for column in terms(chunk.file, name):
            parts.append(values := chunk.numbers(column))
            if not infinite and np.isinf(values).any():
                why = "is infinite. Correct it, or write NA if the value is missing."
                chunk.refuse(int(np.isinf(values).argmax()), column, why)
            if not signed and (values < 0).any():
                why = "is negative, which no sd, variance or weight can be. Check the column."
                chunk.refuse(int((values < 0).argmax()), column, why)
        return parts[0] if len(parts) == 1 else np.mean(parts, axis=0, dtype=float)

    y = [read(name) for name in roles.values]
    error = roles.sd or roles.variance
    sd = read(error, signed=False, infinite=True) if error else None
    rows = Rows(
        y[0] if len(y) == 1 else np.column_stack(y),
        np.sqrt(sd) if sd is not None and roles.variance else sd,
        read(roles.weights, signed=False) if roles.weights else None,
    )
    extra = np.array([read(name) for name in roles.extra], dtype=float)
    group = chunk.labels(chunk.file.find(roles.by)) if roles.by else pl.Series(dtype=pl.String)
    cells = pl.DataFrame()
    if own:
        here = {fold(c): c for c in chunk.cells.columns} | {c: c for c in chunk.cells.columns}
        blank = pl.repeat(None, len(rows), dtype=pl.String, eager=True)
        found = {name: here.get(name, here.get(fold(name))) for name in own}
        cells = pl.DataFrame({name: chunk.cells[c] if c else blank for name, c in found.items()})
    return Batch(rows, extra.reshape(len(roles.extra), len(rows)).T, group, cells)


def in_order(labels: pl.Series) -> list[str]:
    """The distinct labels, sorted so that day 2 comes before day 10."""

    def key(label: str) -> list[Any]:
        parts = re.split(r"(^-\d+(?:\.\d+)?|\d+(?:\.\d+)?)", label)
        return [[float(part) if i % 2 else part for i, part in enumerate(parts)], label]

    return sorted(labels.unique(), key=key)
