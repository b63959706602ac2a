"""Time and memory, each as a ratio to a yardstick measured in the same run. Worst gap first.

    python -m benchmarks.speed targets     # the stated targets
    python -m benchmarks.speed survey      # every method, error model, input and size
    python -m benchmarks.speed billion     # peak memory while streaming 1e9 rows

"The count" is one core taking min, max and np.bincount of the array, in chunks of 32,768.
"""

import pickle
import subprocess
import sys
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats

import unsmear as us
from benchmarks.harness import on_cores, peak_megabytes, print_table, save_figure, seconds

RNG = np.random.default_rng(0)
NOISE = us.Normal(sd=1)
UNSMEAR = Path(sys.executable).parent / "unsmear"
METHODS = ["Likelihood", "Wavelet", "ThresholdedWavelet", "Spectral", "Kernel", "Ridge"]


def sample(n):
    return RNG.gamma(4, size=n) + RNG.normal(size=n)


def count(y, chunk=32_768, bins=4096):
    parts = [y[start : start + chunk] for start in range(0, len(y), chunk)]
    ends = np.array([(part.min(), part.max()) for part in parts], dtype=float)
    low, scale = ends.min(), (bins - 1) / np.ptp(ends)
    return sum(np.bincount(((p - low) * scale).astype(np.intp), minlength=bins) for p in parts)


def fit_and_band(y, noise=NOISE, **options):
    return us.deconvolve(y, noise, **options).band()


def run(*command):
    return partial(subprocess.run, list(map(str, command)), check=True, capture_output=True)


def ratio(job, yardstick, repeats=3):
    mine, theirs = seconds(job, yardstick, repeats=repeats)
    return mine, mine / theirs


def in_memory():
    from KDEpy import FFTKDE

    y = sample(1000)
    kde = lambda: stats.gaussian_kde(y)(np.linspace(-3, 15, 512))  # noqa: E731
    for name, target in {"Likelihood": 12, "Wavelet": 4, "Kernel": 4, "Spectral": 4}.items():
        job = partial(us.deconvolve, y, NOISE, method=getattr(us, name)())
        yield f"`{name}()`, 1e3 rows", "`gaussian_kde`", *ratio(job, kde, 15), target

    y = sample(10**7)
    job = partial(us.deconvolve, y, NOISE, method=us.Wavelet())
    yield "`Wavelet()`, 1e7 rows", "`np.histogram`", *ratio(job, lambda: np.histogram(y, 4096)), 1
    with on_cores(1):
        for name in ("Wavelet", "Kernel"):
            job = partial(us.deconvolve, y, NOISE, method=getattr(us, name)())
            yield (
                f"`{name}()`, 1e7 rows, one core",
                "the count",
                *ratio(job, partial(count, y), 7),
                2,
            )

    y = sample(10**8)
    plain = partial(fit_and_band, y)
    with on_cores(1):
        yield "Fit and band, 1e8 rows, one core", "the count", *ratio(plain, partial(count, y)), 1.7
    yield "Fit and band, 1e8 rows, two cores", "the count", *ratio(plain, partial(count, y)), 1.1
    work = "Fit and band, 1e8 rows"
    yield work, "KDEpy's `FFTKDE`", *ratio(plain, lambda: FFTKDE(bw=0.1).fit(y)(1024), 2), 0.5
    yield work, "1e7 rows", *ratio(plain, partial(fit_and_band, y[: 10**7])), 11
    extra = RNG.uniform(0.5, 1.2, len(y))
    yield "With weights", "the plain case", *ratio(partial(plain, weights=extra), plain), 3
    job = partial(fit_and_band, RNG.gamma(4, size=len(y)) + extra * RNG.normal(size=len(y)))
    yield (
        "With an sd per row",
        "the plain case",
        *ratio(partial(job, us.Normal(sd=extra)), plain),
        3,
    )
    job = partial(fit_and_band, y[:, None] + RNG.normal(size=(len(y), 2)), us.Replicates())
    yield "With two repeats", "the plain case", *ratio(job, plain), 3


def from_the_shell(folder):
    fit = partial(run, UNSMEAR, "fit", "--column", "y", "--sd", 1)
    for name, n in {"small.csv": 10**3, "large.csv": 10**7, "large.parquet": 10**8}.items():
        frame = pl.DataFrame({"y": sample(n)})
        (frame.write_csv if name.endswith("csv") else frame.write_parquet)(folder / name)
    scipy = run(sys.executable, "-c", "import scipy.stats")
    yield "`unsmear --help`", "`import scipy.stats`", *ratio(run(UNSMEAR, "--help"), scipy), 1
    small = fit(folder / "small.csv")
    yield "`unsmear fit`, 1e3 rows", "`import scipy.stats`", *ratio(small, scipy), 3
    for name, scan in {"1e8-row Parquet": pl.scan_parquet, "1e7-row CSV": pl.scan_csv}.items():
        path = folder / f"large.{name.split()[1].lower()}"
        total = partial(scan(path).select(pl.col("y").sum()).collect, engine="streaming")
        mine, start_up, theirs = seconds(fit(path), small, total, repeats=3)
        yield (
            f"`unsmear fit`, {name}, less start-up",
            "polars' sum",
            mine,
            (mine - start_up) / theirs,
            1.5,
        )


