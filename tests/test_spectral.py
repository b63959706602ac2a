import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import unsmear as us
from benchmarks.arena import hard_cases
from unsmear import distribution
from unsmear.noise import as_noise, pose

GOLDEN = json.loads((Path(__file__).parent / "reference" / "spectral_golden.json").read_text())
X = np.array(GOLDEN["x"])
ERRORS = {"normal": us.Normal(sd=0.5), "laplace": us.Laplace(sd=0.4 * np.sqrt(2))}
FORMS = [us.Spectral(), us.Spectral(alpha="paper"), us.Spectral(terms="paper")]
each_form = pytest.mark.parametrize("method", FORMS, ids=["recommended", "tikhonov", "cutoff"])


def problem(y, noise, weights=None):
    noise = as_noise(noise)
    return pose(us.Sketch.of(y, sd=noise.per_row, weights=weights), noise)


def golden(law="normal", **settings):
    return us.Spectral(pi_y=(0.1, 1.2), **settings).estimate(problem(GOLDEN["y"], ERRORS[law]))


def gamma_sample(n=1000, sd=1.0, seed=0):
    rng = np.random.default_rng(seed)
    return rng.gamma(4, size=n) + sd * rng.normal(size=n)


def proper(estimate):
    return distribution.Distribution(estimate.x, distribution.project(estimate.x, estimate.curve))


def distance(estimate, truth):
    at = truth.ppf(np.linspace(0.01, 0.99, 99))
    return np.abs(proper(estimate).cdf(at) - truth.cdf(at)).max()


@pytest.mark.parametrize("name", [name for name in GOLDEN["cases"] if "fourier" not in name])
def test_reference_values(name):
    law, pi_x, system = name.split("_")
    case = GOLDEN["cases"][name]
    # Laplace error leaves O(step**2), and O(step) at the kink that the row at x = 0 makes.
    for_values, for_curves = 1e-4, np.array([1e-3, 0.05, 1e-3, 1e-3])
    if law == "normal":
        for_values, for_curves = 1e-8, 1e-8
    settings = {"law": law, "pi_x": pi_x, "system": system}
    estimate = golden(alpha=0.05, pilot_alpha=0.1, **settings)
    details = estimate.details

    assert_allclose(details.singular_values[:5], case["singular_values"], rtol=0, atol=for_values)
    assert np.all(np.abs(estimate.raw(X) - case["f_hat"]) < for_curves)
    assert np.all(np.abs(details.se(X) - case["se"]) < for_curves)
    cutoff = details.phi(X)[:, :5] @ (details.coefficients / details.singular_values)[:5]
    assert_allclose(cutoff, case["cutoff_f_hat"], rtol=0, atol=for_values)
    if "mise_hat" in case:
        assert_allclose(details.mise(0.05), case["mise_hat"], rtol=0, atol=1e-8)


def test_the_cutoff_keeps_the_first_terms():
    expected = GOLDEN["cases"]["normal_marginal_hermite"]["cutoff_f_hat"]
    assert_allclose(golden(terms=5).raw(X), expected, rtol=0, atol=1e-8)


@pytest.mark.parametrize("law", ERRORS)
def test_reference_values_of_the_recommended_form(law):
    case = GOLDEN["recommended"][law]
    estimate = us.Spectral().estimate(problem(GOLDEN["y"], ERRORS[law]))
    spread, edges = estimate.problem.spread, estimate.cells.x_edges
    setup = [spread, spread * estimate.cells.signal, edges[0], edges[-1], len(edges) - 1]
    credible_sd = np.interp(X, estimate.details.x, estimate.details.credible_sd)

    assert_allclose(setup, [case[key] for key in ("s", "sx", "a", "b", "M")], rtol=0, atol=1e-6)
    assert_allclose(estimate.raw(X), case["f_hat"], rtol=0, atol=1e-6)
    assert_allclose(credible_sd, case["band_sd"], rtol=0, atol=1e-6)


