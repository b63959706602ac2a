"""Regression on a noisy predictor: accuracy, coverage, speed and memory.

python -m benchmarks.regression [--only curves|kernel|slopes|speed] [--runs N]
"""

import argparse
import sys
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import expit

import unsmear as us
from benchmarks.harness import each, geometric_mean, peak_megabytes, print_table, seconds

FRAMINGHAM = Path(__file__).parents[2] / "shared" / "data" / "framingham.csv"
RATIO = 0.3  # of the error's variance to that of X, which is standard normal
SD = RATIO**0.5
GRID = np.linspace(-1.96, 1.96, 99)
BANDWIDTHS = np.geomspace(0.08, 0.6, 15)
# Each curve, and the outcome's sd about it; None for a 0/1 outcome.
CURVES = {
    "linear": (lambda x: 1 + x, 0.5),
    "sine": (lambda x: np.sin(np.pi * x / 2), 0.5),
    "logistic": (lambda x: expit(1.5 * x - 0.5), None),
    "fast sine": (lambda x: np.sin(np.pi * x), 0.25),
    "bump": (lambda x: np.exp(-2 * x**2), 0.25),
    "hinge": (lambda x: np.maximum(x, 0), 0.5),
    "U-shaped risk": (lambda x: expit(0.6 * x**2 - 1.5), None),
}
LAWS = {"normal": us.Normal(sd=SD), "Laplace": us.Laplace(sd=SD)}


def errors(law, rng, size):
    return rng.normal(0, SD, size) if law == "normal" else rng.laplace(0, SD / 2**0.5, size)


def sample(curve, law, seed, n=1000):
    rng, (truth, sd) = np.random.default_rng(seed), CURVES[curve]
    x = rng.normal(size=n)
    outcome = rng.random(n) < truth(x) if sd is None else rng.normal(truth(x), sd)
    return x + errors(law, rng, n), outcome


def fan_truong(y, outcome, noise, bandwidth, at=GRID, weights=1):
    """The kernel estimator, straight from its formula."""
    u = (np.arange(48) + 0.5) / 48
    t = u / bandwidth
    spectra = weights * np.array([outcome, np.ones(len(y))]) @ np.exp(1j * np.outer(y, t))
    sums = (spectra * (1 - u**2) ** 3 / noise.cf(t) @ np.exp(-1j * np.outer(t, at))).real
    return sums[0] / sums[1]


def one_curve(curve, law, seed):
    """The ISE of the default, the naive curve and the best kernel; whether the band covers."""
    (y, outcome), truth = sample(curve, law, seed), CURVES[curve][0]
    fit = us.regress(y, outcome, LAWS[law])
    kernels = [fan_truong(y, outcome, LAWS[law], bandwidth) for bandwidth in BANDWIDTHS]
    estimates = np.array([fit.predict(GRID), fit.naive(GRID), *kernels])
    ise, band = np.trapezoid((estimates - truth(GRID)) ** 2, GRID), fit.band()
    covered = np.all((band.low <= truth(band.x)) & (truth(band.x) <= band.high))
    return ise[0], ise[1], ise[2:].min(), covered, np.mean(band.high - band.low)


def curves(runs):
    rows = []
    for curve in CURVES:
        for law in LAWS:
            found = np.array(each(partial(one_curve, curve, law), range(runs))).T
            ours, naive, best = map(geometric_mean, found[:3])
            rows.append([curve, law, ours, naive, best, ours / best, *found[3:].mean(axis=1)])
    header = ["curve", "error", "ISE", "naive", "best kernel", "ratio", "coverage", "band width"]
    print_table(f"Smooth curves, n = 1,000, {runs} runs", header, rows)


def one_kernel_band(law, seed, bandwidth=0.25):
    band = us.regress(*sample("sine", law, seed), LAWS[law], method=us.Kernel(bandwidth)).band()
    x, truth = np.linspace(-6, 6, 601), CURVES["sine"][0]
    smoothed = fan_truong(x, truth(x), us.Normal(sd=0), bandwidth, band.x, np.exp(-(x**2) / 2))
    return np.all((band.low <= smoothed) & (smoothed <= band.high))


