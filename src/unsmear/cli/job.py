"""What every command does around its own work: opening the files and delivering the results."""

import json
import math
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from unsmear.arrays import Floats
from unsmear.cli import parsing
from unsmear.cli.options import Reading, Writing
from unsmear.cli.wording import printable, say
from unsmear.errors import InputError
from unsmear.files import Batch, Dataset, Layout, Output, Roles, Table, connect, write_csv
from unsmear.report.page import Page, version

_RESULTS = ("report.html", "figure.png", "curve.csv", "summary.json")
_LONG_READ_BYTES = 1 << 25


@dataclass(frozen=True)
class Results:
    """What a command found. The functions are called only if files are to be written."""

    text: str
    figures: dict[str, Any]
    page: Callable[[], Page]
    curve: Callable[[], pl.DataFrame]
    rows: Callable[[Batch], Mapping[str, Floats]] | None = None


@dataclass
class Job:
    """One run of a command."""

    files: Sequence[str]
    reading: Reading
    writing: Writing
    command: str
    notes: list[str] = field(default_factory=list)
    other_inputs: list[Path] = field(default_factory=list)

    @cached_property
    def table(self) -> Table:
        return Table(self.files, self.layout(self.reading.sheet))

    def layout(self, sheet: str | None) -> Layout:
        given = self.reading
        return Layout(
            sheet=sheet, separator=given.separator, decimal=given.decimal, header=given.header
        )

    def names(self, typed: Sequence[str], option: str) -> list[str]:
        return parsing.names(typed, option, self.table.columns)

    def run(
        self,
        roles: Roles,
        analyse: Callable[[Dataset], Results],
        *,
        scheduler: str | None = None,
        per_row: bool = True,
    ) -> None:
        """Check the folder before the long work, and print only once the files are in place."""
        folder, per_row = self.writing.out, per_row and not self.writing.no_rows
        names = [*_RESULTS, *["rows.csv"] * per_row]
        if folder is not None and not folder.strip():
            raise InputError("--out needs the name of a folder. For this one, give a full stop.")
        with ExitStack() as stack:
            progress = stack.enter_context(_progress(sum(f.size for f in self.table.files)))
            data = Dataset(self.table, roles, progress=progress, dask=scheduler is not None)
            if folder:
                inputs = [*self.table.paths, *self.other_inputs]
                output = Output(folder, names, inputs=inputs, force=self.writing.force)
                stack.enter_context(output)
            if scheduler is not None:
                stack.enter_context(connect(scheduler))
            results = analyse(data)
            notes = list(dict.fromkeys([*data.notes, *self.notes]))
            about = {"input_notes": notes, "command": self.command, "version": version()}
            figures = json.dumps(_plain(results.figures | about), indent=2, allow_nan=False)
            if folder:
                output.path("summary.json").write_text(figures + "\n")
                write_csv(output.path("curve.csv"), results.curve())
                if per_row and (rows := results.rows):
                    parts = (_beside(batch.cells, rows(batch)) for batch in data.batches())
                    write_csv(output.path("rows.csv"), parts)
                sources = [Path(file.name).name for file in self.table.files]
                page = results.page()
                page.save_figure(output.path("figure.png"))
                page.save(output.path("report.html"), sources, notes, self.command)
        for note in notes:
            say(note)
        print(figures if self.writing.json else printable(results.text), flush=True)
        if folder:
            say(f"Wrote {', '.join(names)} in {folder}")


def _beside(cells: pl.DataFrame, added: Mapping[str, Floats]) -> pl.DataFrame:
    """New columns after the row's own, renamed rather than put in place of one."""
    columns = {column.name: column for column in cells}
    for name, values in added.items():
        while name in columns:
            name += "_new"
        columns[name] = pl.Series(values)
    return pl.DataFrame(columns)


def _plain(value: Any) -> Any:
    """For strict JSON, in which a figure that is not finite is null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_plain, value)]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@contextmanager
def _progress(size: int) -> Iterator[Callable[[float], None] | None]:
    if size < _LONG_READ_BYTES or not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Reading", total=1)
        yield lambda share: bar.update(task, completed=share)