@pytest.mark.parametrize(("n", "atol"), [(300, 1e-7), (20_000, 2e-4)])  # the larger is pooled
def test_quadrature_matches_hermite_polynomials_under_the_default_weights(n, atol):
    y, x, alpha = gamma_sample(n, sd=2.0), np.linspace(0, 10, 11), 0.05
    m, w = y.mean(), 2 * y.std(ddof=1)
    tau, j = np.hypot(w, 2.0), np.arange(250)[:, None]

    def hermite(z):
        rows = [np.ones_like(z), z]
        for k in range(1, len(j) - 1):
            rows.append((z * rows[k] - np.sqrt(k) * rows[k - 1]) / np.sqrt(k + 1))
        return np.array(rows)

    c = np.mean(stats.norm.pdf(y, m, w) * hermite((y - m) / w), axis=1, keepdims=True)
    values = (w / tau) ** j
    expected = np.sum(values / (alpha + values**2) * c * hermite((x - m) / tau), axis=0)

    estimate = us.Spectral(alpha=alpha).estimate(problem(y, us.Normal(sd=2.0)))
    assert_allclose(estimate.raw(x), expected, rtol=0, atol=atol)


def test_flat_weight_has_geometric_singular_values():
    w, sd = 1.2, 0.5
    a = w**2 + sd**2 + sd * np.sqrt(2 * w**2 + sd**2)
    squares = golden(alpha=0.05, pi_x="flat").details.singular_values[:20] ** 2
    assert_allclose(squares, (w**2 / a) ** np.arange(20) / np.sqrt(2 * np.pi * a), rtol=1e-7)


def test_singular_functions_agree_between_routes():
    exact, numeric = (golden(alpha=0.05, system=s).details for s in ("hermite", "quadrature"))
    assert_allclose(numeric.phi(X)[:, :8], exact.phi(X)[:, :8], atol=1e-7)
    assert_allclose(numeric.psi(X)[:, :8], exact.psi(X)[:, :8], atol=1e-7)


def test_simulation_is_seeded_and_near_the_closed_form():
    first, again, other = (
        golden(alpha=0.05, system="simulation", nodes=500, rng=seed).raw(X) for seed in (0, 0, 1)
    )
    exact = GOLDEN["cases"]["normal_marginal_hermite"]["f_hat"]
    assert_allclose([first, other], [exact, exact], atol=0.12)  # twice the median error
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_users_weights_equal_to_the_marginal_give_the_same_estimate():
    method = us.Spectral(alpha=0.05, pi_y=stats.norm(0.1, 1.2), pi_x=stats.norm(0.1, 1.3))
    estimate = method.estimate(problem(GOLDEN["y"], ERRORS["normal"]))
    assert_allclose(estimate.raw(X), GOLDEN["cases"]["normal_marginal_hermite"]["f_hat"], atol=1e-7)


@each_form
def test_the_filled_in_method_gives_the_same_curve_and_pickles(method):
    estimate = method.estimate(problem(gamma_sample(), us.Normal(sd=1.0)))
    again = pickle.loads(pickle.dumps(estimate)).method.estimate(estimate.problem)
    assert "paper" not in (estimate.method.alpha, estimate.method.terms)
    assert_allclose(again.curve, estimate.curve, atol=1e-12)
    assert_allclose(estimate.refit(estimate.problem), estimate.curve, atol=1e-12)


def test_the_papers_alpha_minimises_the_estimated_risk():
    estimate = FORMS[1].estimate(problem(gamma_sample(), us.Normal(sd=1.0)))
    alpha = estimate.method.alpha
    assert estimate.details.mise(alpha * np.array([0.5, 1, 2])).argmin() == 1
    assert estimate.aimed().method.alpha == alpha / 10


@each_form
@pytest.mark.parametrize(("offset", "unit"), [(1e9, 1), (0, 1e-9)])
def test_any_units(method, offset, unit):
    y, x = gamma_sample(), np.linspace(0, 10, 11)
    plain = method.estimate(problem(y, us.Normal(sd=1.0)))
    moved = method.estimate(problem(offset + unit * y, us.Normal(sd=unit)))
    assert_allclose(unit * moved.raw(offset + unit * x), plain.raw(x), atol=1e-5)


