import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import unsmear as us
from unsmear.noise import as_noise, pose

SKETCH = us.Sketch.of([0.0, 1.0, 3.0])
T = np.array([-3.0, -0.4, 0.0, 0.7, 2.0, 6.0])


def law_of(noise):
    law, scale, _ = as_noise(noise).resolve(SKETCH)
    return law, scale[0]


def gamma_cf(t):
    return (1 - 0.5j * t) ** -2 * np.exp(40j * t)


@pytest.mark.parametrize(
    ("noise", "reference"),
    [
        (us.Normal(sd=0.7), stats.norm(0, 0.7)),
        (us.Laplace(sd=0.7), stats.laplace(0, 0.7 / 2**0.5)),
        (us.Uniform(sd=0.7), stats.uniform(-0.7 * 3**0.5, 0.7 * 12**0.5)),
        (stats.expon(3, 0.5), stats.expon(3, 0.5)),
        (stats.skewnorm(4, -2), stats.skewnorm(4, -2)),
        (us.CharacteristicFunction(gamma_cf), stats.gamma(2, 40, 0.5)),
    ],
)
def test_laws_match_scipy_and_quadrature(noise, reference):
    law, scale = law_of(noise)
    mean = reference.mean()
    assert law.mean == pytest.approx(mean, abs=1e-5)
    assert law.variance * scale**2 == pytest.approx(reference.var(), rel=1e-4)
    u = np.linspace(-2, 3, 11)
    assert_allclose(law.cdf(u / scale), reference.cdf(u + mean), atol=1e-3)
    x = np.linspace(reference.ppf(1e-10), reference.isf(1e-10), 100_001)
    expected = np.trapezoid(np.exp(1j * np.outer(T, x - law.mean)) * reference.pdf(x), x)
    assert_allclose(law.cf(T * scale), expected, atol=1e-6)


@pytest.mark.parametrize(
    "noise", [stats.cauchy(2), us.CharacteristicFunction(lambda t: np.exp(2j * t - abs(t)))]
)
def test_an_error_without_moments_is_centred_on_its_median(noise):
    law = pickle.loads(pickle.dumps(law_of(noise)[0]))
    assert law.mean == pytest.approx(2)
    assert_allclose(law.cdf(T), stats.cauchy.cdf(T), atol=5e-3)


@pytest.mark.parametrize("cf", [lambda t: 2 + 0 * t, lambda t: 1 + 0 * t, lambda t: 1.0, float])
def test_what_is_no_characteristic_function_is_refused(cf):
    with pytest.raises(us.InputError, match="`cf`"):
        law_of(us.CharacteristicFunction(cf))


def test_an_error_sample_gives_its_law_and_the_doubt_in_it():
    truth, size = stats.gamma(2, 50, 3), 4000
    errors = truth.rvs(size, random_state=1)
    law, _, doubts = us.ErrorSample(errors).resolve(SKETCH)
    u = np.linspace(-6, 15, 30)
    assert_allclose(law.cdf(u), truth.cdf(u + law.mean), atol=0.02)
    assert (law.mean, law.variance) == pytest.approx((errors.mean(), errors.var(ddof=1)))
    moved = np.linalg.norm([doubt.mean - law.mean for doubt in doubts])
    assert moved == pytest.approx(stats.sem(errors), rel=0.01)


@pytest.mark.parametrize("truth", [stats.norm(0, 2), stats.laplace(0, 2)])
def test_repeats_give_the_size_and_shape_of_the_error_in_a_mean(truth):
    rng = np.random.default_rng(2)
    errors = truth.rvs((20_000, 2), random_state=rng)
    problem = pose(us.Sketch.of(rng.normal(0, 5, (20_000, 1)) + errors), us.Replicates())
    u = np.linspace(-6, 6, 25)
    seen = (errors.mean(axis=1)[:, None] <= u).mean(axis=0)
    # The normal of the same variance is 0.035 away from the mean of two Laplace errors.
    assert_allclose(problem.cdf(u, problem.scale[0]), seen, atol=0.01)


@pytest.mark.parametrize(("unit", "dtype"), [(1, int), (0.1, float), (0.1, np.float32)])
def test_rounding_and_heaping_are_found(unit, dtype):
    y = np.random.default_rng(3).normal(130, 18, 5000)
    plain = pose(us.Sketch.of((np.round(y) * unit).astype(dtype)), us.Normal(sd=unit))
    assert (plain.step, plain.heaping) == pytest.approx((unit, 0), rel=1e-3)
    y[::3] = np.round(y[::3], -1)
    heaped = pose(us.Sketch.of((np.round(y) * unit).astype(dtype)), us.Normal(sd=unit))
    assert heaped.heaping == pytest.approx(10 * unit, rel=1e-3)
    assert pose(us.Sketch.of(y[1::3]), us.Normal(sd=1)).rounded is None
