"""A fit in a dozen lines."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from unsmear.inference.diagnostics import decimals


class Figure(NamedTuple):
    """One answer with its interval, and the naive one that ignores the error."""

    estimate: float
    low: float
    high: float
    naive: float


class Summary(str):
    """A table to print. `figures` holds its numbers, by the label of each line."""

    figures: Mapping[str, Figure]

    def __repr__(self) -> str:
        return str(self)


def describe(settings: Any) -> str:
    """A method as one would type it, without the settings that stand at their defaults."""
    shown = [
        f"{field.name}={f'{value:.4g}' if isinstance(value, float) else repr(value)}"
        for field in dataclasses.fields(settings)
        if (value := getattr(settings, field.name)) != field.default
    ]
    return f"{type(settings).__name__}({', '.join(shown)})"


def tabulate(
    title: str,
    values: Mapping[str, Figure],
    shares: Mapping[str, Figure],
    level: float,
    remarks: Sequence[str],
) -> Summary:
    digits = decimals(values["std"].naive)
    cells = {name: [f"{v:.{digits}f}" for v in figure] for name, figure in values.items()}
    cells |= {name: [f"{v:.1%}" for v in figure] for name, figure in shares.items()}
    rows = [("", "corrected", f"{level * 100:g}% interval", "naive")]
    rows += [(name, c[0], f"{c[1]} to {c[2]}", c[3]) for name, c in cells.items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "   ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    ]
    summary = Summary("\n".join([title, *lines, *remarks]))
    summary.figures = {**values, **shares}
    return summary
