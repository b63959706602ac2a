"""One or more files, opened as a single table."""

import glob
import os
import shutil
import signal
import sys
import tempfile
import weakref
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO
from zipfile import BadZipFile

import polars as pl

from unsmear.errors import InputError
from unsmear.files.binary import ArrayFile, ParquetFile, Workbook
from unsmear.files.cells import File, Layout, fold, listing
from unsmear.files.text import TextFile

_FORMATS: dict[bytes, type[File]] = {
    b"PAR1": ParquetFile,
    b"\x93NUM": ArrayFile,
    b"PK\x03\x04": Workbook,
}
_UNREADABLE = (OSError, EOFError, ValueError, zlib.error, BadZipFile)


class Table:
    """Local files with the same columns. Only the top of each is read until rows are asked for.

    Parameters
    ----------
    paths : sequence of str or Path
        Files, or glob patterns where no file has that very name. ``"-"`` is standard input.
    layout : Layout, optional
        Settles what the files leave ambiguous.

    Attributes
    ----------
    paths : list of Path
        The files found, for `Output` to protect.
    columns : list of str
        The columns of all the files.
    """

    def __init__(self, paths: Sequence[str | Path], layout: Layout | None = None) -> None:
        layout = layout or Layout()
        # Take Ctrl-C back from polars, whose own handler prints a Rust panic while streaming.
        with suppress(ValueError, TypeError):  # not the main thread, or not Python's handler
            signal.signal(signal.SIGINT, signal.getsignal(signal.SIGINT))
        names = [name for path in paths for name in _expand(str(path))]
        if not names:
            raise InputError("Name a file to read, or - for standard input.")
        self.paths = [Path("/dev/stdin" if name == "-" else name) for name in names]
        self.files = [self._open(name, layout) for name in names]
        first, seen = self.files[0], set()
        self.columns = list(first.sample.columns)
        for file in self.files:
            if file.path in seen:
                raise InputError(f"{file.name} is named twice, so its rows would count twice.")
            seen.add(file.path)
            if not (file.named and first.named) and file.sample.columns != first.sample.columns:
                raise InputError(
                    f"The columns of {file.name} cannot be matched with those of {first.name}. "
                    "Give every file a header."
                )
            known = set(map(fold, self.columns))
            self.columns += [column for column in file.sample.columns if fold(column) not in known]
        if not any(file.sample.height for file in self.files):
            raise InputError(f"{first.name} has no rows of data. Save or export it again.")
        if layout.sheet is not None and not any(isinstance(f, Workbook) for f in self.files):
            raise InputError(f"--sheet is for workbooks, and {first.name} is not one.")

    def find(self, name: str) -> str:
        """The column meant by `name`, whatever its case and padding. Every file must have it."""
        found = [file.find(name) for file in self.files]
        return found[0]

    def only_numeric_column(self, besides: Sequence[str] = ()) -> str:
        first = self.files[0]
        numeric = {fold(column) for file in self.files for column in file.numeric_columns()}
        found = [c for c in self.columns if fold(c) in numeric and c not in besides]
        if len(found) == 1:
            return found[0]
        if len(self.columns) == 1 and not besides:
            return self.columns[0]  # Reading it will say what is wrong with it.
        raise InputError(
            f"{first.name} has {len(found) or 'no'} numeric columns to choose from, among "
            f"{listing(self.columns)}. Name the one with the measurements with --column."
        )

    def _open(self, name: str, layout: Layout) -> File:
        path, label = Path(name), "standard input" if name == "-" else name
        with reading(label):
            if name == "-":
                path = self._spool(sys.stdin.buffer)
            elif not path.is_file():
                with path.open("rb") as pipe:
                    path = self._spool(pipe)
            with path.open("rb") as stream:
                kind = _FORMATS.get(stream.read(4), TextFile)
            # Absolute, so that no library takes it for a URL.
            return kind(path.resolve(), label, layout)

    def _spool(self, stream: IO[bytes]) -> Path:
        """A pipe can be read only once, so keep a copy for as long as this table lives."""
        handle, name = tempfile.mkstemp(prefix="unsmear-")
        weakref.finalize(self, os.unlink, name)
        with open(handle, "wb") as copy:
            shutil.copyfileobj(stream, copy)
        return Path(name)


def _expand(pattern: str) -> list[str]:
    if os.path.isdir(pattern):
        example = os.path.join(pattern, "*.csv")
        raise InputError(f"{pattern} is a folder. Name the files in it, as in '{example}'.")
    if pattern == "-" or os.path.exists(pattern):
        return [pattern]
    matches = glob.glob(os.path.expanduser(pattern), recursive=True)
    if found := sorted(name for name in matches if not os.path.isdir(name)):
        return found
    hint = "Only local files are read: download it first" if "://" in pattern else "Check the path"
    raise InputError(f"There is no file {pattern}. {hint}.")


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Name the file in whatever the reading libraries raise."""
    try:
        yield
    except InputError:
        raise
    except (*_UNREADABLE, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(
            f"Cannot read {name}: {cause.rstrip('.')}. If it is damaged or cut short, copy or "
            "export it again."
        ) from None
