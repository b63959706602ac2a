import json
import math
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import unsmear as us
from unsmear import theory
from unsmear.inference.guaranteed import kernel_moments, rademacher_supremum
from unsmear.methods.fourier.survey import Survey

GOLDEN = json.loads((Path(__file__).parent / "reference" / "wavelet_golden.json").read_text())
ERRORS = {
    "laplace": us.Laplace(sd=0.25 * math.sqrt(2)),
    "normal": us.Normal(sd=0.3),
    "exponential": us.CharacteristicFunction(lambda t: 1 / (1 - 0.25j * t)),
    "none": us.NoNoise(),
}
every_level = pytest.mark.parametrize(
    ("error", "expected"),
    [
        pytest.param(name, level, id=f"{name}, j={level['j']}")
        for name, case in GOLDEN["errors"].items()
        for level in case["levels"]
    ],
)


def golden_fit(error, method):
    return us.deconvolve(GOLDEN["data"], ERRORS[error], method=method)


def agree(actual, expected):
    assert_allclose(actual, expected, rtol=1e-8, atol=1e-8)


@every_level
def test_golden_estimates_and_coefficients(error, expected):
    fit = golden_fit(error, us.Wavelet(expected["j"], 0, 1))
    averaged = golden_fit(error, us.Wavelet(expected["j"], 0, 1, averaged=True))
    agree(fit.raw(GOLDEN["x"]), expected["f_n"])
    agree(averaged.raw(GOLDEN["x"]), expected["f_averaged"])
    alpha, (beta,) = fit.details
    chosen = np.isin(alpha.k, GOLDEN["k"])
    agree(alpha.value[chosen], expected["alpha"])
    agree(beta.value[chosen], expected["beta"])
    agree(beta.se[chosen], expected["beta_se"])


@every_level
def test_golden_resolution_rule(error, expected):
    problem = golden_fit(error, us.Wavelet(0, 0, 1)).estimate.problem
    survey = Survey.up_to(problem, top=8.5, scale=2.7)
    for averaged, key in (False, "crit"), (True, "crit_averaged"):
        variance, risk = survey.criterion(np.array([2.0 ** expected["j"]]), averaged)
        assert_allclose([variance[0], risk[0]], [expected["V"], expected[key]], atol=1e-6)


@every_level
def test_golden_band_ingredients(error, expected):
    j, gmax = expected["j"], GOLDEN["errors"][error]["gmax"]
    estimate = golden_fit(error, us.Wavelet(j, 0, 1)).estimate
    problem = estimate.problem

    # The second moment is band-limited, so its values at the nodes give it anywhere.
    grid = estimate.filter.grid(-100, 100, 64)
    nodes, square = grid.nodes(16), kernel_moments(estimate, grid)[1]
    waves = np.sinc(np.subtract.outer(GOLDEN["x"], nodes) * 16 * grid.rate)
    agree(waves @ square, expected["second_moment"])

    supremum = rademacher_supremum(estimate, problem.y, np.array(GOLDEN["signs"], dtype=float))
    assert expected["R_n"] <= supremum <= 1.0006 * expected["R_n"]

    narrow, wide = (theory.delta(lambda t: problem.cf(t)[0], j, k * np.pi / 3) for k in (4, 8))
    assert_allclose([narrow, wide], [expected["delta_a_4pi_3"], expected["delta_a_8pi_3"]], 1e-8)
    given = expected["R_n"], 10, math.log(20), j
    agree(theory.sigma_r(*given, wide, gmax), expected["sigma_R"])
    agree(theory.sigma_r(*given, narrow, gmax, theory.SHARP_CONSTANTS), expected["sigma_R_sharp"])


@pytest.mark.parametrize("error", ERRORS)
def test_golden_thresholding(error):
    kappa = 0.1 / math.sqrt(math.log(10) / 10)  # makes the threshold 0.1 at both levels
    fit = golden_fit(error, us.ThresholdedWavelet(0, 0, 1, levels=2, kappa=kappa, w=0, gmax=1))
    agree(fit.raw(GOLDEN["x"]), GOLDEN["errors"][error]["f_thresholded"])
    kept = sum(np.sum(np.abs(level.value) > level.threshold) for level in fit.details.beta)
    assert kept == GOLDEN["errors"][error]["coefficients_kept"]


def direct_sum(y, x, rate, scale):
    """(6) and (7) by quadrature and the literal sum over k, for Laplace error."""
    s = (np.arange(400) + 0.5) * (4 * np.pi / 3 / 400)
    ramp = np.clip(2 - 3 * s / (2 * np.pi), 0, 1)
    weights = np.sin(np.pi / 2 * stats.beta.cdf(ramp, 4, 4)) * (s[1] - s[0]) / np.pi
    k = np.arange(-100, 101)

    def shifted(points, weights):
        waves = np.exp(1j * np.outer(rate * points, s)) * weights
        return (waves @ np.exp(-1j * np.outer(s, k))).real

    return rate * shifted(x, weights) @ shifted(y, weights * (1 + (scale * rate * s) ** 2)).mean(0)


