"""Lounici and Nickl (2011) reproduced: rates, and the width, coverage and cost of every band.

python -m benchmarks.wavelet_theory [rates] [bands] [hard] [default] [cost]
"""

import math
import sys
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from scipy import signal, stats

import unsmear as us
from benchmarks.arena import arena
from benchmarks.harness import each, print_table, save_figure, seconds
from unsmear import theory
from unsmear.inference.influence import Influence

EDGES = np.linspace(-32, 32, 2**15 + 1)
PAPER = {"origin": 0, "unit": 1}


def errors(law, sd):
    """The error model, and the same law in scipy's terms."""
    if law == "Laplace":
        return us.Laplace(sd=sd), stats.laplace(0, sd / math.sqrt(2))
    return (us.Normal(sd=sd), stats.norm(0, sd)) if law == "normal" else (us.NoNoise(), None)


def sketches(cdf, error, n, count):
    """Histograms of n rows of Y, which cost the same at any n."""
    chances = np.diff(cdf(EDGES))
    if error:
        blur = np.diff(error.cdf((np.arange(-(2**13), 2**13 + 2) - 0.5) * (EDGES[1] - EDGES[0])))
        chances = np.maximum(signal.fftconvolve(chances, blur, "same"), 0)
    rng = np.random.default_rng(n)
    for _ in range(count):
        yield us.Sketch.from_histogram(rng.multinomial(n, chances / chances.sum()), EDGES)


def smoothed(cdf, method):
    """The estimator's mean: its smoothing of the true law of X."""
    chances = np.diff(cdf(EDGES))
    sketch = us.Sketch.from_histogram(np.round(1e14 * chances), EDGES)
    fit = us.deconvolve(sketch, us.NoNoise(), method=method)
    return lambda x: fit.raw(x) * chances.sum()


def holds(band, curve):
    return bool(np.all((band.low <= curve) & (curve <= band.high)))


SIZES = 10 ** np.arange(3, 9)
THEOREM2 = theory.Theorem2(c0=0.25, margin=0.45)
THEOREM3 = theory.Theorem3(s=1, w=2, constant=0.5)
NO_ERROR = theory.Theorem3(s=1, w=0, constant=0.5)
COROLLARY1 = theory.Corollary1(smoothness=theory.Supersmooth(1 / 4, 2, (2 * np.pi) ** -0.5), w=2)
# Fixed beforehand: 6 puts the threshold near sqrt(2 log n) standard errors; the proof needs 285.
RATES = {
    "Theorem 2": (stats.laplace, "normal", us.Wavelet(THEOREM2, **PAPER), THEOREM2),
    "Theorem 3": (stats.laplace, "Laplace", us.Wavelet(THEOREM3, **PAPER), THEOREM3),
    "Theorem 3, no error": (stats.laplace, None, us.Wavelet(NO_ERROR, **PAPER), NO_ERROR),
    **{
        f"Theorem 4, {name}": (stats.laplace, "Laplace", method, THEOREM3)
        for name, method in {
            "kappa 6": us.ThresholdedWavelet(**PAPER, kappa=6),
            "kappa 285": us.ThresholdedWavelet(**PAPER, kappa=285),
            "default": us.ThresholdedWavelet(),
        }.items()
    },
    "Corollary 1": (stats.norm, "Laplace", us.Wavelet(COROLLARY1, **PAPER), COROLLARY1),
}


def sup_errors(name):
    truth, law, method, _ = RATES[name]
    (noise, error), x = errors(law, math.sqrt(0.5)), np.linspace(-4, 4, 1025)

    def sup_error(sketch):
        return np.abs(us.deconvolve(sketch, noise, method=method).raw(x) - truth.pdf(x)).max()

    return [np.mean([*map(sup_error, sketches(truth.cdf, error, n, 50))]) for n in SIZES]


