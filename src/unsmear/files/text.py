"""Delimited text. CleverCSV finds the separator, and polars parses blocks that are regular.

Any other block goes to Python's `csv`, which is slower but knows the line of every row.
"""

import csv
import gzip
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

import numpy as np
import polars as pl

from unsmear.errors import InputError
from unsmear.files.cells import Chunk, File, Layout, Piece, frame
from unsmear.files.header import Record, find_header, reach

_FIRST_BLOCK = 1 << 18
_BLOCK = 1 << 22
_GZIP_RATIO = 10
_SAMPLE_ROWS = 1000
_SNIFFED_LINES = 40
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}
_UNDECODED = re.compile("[\0\udc80-\udcff]")
_SPLIT_NUMBER = re.compile(r"[-+\u2212]?\d[\d.]*(?:[, ]\d+)*(?:\.\d+)?(?:[eE][-+]?\d+)?")
_CELL = re.compile(rb"[^\s,;]+")
_COMMENTS = re.compile(rb"(?:#[# ][^\r\n]*\r?\n|#?\r?\n)*")


class TextFile(File):
    unit = "line"

    def open(self, layout: Layout) -> None:
        top = next(self._blocks(), (0, b""))[1]
        if top.startswith((b"\xff\xfe", b"\xfe\xff")) or b"\0" in top[:100]:
            raise InputError(
                f"{self.name}, line 1: this is not UTF-8 text (UTF-16, or a binary format?). "
                'Save it as "CSV UTF-8", xlsx or Parquet.'
            )
        given = _SEPARATORS.get(layout.separator or "", layout.separator)
        if given is not None and (len(given.encode()) != 1 or given in '"\r\n'):
            raise InputError(f"--separator takes one character, tab or space, not {given!r}.")
        top = _uncomment(top)
        self.separator = given or _sniff(top.decode(errors="replace").splitlines())
        records = list(islice(self._records(top, 1), _SAMPLE_ROWS))
        if not given and self.separator in ", " and self._one_column(records):
            self.separator = "\t"
            records = list(islice(self._records(top, 1), _SAMPLE_ROWS))
        self.columns, start = find_header(self, records, layout.header)
        self.first_line = records[start][0] if start < len(records) else records[-1][0] + 1
        self.sample = self._checked(records[start:]).cells

    def _one_column(self, records: list[Record]) -> bool:
        """Whether the separator only splits the name, or numbers such as 1,5 under one name."""
        rows = [cells for _, cells in records if reach(cells)]
        numeric = [bool(_SPLIT_NUMBER.fullmatch(self.separator.join(cells))) for cells in rows]
        if not any(numeric) or numeric[0]:
            return False
        first = numeric.index(True)
        split = [ok for ok, cells in zip(numeric[first:], rows[first:], strict=True) if cells[1:]]
        return not split or (len(rows[first - 1]) == 1 and 2 * sum(split) > len(split))

    def pieces(self, numbers: list[str], texts: list[str]) -> Iterator[Piece]:
        line = 1
        for share, block in self._blocks():
            count = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            yield share, partial(self._parse, block, range(line, line + count), numbers, texts)
            line += count

    def _blocks(self) -> Iterator[tuple[float, bytes]]:
        """Whole lines, never cut inside quotes."""
        with self.path.open("rb") as raw:
            stream = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            done, size, end = 0, _FIRST_BLOCK, self.path.stat().st_size
            self.size = end if stream is raw else _GZIP_RATIO * end
            while block := stream.read(size):
                parts = [block.removeprefix(b"\xef\xbb\xbf"), stream.readline()]
                quotes = sum(part.count(b'"') for part in parts if b'"' in part)
                # Bounded, because a lone quote, as in 5" nail, never closes.
                while quotes % 2 and len(parts) < _SAMPLE_ROWS:
                    parts.append(stream.readline())
                    quotes += parts[-1].count(b'"')
                yield (raw.tell() - done) / end, b"".join(parts)
                done, size = raw.tell(), _BLOCK

    def _parse(self, block: bytes, lines: range, numbers: list[str], texts: list[str]) -> Chunk:
        if lines.start > self.first_line and self._regular(block, len(lines)):
            schema: dict[str, type[pl.DataType]] = dict.fromkeys(self.columns, pl.String)
            schema |= dict.fromkeys({*numbers} - {*texts} - self.decimal_comma, pl.Float64)
            scan = partial(pl.scan_csv, block, has_header=False, separator=self.separator)
            wanted = pl.selectors.by_name({*numbers, *texts})
            for types in (schema, dict.fromkeys(schema, pl.String)):
                with suppress(pl.exceptions.PolarsError):
                    cells = scan(schema=types).select(wanted).collect()
                    if cells.height == len(lines) and not self._has_gaps(block, cells):
                        return Chunk(self, cells, lines)
        records = self._records(_uncomment(block) if lines.start == 1 else block, lines.start)
        return self._checked([record for record in records if record[0] >= self.first_line])

    def _regular(self, block: bytes, count: int) -> bool:
        """Whether each line has one cell per column, which polars does not check."""
        if not block.isascii() and _UNDECODED.search(block.decode(errors="surrogateescape")):
            return False
        separator = self.separator.encode()
        if len(self.columns) == 1 and b'"' not in block:
            return separator not in block
        skeleton = block.translate(None, bytes(set(range(256)) - {*separator, *b'"\n'}))
        if b'"' in skeleton:
            if self.separator != " " and b' "' in block:  # polars sees no quote after a space
                return False
            skeleton = re.sub(rb'"[^"\n]*"', b"", skeleton.replace(b'""', b""))
        return skeleton == (separator * (len(self.columns) - 1) + b"\n") * count

    def _has_gaps(self, block: bytes, cells: pl.DataFrame) -> bool:
        """Whether polars took an empty row, or a run of spaces, for missing cells."""
        block, first = b"\n" + block, cells.to_series()
        runs = (b"  ", b"\n ", b" \n", b" \r", b"\t")
        if self.separator == " " and any(run in block for run in runs):
            return True
        filler = re.escape(self.separator + '"') if len(self.columns) > 1 else ""
        suspect = first.dtype == pl.String or first.has_nulls()
        return suspect and bool(re.search(rf"\n[ \t\r{filler}]*\n".encode(), block))

    def _records(self, block: bytes, first: int) -> Iterator[Record]:
        text = block.decode(errors="surrogateescape")
        lines = ("\n" if line.isspace() else line for line in io.StringIO(text, newline=None))
        if self.separator == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        line, undecoded = first, _UNDECODED.search(text)
        try:
            for cells in reader:
                if undecoded:
                    self._require_utf8(line, cells)
                yield line, cells
                line = first + reader.line_num
        except csv.Error as error:
            raise InputError(
                f"{self.name}, line {line}: cannot split this line into cells ({error}). "
                "Look for an unmatched quote, or give --separator."
            ) from None

    def _require_utf8(self, line: int, cells: list[str]) -> None:
        for position, cell in enumerate(cells, 1):
            if _UNDECODED.search(cell):
                raise InputError(
                    f"{self.name}, line {line}, column {position}: "
                    f"{_UNDECODED.sub('?', cell)[:60]!r} is not UTF-8 text. "
                    'Save the file in that encoding ("CSV UTF-8" in a spreadsheet).'
                )

    def _checked(self, records: list[Record]) -> Chunk:
        """The rows that are not empty. A cell too many or too few may have shifted the others."""
        width = len(self.columns)
        # In a single column, "" is how a missing cell is written.
        records = [r for r in records if "".join(r[1]).strip() or (width == 1 and r[1] == [""])]
        for line, cells in records:
            if len(cells) != width and (len(cells) < width or reach(cells) > width):
                raise InputError(
                    f"{self.name}, line {line}: {self.separator.join(cells)[:60]!r} has "
                    f"{len(cells)} cell(s), but the table has {width} column(s). Give each column "
                    "a name and each row a cell for it (NA if missing), and quote cells that "
                    f"hold the separator. If that is not {self.separator!r}, give --separator."
                )
        return Chunk(self, frame([r[1] for r in records], self.columns), [r[0] for r in records])