def kernel(runs):
    rows = [[law, np.mean(each(partial(one_kernel_band, law), range(runs)))] for law in LAWS]
    print_table("The kernel's band, for the smoothed sine", ["error", "coverage"], rows)


def one_slope(case, form, seed, n=1000):
    """The corrected and naive slopes, where the true one is 1, and whether the interval covers."""
    rng = np.random.default_rng(seed)
    x, covariate, settings = rng.normal(size=n), np.zeros(n), {}
    if case == "skewed X":
        x = (rng.gamma(2, size=n) - 2) / 2**0.5
    if case == "covariate":
        covariate = settings["covariates"] = 0.6 * x + 0.8 * rng.normal(size=n)
    y, noise = x + errors("normal", rng, n), LAWS["normal"]
    if case == "100 rows repeated":
        y, noise = np.c_[y, x + errors("normal", rng, n)], us.Replicates()
        y[100:, 1] = np.nan
    elif case == "error sample of 100":
        noise = us.ErrorSample(errors("normal", rng, 100))
    elif case == "sd per row":
        sd = SD * np.exp(rng.normal(-0.25, 0.5, n))
        y, noise = rng.normal(x, sd), us.Normal(sd=sd)
    elif case == "weights":
        settings["weights"] = rng.gamma(2, size=n)
    line = x - covariate
    outcome = rng.normal(line, 0.5) if form == "linear" else rng.random(n) < expit(line)
    fit = us.regress(y, outcome, noise, form=form, **settings)
    slope = fit.slope()
    return slope.estimate, fit.slope(naive=True).estimate, slope.low <= 1 <= slope.high


def slopes(runs):
    cases = ["known sd", "skewed X", "covariate", "sd per row", "weights"]
    rows = [
        [case, form, *np.mean(each(partial(one_slope, case, form), range(runs)), axis=0)]
        for case in [*cases, "100 rows repeated", "error sample of 100"]
        for form in ("linear", "logistic")
    ]
    header = ["case", "form", "mean slope", "naive", "coverage"]
    print_table(f"A true slope of 1, n = 1,000, {runs} runs", header, rows)


def speed(_):
    data = np.genfromtxt(FRAMINGHAM, delimiter=",", names=True)
    y = np.c_[data["sbp2a"] + data["sbp2b"], data["sbp3a"] + data["sbp3b"]] / 2
    fit = partial(us.regress, y, data["chd"], us.Replicates())
    jobs = {"density": partial(us.deconvolve, y, us.Replicates()), "smooth": fit}
    jobs["logistic"] = partial(fit, form="logistic")
    times = seconds(*jobs.values())
    rows = [[name, time, time / times[0]] for name, time in zip(jobs, times, strict=True)]
    print_table("Framingham", ["fit", "seconds", "over the density's"], rows)
    print(jobs["logistic"]().summary(per=10))

    rows = []
    for count in (0, 3):
        code = f"from benchmarks.regression import million; million({count})"
        megabytes = peak_megabytes(sys.executable, "-c", code)
        rows.append([count, seconds(partial(million, count), repeats=1)[0], round(megabytes)])
    print_table("A smooth risk from 1e6 rows", ["covariates", "seconds", "peak MB"], rows)


def million(count):
    y, outcome = sample("logistic", "normal", 0, 10**6)
    covariates = np.random.default_rng(1).normal(size=(len(y), count))
    us.regress(y, outcome, LAWS["normal"], covariates=covariates).band()


if __name__ == "__main__":
    parts = {part.__name__: part for part in (curves, kernel, slopes, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--runs", type=int, default=100)
    arguments = parser.parse_args()
    for name in [arguments.only] if arguments.only else parts:
        parts[name](arguments.runs)
