"""The kernel and ridge estimators, and what all the Fourier methods share."""

import json
import math
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import unsmear as us
from unsmear.noise import pose

GOLDEN = json.loads((Path(__file__).parent / "reference" / "spectral_golden.json").read_text())
ERRORS = {"normal": us.Normal(sd=0.5), "laplace": us.Laplace(sd=0.4 * math.sqrt(2))}
SETTINGS = {
    "ridge": us.Ridge(0.05),
    "truncated": us.Ridge(0.05, truncated=True),
    **{f"kernel_{name}": us.Kernel(0.4, kernel=name) for name in ("sinc", "cubic", "normal")},
}
AUTOMATIC = [us.Wavelet(), us.ThresholdedWavelet(), us.Kernel(), us.Ridge()]
every_method = pytest.mark.parametrize("method", AUTOMATIC, ids=lambda m: type(m).__name__)


def ridge_beyond(cutoff, x):
    """What the frequencies above the cutoff add to (6.1) under the golden Laplace error."""

    def multiplier(t):
        inverse = 1 + (0.4 * t * cutoff) ** 2
        return cutoff * inverse / (1 + 0.05 * inverse**2)

    def tail(gap):
        wave = {"weight": "cos", "wvar": abs(gap) * cutoff} if gap else {}
        return integrate.quad(multiplier, 1, np.inf, **wave)[0] / np.pi

    return [np.mean([tail(point - y) for y in GOLDEN["y"]]) for point in x]


@pytest.mark.parametrize(
    ("error", "name"), [(e, name) for e in ERRORS for name in GOLDEN["cases"][f"{e}_fourier"]]
)
def test_golden_values(error, name):
    fit = us.deconvolve(GOLDEN["y"], ERRORS[error], method=SETTINGS[name])
    actual = fit.raw(GOLDEN["x"])
    if (error, name) == ("laplace", "ridge"):  # its multiplier decays only like 1 / t^2
        actual += ridge_beyond(fit.method.cutoff, GOLDEN["x"])
    assert_allclose(actual, GOLDEN["cases"][f"{error}_fourier"][name], rtol=0, atol=5e-7)


def test_unequal_errors_match_the_formula_of_delaigle_and_meister():
    rng = np.random.default_rng(0)
    sd = rng.choice([0, 0.3, 0.9], 40)
    y, x = rng.normal(0, np.hypot(1, sd)), np.linspace(-2, 2, 5)
    t = (np.arange(2000) + 0.5) / 2000 / 0.3
    cf = np.exp(-(np.outer(sd, t) ** 2) / 2)
    spectrum = np.sum(cf * np.exp(1j * np.outer(y, t)), axis=0) / np.sum(cf**2, axis=0)
    terms = np.exp(-1j * np.outer(x, t)) * spectrum * (1 - (0.3 * t) ** 2) ** 3
    fit = us.deconvolve(y, us.Normal(sd=sd), method=us.Kernel(0.3), independent=True)
    assert_allclose(fit.raw(x), terms.real.mean(axis=1) / 0.3 / np.pi, atol=1e-7)


def test_rows_count_equally_when_x_depends_on_precision():
    rng = np.random.default_rng(0)
    sd = np.repeat([0.1, 0.8], 10_000)
    y = rng.normal(np.where(sd > 0.5, 2, -2), np.hypot(0.8, sd))
    fit = us.deconvolve(y, us.Normal(sd=sd), method=us.Wavelet())
    assert_allclose(fit.pdf([-2, 2]), stats.norm.pdf(0, scale=0.8) / 2, rtol=0.1)


def sample(n=2000, noise=stats.laplace(scale=0.5), seed=0):  # noqa: B008
    rng = np.random.default_rng(seed)
    return rng.gamma(4, size=n) + noise.rvs(n, random_state=rng)


def distance(fit, truth=stats.gamma(4)):  # noqa: B008
    q = np.linspace(0.01, 0.99, 99)
    return np.abs(fit.cdf(truth.ppf(q)) - q).max()


@pytest.mark.parametrize(
    "method",
    [
        *AUTOMATIC,
        us.Wavelet(averaged=True),
        us.ThresholdedWavelet(kappa=30),
        us.Kernel(kernel="normal"),
        us.Kernel(kernel="sinc"),
        us.Kernel(rule="bootstrap"),
        us.Kernel(rule="cross-validation"),
        us.Ridge(truncated=True),
    ],
    ids=str,
)
def test_automatic_fits_are_accurate_repeatable_and_free_of_units(method):
    y, x = sample(), np.linspace(0, 10, 21)
    fit = us.deconvolve(y, us.Laplace(sd=0.5**0.5), method=method)
    assert distance(fit) < 0.05
    again = us.deconvolve(y, us.Laplace(sd=0.5**0.5), method=fit.method)
    assert_allclose(pickle.loads(pickle.dumps(again)).raw(x), fit.raw(x), atol=1e-9)
    for offset, unit in (1e9, 1), (0, 1e-9):
        moved = us.deconvolve(offset + unit * y, us.Laplace(sd=unit * 0.5**0.5), method=method)
        assert_allclose(moved.cdf(offset + unit * x), fit.cdf(x), atol=1e-5)


