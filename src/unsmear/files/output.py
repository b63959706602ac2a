"""Writing results: all of them or none, and never over something unasked."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

import polars as pl

from unsmear.errors import InputError

_FORMULA = r"^\s*[-+=@]"
_NUMBER = r"^\s*[-+](?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?\s*$"


class Output:
    """A folder of results, as a context manager.

    Entering checks the folder, so enter before the long work. Files written to `path(name)`
    move into the folder when the block ends; after an error or Ctrl-C it is left as it was.

    Parameters
    ----------
    folder : str or Path
    names : sequence of str
        The files that will be written.
    inputs : sequence of Path
        Files that are never replaced.
    force : bool
        Replace earlier results.
    """

    def __init__(
        self,
        folder: str | Path,
        names: Sequence[str],
        *,
        inputs: Sequence[Path] = (),
        force: bool = False,
    ) -> None:
        self.folder, self.names, self.inputs, self.force = Path(folder), names, inputs, force

    def path(self, name: str) -> Path:
        """Where to write the result called `name`."""
        self._check(name)
        return self._stage / "new" / name

    def __enter__(self) -> Self:
        with ExitStack() as undo:
            try:
                for name in self.names:
                    self._check(name)
                for folder in (*reversed(self.folder.parents), self.folder):
                    if not folder.is_dir():
                        folder.mkdir()
                        undo.callback(_remove_if_empty, folder)
                # Inside the folder, because only a move within one file system is atomic.
                self._stage = Path(tempfile.mkdtemp(prefix=".unsmear-", dir=self.folder))
                undo.callback(shutil.rmtree, self._stage, ignore_errors=True)
                (self._stage / "new").mkdir()
            except OSError as error:
                raise self._unwritable(error) from None
            self._undo = undo.pop_all()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with self._undo:
            try:
                if error is None:
                    self._commit()
            except OSError as failure:
                error = failure
            if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):
                raise self._unwritable(error) from None

    def _commit(self) -> None:
        with ExitStack() as undo:
            for new in sorted((self._stage / "new").iterdir()):
                self._check(new.name)
                target, old = self.folder / new.name, self._stage / f"old-{new.name}"
                # Each undo is set first, as Ctrl-C may come between any two lines.
                undo.callback(_move_back, old, target)
                if os.path.lexists(target):
                    os.replace(target, old)
                undo.callback(_move_back, target, new)
                os.replace(new, target)
            undo.pop_all()

    def _check(self, name: str) -> None:
        target = self.folder / name
        if target.exists() and any(p.exists() and target.samefile(p) for p in self.inputs):
            raise InputError(f"{target} is an input, so it is never replaced. Give another --out.")
        if target.is_dir():
            raise InputError(f"{target} is a folder, where a result would go. Give another --out.")
        if os.path.lexists(target) and not self.force:
            raise InputError(f"{target} exists. Add --force to replace it, or give another --out.")

    def _unwritable(self, error: OSError) -> InputError:
        cause = "a file has that name" if isinstance(error, FileExistsError) else error.strerror
        return InputError(f"Cannot write to {self.folder}: {cause or error}. Give another --out.")


def _move_back(moved: Path, origin: Path) -> None:
    if os.path.lexists(moved) and not os.path.lexists(origin):
        os.replace(moved, origin)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def write_csv(path: Path, table: pl.DataFrame | Iterable[pl.DataFrame]) -> None:
    """Write a table, or its consecutive parts, as UTF-8 CSV. NaN is an empty cell.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    with path.open("wb") as stream:
        for index, part in enumerate([table] if isinstance(table, pl.DataFrame) else table):
            if index == 0:
                names = pl.DataFrame([list(_inert(pl.Series(part.columns)))], orient="row")
                names.write_csv(stream, include_header=False)
            pl.DataFrame([*map(_inert, part)]).write_csv(stream, include_header=False)


def _inert(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_float():
        return cells.fill_nan(None)
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Duration):
        cells = pl.Series(cells.name, [c if c is None else str(c) for c in cells.to_list()])
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return cells
    text = cells.cast(pl.String).replace("", None)
    risky = (text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)).fill_null(False)
    return ("'" + text).zip_with(risky, text).rename(cells.name) if risky.any() else text
