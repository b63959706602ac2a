import dataclasses
import pickle

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from benchmarks.joint import held_out, observe, parameters, random_mixture, relative_error
from unsmear.errors import InputError
from unsmear.joint import deconvolve_joint

TRUTH = (
    np.array([0.7, 0.3]),
    np.array([[0.0, 0.0], [3.0, -1.0]]),
    np.array([[[1.0, 0.5], [0.5, 1.0]], [[0.3, -0.1], [-0.1, 0.2]]]),
)
Y, COV = observe(np.random.default_rng(0), TRUTH, 1000)
SD = np.sqrt(np.einsum("naa->na", COV))
CORR = COV[:, 0, 1] / SD.prod(axis=1)


@pytest.fixture(scope="module")
def fit():
    return deconvolve_joint(Y, cov=COV)


def density(fit, points):
    return sum(
        p * stats.multivariate_normal(m, c).pdf(points)
        for p, m, c in zip(*parameters(fit), strict=True)
    )


def changed(array, index, value):
    array = array.copy()
    array[index] = value
    return array


def test_one_normal_with_a_shared_error_matches_the_closed_form():
    rng = np.random.default_rng(1)
    y = rng.normal(size=(5000, 4)) @ (np.eye(4) + 0.3) + 7
    error = 0.2 * np.eye(4) + 0.1
    fit = deconvolve_joint(y, error)
    assert fit.components == 1
    assert_allclose(fit.mean(), y.mean(axis=0), atol=1e-4)
    assert_allclose(fit.cov(), np.cov(y.T, ddof=0) - error, atol=1e-3)  # the penalty is O(1 / n)


def test_error_falls_with_n_and_beats_ignoring_the_error():
    errors = []
    for n in (300, 10_000):
        y, cov = observe(np.random.default_rng(n), TRUTH, n)
        errors.append(relative_error(parameters(deconvolve_joint(y, cov)), TRUTH))
        assert errors[-1] < relative_error(parameters(deconvolve_joint(y, sd=0)), TRUTH)
    assert errors[1] < errors[0] / 5


@pytest.mark.parametrize(("d", "k"), [(2, 5), (4, 3)])
def test_the_maximum_found_is_above_the_truth(d, k):
    rng = np.random.default_rng(d)
    truth = random_mixture(rng, d, k)
    y, cov = observe(rng, truth, 800)
    fit = deconvolve_joint(y, cov, components=k)
    assert fit.components == k
    assert held_out(parameters(fit), y, cov) > held_out(truth, y, cov)
    assert fit.log_likelihood(y, cov).mean() == pytest.approx(held_out(parameters(fit), y, cov))


def test_gaia_cluster_and_covariance(real_data):
    stars = pl.read_csv(real_data / "gaia_ngc2323.csv")
    fit = deconvolve_joint(
        stars["pmra", "pmdec"], sd=stars["pmra_error", "pmdec_error"], corr=stars["pmra_pmdec_corr"]
    )
    assert fit.names == ("pmra", "pmdec")
    assert_allclose(fit.cov(), [[7.605, -2.459], [-2.459, 13.249]], rtol=0.03)
    grid = np.mgrid[-1.3:-0.6:0.005, -1:-0.3:0.005].reshape(2, -1).T
    assert np.linalg.norm(grid[fit.pdf(grid).argmax()] - [-0.83, -0.64]) < 0.05


def test_rare_groups_in_a_large_file_are_found(tmp_path):
    rng = np.random.default_rng(2)
    x = rng.normal(size=(120_000, 2))
    x[:3] += 200
    x[3:303] = 1 + 0.02 * x[3:303]
    np.save(tmp_path / "y.npy", (x + rng.normal(0, 0.02, x.shape)).astype(np.float32))
    fit = deconvolve_joint(np.load(tmp_path / "y.npy", mmap_mode="r"), sd=0.02)
    assert_allclose(fit.shares[1:] * len(x), [300, 3], rtol=0.1)
    assert_allclose(fit.means[1], [1, 1], atol=0.01)
    assert_allclose(fit.cov(), np.cov(x.T), rtol=1e-3)


def test_any_units_give_the_same_answer(fit):
    unit, origin = np.array([1e-9, -3e7]), np.array([5e-7, 1e9])
    other = deconvolve_joint(Y * unit + origin, COV * np.outer(unit, unit))
    assert_allclose(other.pdf(Y * unit + origin) * abs(unit.prod()), fit.pdf(Y), atol=1e-4)