def rates():
    figure, rows = Figure(figsize=(7.5, 4.5)), []
    ax = figure.subplots()
    for name, found in zip(RATES, each(sup_errors, RATES), strict=True):
        order = np.array([RATES[name][3].rate(n) for n in SIZES])
        slopes = np.polyfit(np.log(SIZES / np.log(SIZES)), np.log([order, found]).T, 1)[0]
        rows.append([name, *found, *slopes])
        (line,) = ax.loglog(SIZES, found, "o-", label=name)
        ax.loglog(SIZES, order * found[0] / order[0], ":", color=line.get_color())
    header = ["", *(f"1e{k}" for k in range(3, 9)), "slope of the rate", "measured slope"]
    print_table("Mean sup-norm error; slopes against log(n / log n)", header, rows)
    ax.set(xlabel="rows", ylabel="mean sup-norm error", title="Measured; dotted, the rate")
    ax.legend(fontsize=8)
    save_figure(figure, "wavelet_rates")


DESIGNS = [
    *[("Laplace", 10**k, j) for k, j in ((3, -0.625), (5, -0.25), (7, 0.25))],
    *[("normal", 10**k, j) for k, j in ((3, -0.75), (5, -0.5), (7, -0.25))],
]
KINDS = {
    **{
        f"Rademacher, {variant}": us.Rademacher(variant=variant)
        for variant in ("printed", "expectation", "practical", "sharp")
    },
    "FiniteSample, DKW": None,
    "FiniteSample": us.FiniteSample(),
    "Bootstrap": us.Bootstrap(),
}
MODES = stats.norm([[-2], [2]])


def one_design(design):
    """For each kind of band: its half-width over sup f, and how often it held E f_n, and f."""
    law, n, j = design
    (noise, error), method, on = errors(law, 1), us.Wavelet(j, **PAPER), (-6, 6)

    def cdf(x):
        return MODES.cdf(x).mean(axis=0)

    target, curves, found = smoothed(cdf, method), {}, {name: [] for name in KINDS}
    for index, sketch in enumerate(sketches(cdf, error, n, 300)):
        fit = us.deconvolve(sketch, noise, method=method)
        for name, kind in list(KINDS.items())[0 if index < 20 else -2 :]:
            if kind:
                band = fit.band(kind=kind, on=on, rng=index)
            else:
                influence = Influence(fit.estimate, on, None)
                band = influence.band(-influence.dkw(0.05), influence.dkw(0.05), "")
            if name not in curves:
                curves[name] = target(band.x), MODES.pdf(band.x).mean(axis=0)
            width = np.max(band.high - band.low) / 2 / curves[name][1].max()
            found[name].append([width, *(holds(band, curve) for curve in curves[name])])
    return [np.mean(found[name], axis=0) for name in KINDS]


def bands():
    width, mean, itself = np.transpose(each(one_design, DESIGNS))
    header = ["", *(f"{law} 1e{math.log10(n):.0f}" for law, n, _ in DESIGNS)]
    ratios = {
        "printed / FiniteSample": width[0] / width[-2],
        "FiniteSample / Bootstrap": width[-2] / width[-1],
    }
    for title, rows in [
        ("Largest half-width over sup f", [*zip(KINDS, width, strict=True), *ratios.items()]),
        ("Covers the smoothed density", zip(KINDS, mean, strict=True)),
        ("Covers f", zip(KINDS, itself, strict=True)),
    ]:
        print_table(title, header, [[name, *values] for name, values in rows])
    figure = Figure(figsize=(9, 4))
    for ax, part in zip(figure.subplots(1, 2), (slice(3), slice(3, 6)), strict=True):
        for name, values, covered in zip(KINDS, width, mean, strict=True):
            label = f"{name}: covers {covered.mean():.0%}"
            ax.loglog([n for _, n, _ in DESIGNS[part]], values[part], "o-", label=label)
        ax.set(xlabel="rows", title=f"Half-width / sup f, {DESIGNS[part][0][0]} error")
    ax.legend(fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))
    save_figure(figure, "wavelet_bands")