def _uncomment(top: bytes) -> bytes:
    """Blank the opening "# ..." lines, but keep a last one that heads numbers, as NumPy's does."""
    end = _COMMENTS.match(top).end()  # type: ignore[union-attr]
    lines = top[:end].splitlines()
    names, row = lines[-1].lstrip(b"# ") if lines else b"", top[end:].partition(b"\n")[0]
    fits = len(_CELL.findall(names)) == len(_CELL.findall(row))
    if fits and names[:1].isalpha() and re.match(rb" *[-+.]?\d", row):
        return b"\n" * (len(lines) - 1) + names + b"\n" + top[end:]
    return b"\n" * len(lines) + top[end:]


def _sniff(lines: list[str]) -> str:
    lines = [line.strip(" ")[:2000] for line in lines[:_SAMPLE_ROWS] if line.strip()]
    lines = lines[:_SNIFFED_LINES]
    common = [mark for mark in "\t;|, " if 2 * sum(mark in line for line in lines) >= len(lines)]
    # Commas and spaces also occur inside numbers and names, so they yield to another separator
    # that is on every line where they are.
    firm = [mark for mark in common if mark not in ", "]
    alone = "".join(line for line in lines if not any(mark in line for mark in firm))
    candidates = [mark for mark in common if mark in firm or mark in alone] or [","]
    if len(candidates) == 1 or not lines:
        return candidates[0]
    from clevercsv import Detector  # slow to import

    dialect = Detector().detect("\n".join(lines), delimiters=candidates)
    return str(dialect.delimiter) if dialect and dialect.delimiter else candidates[0]
