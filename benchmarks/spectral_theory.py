"""Proposition 3.2, Corollary 3.4, and the coverage of the spectral intervals and bands.

python -m benchmarks.spectral_theory [rates] [coverage]
"""

import sys

import numpy as np
from scipy import stats

import unsmear as us
from benchmarks.arena import arena
from benchmarks.harness import each, geometric_mean, print_table, save_figure
from unsmear.theory import spectral as theory

SD, WIDTH = 0.5, 1.2  # of the error and of pi_Y; X is standard normal, so Condition A holds
NOISES = {"normal": us.Normal, "laplace": us.Laplace}
METHODS = {
    'Spectral(alpha="paper")': us.Spectral(alpha="paper"),
    'Spectral(terms="paper")': us.Spectral(terms="paper"),
    "Spectral()": us.Spectral(),
}


def hermite_truth(terms=400):
    """The true lambda_j, V_j and b_j of (3.1), by quadrature."""
    z, step = np.linspace(-12, 12, 2401, retstep=True)
    hermite = [np.ones_like(z), z]
    for j in range(1, terms - 1):
        hermite.append((z * hermite[j] - np.sqrt(j) * hermite[j - 1]) / np.sqrt(j + 1))
    weighted = np.array(hermite) * stats.norm.pdf(z)
    q, mass = weighted / WIDTH, stats.norm.pdf(WIDTH * z, 0, np.hypot(1, SD)) * WIDTH * step
    coefficients = weighted @ stats.norm.pdf(np.hypot(WIDTH, SD) * z) * step
    values = theory.hermite_singular_values(terms, sd=SD, width=WIDTH)
    return values, q**2 @ mass - (q @ mass) ** 2, coefficients


def simulated_mise(n, alpha, samples=100):
    rng, (x, step) = np.random.default_rng(n), np.linspace(-6, 6, 241, retstep=True)
    weight = step * stats.norm.pdf(x, 0, np.hypot(WIDTH, SD))
    method = us.Spectral(alpha=alpha, pi_y=(0, WIDTH), system="hermite")
    ys = (rng.normal(0, np.hypot(1, SD), n) for _ in range(samples))
    curves = [us.deconvolve(y, us.Normal(sd=SD), method=method).raw(x) for y in ys]
    return float(np.mean((curves - stats.norm.pdf(x)) ** 2 @ weight))


def rates():
    from matplotlib.figure import Figure

    values, variances, coefficients = truth = hermite_truth()
    known = {
        "variance": variances.max(),
        "source_norm": np.linalg.norm((coefficients / values)[:80]),
    }
    ns, simulated = 10 ** np.arange(2, 9), 4
    figure = Figure(figsize=(9, 3.6))
    titles = "Proposition 3.2: alpha = n^(-1/3)", "Corollary 3.4: alpha = n^(-1/2)"
    for ax, title, hermite in zip(
        figure.subplots(1, 2, sharey=True), titles, (False, True), strict=True
    ):
        alphas, orders = np.array([theory.tikhonov_rate(n, hermite=hermite) for n in ns]).T
        cases = list(zip(alphas, ns, strict=True))
        exact = np.array([theory.tikhonov_mise(a, n, *truth) for a, n in cases])
        bound = np.array([theory.tikhonov_risk_bound(a, n, values, **known) for a, n in cases])
        seen = [simulated_mise(n, alpha) for alpha, n in cases[:simulated]]
        rows = zip(
            ns, exact, seen + [""] * (len(ns) - simulated), bound, exact / orders, strict=True
        )
        print_table(title, ["n", "MISE (3.1)", "simulated", "bound (3.6)", "MISE / rate"], rows)
        ax.loglog(ns, orders, ":", color="grey", label="the stated rate")
        ax.loglog(ns, bound, "--", label="bound (3.6)")
        ax.loglog(ns, exact, label="exact MISE (3.1)")
        ax.loglog(ns[:simulated], seen, "ko", markersize=4, label="simulated")
        ax.set(title=title, xlabel="n")
    ax.legend(frameon=False)
    figure.axes[0].set_ylabel("weighted MISE")
    save_figure(figure, "spectral_rates")


def cell_coverage(cell):
    """Pointwise coverage and width where f exceeds a tenth of its peak, and band coverage."""
    f = cell.pdf(cell.grid)
    x, peak = cell.grid[f > 0.1 * f.max()][::4], f.max()
    results = []
    for draw in map(cell.draw, range(arena.DRAWS_PER_CELL)):
        for method in METHODS.values():
            fit = us.deconvolve(draw.y, NOISES[cell.law](sd=draw.sd[0]), method=method)
            _, low, high = fit.confidence_interval("pdf", x)
            band = fit.band()
            covered = (low <= cell.pdf(x)) & (cell.pdf(x) <= high)
            inside = (band.low <= cell.pdf(band.x)) & (cell.pdf(band.x) <= band.high)
            results.append([covered.mean(), np.mean(high - low) / peak, inside.all()])
    return np.reshape(results, (-1, len(METHODS), 3)).mean(axis=0)


def coverage():
    cells = [cell for cell in arena.cells() if cell.track == "known"]
    results = np.array(each(cell_coverage, cells))
    for index, name in enumerate(METHODS):
        rows = []
        for density in [*arena.DENSITIES, "all"]:
            pointwise, width, band = results[
                [density in (c.density, "all") for c in cells], index
            ].T
            rows.append([density, pointwise.mean(), geometric_mean(width), band.mean()])
        print_table(f"{name}, nominal 95%", ["X", "pointwise", "width / peak", "band"], rows)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["rates", "coverage"]:
        {"rates": rates, "coverage": coverage}[part]()