@given(st.integers(0, 999), st.floats(-1.5, 2), st.floats(-3, 3), st.floats(0.7, 3))
def test_fast_route_matches_the_direct_sum(seed, j, origin, unit):
    rng = np.random.default_rng(seed)
    y, x = rng.gamma(2, size=25), rng.uniform(-2, 8, 6)
    fit = us.deconvolve(y, us.Laplace(sd=0.2 * 2**0.5), method=us.Wavelet(j, origin, unit))
    assert_allclose(fit.raw(x), direct_sum(y - origin, x - origin, 2**j / unit, 0.2), atol=1e-7)


def test_raw_sees_stray_rows_and_nothing_where_there_are_none():
    y = np.r_[np.random.default_rng(0).normal(size=99), 1e6]
    fit = us.deconvolve(y, us.NoNoise(), method=us.Wavelet(0, 0, 1))
    lone = direct_sum(np.zeros(1), np.zeros(1), 1, 0)[0] / 100
    assert_allclose(fit.raw([1e6, 5e5, -1e300]), [lone, 0, 0], atol=1e-9)


def test_keeping_every_coefficient_gives_the_finer_linear_estimate():
    x = np.linspace(-3, 3, 13)
    for averaged in False, True:
        every = us.ThresholdedWavelet(-1, 0, 1, levels=2, kappa=0, averaged=averaged)
        finer = us.Wavelet(1, 0, 1, averaged=averaged)
        agree(golden_fit("laplace", every).raw(x), golden_fit("laplace", finer).raw(x))


def test_default_threshold_finds_a_spike_that_the_linear_part_misses():
    rng = np.random.default_rng(1)
    truth = np.r_[rng.normal(size=27_000), rng.normal(0.5, 0.08, 3000)]
    y, x = truth + rng.laplace(0, 0.03, len(truth)), np.linspace(-3, 3, 601)
    f = 0.9 * stats.norm.pdf(x) + 0.1 * stats.norm.pdf(x, 0.5, 0.08)
    linear, thresholded = (
        np.mean((us.deconvolve(y, us.Laplace(sd=0.03 * 2**0.5), method=method).raw(x) - f) ** 2)
        for method in (us.Wavelet(1, averaged=True), us.ThresholdedWavelet(1))
    )
    assert thresholded < linear / 5


def test_kappa_reads_the_decay_of_the_error_and_refuses_normal_error():
    method = golden_fit("laplace", us.ThresholdedWavelet(kappa=1)).method
    assert (method.w, method.resolution, method.levels, method.averaged) == (2, 0, 1, False)
    with pytest.raises(us.InputError, match="decays like a power"):
        golden_fit("normal", us.ThresholdedWavelet(kappa=1))


def test_a_rule_sets_the_resolution():
    fit = golden_fit("laplace", us.Wavelet(theory.Theorem3(s=1, w=2, constant=0.5), 0, 1))
    assert 2**fit.method.resolution == pytest.approx(0.5 * (10 / math.log(10)) ** (1 / 7))


@pytest.mark.parametrize(
    ("noise", "largest"),
    [
        (us.Uniform(sd=0.5 / math.sqrt(3)), 3 / (4 * 0.5)),
        (stats.triang(0.5, -1, 2), 3 / (4 * 0.5)),  # its cf touches zero without changing sign
        (us.Normal(sd=0.5), math.sqrt(2 * math.log(1e12)) / 0.5 * 3 / (4 * math.pi)),
    ],
)
def test_a_vanishing_cf_is_refused_with_the_finest_resolution_that_works(noise, largest):
    with pytest.raises(us.InputError, match="vanishes") as refusal:
        us.deconvolve(GOLDEN["data"], noise, method=us.Wavelet(3, 0, 1))
    finest = float(re.search(r"works is resolution=(-?\d+\.\d+)", str(refusal.value))[1])
    assert math.log2(largest) - 0.05 < finest < math.log2(largest)
    us.deconvolve(GOLDEN["data"], noise, method=us.Wavelet(finest, 0, 1))


def test_settings_in_the_wrong_units_are_refused():
    for method, cause in (us.Wavelet(0, 0, 1e9), "units"), (us.Wavelet(0, 1e15, 1), "digits"):
        with pytest.raises(us.InputError, match=cause):
            golden_fit("none", method)


def test_automatic_settings_stay_within_memory():
    y = np.random.default_rng(0).normal(np.resize([0, 1e7], 2000))
    estimate = us.deconvolve(y, us.Normal(sd=0.5), method=us.ThresholdedWavelet()).estimate
    assert estimate.aimed().reach == (y.min(), y.max())


@pytest.mark.parametrize(
    "method", [us.Wavelet(30), us.Wavelet(5000), us.ThresholdedWavelet(8, levels=8)]
)
def test_a_resolution_beyond_memory_is_refused(method):
    with pytest.raises(us.InputError, match="memory"):
        golden_fit("none", method)
