"""What every format shares: named columns, chunks of cells, and how a cell becomes a number."""

import difflib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NoReturn

import polars as pl
from numpy.typing import NDArray

from unsmear.errors import InputError

MAX_COLUMNS = 10_000
MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "."]

# A comma or point that cannot be separating thousands, as the one in 1,234 could.
_DECIMAL = r"^[-+\u2212]?(?:(?:0?|\d{4,})M\d+|\d+M(?:\d{1,2}|\d{4,}|\d+[eE][-+]?\d+))$"
_COMMA, _POINT = _DECIMAL.replace("M", ","), _DECIMAL.replace("M", r"\.")
_THOUSANDS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
# A number however it is dressed: 1 234,5 or (12) or <5 or 12 kg, but no date or time.
NUMBER_LIKE = r"^[^\w]*\d[\d.,'\s]*(?:[eE][-+]?\d+)?(?:\s[^\d]*|[^\w]*)$"


@dataclass(frozen=True, kw_only=True, slots=True)
class Layout:
    """What the user says about the files, for when the files do not say it themselves.

    Parameters
    ----------
    sheet : str, optional
        A workbook's sheet, by name or by position from 1 (``--sheet``).
    separator : str, optional
        One character, ``"tab"`` or ``"space"`` (``--separator``).
    decimal : {".", ","}, optional
        The decimal mark (``--decimal``).
    header : bool, optional
        Whether the table's first row holds names (``--header``, ``--no-header``).
    """

    sheet: str | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    header: bool | None = None


@dataclass(frozen=True, eq=False)
class Chunk:
    """Consecutive rows of one file, and the line that each came from."""

    file: "File"
    cells: pl.DataFrame
    lines: Sequence[int]

    def numbers(self, column: str) -> NDArray[Any]:
        """A column's numbers, with NaN for missing cells."""
        cells = self.cells[column]
        if cells.dtype.is_float():
            return cells.to_numpy()
        if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
            return cells.cast(pl.Float64).to_numpy()
        text = self.labels(column).str.replace_all("\u2212", "-", literal=True)
        if column in self.file.decimal_comma:
            # Swapped, so that a point among decimal commas fails to parse.
            text = text.str.replace_many([",", "."], [".", ","])
        values = text.cast(pl.Float64, strict=False)
        if values.has_nulls():
            bad = values.is_null() & ~text.str.to_lowercase().is_in(MISSING)
            if bad.any():
                row = bad.arg_true()[0]
                self.refuse(row, column, _why_not_a_number(text[row]))
        return values.to_numpy()

    def labels(self, column: str) -> pl.Series:
        """A column as text, without padding. A missing cell is empty."""
        cells = self.cells[column]
        if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Duration):
            raise InputError(
                f"{self.file.name}: column {column!r} holds {cells.dtype} values. "
                "Choose a column with one number or label in each row."
            )
        cells = cells.fill_nan(None) if cells.dtype.is_float() else cells
        return cells.cast(pl.String).fill_null("").str.strip_chars()

    def refuse(self, row: int, column: str, why: str) -> NoReturn:
        value = self.labels(column)[row]
        where = f"{self.file.name}, {self.file.unit} {self.lines[row]}, column {column!r}"
        raise InputError(f"{where}: {value[:60]!r} {why}")


def _why_not_a_number(text: str) -> str:
    if pl.Series([text]).str.contains(_THOUSANDS).item():
        return (
            "could be a decimal or have a thousands separator. If it is a decimal, name its mark "
            "with --decimal; if not, save the numbers without thousands separators."
        )
    return (
        "is not a plain number. Correct it, or leave the cell empty or write NA if the value is "
        "missing. Write numbers without units or thousands separators, and with one decimal "
        "mark (--decimal) throughout."
    )


# A piece is the share of its file that it covers, and the work of parsing it.
Piece = tuple[float, Callable[[], Chunk]]


class File(ABC):
    """One table in one file. Opening it reads only the top, into `sample`."""

    unit = "row"
    named = True
    separator = ""
    sample: pl.DataFrame
    size: int  # roughly the bytes to be read, after any decompression

    def __init__(self, path: Path, name: str, layout: Layout) -> None:
        self.path, self.name = path, name
        self.notes: list[str] = []
        self.repeated: set[str] = set()
        self.size = path.stat().st_size
        self.open(layout)
        self.decimal_comma = self._columns_with_decimal_comma(layout.decimal)

    @abstractmethod
    def open(self, layout: Layout) -> None:
        """Set `sample`, whose columns are the table's."""

    @abstractmethod
    def pieces(self, numbers: list[str], texts: list[str]) -> Iterator[Piece]:
        """Every row in order, with at least these columns, and `texts` as they were typed."""

    def find(self, name: str) -> str:
        """The column that a user means by `name`."""
        columns = self.sample.columns
        found = [c for c in columns if c == name] or [c for c in columns if fold(c) == fold(name)]
        if len(found) > 1 or self.repeated.intersection(found):
            raise InputError(f"{self.name} has several columns named {name!r}. Rename one.")
        if not found:
            hint = "" if self.named else " If its first row holds names, add --header."
            raise InputError(f"{self.name} has no column {name!r}. {choices(name, columns)}{hint}")
        return found[0]

    def numeric_columns(self) -> list[str]:
        """Columns meant as numbers. Badly spelt ones count, lest a tidier one be taken instead."""
        like = _counts(self.sample.select(pl.col(pl.String)), NUMBER_LIKE)
        return [c for c, dtype in self.sample.schema.items() if dtype.is_numeric() or like.get(c)]

    def _columns_with_decimal_comma(self, mark: str | None) -> set[str]:
        """A column's own cells decide. Where they cannot, and semicolons separate, others do."""
        text = self.sample.select(pl.col(pl.String))
        if mark:
            return set(text.columns) if mark == "," else set()
        commas, points = _counts(text, _COMMA), _counts(text, _POINT)
        if self.separator != ";" or any(points.values()):
            return {column for column in commas if commas[column] > points[column]}
        # Among whole numbers 1.234 may be a thousand, so it is held to the comma, and refused.
        whole, doubtful = _counts(text, r"^\d+$"), _counts(text, _THOUSANDS)
        return {c for c in commas if any(commas.values()) or (whole[c] and doubtful[c])}


def _counts(text: pl.DataFrame, pattern: str) -> dict[str, int]:
    """How many cells of each column match."""
    counts = text.select(pl.all().str.strip_chars().str.contains(pattern).sum())
    return counts.row(0, named=True) if text.width else {}


def plain(name: str) -> str:
    """Pad a name that polars would take for a pattern."""
    return f"{name} " if name == "*" or (name.startswith("^") and name.endswith("$")) else name


def fold(name: str) -> str:
    return " ".join(name.split()).casefold()


def choices(wanted: str, names: Sequence[str]) -> str:
    """Suggest the nearest of `names`, and list them."""
    folded = {fold(name): name for name in names}
    near = difflib.get_close_matches(fold(wanted), folded, n=1)
    return (f"Did you mean {folded[near[0]]!r}? " if near else "") + f"It has {listing(names)}."


def listing(names: Sequence[str], limit: int = 40) -> str:
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(repr(name[:60]) for name in names[:limit]) + more


def frame(rows: Sequence[Sequence[str]], columns: Sequence[str]) -> pl.DataFrame:
    """Rows of text, each at least as long as `columns`."""
    cells = dict(zip(columns, zip(*rows, strict=False), strict=False))
    return pl.DataFrame(cells or None, schema=dict.fromkeys(columns, pl.String))
