"""A fit in a dozen lines."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

from unsmear.inference.diagnostics import decimals


class Figure(NamedTuple):
    """One answer with its interval, and the naive one that ignores the error."""

    estimate: float
    low: float
    high: float
    naive: float


class Summary(str):
    """A table to print.

    `figures` holds the answers that have intervals, by the label of each line, and `cells` their
    estimate, interval and naive value as printed.
    """

    figures: Mapping[str, Figure]
    cells: Mapping[str, Sequence[str]]

    @classmethod
    def of(cls, *lines: str) -> Self:
        summary = cls("\n".join(lines))
        summary.figures, summary.cells = {}, {}
        return summary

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


def align(rows: Sequence[Sequence[str]]) -> str:
    """A table as text, with its first column to the left and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in rows)
    return "\n".join("   ".join(line).rstrip() for line in lines)


def compare(
    title: str, styled: Mapping[str, tuple[Figure, str]], level: float, remarks: Sequence[str]
) -> Summary:
    """Corrected figures beside the naive ones. Each comes with its format, such as ".2f"."""
    cells = {}
    for name, (figure, style) in styled.items():
        estimate, low, high, naive = (f"{value:z{style}}" for value in figure)
        cells[name] = [estimate, f"{low} to {high}", naive]
    header = ["", "corrected", f"{level * 100:g}% interval", "naive"]
    table = align([header, *([name, *row] for name, row in cells.items())])
    summary = Summary.of(title, table, *remarks)
    summary.figures, summary.cells = {name: pair[0] for name, pair in styled.items()}, cells
    return summary


def tabulate(
    title: str,
    values: Mapping[str, Figure],
    shares: Mapping[str, Figure],
    level: float,
    remarks: Sequence[str],
) -> Summary:
    """A distribution's values, to three digits of its spread, and its shares in percent."""
    std, quartiles = values["std"].naive, values["P75"].naive - values["P25"].naive
    style = f".{decimals(min(std, quartiles or std))}f"
    styled = {name: (figure, style) for name, figure in values.items()}
    styled |= {name: (figure, ".1%") for name, figure in shares.items()}
    return compare(title, styled, level, remarks)
