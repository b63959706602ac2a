"""Rounding, ties and pooling must not pass for signal, however many rows show them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import unsmear as us

TRUTH, LEVELS = stats.gamma(4, loc=6), np.array([0.05, 0.5, 0.95])
NOISE = us.Normal(sd=1)


def readings(n, k, seed=0):
    rng = np.random.default_rng(seed)
    return TRUTH.rvs((n, 1), random_state=rng) + rng.normal(size=(n, k)), rng


def assert_close_and_sharp(fit, tolerance):
    found = fit.confidence_interval("ppf", LEVELS)
    assert_allclose(found.estimate, TRUTH.ppf(LEVELS), atol=tolerance)
    assert np.max(found.high - found.low) < 4 * tolerance


@pytest.mark.parametrize(
    ("method", "shifts"),
    [(us.Likelihood(), 0), (us.Likelihood(), [0, 0.3, -0.4]), (us.Spectral(), 0)],
)
def test_unequal_numbers_of_rounded_repeats(method, shifts):
    y, rng = readings(100_000, 3)
    y = np.round(y + shifts)
    y[:, 1:][rng.random((len(y), 2)) < 0.5] = np.nan
    fit = us.deconvolve(y, us.Replicates(), method=method)
    assert_close_and_sharp(fit, 0.06)
    assert not fit.diagnostics.heaping


def test_rounded_repeats_neither_widen_the_error_nor_fatten_its_tails():
    fit = us.deconvolve(np.round(readings(2_000_000, 2)[0]), us.Replicates())
    assert_close_and_sharp(fit, 0.01)
    assert fit.scale**2 == pytest.approx(1 + 1 / 12 - 1 / 24, abs=0.005)


def test_rounded_repeats_on_a_log_scale():
    rng, truth = np.random.default_rng(1), stats.gamma(4)
    y = truth.rvs((500_000, 1), random_state=rng) * rng.lognormal(-0.02, 0.2, (500_000, 2))
    x = np.linspace(1, 10, 50)
    assert_allclose(us.deconvolve(y.round(1), us.Replicates()).pdf(x), truth.pdf(x), atol=0.01)


@pytest.mark.parametrize(
    ("method", "tolerance"),
    [(us.Likelihood(), 0.04), (us.Wavelet(), 0.07), (us.ThresholdedWavelet(), 0.07)],
)
def test_a_share_of_rows_rounded_to_whole_numbers(method, tolerance):
    y, rng = readings(3_000_000, 1)
    y = np.where(rng.random(y.shape) < 0.3, y.round(), y)
    assert_close_and_sharp(us.deconvolve(y, NOISE, method=method), tolerance)


def test_spectral_counts_ties_off_a_lattice_as_noise():
    y = 10 * np.log(np.exp(readings(1_000_000, 1)[0] / 10).round(1))
    found = us.deconvolve(y, NOISE, method=us.Spectral()).confidence_interval("ppf", LEVELS)
    assert_allclose(found.estimate, TRUTH.ppf(LEVELS), atol=0.8)
    assert np.all((found.low < TRUTH.ppf(LEVELS)) & (TRUTH.ppf(LEVELS) < found.high))


@pytest.mark.parametrize("method", [us.Likelihood(), us.Wavelet()])
def test_the_std_is_free_of_the_rounding_of_data_and_blanks(method):
    rng = np.random.default_rng(2)
    y = np.round(rng.normal(10, 1, 20_000) + rng.normal(0, 0.6, 20_000))
    blanks = us.ErrorSample(rng.normal(0, 0.6, 20_000).round())
    found = us.deconvolve(y, blanks, method=method).confidence_interval("std")
    assert 0.96 < found.low < 1 < found.high < 1.1


def test_pooled_sds_do_not_pass_for_dependence():
    rng = np.random.default_rng(3)
    sd = rng.uniform(1, 2, 20_000_000).astype(np.float32)
    y = np.hypot(sd, 0.5) * rng.standard_normal(len(sd), np.float32)
    fit = us.deconvolve(y, us.Normal(sd=sd))
    assert not fit.notes
    assert fit.std() == pytest.approx(0.5, abs=0.005)
