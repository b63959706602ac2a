"""Parquet files, NumPy arrays and Excel workbooks."""

import re
import zipfile
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from unsmear.errors import InputError
from unsmear.files.cells import (
    MAX_COLUMNS,
    Chunk,
    File,
    Layout,
    Piece,
    choices,
    fold,
    listing,
    plain,
)
from unsmear.files.header import find_header

MAX_WORKBOOK_BYTES = 500_000_000  # unzipped
MAX_SHEET_CELLS = 50_000_000

_ROWS = 1 << 19
_SAMPLE_ROWS = 1000


class ParquetFile(File):
    def open(self, layout: Layout) -> None:
        self.rows = self._scan().select(pl.len()).collect().item()
        self.size = 8 * self.rows + 1
        # Only text needs a look, to settle its decimal mark.
        schema = self._scan().collect_schema()
        if pl.String in schema.dtypes():
            self.sample = self._scan().head(_SAMPLE_ROWS).collect()
        else:
            self.sample = schema.to_frame().clear(min(self.rows, 1))

    def _scan(self) -> pl.LazyFrame:
        return pl.scan_parquet(self.path, glob=False, hive_partitioning=False).rename(plain)

    def pieces(self, numbers: list[str], texts: list[str]) -> Iterator[Piece]:
        start = 1
        wanted = self._scan().select(pl.selectors.by_name({*numbers, *texts}))
        for cells in wanted.collect_batches(chunk_size=_ROWS):
            lines = range(start, start + cells.height)
            yield cells.height / max(self.rows, 1), partial(Chunk, self, cells, lines)
            start = lines.stop


class ArrayFile(File):
    def open(self, layout: Layout) -> None:
        array = self._map()
        self.named = array.dtype.names is not None
        if array.ndim not in (1, 2 - self.named) or array[:1].size > MAX_COLUMNS:
            raise InputError(
                f"{self.name} holds an array of shape {array.shape}. Save a vector, or a table "
                f"with a row for each subject and at most {MAX_COLUMNS:,} columns."
            )
        self.rows = len(array)
        self.sample = self._read(range(_SAMPLE_ROWS)).cells

    def _map(self) -> NDArray[Any]:
        return np.asarray(np.load(self.path, mmap_mode="r", allow_pickle=False))

    def _read(self, rows: range, wanted: set[str] | None = None) -> Chunk:
        # Mapped afresh each time, so that pages already read do not stay in memory.
        part = self._map()[rows.start : rows.stop]
        if part.dtype.names:
            columns = {plain(name): part[name] for name in part.dtype.names}
        else:
            columns = {f"column_{i}": c for i, c in enumerate(np.atleast_2d(part.T), 1)}
        if any(column.dtype.kind == "c" for column in columns.values()):
            raise InputError(f"{self.name} holds complex numbers. Save the part that you mean.")
        cells = {
            name: column.astype(
                float if column.dtype.kind == "f" else column.dtype.newbyteorder("=")
            )
            for name, column in columns.items()
            if wanted is None or name in wanted
        }
        return Chunk(self, pl.DataFrame(cells), range(rows.start + 1, rows.stop + 1))

    def pieces(self, numbers: list[str], texts: list[str]) -> Iterator[Piece]:
        step = max(1, 4 * _ROWS // max(4, self.sample.width))
        for start in range(0, self.rows, step):
            rows = range(start, min(start + step, self.rows))
            yield len(rows) / self.rows, partial(self._read, rows, {*numbers, *texts})


class Workbook(File):
    def open(self, layout: Layout) -> None:
        import fastexcel

        self._require_modest_size()
        try:
            book = fastexcel.read_excel(self.path.read_bytes())
            load = partial(book.load_sheet, header_row=None, skip_rows=0)
            names = book.sheet_names
            if layout.sheet is None and len(names) > 1:
                # Passes over hidden sheets and those without numbers, such as a page of notes.
                tops = (load(name, n_rows=_SAMPLE_ROWS, dtypes="float") for name in names)
                names = [
                    top.name
                    for top in tops
                    if top.visible == "visible" and any(c.count() > 1 for c in top.to_polars())
                ] or names
            sheet = self._choose(names, layout.sheet)
            text = load(sheet, dtypes="string").to_polars()
            exact = load(sheet, dtypes="float").to_polars()
        except fastexcel.FastExcelError as error:
            raise ValueError(error) from None
        # As text, fastexcel rounds numbers to nine decimals; as floats, it takes TRUE for 1.
        cells = pl.DataFrame(
            number.cast(pl.String).zip_with(rounded.fill_null(False), typed).fill_null("")
            for typed, number in zip(text, exact, strict=True)
            for rounded in [typed.cast(pl.Float64, strict=False) != number]
        )
        records = [(i, list(row)) for i, row in enumerate(cells.head(_SAMPLE_ROWS).rows(), 1)]
        columns, start = find_header(self, records, layout.header)
        filled = cells.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series()
        rows = filled[start:].arg_true() + start
        cells.columns = columns
        self.cells, self.lines = cells[rows], (rows + 1).to_list()
        self.sample = self.cells.head(_SAMPLE_ROWS)

    def _require_modest_size(self) -> None:
        """A sheet is read whole, as a full rectangle, however few of its cells are filled."""
        with zipfile.ZipFile(self.path) as archive:
            self.size = sum(member.file_size for member in archive.infolist())
            sheets = [name for name in archive.namelist() if name.startswith("xl/worksheets/")]
            tops = b"".join(archive.open(name).read(4096) for name in sheets).decode("latin-1")
        if self.size > MAX_WORKBOOK_BYTES:
            raise InputError(
                f"{self.name} unzips to {self.size / 1e6:,.0f} MB, and the limit for a workbook "
                f"is {MAX_WORKBOOK_BYTES / 1e6:,.0f} MB. Save the sheet as CSV or Parquet."
            )
        for letters, rows in re.findall(r'dimension ref="\w+:([A-Z]+)(\d+)"', tops):
            columns = sum((ord(c) - 64) * 26**i for i, c in enumerate(reversed(letters)))
            if columns * int(rows) > MAX_SHEET_CELLS:
                raise InputError(
                    f"A sheet of {self.name} extends to cell {letters}{rows}, and the limit is "
                    f"{MAX_SHEET_CELLS:,} cells. Delete stray cells, or save the table as CSV."
                )

    def _choose(self, names: list[str], wanted: str | None) -> str:
        if wanted is None:
            if len(names) == 1:
                return names[0]
            raise InputError(f"{self.name} has sheets {listing(names)}. Choose one with --sheet.")
        known = {str(i): name for i, name in enumerate(names, 1)} | {fold(n): n for n in names}
        if fold(wanted) not in known:
            raise InputError(f"{self.name} has no sheet {wanted!r}. {choices(wanted, names)}")
        return known[fold(wanted)]

    def pieces(self, numbers: list[str], texts: list[str]) -> Iterator[Piece]:
        yield 1, partial(Chunk, self, self.cells, self.lines)
