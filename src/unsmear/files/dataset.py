"""A table's columns in their roles, streamed or held in memory."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from functools import partial, reduce
from operator import add

import polars as pl

from unsmear.errors import InputError
from unsmear.files.cells import Chunk, File, listing
from unsmear.files.repeats import pivot
from unsmear.files.roles import Batch, Roles, in_order, interpret, join, resolve, terms
from unsmear.files.stream import Spool, deal
from unsmear.files.table import Table, reading
from unsmear.sketch.rows import Rows, Source, Total, cores

MAX_GROUPS = 50

_IN_MEMORY_BYTES = 1 << 25
_CONNECT_SECONDS = 5

Progress = Callable[[float], None]


class Dataset(Source):
    """The chosen columns of a table, read in bounded memory (with `id`, all at once).

    Parameters
    ----------
    table : Table
    roles : Roles, optional
    progress : callable, optional
        Called with the share of the data read, from 0 to 1 in each pass, from any thread.
    dask : bool
        Summarise each file as a task on the active Dask scheduler (see `connect`).

    Attributes
    ----------
    roles : Roles
        With the names as the first file spells them, and `values` filled in.
    notes : list of str
        What the user should know about how the files were read. `groups` may add to it.
    """

    def __init__(
        self,
        table: Table,
        roles: Roles | None = None,
        *,
        progress: Progress | None = None,
        dask: bool = False,
    ) -> None:
        self.table, self.progress, self.dask = table, progress, dask
        self.roles = resolve(table, roles or Roles())
        self.notes = list(dict.fromkeys(note for file in table.files for note in file.notes))
        self._group: str | None = None
        self._spool: Spool | None = None
        self._loaded: Batch | None = None
        if dask and self.roles.id is not None:
            raise InputError(
                "With --id a subject's rows may be in any file, so they are all read on this "
                "machine. Leave out --scheduler, or save the repeats in columns (--replicates)."
            )
        size = sum(file.size for file in table.files)
        self._small = self.roles.id is not None or (size < _IN_MEMORY_BYTES and not dask)

    def source(self) -> Source:
        """What to fit: `Rows` in memory if they are few, or else this data set, which streams."""
        return self.load().rows if self._small else self

    def load(self) -> Batch:
        """Every row at once, without `cells`."""
        if self._loaded is None:
            self._loaded = self._whole()
        return self._loaded.within(self._group)

    def batches(self) -> Iterator[Batch]:
        """Every row in order, beside its own cells as they were typed.

        With `id`, the cells are those of the columns that are constant within subjects.
        """
        if self.roles.id is None:
            yield from (job().within(self._group) for job in self._jobs(self.table.columns))
        else:
            yield self._whole(self.table.columns).within(self._group)

    def groups(self) -> dict[str, "Dataset"]:
        """A data set for each label of `by`, in order. Without `by`, this one, labelled ""."""
        by = self.roles.by
        if by is None:
            return {"": self}
        counts: Counter[str] = Counter()
        # Setting each group's rows aside saves reading the files again for every group.
        spools = None if self._small or self.dask else defaultdict[str, Spool](Spool)
        for batch in [self.load()] if self._small else (job() for job in self._jobs()):
            members = batch.group.to_frame("label").with_row_index().group_by("label").all()
            counts.update(dict(zip(members["label"], members["index"].list.len(), strict=True)))
            if len(counts.keys() - {""}) > MAX_GROUPS:
                raise InputError(
                    f"Column {by!r} has more than {MAX_GROUPS} different labels, which is the "
                    f"limit for --by: {listing(sorted(counts), 5)}. Merge some of them."
                )
            if spools is not None:
                for label, index in zip(members["label"], members["index"], strict=True):
                    spools[label].append(batch.take(index.to_numpy()).rows)
        if unlabelled := counts.pop("", 0):
            self.notes.append(f"Left out {unlabelled:,} row(s) with no label in {by!r}.")
        if not counts:
            raise InputError(f"Column {by!r} has no labels. Choose another for --by.")
        groups = {label: copy(self) for label in in_order(pl.Series(list(counts)))}
        for label, group in groups.items():
            group._group, group._spool = label, spools[label] if spools else None
        return groups

    def total(self, summarise: Callable[[Iterable[Rows]], Total]) -> Total:
        if self._small:
            return self.load().rows.total(summarise)
        if self._spool:
            return self._spool.total(summarise)
        consume = partial(_summarise, summarise, self._group)
        if not self.dask:
            return reduce(add, deal(self._jobs(), consume, cores()))
        from unsmear.sketch.cluster import require_dask, tree_total

        tasks = (partial(_summarise_file, consume, self.roles, file) for file in self.table.files)
        total: Total = tree_total([require_dask().delayed(task)() for task in tasks])
        return total

    def _jobs(self, own: Sequence[str] = ()) -> Iterator[Callable[[], Batch]]:
        return _jobs(self.table.files, self.roles, own, self.progress)

    def _whole(self, own: Sequence[str] = ()) -> Batch:
        if self.roles.id is None:
            return join([job() for job in self._jobs()])
        chunks = [read() for read in _pieces(self.table.files, self.roles, own, self.progress)]
        return pivot(chunks, join([interpret(c, self.roles, own) for c in chunks]), self.roles)


def _pieces(
    files: list[File], roles: Roles, own: Sequence[str], progress: Progress | None
) -> Iterator[Callable[[], Chunk]]:
    def named(name: str, read: Callable[[], Chunk]) -> Chunk:
        with reading(name):
            return read()

    done, size = 0.0, sum(file.size for file in files)
    for file in files:
        numbers = [column for name in roles.numbers() for column in terms(file, name)]
        texts = file.sample.columns if own else [file.find(name) for name in roles.labels()]
        with reading(file.name):
            for share, read in file.pieces(numbers, texts):
                yield partial(named, file.name, read)
                done += share * file.size / size
                if progress:
                    progress(min(done, 1))


def _jobs(
    files: list[File], roles: Roles, own: Sequence[str] = (), progress: Progress | None = None
) -> Iterator[Callable[[], Batch]]:
    for read in _pieces(files, roles, own, progress):
        yield partial(lambda read: interpret(read(), roles, own), read)


def _summarise(
    summarise: Callable[[Iterable[Rows]], Total],
    group: str | None,
    jobs: Iterator[Callable[[], Batch]],
) -> Total:
    return summarise(rows for job in jobs if len(rows := job().within(group).rows))


def _summarise_file(
    consume: Callable[[Iterator[Callable[[], Batch]]], Total], roles: Roles, file: File
) -> Total:
    return consume(_jobs([file], roles))


@contextmanager
def connect(address: str) -> Iterator[None]:
    """Make the Dask scheduler at `address` the active one. Its workers must see the files."""
    from unsmear.sketch.cluster import require_dask

    require_dask("distributed")
    from distributed import Client

    try:
        client = Client(address, timeout=_CONNECT_SECONDS)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answered at {address!r} ({error}). Give the address that "
            "`dask scheduler` prints, or leave out --scheduler to use this machine."
        ) from None
    with client:
        yield
