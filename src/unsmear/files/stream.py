"""Streams of batches: sharing one among threads, and setting one aside."""

import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from operator import add
from typing import TypeVar

from unsmear.errors import InputError
from unsmear.sketch.rows import Rows, Source, Total, cores

Item = TypeVar("Item")
Result = TypeVar("Result")


def deal(
    items: Iterator[Item], consume: Callable[[Iterator[Item]], Result], workers: int
) -> list[Result]:
    """Deal `items` to `workers` threads in strict turns, so that sums round alike in every run.

    Each thread holds one item at a time. An error or Ctrl-C stops them all.
    """
    turns = [threading.Semaphore(worker == 0) for worker in range(workers)]
    stopped = threading.Event()

    def stop() -> None:
        stopped.set()
        for turn in turns:
            turn.release()

    def hand(worker: int) -> Iterator[Item]:
        while not stopped.is_set():
            turns[worker].acquire()
            if stopped.is_set() or (item := next(items, None)) is None:
                return
            turns[(worker + 1) % workers].release()
            yield item

    def work(worker: int) -> Result:
        try:
            return consume(hand(worker))
        except BaseException as error:
            errors.append(error)
            raise
        finally:
            stop()

    errors: list[BaseException] = []
    with ThreadPoolExecutor(workers) as pool:
        try:
            futures = [pool.submit(work, worker) for worker in range(workers)]
            # The first error is the cause; others may only follow from being stopped.
            if any([future.exception() for future in futures]):  # noqa: C419
                raise errors[0]
            return [future.result() for future in futures]
        finally:
            stop()


class Spool(Source):
    """Rows set aside in a nameless temporary file. Append them all before reading any."""

    def __init__(self) -> None:
        self._file, self._batches = tempfile.TemporaryFile(), 0  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, rows: Rows) -> None:
        try:
            pickle.dump(rows, self._file)
        except OSError as error:
            raise InputError(
                f"Cannot set rows aside in {tempfile.gettempdir()}: {error.strerror}. "
                "Point TMPDIR at a disk with more room."
            ) from None
        self._batches += 1

    def total(self, summarise: Callable[[Iterable[Rows]], Total]) -> Total:
        self._file.seek(0)
        batches = (pickle.load(self._file) for _ in range(self._batches))
        return reduce(add, deal(batches, summarise, cores()))