@each_form
@pytest.mark.parametrize("kind", ["none", "uniform", "skewed", "sample", "per row", "replicates"])
def test_every_error_model(method, kind):
    rng, n, skewed = np.random.default_rng(1), 4000, stats.gamma(2, loc=3)
    x, sds = rng.gamma(4, size=n), rng.choice([0.5, 1, 2.5], n)
    y, noise = {
        "none": (x, us.NoNoise()),
        "uniform": (x + rng.uniform(-1.5, 1.5, n), us.Uniform(sd=np.sqrt(0.75))),
        "skewed": (x + skewed.rvs(n, rng), skewed),
        "sample": (x + skewed.rvs(n, rng), us.ErrorSample(skewed.rvs(n, rng))),
        "per row": (x + sds * rng.normal(size=n), us.Normal(sd=sds)),
        "replicates": (x[:, None] + 2 * rng.normal(size=(n, 2)), us.Replicates()),
    }[kind]
    assert distance(method.estimate(problem(y, noise)), stats.gamma(4)) < 0.05


@each_form
def test_sampling_weights_undo_a_biased_sample(method):
    rng = np.random.default_rng(2)
    x = rng.gamma(5, size=4000)  # gamma(4), sampled in proportion to size
    estimate = method.estimate(problem(x + rng.normal(size=4000), us.Normal(sd=1.0), 1 / x))
    assert distance(estimate, stats.gamma(4)) < 0.04


@each_form
@pytest.mark.parametrize("noise", [us.Laplace(sd=0.2), us.Normal(sd=0.2), us.NoNoise()], ids=str)
def test_rounding_is_not_mistaken_for_peaks(method, noise):
    y = np.round(np.random.default_rng(3).normal(0.3, 2, 20_000))
    x = np.linspace(-4, 4, 81)
    assert_allclose(
        proper(method.estimate(problem(y, noise))).pdf(x), stats.norm.pdf(x, 0.3, 2), atol=0.02
    )


@each_form
def test_draws_scatter_as_the_curve_does_over_samples(method):
    noise, x = us.Normal(sd=1.0), np.array([2.0, 4, 7])
    first = method.estimate(problem(gamma_sample(), noise))
    fixed = first.method if method == us.Spectral() else replace(first.method, nodes=100)
    curves = [fixed.estimate(problem(gamma_sample(seed=s), noise)).raw(x) for s in range(1, 41)]
    draws = distribution.pdf(first.x, first.draws(np.random.default_rng(0), 1000), x)
    ratios = draws.std(axis=0) / np.std(curves, axis=0)
    # Three standard errors. A resample is rougher than the data, so evidence errs on the wide side.
    assert np.all((ratios > 0.65) & (ratios < (2 if method == us.Spectral() else 1.35)))


@each_form
def test_refit_follows_a_shift_in_the_errors_mean(method):
    y = gamma_sample()
    estimate = method.estimate(problem(y, us.Normal(sd=1.0)))
    shifted = problem(y, stats.norm(0.3, 1)).law
    curves = np.array([estimate.curve, estimate.refit(estimate.problem.with_law(shifted))])
    before, after = distribution.moments(estimate.x, curves)[0]
    assert after - before == pytest.approx(-0.3, abs=0.06)


@pytest.mark.parametrize(
    "case", [case for case in hard_cases.cases() if len(case.y) < 1e5], ids=lambda case: case.name
)
def test_hard_cases(case):
    noise = {"normal": us.Normal, "laplace": us.Laplace, "uniform": us.Uniform}[case.law]
    estimate = us.Spectral().estimate(problem(case.y, noise(sd=case.sd)))
    below = np.mean(case.y < estimate.reach[0])
    error = case.distance(lambda x: below + distribution.cdf(estimate.x, estimate.curve, x))
    assert error <= case.limit


def test_support_ends_the_grid():
    rng = np.random.default_rng(4)
    posed = problem(rng.exponential(size=5000) + rng.normal(0, 0.4, 5000), us.Normal(sd=0.4))
    estimate = us.Spectral().estimate(replace(posed, support=(0, np.inf)))
    assert estimate.x[0] == 0
    assert estimate.curve[0] == pytest.approx(1, abs=0.25)
    assert distance(estimate, stats.expon()) < 0.02


