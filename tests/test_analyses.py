"""Messy repeats, transforms, weights and per-row errors, on simulations with a known truth."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import unsmear as us

LEVELS = np.linspace(0.05, 0.95, 19)


def assert_recovers(fit, truth, tolerance):
    assert_allclose(fit.cdf(truth.ppf(LEVELS)), LEVELS, atol=tolerance)


def test_unequal_repeats_with_a_shift_on_the_second_day():
    rng, truth = np.random.default_rng(0), stats.norm(100, 10)
    y = truth.rvs((6000, 1), random_state=rng) + rng.normal([0, -6], 8, (6000, 2))
    y[1500:, 1] = np.nan
    fit = us.deconvolve(y, us.Replicates())
    assert_recovers(fit, truth, 0.02)
    assert fit.reading.transform is None
    assert fit.reading.shifts == pytest.approx((0, -6), abs=0.8)
    assert "shifts" in fit.notes[0]
    assert "sketch alone cannot" in us.deconvolve(us.Sketch.of(y), us.Replicates()).notes[0]


def test_an_error_that_grows_chooses_the_log_and_keeps_the_mean():
    rng = np.random.default_rng(1)
    y = np.exp(rng.normal(3, 0.5, (5000, 1)) + rng.normal(0, 0.6, (5000, 2)))
    fit = us.deconvolve(y, us.Replicates())
    assert fit.reading.transform == us.BoxCox(power=0)
    assert_recovers(fit, stats.lognorm(0.5, scale=np.exp(3 + 0.6**2 / 2)), 0.025)
    assert fit.mean() == pytest.approx(y.mean(), rel=0.01)
    assert fit.posterior(y).mean.mean() == pytest.approx(y.mean(), rel=0.01)


def test_without_repeats_x_is_transformed_straight_back_and_zeros_are_explained():
    rng, truth = np.random.default_rng(2), stats.lognorm(0.8, scale=20)
    y = truth.rvs(4000, random_state=rng) * np.exp(rng.normal(0, 0.4, 4000))
    y[:3] = 0
    fit = us.deconvolve(y, us.Normal(sd=0.4), transform="log", support=(0, None))
    assert_recovers(fit, truth, 0.02)
    assert fit.n == 4000
    assert "3 values of 0 have no log" in fit.notes[1]
    assert_allclose(fit.raw([10, 30]), truth.pdf([10, 30]), rtol=0.1)


def test_weights_undo_a_biased_sample_widen_intervals_and_have_no_scale():
    rng = np.random.default_rng(3)
    x = rng.normal(0.7, 1, 8000)  # sampled with chance exp(0.7 x) from a standard normal
    y, weights = x + rng.normal(0, 0.5, 8000), np.exp(-0.7 * x)
    fit = us.deconvolve(y, us.Normal(sd=0.5), weights=weights)
    assert_recovers(fit, stats.norm(), 0.025)
    again = us.deconvolve(y, us.Normal(sd=0.5), weights=1e6 * weights)
    assert_allclose(again.cdf([-1, 1]), fit.cdf([-1, 1]), atol=1e-6)
    share = weights / weights.sum()
    design_se = np.sqrt(share**2 @ (y - share @ y) ** 2)
    mean = fit.confidence_interval("mean")
    assert mean.high - mean.low == pytest.approx(2 * 1.96 * design_se, rel=0.2)


def test_a_coarse_uneven_histogram_is_read_as_intervals():
    rng, truth = np.random.default_rng(4), stats.norm(0, 1.5)
    y = truth.rvs(50_000, random_state=rng) + rng.laplace(0, 0.3, 50_000)
    sketch = us.Sketch.from_histogram(*np.histogram(y, [-12, -4, -2, -1, 0, 1.5, 3, 5, 12]))
    fit = us.deconvolve(sketch, us.Laplace(sd=0.3 * 2**0.5))
    assert fit.n == 50_000
    assert_recovers(fit, truth, 0.01)
    assert fit.diagnostics.matches


def test_exact_rows_stay_put_and_infinite_errors_say_nothing():
    rng = np.random.default_rng(5)
    sd = rng.choice([0, 0.5, 1], 1500)
    y = rng.normal(size=1500) + sd * rng.normal(size=1500)
    fit = us.deconvolve(np.r_[y, 50, -70], us.Normal(sd=np.r_[sd, np.inf, np.inf]))
    assert fit.left_out == {"an infinite sd": 2}
    assert not fit.estimate.problem.dependent
    assert_allclose(fit.cdf([-1, 1]), us.deconvolve(y, us.Normal(sd=sd)).cdf([-1, 1]))
    rows = fit.posterior([0.3, 50, np.nan], [0, np.inf, 1])
    assert_allclose(rows.mean, [0.3, fit.mean(), np.nan], atol=1e-3)
    assert_allclose(rows.std, [0, fit.std(), np.nan], atol=2e-3)
    assert_allclose(rows.sf(0.3), [0, fit.sf(0.3), np.nan], atol=1e-3)


def test_dependence_on_the_sd_is_modelled():
    rng, errors = np.random.default_rng(6), []
    for _ in range(4):
        sd = rng.lognormal(0, 0.5, 4000)
        x = 2 * np.log(sd) + np.sqrt(sd) * rng.normal(size=4000)
        y = x + sd * rng.normal(size=4000)
        fit = us.deconvolve(y, us.Normal(sd=sd))
        assuming = us.deconvolve(y, us.Normal(sd=sd), independent=True)
        gaps = [np.abs(f.cdf(np.quantile(x, LEVELS)) - LEVELS).max() for f in (fit, assuming)]
        best = 2 * np.log(sd) + (y - 2 * np.log(sd)) / (1 + sd)
        errors.append([*gaps, np.std(fit.posterior(y, sd).mean - best)])
    modelled, assumed, posterior = np.mean(errors, axis=0)
    assert modelled < 0.02 < assumed / 3
    assert posterior < 0.07


def test_support_leaves_no_dip_at_an_edge():
    rng = np.random.default_rng(7)
    y = rng.exponential(size=5000) + rng.normal(0, 0.3, 5000)
    fit = us.deconvolve(y, us.Normal(sd=0.3), support=(0, None))
    assert fit.pdf(-1e-9) == 0
    assert fit.pdf(0) == pytest.approx(1, abs=0.15)
    assert_recovers(fit, stats.expon(), 0.02)


@pytest.fixture(scope="module")
def normal_fit():
    y = np.random.default_rng(8).normal(0, 5**0.5, 200_000)
    return y, us.deconvolve(y, us.Normal(sd=1))


@pytest.mark.parametrize("rows", [200, 200_000], ids=["each row", "from a table"])
@pytest.mark.parametrize("own_sd", [False, True])
def test_posteriors_match_the_normal_closed_form(normal_fit, rows, own_sd):
    y, fit = normal_fit
    y, sd = np.clip(y[:rows], -5, 5), np.linspace(0.8, 1.1, rows) if own_sd else 1
    shrink = 4 / (4 + sd**2)
    exact = stats.norm(shrink * y, np.sqrt(shrink) * sd)
    found = fit.posterior(y, sd if own_sd else None)
    assert_allclose(found.mean, exact.mean(), atol=0.02)
    assert_allclose(found.std, exact.std(), atol=0.01)
    assert_allclose(found.sf(1), exact.sf(1), atol=0.01)
    assert_allclose(found.interval(0.9), exact.interval(0.9), atol=0.03)


def test_diagnostics_of_a_right_model(normal_fit):
    checks = normal_fit[1].diagnostics
    assert checks.noise_share == pytest.approx(0.2, abs=0.005)
    assert checks.matches
    assert (checks.stray_rows, checks.heaping) == (0, 0)
    for factor, fit in checks.sensitivity.items():
        assert fit.var() == pytest.approx(5 - factor**2, abs=0.05)


def test_diagnostics_name_strays_heaps_and_a_misfit():
    rng = np.random.default_rng(9)
    y = np.round(rng.normal(130, 18, 5000))
    y[::3], y[:20] = np.round(y[::3], -1), 9999
    fit = us.deconvolve(y, us.Normal(sd=8))
    assert "20 stray rows (9999)" in str(fit)
    assert "heaped on multiples of 10" in str(fit)
    assert fit.sf(1000) == pytest.approx(20 / 5000, rel=0.01)
    assert "does not match" in str(us.deconvolve(rng.exponential(size=5000), us.Normal(sd=0.6)))


def test_intervals_carry_the_doubt_in_a_learnt_error():
    rng = np.random.default_rng(10)
    y, errors = rng.normal(0, 2**0.5, 20_000), rng.normal(size=100)
    mean = us.deconvolve(y, us.ErrorSample(errors)).confidence_interval("mean")
    expected = 2 * 1.96 * np.hypot(stats.sem(y), stats.sem(errors))
    assert mean.high - mean.low == pytest.approx(expected, rel=0.15)


def test_a_table_of_chances_stays_sharp_under_faint_noise(normal_fit):
    y, fit = normal_fit
    assert_allclose(fit.posterior(y, sd=0.002).sf(1), stats.norm.sf(1, y, 0.002), atol=0.01)
