import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import unsmear as us
from benchmarks.spectral_theory import SD, WIDTH, hermite_truth
from unsmear.noise import pose
from unsmear.theory import spectral as theory


def test_corollary_3_4_reference_values():
    truth = hermite_truth()
    scaled = [np.sqrt(n) * theory.tikhonov_mise(n**-0.5, n, *truth) for n in (1e2, 1e4, 1e6)]
    assert_allclose(scaled, [0.0592, 0.0404, 0.0316], atol=5e-5)


def test_the_risk_formula_matches_simulation():
    rng, n, alpha, noise = np.random.default_rng(0), 100, 0.1, us.Normal(sd=SD)
    method = us.Spectral(alpha=alpha, pi_y=(0, WIDTH), system="hermite")
    x, step = np.linspace(-6, 6, 121, retstep=True)
    weight = step * stats.norm.pdf(x, 0, np.hypot(WIDTH, SD))
    errors = []
    for y in rng.normal(0, np.hypot(1, SD), (100, n)):
        curve = method.estimate(pose(us.Sketch.of(y), noise)).raw(x)
        errors.append(weight @ (curve - stats.norm.pdf(x)) ** 2)
    exact = theory.tikhonov_mise(alpha, n, *hermite_truth())
    assert np.mean(errors) == pytest.approx(exact, abs=3 * stats.sem(errors))


def test_the_bound_holds_and_falls_at_the_hermite_rate():
    values, variances, coefficients = hermite_truth()
    norm = np.linalg.norm((coefficients / values)[:80])
    constants = []
    for n in 1e2, 1e6, 1e10:
        rate = theory.tikhonov_rate(n, hermite=True)
        bound = theory.tikhonov_risk_bound(
            rate.alpha, n, values, variance=variances.max(), source_norm=norm
        )
        assert theory.tikhonov_mise(rate.alpha, n, values, variances, coefficients) < bound
        constants.append(bound / rate.mise)
    # The sum tends to 1 / (alpha ln(1 / rho)), with no log factor.
    limit = (variances.max() + norm**2) / np.log1p((SD / WIDTH) ** 2)
    assert_allclose(constants, limit, rtol=0.1)
    assert theory.tikhonov_rate(1000) == pytest.approx((0.1, 0.1))


@pytest.mark.parametrize(("std", "sd"), [(1, 0.5), (3e-6, 2e-6), (50, 49)])
def test_condition_a_starts_at_the_stated_width(std, sd):
    width = theory.condition_a_width(std, sd=sd)

    def holds(width):
        return theory.condition_a_holds(lambda t: np.exp(-((std * t) ** 2) / 2), sd=sd, width=width)

    assert holds(1.5 * width)
    assert not holds(0.95 * width)


def test_condition_a_needs_x_to_be_smoother_than_the_error():
    assert theory.condition_a_width(1, sd=1) == np.inf
    assert not theory.condition_a_holds(lambda t: 1 / (1 + t * t), sd=0.1, width=5)
    assert theory.condition_a_holds(lambda t: np.maximum(1 - t, 0), sd=1, width=1)
    with pytest.raises(us.InputError, match="`sd` must be positive"):
        theory.condition_a_width(1, sd=0)