def on_a_cluster():
    import dask.array as da
    from distributed import Client, LocalCluster

    y, times = da.random.default_rng(0).normal(0, 2, 2 * 10**8, chunks=10**7), []
    for workers in (1, 2):
        options = {"n_workers": workers, "threads_per_worker": 1, "dashboard_address": None}
        with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster):
            times += [*seconds(partial(us.deconvolve, y, NOISE), repeats=3)]
    yield "Two Dask workers, 2e8 rows", "one worker", times[1], times[1] / times[0], 1 / 1.6


def targets(folder):
    rows = [*in_memory(), *from_the_shell(folder), *on_a_cluster()]
    rows.sort(key=lambda row: -row[3] / row[4])
    header = ["work", "over", "seconds", "ratio", "target", ""]
    print_table(
        "Targets", header, [[*row, "met" if row[3] <= row[4] else "missed"] for row in rows]
    )


def billion(folder):
    pl.DataFrame({"y": sample(10**7)}).write_parquet(folder / "part")
    rows = []
    for parts in (10, 100):
        for part in range(parts):  # the same rows many times over, to spare the disk
            (folder / f"{parts}-{part}.parquet").hardlink_to(folder / "part")
        command = UNSMEAR, "fit", folder / f"{parts}-*.parquet", "--sd", 1
        rows.append(
            [f"{parts * 1e7:.0e}", *seconds(run(*command), repeats=1), peak_megabytes(*command)]
        )
    print_table("Streaming Parquet files", ["rows", "seconds", "peak MB"], rows)


def jobs(n, folder):
    """Everything that a user might ask for, on n rows."""
    y = sample(n)
    yield "the count", partial(count, y)
    for name in METHODS:
        yield name, partial(us.deconvolve, y, NOISE, method=getattr(us, name)())
    inputs = {
        "normal": lambda: RNG.normal(0, 2, n),
        "Cauchy": lambda: y + RNG.standard_cauchy(n),
        "sorted": lambda: np.sort(y),
        "integer": lambda: np.round(3 * y).astype(int),
        "float32": lambda: y.astype(np.float32),
    }
    for name, make in inputs.items():
        yield f"{name} input", partial(us.deconvolve, make(), NOISE)
    models = {
        "Laplace": us.Laplace(sd=1),
        "Uniform": us.Uniform(sd=1),
        "scipy law": stats.logistic(0, 0.5),
        "CharacteristicFunction": us.CharacteristicFunction(lambda t: np.exp(-(t**2) / 2)),
        "ErrorSample": us.ErrorSample(RNG.normal(size=1000)),
        "NoNoise": us.NoNoise(),
    }
    for name, noise in models.items():
        yield name, partial(us.deconvolve, y, noise)
    yield "weights", partial(us.deconvolve, y, NOISE, weights=RNG.uniform(1, 3, n))
    yield "sd per row", partial(us.deconvolve, y, us.Normal(sd=RNG.uniform(0.5, 1, n)))
    yield (
        "Replicates",
        partial(us.deconvolve, y[:, None] + RNG.normal(size=(n, 2)), us.Replicates()),
    )
    # A fit keeps its draws, so each timing gets a fresh copy.
    stored = pickle.dumps(us.deconvolve(y, NOISE))
    yield "default band", lambda: pickle.loads(stored).band()
    yield "summary", lambda: pickle.loads(stored).summary()
    if n <= 10**7:
        yield "posterior means", lambda: pickle.loads(stored).posterior(y).mean
    wavelet = us.deconvolve(y, NOISE, method=us.Wavelet())
    for kind in (us.Bootstrap, us.FiniteSample):
        yield f"{kind.__name__} band", partial(wavelet.band, kind=kind())
    fixed = us.deconvolve(y, NOISE, method=us.Wavelet(resolution=-1, origin=0, unit=1))
    yield "Rademacher band", partial(fixed.band, on=(0, 10), kind=us.Rademacher())
    pl.DataFrame({"y": y}).write_parquet(folder / "y.parquet")
    yield "shell", run(UNSMEAR, "fit", folder / "y.parquet", "--sd", 1)
    if n <= 10**6:
        out = "--above", 8, "--out", folder / "out", "--force"
        yield "shell, with --out", run(UNSMEAR, "fit", folder / "y.parquet", "--sd", 1, *out)


def megabytes(job):
    if isinstance(job, partial) and job.func is subprocess.run:
        return peak_megabytes(*job.args[0])
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def survey(folder):
    import matplotlib.pyplot as plt

    sizes, times, memory = [10**2, 10**4, 10**6, 10**8], {}, {}
    for n in sizes:
        for name, job in jobs(n, folder):
            times.setdefault(name, {})[n] = seconds(job, repeats=2)[0]
            memory[name] = max(memory.get(name, 0), megabytes(job))
    rows = [
        [name, *(found.get(n, "-") for n in sizes), round(memory[name])]
        for name, found in sorted(times.items(), key=lambda item: -max(item[1].values()))
    ]
    print_table("Seconds by number of rows", ["", "1e2", "1e4", "1e6", "1e8", "peak MB"], rows)
    figure, ax = plt.subplots(figsize=(6.5, 4))
    for name in [*METHODS, "the count"]:
        ax.loglog(
            sizes, list(times[name].values()), "k--" if name == "the count" else "o-", label=name
        )
    ax.set(xlabel="rows", ylabel="seconds for a fit, tuning included", ylim=(1e-3, None))
    ax.legend(frameon=False)
    save_figure(figure, "speed")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or ["targets"]:
            {"targets": targets, "survey": survey, "billion": billion}[part](Path(scratch))
