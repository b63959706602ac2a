"""Sharing one ordered stream of work among threads."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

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