def test_rows_count_equally_when_x_changes_with_the_error():
    rng = np.random.default_rng(5)
    sd = rng.uniform(0.1, 2, 3000)
    x = 2 * sd + rng.normal(size=3000)
    posed = replace(problem(x + sd * rng.normal(size=3000), us.Normal(sd=sd)), dependent=True)
    estimate = us.Spectral().estimate(posed)
    fitted = proper(estimate)
    assert_allclose([fitted.mean(), fitted.std()], [x.mean(), x.std()], atol=0.07)
    for original in estimate, estimate.aimed():
        saved = pickle.dumps(original)
        assert len(saved) < 500_000  # its matrices are 8 MB
        assert_allclose(pickle.loads(saved).refit(posed), original.curve, atol=1e-12)
    with pytest.raises(us.InputError, match="Likelihood"):
        us.Spectral(alpha=0.1).estimate(posed)


def test_a_spike_keeps_its_tails(real_data):
    z = pl.read_csv(real_data / "prostate_z.csv")["z"].to_numpy()
    fitted = proper(us.Spectral().estimate(problem(z, us.Normal(sd=1.0))))
    assert fitted.std() == pytest.approx(np.sqrt(z.var() - 1), abs=0.05)


def test_a_long_tail_keeps_its_weight(real_data):
    table = pl.read_csv(real_data / "illumina_probes.csv")
    y, blanks = (table.filter(kind=kind)["intensity"] for kind in ("regular", "negative"))
    fit = us.deconvolve(y, us.ErrorSample(blanks), method=us.Spectral())
    assert_allclose([fit.mean(), fit.std()], [y.mean() - blanks.mean(), y.std()], rtol=0.05)


@each_form
def test_intervals_and_bands_cover_a_smooth_density(method):
    fit = us.deconvolve(gamma_sample(seed=1), us.Normal(sd=1.0), method=method)
    x, truth = np.array([2.0, 4, 7]), stats.gamma(4).pdf
    band = fit.band(confidence_level=0.999)
    _, low, high = fit.confidence_interval("pdf", x, confidence_level=0.999)
    assert np.all((low < truth(x)) & (truth(x) < high) & (high < 1))
    assert np.all((band.low < truth(band.x)) & (truth(band.x) < band.high))


def test_very_unequal_errors_do_not_collapse(real_data):
    table = pl.read_csv(real_data / "neighborhoods.csv", columns=["effect", "se"])
    posed = problem(table["effect"], us.Normal(sd=table["se"].to_numpy()))
    # Maximum likelihood for a normal X gives 0.13, and moments give 0.30.
    assert 0.12 < proper(us.Spectral().estimate(posed)).std() < 0.4


@pytest.mark.parametrize(
    ("law", "settings", "message"),
    [
        ("laplace", {"pi_x": (0, 3)}, "Assumptions 1 and 4"),
        ("normal", {"pi_y": (0, 2), "pi_x": (0, 2)}, "Assumptions 1 and 4"),
        ("normal", {"pi_x": stats.uniform(-5, 10)}, "Assumptions 1 and 4"),
        ("normal", {"pi_y": stats.cauchy()}, "Assumption 4"),
        ("normal", {"pi_y": (-2, 0.1)}, "Assumption 2"),
        ("normal", {"pi_y": (500, 1)}, "Assumption 2"),
        ("laplace", {"system": "hermite"}, "needs a normal error"),
        ("normal", {"system": "hermite", "pi_x": "flat"}, "marginal"),
        ("normal", {"system": "hermite", "pi_y": (0, 50)}, "Hermite terms"),
        ("normal", {"terms": 900}, "Give fewer"),
        ("normal", {"alpha": 0}, "positive"),
        ("normal", {"alpha": "auto"}, "paper"),
        ("normal", {"terms": 2.5}, "whole number"),
        ("normal", {"alpha": 0.1, "terms": 3}, "not both"),
        ("normal", {"pi_y": (0, -1)}, "positive sd"),
        ("normal", {"pi_x": "wide"}, "flat"),
        ("normal", {"system": "exact"}, "quadrature"),
        ("normal", {"nodes": 10**6}, "nodes"),
    ],
)
def test_bad_settings_are_refused(law, settings, message):
    with pytest.raises(us.InputError, match=message):
        us.Spectral(**settings).estimate(problem(GOLDEN["y"], ERRORS[law]))


def test_the_papers_grid_refuses_what_it_cannot_resolve():
    rng = np.random.default_rng(6)
    y = rng.normal(size=1000) + rng.choice([0, 500], 1000)
    with pytest.raises(us.InputError, match="cannot resolve"):
        us.Spectral(alpha="paper").estimate(problem(y, us.Normal(sd=0.5)))