HARD = {
    "10 rows": (stats.norm(), stats.laplace(0, 0.3), 10, us.Wavelet(-0.5, **PAPER)),
    "Cauchy X, no error": (stats.cauchy(), None, 100, us.Wavelet(1, **PAPER)),
    "skewed error": (stats.gamma(2), stats.expon(0, 0.5), 1000, us.Wavelet(0, **PAPER)),
    "pooled rows": (stats.cauchy(), stats.norm(0, 0.3), 50_000, us.Wavelet(0.5, **PAPER)),
    "kernel": (stats.norm(), stats.laplace(0, 0.3), 1000, us.Kernel(0.2)),
}


def one_hard_design(name):
    truth, error, n, method = HARD[name]
    rng, target, held = np.random.default_rng(0), smoothed(truth.cdf, method), []
    for _ in range(100):
        y = truth.rvs(n, random_state=rng) + (error.rvs(n, random_state=rng) if error else 0)
        fit = us.deconvolve(y, error or us.NoNoise(), method=method)
        found = [fit.band(kind=us.FiniteSample(), on=on) for on in ((-4, 4), None)]
        held.append([holds(band, target(band.x)) for band in found])
    return [name, *np.mean(held, axis=0)]


def hard():
    header = ["", "range given", "range from the data"]
    print_table("FiniteSample covers the smoothed density", header, each(one_hard_design, HARD))


def one_density(name):
    held = []
    for cell in arena.cells():
        if cell.track == "known" and cell.density == name:
            for draw in map(cell.draw, range(100, 115)):
                noise = {"normal": us.Normal, "laplace": us.Laplace}[cell.law](sd=draw.sd[0])
                fit = us.deconvolve(draw.y, noise, method=us.Wavelet())
                band, at = fit.band(), np.quantile(draw.x, [0.1, 0.3, 0.5, 0.7, 0.9]).round(1)
                truths = {"pdf": cell.pdf(at), "cdf": sum(w * d.cdf(at) for w, d in cell.mixture)}
                held.append([holds(band, cell.pdf(band.x))])
                for of, truth in truths.items():
                    _, low, high = fit.confidence_interval(of, at)
                    held[-1].append(np.mean((low <= truth) & (truth <= high)))
    return [name, *np.mean(held, axis=0)]


def default():
    header = ["density", "band", "pdf interval", "cdf interval"]
    print_table("Wavelet() covers f", header, each(one_density, arena.DENSITIES))


def cost():
    rng, noise = np.random.default_rng(0), us.Laplace(sd=1)
    y = rng.gamma(4, size=10**7) + rng.laplace(0, math.sqrt(0.5), 10**7)
    fits = [us.deconvolve(y[:n], noise, method=us.Wavelet(-0.5, **PAPER)) for n in (10**4, 10**7)]
    rows = []
    for name, kind in {**KINDS, "default": None}.items():
        if "DKW" not in name:
            few, many = seconds(*(partial(fit.band, kind=kind, on=(0, 10), rng=1) for fit in fits))
            rows.append([name, 1000 * few, 1000 * many, many / few])
    print_table("Cost of a band", ["", "ms at 1e4 rows", "ms at 1e7", "ratio"], rows)

    y, x, methods = y[:1000], np.linspace(-2, 14, 512), [us.Wavelet(), us.Kernel(), us.Ridge()]
    jobs = [lambda m=m: us.deconvolve(y, noise, method=m).pdf(x) for m in methods]
    kde, *times = seconds(lambda: stats.gaussian_kde(y)(x), *jobs, repeats=30)
    rows = [[type(m).__name__, 1000 * t, t / kde] for m, t in zip(methods, times, strict=True)]
    print_table("A tuned fit of 1,000 rows", ["", "ms", "over gaussian_kde"], rows)


if __name__ == "__main__":
    for part in rates, bands, hard, default, cost:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