@every_method
def test_every_error_model(method):
    skewed, flat = stats.expon(1, 0.8), stats.uniform(-1, 2)
    y = sample(noise=stats.norm(0, 0.7))
    rng = np.random.default_rng(1)
    repeats = rng.normal(rng.gamma(4, size=(2000, 1)), size=(2000, 2))
    for values, noise in [
        (sample(noise=skewed), skewed),
        (sample(noise=skewed), us.ErrorSample(skewed.rvs(500, random_state=1))),
        (sample(noise=flat), us.Uniform(sd=flat.std())),
        (np.round(y), us.Normal(sd=0.7)),
        (repeats, us.Replicates()),
    ]:
        fit = us.deconvolve(values, noise, method=method, transform=None)
        assert distance(fit) < 0.05, noise


@every_method
def test_heavy_tails_and_far_clusters(method):
    rng = np.random.default_rng(0)
    noise = rng.normal(0, 0.3, 50_000)
    fit = us.deconvolve(rng.standard_cauchy(50_000) + noise, us.Normal(sd=0.3), method=method)
    assert distance(fit, stats.cauchy()) < 0.025
    y = rng.normal(np.resize([0, 500], 5000)) + noise[:5000]
    fit = us.deconvolve(y, us.Normal(sd=0.3), method=method)
    assert_allclose(fit.cdf([-1, 1, 250, 501]), [0.079, 0.421, 0.5, 0.921], atol=0.04)


@every_method
def test_real_data_where_noise_outweighs_signal(method, real_data):
    zones = pl.read_csv(real_data / "neighborhoods.csv", infer_schema_length=None)
    z = pl.read_csv(real_data / "prostate_z.csv")["z"]
    for y, sd in (zones["effect"], zones["se"]), (z, 1):
        fit = us.deconvolve(y, us.Normal(sd=sd), method=method)
        assert 0.3 < np.ptp(fit.ppf([0.25, 0.75])) / np.ptp(np.quantile(y, [0.25, 0.75])) < 1


@pytest.mark.parametrize("kind", ["plain", "weighted", "unequal", "dependent"])
def test_fast_draws_scatter_as_refits_of_resampled_rows_do(kind):
    rng = np.random.default_rng(0)
    sd = rng.choice([0.2, 0.9], 1000) if kind in ("unequal", "dependent") else None
    weights = rng.gamma(2, size=1000) if kind == "weighted" else None
    sketch = us.Sketch.of(rng.normal(0, 1.5, 1000), sd=sd, weights=weights)
    problem = pose(sketch, us.Normal(sd=0.5) if sd is None else us.Normal())
    estimate = us.Wavelet(0).estimate(replace(problem, dependent=kind == "dependent"))
    slow = [estimate.refit(estimate.problem.resampled(rng)) for _ in range(300)]
    fast, middle = estimate.draws(rng, 3000), np.abs(estimate.x) < 2
    # 300 refits give a standard deviation to 4%.
    assert_allclose(fast.std(axis=0)[middle], np.std(slow, axis=0)[middle], rtol=0.15)
    assert_allclose(fast.mean(axis=0), estimate.curve, atol=0.1 * fast.std(axis=0).max())


def test_ridge_passes_over_the_zeros_that_stop_a_kernel():
    rng = np.random.default_rng(0)
    y = rng.normal(rng.choice([-1.5, 1.5], 30_000), 0.6) + rng.uniform(-2, 2, 30_000)
    noise, x = us.Uniform(sd=2 / math.sqrt(3)), np.linspace(-4, 4, 81)
    f = stats.norm.pdf(x, [[-1.5], [1.5]], 0.6).mean(axis=0)
    ridge, kernel = (
        np.mean((us.deconvolve(y, noise, method=method).pdf(x) - f) ** 2)
        for method in (us.Ridge(), us.Kernel())
    )
    assert ridge < kernel / 2
    with pytest.raises(us.InputError, match=r"works is bandwidth=0\.6[45].*Ridge"):
        us.deconvolve(y, noise, method=us.Kernel(0.5))


def test_normal_kernel_must_be_wider_than_normal_error():
    us.deconvolve(GOLDEN["y"], ERRORS["normal"], method=us.Kernel(0.55, kernel="normal"))
    with pytest.raises(us.InputError, match="above its sd"):
        us.deconvolve(GOLDEN["y"], ERRORS["normal"], method=us.Kernel(0.49, kernel="normal"))


@pytest.mark.parametrize(
    ("method", "settings", "cause"),
    [
        (us.Wavelet, {"resolution": math.nan}, "resolution"),
        (us.Wavelet, {"resolution": "auto"}, "resolution"),
        (us.Wavelet, {"resolution": us.theory.Theorem3}, "resolution"),
        (us.Wavelet, {"unit": 0}, "unit"),
        (us.ThresholdedWavelet, {"levels": 1.5}, "levels"),
        (us.ThresholdedWavelet, {"w": 2}, "kappa"),
        (us.Kernel, {"bandwidth": "plug-in"}, "rule="),
        (us.Kernel, {"kernel": "box"}, "kernel"),
        (us.Kernel, {"kernel": "sinc", "rule": "plug-in"}, "second moment"),
        (us.Ridge, {"alpha": -1}, "alpha"),
        (us.Ridge, {"alpha": 2, "truncated": True}, "every frequency"),
    ],
)
def test_bad_settings(method, settings, cause):
    with pytest.raises(us.InputError, match=cause):
        method(**settings)
