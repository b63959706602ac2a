"""How often a method's 95% band and intervals hold the truth, on fresh draws from the arena.

    python -m benchmarks.coverage "Likelihood()" --densities others --draws 20

The band is asked for over the central 95% of X's mass. Shares are taken at the true 10th, 50th
and 90th percentiles, and percentiles at those levels.
"""

from functools import partial

import numpy as np
from scipy.optimize import brentq

import unsmear as us
from benchmarks.densities import ROUGH, groups, noise_of, parse
from benchmarks.harness import each, print_table

LEVELS = np.array([0.1, 0.5, 0.9])
COLUMNS = ["band", "half-width / sup f", "density", "shares", "percentiles", "mean", "std"]


def holds(interval, truth):
    return np.mean((interval.low <= truth) & (truth <= interval.high))


def measure(method, draws, cell):
    def quantile(q):
        return brentq(lambda x: sum(w * d.cdf(x) for w, d in cell.mixture) - q, *cell.grid[[0, -1]])

    at, on = np.array([quantile(q) for q in LEVELS]), (quantile(0.025), quantile(0.975))
    mean, std = sum(w * d.mean() for w, d in cell.mixture), cell.signal_sd
    peak, found = cell.pdf(cell.grid).max(), []
    for draw in map(cell.draw, draws):
        fit = us.deconvolve(draw.y, noise_of(cell, draw), method=method)
        band, interval = fit.band(on=on), fit.confidence_interval
        found.append(
            [
                holds(band, cell.pdf(band.x)) == 1,
                np.trapezoid(band.high - band.low, band.x) / np.ptp(on) / 2 / peak,
                holds(interval("pdf", at), cell.pdf(at)),
                holds(interval("cdf", at), LEVELS),
                holds(interval("ppf", LEVELS), at),
                holds(interval("mean"), mean),
                holds(interval("std"), std),
            ]
        )
    return np.mean(found, axis=0)


def main():
    options, method, cells, draws = parse(__doc__, first_draw=1000)
    found = dict(
        zip((c.name for c in cells), each(partial(measure, method, draws), cells), strict=True)
    )
    rows = [
        [group + " (edge or cusp)" * (group in ROUGH), *np.mean([found[n] for n in names], axis=0)]
        for group, names in groups(cells).items()
    ]
    print_table(f"{options.method}: coverage, {len(draws)} draws a cell", ["", *COLUMNS], rows)


if __name__ == "__main__":
    main()
