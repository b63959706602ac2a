"""Which of the first rows of a text file or sheet names the columns."""

import re
from collections.abc import Sequence
from statistics import median_high

from unsmear.errors import InputError
from unsmear.files.cells import MAX_COLUMNS, MISSING, NUMBER_LIKE, File, listing, plain

Record = tuple[int, list[str]]  # a row's line number, and its cells

_is_number = re.compile(r"[-+\u2212]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?").fullmatch
_is_number_like = re.compile(NUMBER_LIKE).match


def reach(cells: Sequence[str]) -> int:
    """How far a row's filled cells extend. An empty row has reach 0."""
    return max((i for i, cell in enumerate(cells, 1) if cell.strip()), default=0)


def find_header(file: File, records: list[Record], header: bool | None) -> tuple[list[str], int]:
    """The column names, and the index in `records` at which the data begin.

    The header is the widest row of text above the first row of numbers. What stands above it is
    a title. A row that could be either names or data is refused.
    """
    filled = {i: [c.strip() for c in cells] for i, (_, cells) in enumerate(records) if reach(cells)}
    if not filled:
        raise InputError(f"{file.name} is empty. Save or export it again.")
    width = median_high(reach(cells) for cells in filled.values())
    if width > MAX_COLUMNS:
        raise InputError(
            f"{file.name} has {width:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Give each subject a row."
        )
    wide = [i for i, cells in filled.items() if 2 * reach(cells) > width or _is_number(cells[0])]
    first = next((i for i in wide if any(map(_is_number, filled[i]))), None)
    above = [i for i in wide if (first is None or i < first) and any(map(_is_name, filled[i]))]
    if above and header is not False:
        # Between equals, an empty row sets off the title; without one, the first is the header.
        paragraph = {i: i - position for position, i in enumerate(filled)}
        size = median_high(map(len, filled.values()))

        def merit(i: int) -> tuple[int, ...]:
            cells = filled[i]
            return len(cells) == size, reach(cells), sum(map(_is_name, cells)), paragraph[i]

        top = max(above, key=merit)
        named = True
    else:
        top, named = wide[0], bool(header)
    line, cells = records[top][0], filled[top]
    below = [filled[i] for i in filled if i > top]
    if header is None and _ambiguous(cells, below):
        raise InputError(
            f"{file.name}, {file.unit} {line}: {listing(cells, 6)} could be column names or "
            "data. Say which with --header or --no-header."
        )
    if titles := sum(i < top for i in filled):
        file.notes.append(f"Skipped {titles} {file.unit}(s) of text above the table.")
    if not named:
        file.notes.append("There is no header, so the first row was read as data.")
    file.named = named
    return _distinct(file, cells if named else [""] * len(cells)), top + named


def _is_name(cell: str) -> bool:
    value = cell.lower().lstrip("+-") in (*MISSING, "inf", "infinity") or _is_number_like(cell)
    return not value and any(map(str.isalpha, cell))


def _ambiguous(cells: list[str], below: list[list[str]]) -> bool:
    if any(map(_is_number, cells)) and any(map(_is_name, cells)):
        return True
    # pandas heads unnamed columns 0, 1, 2, ...
    counting = [c for c in cells if c] == [str(i) for i in range(sum(map(bool, cells)))]
    return counting and any(cells) and not all(c.isdigit() for row in below for c in row)


def _distinct(file: File, names: list[str]) -> list[str]:
    columns: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        name = plain(name) or f"column_{position}"
        while name in columns:
            file.repeated.add(name)
            name = f"{name}_{position}"
        columns[name] = None
    return list(columns)
