import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import unsmear as us
from benchmarks.arena import hard_cases
from unsmear.methods.likelihood import families, smooth
from unsmear.methods.likelihood.grid import count, make_grid
from unsmear.noise import pose


@pytest.mark.parametrize("recipe", hard_cases._RECIPES, ids=lambda recipe: recipe.name)
def test_hard_cases_are_within_their_limits(recipe):
    case = recipe.draw(0)
    fit = us.deconvolve(case.y, getattr(us, case.law.title())(sd=case.sd))
    assert case.distance(fit.cdf) <= case.limit


def test_chances_of_a_rounded_value_match_quadrature():
    y = np.round(np.random.default_rng(0).normal(0, 1.2, 400))
    problem = pose(us.Sketch.of(y), us.Laplace(sd=0.5))
    grid = make_grid(problem)
    data, error = count(problem, grid), stats.laplace(0, 0.5 / 2**0.5)
    values, counts = np.unique(y, return_counts=True)
    assert_allclose(data.counts, counts)
    for cell in (20, 60, 90):
        ends = grid.centre + grid.unit * grid.edges[cell : cell + 2]
        chance = integrate.quad_vec(
            lambda x: error.cdf(values + 0.5 - x) - error.cdf(values - 0.5 - x), *ends
        )[0]
        assert_allclose(data.chances[:, cell], chance / np.ptp(ends), atol=1e-5)


@pytest.mark.parametrize(
    "family", [families._gamma, families._lognormal, families._beta, families._johnson]
)
@pytest.mark.parametrize("shape", [(0.6, -0.4), (-0.8, 0.9)])
def test_families_have_the_mean_and_variance_of_their_parameters(family, shape):
    x = np.linspace(-40, 40, 40_001)
    masses = np.diff(family(x, np.array([0.3, np.log(2), *shape])[:, None, None])[0])
    centres = x[1:] - 0.001
    assert masses.min() > -1e-15
    assert_allclose(
        [masses.sum(), masses @ centres, masses @ (centres - 0.3) ** 2], [1, 0.3, 2], rtol=2e-3
    )


def test_at_no_roughness_the_fit_is_the_normal_of_greatest_likelihood():
    y = np.random.default_rng(1).normal(20, 4.5, 3000)
    fit = us.deconvolve(y, us.Normal(sd=2), method=us.Likelihood(roughness=1e-5))
    x = np.linspace(8, 32, 25)
    assert_allclose(fit.cdf(x), stats.norm.cdf(x, y.mean(), np.sqrt(y.var() - 4)), atol=2e-3)


def test_a_failure_to_converge_raises(monkeypatch):
    monkeypatch.setattr(smooth, "_TOLERANCE", -1)
    with pytest.raises(us.ConvergenceError):
        us.deconvolve(np.arange(30), us.Normal(sd=1), method=us.Likelihood(roughness=0.01))
