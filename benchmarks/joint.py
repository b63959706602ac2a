"""Joint deconvolution: accuracy against n, speed against astroML, and a million rows.

Needs astroML and scikit-learn. Run all parts, or name some: accuracy, peer, large.
"""

import sys
import time
import warnings

import numpy as np

from benchmarks.harness import each, geometric_mean, on_cores, peak_megabytes, print_table
from unsmear.joint import deconvolve_joint


def random_mixture(rng, d, k):
    """Overlapping components of unequal share, size and tilt."""
    roots = rng.normal(size=(k, d, 2 * d)) * rng.uniform(0.4, 1.2, (k, 1, 1)) / np.sqrt(2 * d)
    means = rng.normal(0, 2.5 / np.sqrt(d), (k, d))
    return rng.dirichlet(np.full(k, 4)), means, roots @ roots.mT


def observe(rng, mixture, n):
    """Noisy rows, each with its own tilted error of sd about 0.25 to 0.75."""
    shares, means, covs = mixture
    d, label = means.shape[1], rng.choice(len(shares), n, p=shares)
    x = means[label] + np.einsum(
        "nab,nb->na", np.linalg.cholesky(covs)[label], rng.normal(size=(n, d))
    )
    roots = rng.normal(size=(n, d, 2 * d)) * rng.uniform(0.25, 0.75, (n, 1, 1)) / np.sqrt(2 * d)
    return x + np.einsum("nab,nb->na", roots, rng.normal(size=(n, 2 * d))), roots @ roots.mT


def log_normal(residuals, covs):
    distance = np.vecdot(residuals, np.linalg.solve(covs, residuals[..., None])[..., 0])
    return -(distance + np.linalg.slogdet(2 * np.pi * covs)[1]) / 2


def relative_error(estimate, truth):
    """Integrated squared error over the truth's squared integral, in closed form."""

    def inner(a, b):
        return a[0] @ np.exp(log_normal(a[1][:, None] - b[1], a[2][:, None] + b[2])) @ b[0]

    return 1 + (inner(estimate, estimate) - 2 * inner(estimate, truth)) / inner(truth, truth)


def held_out(mixture, y, cov):
    shares, means, covs = mixture
    return np.log(np.exp(log_normal(y[:, None] - means, cov[:, None] + covs)) @ shares).mean()


def parameters(fit):
    return fit.shares, fit.means, fit.covariances


def score(case):
    from sklearn.mixture import GaussianMixture

    d, n, seed = case
    rng = np.random.default_rng(seed)
    truth = random_mixture(rng, d, 2 + seed % 4)
    y, cov = observe(rng, truth, n)
    fit = deconvolve_joint(y, cov)
    naive = GaussianMixture(len(truth[0]), n_init=3, random_state=0).fit(y)
    return (
        relative_error(parameters(fit), truth),
        relative_error((naive.weights_, naive.means_, naive.covariances_), truth),
        fit.components == len(truth[0]),
    )


def accuracy():
    rows = []
    for d, n in [(2, 300), (2, 3_000), (2, 30_000), (5, 300), (5, 3_000), (5, 30_000)]:
        ours, naive, right = np.transpose(each(score, [(d, n, seed) for seed in range(12)]))
        counts = (f"{int(flags.sum())}/12" for flags in (ours < naive, right))
        rows.append([d, f"{n:,}", geometric_mean(ours), geometric_mean(naive), *counts])
    header = ["d", "n", "unsmear", "error ignored", "unsmear better", "true size chosen"]
    print_table("Relative integrated squared error, over 12 random mixtures", header, rows)


def timed(job, *args, **kwargs):
    start = time.process_time()
    return job(*args, **kwargs), time.process_time() - start


def peer():
    from astroML.density_estimation import XDGMM

    warnings.filterwarnings("ignore", module="sklearn")  # XDGMM stops its starting fit early
    rows = []
    for d, k, n in [(2, 3, 2_000), (2, 6, 2_000), (3, 4, 1_500), (5, 4, 1_000)]:
        rng = np.random.default_rng([d, k])
        truth = random_mixture(rng, d, k)
        train, test = observe(rng, truth, n), observe(rng, truth, 100_000)
        with on_cores(1):
            fit, ours = timed(deconvolve_joint, *train, components=k)
            rival, theirs = timed(XDGMM(k, random_state=0).fit, *train)
        mixtures = parameters(fit), (rival.alpha, rival.mu, rival.V), truth
        scores = (f"{held_out(mixture, *test):.5f}" for mixture in mixtures)
        rows.append([d, k, f"{n:,}", ours, theirs, f"{theirs / ours:.0f}", *scores])
    header = ["d", "components", "n", "unsmear, s", "XDGMM, s", "ratio"]
    print_table(
        "CPU time, and held-out log likelihood per row",
        [*header, "unsmear", "XDGMM", "truth"],
        rows,
    )


def million():
    rng = np.random.default_rng(0)
    truth = random_mixture(rng, 2, 4)
    fit, seconds = timed(deconvolve_joint, *observe(rng, truth, 1_000_000))
    return fit.components, relative_error(parameters(fit), truth), seconds


def large():
    peak = peak_megabytes(sys.executable, "-c", "from benchmarks.joint import million; million()")
    header = ["components", "relative error", "CPU s", "peak MB, with the simulation"]
    print_table("A million rows in two dimensions", header, [[*million(), round(peak)]])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, peer, large)}
    for name in sys.argv[1:] or parts:
        parts[name]()