@pytest.mark.parametrize("corr", [CORR, CORR[:, None], COV / SD[:, None] / SD[..., None]])
def test_sds_and_correlations_stand_for_covariances(fit, corr):
    assert_allclose(deconvolve_joint(Y, sd=SD, corr=corr).pdf(Y), fit.pdf(Y), atol=1e-4)


def test_pairs_of_correlations_run_along_the_upper_triangle():
    y = np.random.default_rng(3).normal(0, 3, (50, 3))
    cov = np.array([[1, 0.1, 0.2], [0.1, 1, -0.6], [0.2, -0.6, 1]])
    fit = deconvolve_joint(y, cov, components=1)
    for corr in ([0.1, 0.2, -0.6], [[0.1, 0.2, -0.6]] * 3, cov):
        assert_allclose(fit.posterior(y[:3], sd=1, corr=corr).mean, fit.posterior(y[:3], cov).mean)


def test_weights_undo_unequal_sampling_whatever_their_scale():
    rng = np.random.default_rng(4)
    y, cov = observe(rng, TRUTH, 6000)
    chance = np.where(y[:, 0] > 1.5, 0.25, 1)
    weights = (rng.random(len(y)) < chance) / chance
    fit = deconvolve_joint(changed(y, weights == 0, 1e30), cov, weights=weights)
    assert_allclose(fit.shares, TRUTH[0], atol=0.03)
    assert (fit.n, fit.left_out) == (np.sum(weights > 0), {"zero weight": np.sum(weights == 0)})
    assert fit.effective_n == pytest.approx(weights.sum() ** 2 / np.sum(weights**2))
    assert_allclose(deconvolve_joint(y, cov, weights=1e100 * weights).pdf(Y), fit.pdf(Y), atol=1e-4)


@pytest.mark.parametrize("sd", [0, 1e-8])
@pytest.mark.parametrize("step", [1e-12, 0.1, 1])
def test_an_exact_axis_makes_no_spikes_even_if_rounded(fit, sd, step):
    x = fit.rvs(1500)
    noisy = x[:, 0] + np.random.default_rng(5).normal(0, 0.5, len(x))
    y = np.column_stack([noisy, np.round(x[:, 1] / step) * step])
    result = deconvolve_joint(y, sd=[0.5, sd])
    assert relative_error(parameters(result), parameters(fit)) < 0.04
    assert_allclose(result.posterior(y, sd=[0.5, sd]).mean[:, 1], y[:, 1], atol=1e-12)


@pytest.mark.parametrize(
    ("y", "options"),
    [
        (Y[:, [0, 0]], {}),
        (changed(Y, slice(900), 0), {}),
        (changed(Y, 0, [1e6, -1e6]), {}),
        (np.column_stack([Y[:, 0], Y[:, 1] > 0]), {}),
        (Y[:10], {"components": 3}),
    ],
    ids=["collinear", "atom", "outlier", "binary", "spare components"],
)
def test_degenerate_exact_data_keep_their_covariance(y, options):
    assert_allclose(
        deconvolve_joint(y, sd=0, **options).cov(), np.cov(y.T, ddof=0), rtol=0.05, atol=0.01
    )


def test_pdf_moments_marginals_and_draws_agree(fit):
    assert_allclose(fit.pdf(Y), density(fit, Y))
    assert_array_equal(fit.pdf([[np.inf, 0], [np.nan, 0], [1e200, 0]]), [0, np.nan, 0])
    assert fit.pdf(np.empty((0, 2))).shape == (0,)
    draws = fit.rvs((400, 500)).reshape(-1, 2)
    assert_allclose(draws.mean(axis=0), fit.mean(), atol=0.02)
    assert_allclose(np.cov(draws.T), fit.cov(), atol=0.03)
    assert_array_equal(fit.rvs(), fit.rvs())
    x = np.linspace(-4, 4, 33)
    law = stats.norm(fit.means[:, 1], np.sqrt(fit.covariances[:, 1, 1]))
    assert_allclose(fit.marginal("x1").cdf(x), law.cdf(x[:, None]) @ fit.shares, atol=1e-6)
    assert_allclose(fit.marginal(-1).pdf(x), law.pdf(x[:, None]) @ fit.shares, atol=1e-6)


def test_posterior_matches_quadrature(fit):
    grid = np.mgrid[-6:8:0.04, -6:6:0.04].reshape(2, -1).T
    y = np.array([[1.8, -0.4], [-1, 2], [np.nan, 0]])
    posterior = fit.posterior(y, COV[:3])
    for row in range(2):
        mass = density(fit, grid) * stats.multivariate_normal(y[row], COV[row]).pdf(grid)
        assert_allclose(posterior.mean[row], np.average(grid, axis=0, weights=mass), atol=1e-7)
        assert_allclose(posterior.cov[row], np.cov(grid.T, aweights=mass, ddof=0), atol=1e-7)
    assert np.isnan(posterior.std[2]).all()
    assert_allclose(fit.posterior(Y, COV).membership.mean(axis=0), fit.shares, atol=1e-3)


