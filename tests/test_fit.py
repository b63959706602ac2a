"""What holds of a fit whichever method made it."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import unsmear as us

METHODS = [
    us.Likelihood(), us.Wavelet(), us.ThresholdedWavelet(), us.Spectral(), us.Kernel(), us.Ridge(),
]  # fmt: skip
every_method = pytest.mark.parametrize("method", METHODS, ids=lambda m: type(m).__name__)
TRUTH = stats.gamma(5)


def sample(n, seed=0, sd=0.8):
    rng = np.random.default_rng(seed)
    return TRUTH.rvs(n, random_state=rng) + rng.laplace(0, sd / 2**0.5, n)


@every_method
@settings(max_examples=6)
@given(st.integers(10, 2000), st.integers(0, 999), st.floats(0.01, 2))
def test_the_fit_is_a_proper_distribution(method, n, seed, sd):
    fit = us.deconvolve(sample(n, seed, sd), us.Laplace(sd=sd), method=method)
    x = np.linspace(fit.x[0], fit.x[-1], 200_001)
    density = fit.pdf(x)
    assert density.min() >= 0
    assert np.trapezoid(density, x) == pytest.approx(1, abs=1e-5)
    assert np.trapezoid(x * density, x) == pytest.approx(fit.mean(), abs=1e-3)
    assert np.trapezoid((x - fit.mean()) ** 2 * density, x) == pytest.approx(fit.var(), rel=1e-3)
    levels = np.linspace(0, 1, 41)
    assert_allclose(fit.cdf(fit.ppf(levels)), levels, atol=1e-9)
    assert_array_equal(fit.sf([-np.inf, np.inf]), [1, 0])


@every_method
@pytest.mark.parametrize(("n", "tolerance"), [(500, 1e-5), (100_000, 1e-3)])
def test_the_answer_is_the_same_in_any_units(method, n, tolerance):
    y, at = sample(n), np.linspace(0, 14, 30)
    plain = us.deconvolve(y, us.Laplace(sd=0.8), method=method).cdf(at)
    for offset, unit in [(1e9, 3.7), (-2e-8, 1e-9)]:
        moved = us.deconvolve(offset + unit * y, us.Laplace(sd=0.8 * unit), method=method)
        assert_allclose(moved.cdf(offset + unit * at), plain, atol=tolerance)


def error_models(rng, n):
    x, skewed, sd = TRUTH.rvs(n, random_state=rng), stats.gamma(2, 7, 0.5), rng.uniform(0.2, 1.2, n)
    blurred = x + skewed.rvs(n, random_state=rng)
    repeats = x[:, None] + rng.normal(size=(n, 3))
    repeats[::2, 2] = np.nan
    return {
        "none": (x, us.NoNoise()),
        "per row": (x + sd * rng.normal(size=n), us.Normal(sd=sd)),
        "uniform": (x + rng.uniform(-1, 1, n), us.Uniform(sd=3**-0.5)),
        "scipy": (blurred, skewed),
        "cf": (blurred, us.CharacteristicFunction(lambda t: np.exp(7j * t) / (1 - 0.5j * t) ** 2)),
        "sample": (blurred, us.ErrorSample(skewed.rvs(1000, random_state=rng))),
        "repeats": (repeats, us.Replicates()),
    }


MODELS = error_models(np.random.default_rng(1), 3000)


@every_method
@pytest.mark.parametrize("model", MODELS)
def test_every_method_takes_every_error_model_and_pickles(method, model):
    fit = pickle.loads(pickle.dumps(us.deconvolve(*MODELS[model], method=method)))
    at = np.linspace(0, 14, 30)
    assert_allclose(fit.cdf(at), TRUTH.cdf(at), atol=0.04)


@every_method
def test_a_fit_explains_itself(method):
    fit = us.deconvolve(sample(800), us.Laplace(sd=0.8), method=method, support=(0, None))
    assert fit.cdf(0) == 0
    summary = fit.summary(above=7)
    assert type(method).__name__ in summary
    assert len(str(fit).splitlines()) <= 14
    share = summary.figures["above 7"]
    assert share.low < TRUTH.sf(7) < share.high < share.low + 0.12
    assert share.naive == pytest.approx(np.mean(sample(800) > 7))
    band = fit.band(on=(2, 10))
    assert band.covers.startswith("f itself")
    assert np.all((band.low <= TRUTH.pdf(band.x)) & (TRUTH.pdf(band.x) <= band.high))
    assert_array_equal(band.high, fit.band(on=(2, 10)).high)
    assert len(fit.plot(Figure().subplots()).get_legend().texts) == 3


def test_a_fit_of_many_rows_is_small_and_ignores_their_order_and_chunking():
    y, at = sample(1_000_000), np.linspace(0, 14, 30)
    fit = us.deconvolve(y, us.Laplace(sd=0.8))
    merged = sum(us.Sketch.of(part, sd=None) for part in np.array_split(np.sort(y), 9))
    assert_allclose(us.deconvolve(merged, us.Laplace(sd=0.8)).cdf(at), fit.cdf(at), atol=1e-6)
    assert_allclose(fit.cdf(at), TRUTH.cdf(at), atol=0.002)
    assert len(pickle.dumps(fit)) < y.nbytes / 2


def test_random_values_follow_the_fit():
    fit = us.deconvolve(sample(500), us.Laplace(sd=0.8))
    assert stats.kstest(fit.rvs(5000), fit.cdf).pvalue > 0.01
    assert_array_equal(fit.rvs(5), fit.rvs(5))
    assert fit.rvs((2, 3), rng=1).shape == (2, 3)


@every_method
def test_a_wild_outlier_keeps_its_share_and_spoils_nothing_else(method):
    y, noise = sample(500), us.Laplace(sd=0.8)
    fit = us.deconvolve(np.r_[y, 1e30], noise, method=method)
    assert fit.mean() == pytest.approx(1e30 / 501, rel=0.01)
    assert fit.ppf(0.5) == pytest.approx(us.deconvolve(y, noise, method=method).ppf(0.5), abs=0.1)
