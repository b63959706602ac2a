"""What every benchmark shares: timing, memory, repetition, tables and figures."""

import multiprocessing
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

FIGURES = Path(__file__).parent.parent / "docs" / "figures"


def seconds(*jobs, repeats=5):
    """The best time of each job. They take turns, so that a busy machine slows them alike."""
    best = np.full(len(jobs), np.inf)
    for _ in range(repeats):
        for index, job in enumerate(jobs):
            start = time.perf_counter()
            job()
            best[index] = min(best[index], time.perf_counter() - start)
    return best


@contextmanager
def on_cores(count):
    """Confine this process, and what it starts, to `count` cores (Linux)."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        with threadpool_limits(count):
            yield
    finally:
        os.sched_setaffinity(0, allowed)


def peak_megabytes(*command):
    """Peak resident memory of a command, started by a small parent so that none is inherited."""
    parent = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return int(subprocess.check_output([sys.executable, "-c", parent, *map(str, command)])) / 1024


def each(function, cases):
    """`function` over `cases`, one single-threaded process per core. WORKERS overrides that."""
    workers = int(os.environ.get("WORKERS", os.cpu_count()))
    context = multiprocessing.get_context("fork")
    with threadpool_limits(1), ProcessPoolExecutor(workers, mp_context=context) as pool:
        return list(pool.map(function, cases))


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(list(values)))))


def print_table(title, header, rows):
    """A Markdown table, ready for the manual."""
    print(f"\n{title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)


def save_figure(figure, name):
    FIGURES.mkdir(exist_ok=True)
    figure.savefig(FIGURES / f"{name}.png", dpi=110, bbox_inches="tight")
