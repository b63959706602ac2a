"""Simulated twins of the real data sets: the same size and traps, with a known truth.

Each gives the arguments for `deconvolve`, and values of X from which the truth is taken.
"""

from functools import partial

import numpy as np

import unsmear as us
from benchmarks.harness import each, print_table

POPULATION = 1_000_000


def pressures(rng, n=1615):
    """Two rounded exams, with an error that grows with the level and a shift between them."""
    level = rng.normal(4.365, 0.198, (n, 1))
    y = np.round(50 + np.exp(level + rng.normal([0.01, -0.01], 0.112, (n, 2))))
    return 50 + np.exp(level[:, 0] + 0.112**2 / 2), {"y": y, "noise": us.Replicates()}


def recalls(rng, n=1901):
    """Weighted, skewed, most people measured once, and a second day that runs lower."""
    root, sd = rng.normal(12.4, 1.3, (n, 1)), 1.5
    y = (root + rng.normal([0, -0.45], sd, (n, 2))) ** 3
    y[rng.random(n) > 0.23, 1] = np.nan
    usual = root[:, 0] ** 3 + 3 * root[:, 0] * sd**2
    return usual, {"y": y, "noise": us.Replicates(), "weights": rng.lognormal(0, 1.2, n)}


def _with_sds(rng, x, sd):
    return x, {"y": x + sd * rng.normal(size=len(x)), "noise": us.Normal(sd=sd)}


def employers(rng, n=97):
    """Few rows, whose value is a multiple of a power of their standard error."""
    sd = rng.lognormal(np.log(0.015), 0.37, n)
    return _with_sds(rng, 12.5 * sd**1.56 * rng.gamma(4, 0.25, n), sd)


def batters(rng, n=5222):
    """Two kinds of player; the weaker kind is measured less precisely."""
    weak = rng.random(n) < 0.2
    at_bats = np.where(weak, rng.integers(10, 45, n), rng.integers(15, 400, n))
    x = np.where(weak, rng.normal(0.41, 0.05, n), rng.normal(0.51 + at_bats / 7000, 0.02))
    return _with_sds(rng, x, 0.5 / np.sqrt(at_bats))


def genes(rng, n=6033):
    """Most effects are near zero, under unit noise."""
    x = rng.normal(0, np.where(rng.random(n) < 0.88, 0.1, 1.55))
    return x, {"y": x + rng.normal(size=n), "noise": us.Normal(sd=1)}


def probes(rng, n=25_519):
    """A positive signal of huge range, on a skewed background known through a small sample."""
    x = rng.lognormal(2.5, 2, n)
    background = 44 + rng.lognormal(2.1, 0.5, n + 759)
    noise = us.ErrorSample(background[n:])
    return x, {"y": np.round(x + background[:n], 1), "noise": noise, "support": (0, None)}


def zones(rng, n=595):
    """Noise that outweighs the signal, and a mean that rises with the standard error."""
    sd = rng.lognormal(-1, 0.75, n)
    return _with_sds(rng, rng.normal(0.17 + 0.2 * (np.log(sd) + 1), 0.15), sd)


TWINS = [pressures, recalls, employers, batters, genes, probes, zones]


def coverage(seeds, twin):
    """How often the 95% intervals hold the share above P95, the P80, the mean and the std."""
    x = twin(np.random.default_rng(0), POPULATION)[0]
    p80, p95 = np.quantile(x, [0.8, 0.95])
    truths = {("sf", p95): 0.05, ("ppf", 0.8): p80, ("mean",): x.mean(), ("std",): x.std()}
    held = []
    for seed in seeds:
        fit = us.deconvolve(**twin(np.random.default_rng([1, seed]))[1])
        intervals = {question: fit.confidence_interval(*question) for question in truths}
        held.append([i.low <= truths[question] <= i.high for question, i in intervals.items()])
    return np.mean(held, axis=0)


def main():
    found = each(partial(coverage, range(100)), TWINS)
    rows = [[twin.__name__, *row] for twin, row in zip(TWINS, found, strict=True)]
    print_table(
        "Coverage of 95% intervals, 100 samples",
        ["twin", "share above P95", "P80", "mean", "std"],
        rows,
    )


if __name__ == "__main__":
    main()