def test_the_fit_is_small_and_immutable(fit):
    saved = pickle.dumps(fit)
    copy = pickle.loads(saved)
    assert len(saved) < 1000
    assert copy.summary() == fit.summary()
    with pytest.raises(dataclasses.FrozenInstanceError):
        copy.n = 0
    with pytest.raises(ValueError, match="read-only"):
        copy.means[0] = 0


def test_the_plot_encloses_what_it_says_and_keeps_names_as_text(fit):
    fit = dataclasses.replace(fit, names=("$\\bad{$", "b"))
    ax = fit.plot(Figure().subplots(), columns=("b", 0))
    ax.figure.draw_without_rendering()
    assert ax.get_xlabel() == "b"
    heights = fit.pdf(fit.rvs(20_000, rng=1))
    inside = [np.mean(heights > level) for level in ax.collections[0].levels[:-1]]
    labels = [float(text.get_text()[:-1]) / 100 for text in ax.get_legend().get_texts()]
    assert_allclose(inside, labels, atol=0.015)


def test_missing_rows_are_left_out_and_counted():
    y, cov = changed(Y, (0, 1), np.nan), changed(COV, (1, 0, 0), np.nan)
    fit = deconvolve_joint(y, cov, weights=changed(np.ones(1000), 2, np.nan), nan_policy="omit")
    assert_allclose(fit.cov(), deconvolve_joint(Y[3:], COV[3:]).cov())
    assert (fit.n, fit.omitted) == (997, 3)
    assert "Rows left out with a missing value: 3." in str(fit)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"cov": changed(COV, 7, [[1, 2], [2, 1]])}, "row 7 .*not positive semi-definite"),
        ({"cov": changed(COV, 7, [[0, 1e-9], [1e-9, 1]])}, "row 7 .*not positive semi-definite"),
        ({"cov": changed(COV, 7, [[-1e-20, 0], [0, 1]])}, "row 7 .*not positive semi-definite"),
        ({"cov": changed(COV, 7, [[1, 0.5], [0, 1]])}, "row 7 .*not symmetric"),
        ({"sd": SD, "corr": changed(CORR, 7, -1.01)}, r"row 7 .*\[-1, 1\]"),
        ({"y": np.ones((9, 3)), "sd": 1, "corr": [0.9, 0.9, -0.9]}, "not positive semi-definite"),
        ({"y": np.ones((20_000, 2)), "sd": changed(np.ones((20_000, 2)), -1, -1)}, "row 19,999"),
        ({"sd": changed(SD, 7, np.inf)}, "row 7 .*infinite"),
        ({"sd": 1, "corr": COV[0]}, "ones on its diagonal"),
        ({"sd": 10}, "error's units"),
        ({"y": changed(Y, 7, np.nan), "sd": 0.1}, "row 7 .*omit"),
        ({"y": changed(Y, 7, 1e20), "sd": 0.1}, "row 7 .*use NaN"),
        ({"y": Y * [1, 0], "sd": 0}, "'x1' is constant"),
        ({"cov": COV, "weights": changed(np.ones(1000), 7, -1)}, "row 7 .*negative"),
        ({"cov": COV, "weights": np.zeros(1000)}, "0 usable rows"),
        ({"y": np.empty((0, 2)), "sd": 1}, "0 usable rows"),
        ({"cov": COV[1:]}, r"\(1000, 2, 2\)"),
        ({}, "one way"),
        ({"cov": COV, "sd": SD}, "one way"),
        ({"y": np.ones((99, 11)), "sd": 1}, "2 to 10"),
        ({"cov": COV, "components": 1.5}, "whole number"),
        ({"cov": COV, "names": ["a"]}, "2 names"),
        ({"cov": COV, "nan_policy": "drop"}, "nan_policy"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(InputError, match=message):
        deconvolve_joint(**{"y": Y, **arguments})


def test_bad_questions_name_their_cause(fit):
    with pytest.raises(InputError, match="no column 2"):
        fit.marginal(2)
    with pytest.raises(InputError, match="has 2 columns"):
        fit.pdf(Y.T)
    with pytest.raises(InputError, match="in the order"):
        fit.pdf(pl.DataFrame({"x1": [0.0], "x0": [1.0]}))
