"""Ways of collecting data that break the plain model are modelled or refused."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import unsmear as us


def pressures(n, k):
    rng = np.random.default_rng(0)
    x = rng.normal(125, 15, n)
    return x, x[:, None] + rng.normal(0, 10, (n, k)), rng


def test_retesting_only_high_readings_is_refused():
    y = pressures(3000, 2)[1]
    y[y[:, 0] < 140, 1] = np.nan
    with pytest.raises(us.InputError, match="first reading was high"):
        us.deconvolve(y, us.Replicates())


def test_people_with_high_true_values_return_more_often():
    x, y, rng = pressures(6000, 4)
    y[rng.random(len(x)) > stats.logistic(135, 8).cdf(x), 1:] = np.nan
    fit = us.deconvolve(y, us.Replicates())
    assert "how often it was measured" in fit.notes[-1]
    assert fit.sf(140) == pytest.approx(np.mean(x > 140), abs=0.012)


@pytest.mark.parametrize("rule", [lambda y: 0.1 * y, np.sqrt])
def test_an_sd_computed_from_the_measurement_is_refused(rule):
    y = np.random.default_rng(1).normal(100, 20, 2000)
    with pytest.raises(us.InputError, match="computed from the measurement"):
        us.deconvolve(y, us.Normal(sd=rule(y)))


@pytest.mark.parametrize("method", [us.Likelihood(), us.Wavelet()])
def test_far_errors_of_a_heavy_tailed_law_are_not_taken_for_x(method):
    rng = np.random.default_rng(2)
    y = rng.normal(10, 2, 2000) + 0.5 * rng.standard_cauchy(2000)
    fit = us.deconvolve(y, stats.cauchy(0, 0.5), method=method)
    assert_allclose(fit.confidence_interval("std"), 2, atol=0.3)
    assert not fit.diagnostics.stray_rows


def test_a_slope_under_heavy_tailed_error():
    rng = np.random.default_rng(3)
    x = rng.normal(10, 2, 2000)
    y, outcome = x + 0.3 * rng.standard_cauchy(2000), 2 * x + rng.normal(size=2000)
    curve = us.regress(y, outcome, stats.cauchy(0, 0.3), form="linear")
    assert_allclose(curve.predict([8, 12]), [16, 24], atol=0.3)


def test_one_hopeless_row_leaves_a_linear_fit_alone():
    rng, sd = np.random.default_rng(4), np.r_[1e9, np.ones(1999)]
    y = rng.normal(10, 2, 2000) + sd * rng.normal(size=2000)
    fit = us.deconvolve(y, us.Normal(sd=sd), method=us.Wavelet())
    assert_allclose(fit.confidence_interval("mean"), 10, atol=0.25)


def test_posteriors_match_occasions_by_name():
    y = pl.DataFrame(pressures(2000, 3)[1] + [0, 6, 12], schema=["a", "b", "c"])
    fit = us.deconvolve(y, us.Replicates())
    assert_allclose(fit.posterior(y["c", "a", "b"]).mean, fit.posterior(y.to_numpy()).mean)
    assert fit.posterior(y["c"]).mean.mean() == pytest.approx(fit.mean(), abs=0.5)
    with pytest.raises(us.InputError, match="each of 3 occasions"):
        fit.posterior(y.to_numpy()[:, :2])


def test_a_joint_fit_names_the_columns_that_follow_their_error():
    rng = np.random.default_rng(5)
    sd = rng.uniform(0.2, 1, (1000, 2))
    y = rng.normal(size=(1000, 2)) + sd * rng.normal(size=(1000, 2)) + sd * [0, 2]
    fit = us.deconvolve_joint(y, sd=sd, components=1)
    assert fit.notes[0].startswith("The values of x1 change")


def test_a_list_of_masked_rows_keeps_its_mask():
    y = pressures(300, 3)[1]
    y[::7, 1] = -999
    fit = us.deconvolve([np.ma.masked_equal(row, -999) for row in y], us.Replicates())
    assert fit.mean() == us.deconvolve(np.where(y == -999, np.nan, y), us.Replicates()).mean()


@pytest.mark.skipif(not hasattr(stats, "Normal"), reason="needs SciPy 1.15")
def test_scipys_newer_classes_are_error_models():
    y = pressures(500, 1)[1]
    new, old = us.deconvolve(y, stats.Normal(mu=2, sigma=10)), us.deconvolve(y, stats.norm(2, 10))
    assert_allclose(new.ppf([0.1, 0.9]), old.ppf([0.1, 0.9]), rtol=1e-6)


def test_faint_noise_keeps_a_clump_that_does_not_follow_the_trend():
    rng = np.random.default_rng(6)
    u, clump = rng.normal(size=16_000), rng.random(16_000) < 0.12
    x = np.where(clump, rng.normal(1.2, 0.02, len(u)), rng.lognormal(-0.7 - 0.35 * u, 0.45))
    sd, at = 0.02 * np.exp(0.6 * u), np.array([1.1, 1.15, 1.25, 1.3])
    fit = us.deconvolve(x + sd * rng.normal(size=len(u)), us.Normal(sd=sd))
    assert_allclose(fit.cdf(at), np.mean(x[:, None] <= at, axis=0), atol=0.015)
