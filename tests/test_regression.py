import pickle

import matplotlib.figure
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import expit

import unsmear as us

SD = 0.55
NOISE = us.Normal(sd=SD)
GRID = np.linspace(-1.5, 1.5, 13)


def sample(n=1000, seed=0):
    """A generator, standard normal X, and its measurement."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    return rng, x, rng.normal(x, SD)


def test_without_error_a_line_is_least_squares_with_robust_errors():
    rng, x, _ = sample(300)
    age, weights = x + rng.normal(size=300), rng.gamma(3, size=300)
    outcome = rng.normal(2 * x - age, np.exp(x / 2))
    design = np.c_[x, np.ones(300), age]
    solver = np.linalg.solve(design.T * weights @ design, design.T * weights)
    residuals = (outcome - design @ solver @ outcome) / (1 - np.diag(design @ solver))  # HC3
    half = 1.96 * np.linalg.norm(solver[0] * residuals)

    curve = us.regress(x, outcome, us.NoNoise(), form="linear", covariates=age, weights=weights)

    expected = solver[0] @ outcome + np.array([0, -half, half])
    assert_allclose(curve.slope(), expected, rtol=1e-4)
    assert_allclose(curve.slope(naive=True), expected, rtol=1e-4)
    assert_allclose(curve.slope(-10), -10 * expected[[0, 2, 1]], rtol=1e-4)


def test_the_logistic_form_maximises_the_likelihood_by_slow_quadrature():
    rng, x, y = sample(500)
    outcome = rng.random(500) < expit(1.5 * x - 1)
    nodes = np.linspace(-6, 6, 601)
    chances = us.deconvolve(y, NOISE).pdf(nodes) * stats.norm.pdf(y[:, None], nodes, SD)
    chances /= chances.sum(axis=1, keepdims=True)

    def loss(line):
        risk = chances @ expit(line[0] + line[1] * nodes)
        return -np.log(np.where(outcome, risk, 1 - risk)).sum()

    line = optimize.minimize(loss, [0, 1]).x
    curve = us.regress(y, outcome, NOISE, form="logistic")
    # Sixteen nodes stand for each posterior.
    assert curve.odds_ratio(2).estimate == pytest.approx(np.exp(2 * line[1]), rel=0.01)
    assert_allclose(curve.predict(GRID), expit(line[0] + line[1] * GRID), atol=2e-3)


@pytest.mark.parametrize("form", ["linear", "logistic"])
def test_the_slope_is_right_when_x_depends_on_a_covariate(form):
    rng, x, y = sample(20_000)
    age = 0.7 * x + 0.7 * rng.normal(size=len(x))
    outcome = rng.normal(x - age) if form == "linear" else rng.random(len(x)) < expit(x - age)
    curve = us.regress(y, outcome, NOISE, form=form, covariates={"age": age})
    # Taking X as independent of age would give 0.82. The standard errors are below 0.03.
    assert curve.slope().estimate == pytest.approx(1, abs=0.08)
    assert curve.slope(naive=True).estimate == pytest.approx(0.5 / (0.5 + SD**2), abs=0.08)


def noisy(name, rng, x):
    n, skewed = len(x), stats.gamma(3, scale=SD / 3**0.5)
    sd = SD * np.exp(rng.normal(0.3 * x - 0.2, 0.3))
    repeats = rng.normal(x, SD, (2, n)).T
    repeats[n // 2 :, 0] = np.nan
    return {
        "laplace": (rng.laplace(x, SD / 2**0.5), us.Laplace(sd=SD)),
        "uniform": (x + rng.uniform(-1, 1, n), us.Uniform(sd=3**-0.5)),
        "sd that follows x": (rng.normal(x, sd), us.Normal(sd=sd)),
        "skewed": (x + skewed.rvs(n, random_state=rng), skewed),
        "cf": (rng.normal(x, SD), us.CharacteristicFunction(NOISE.cf)),
        "sample": (rng.normal(x + 3, SD), us.ErrorSample(rng.normal(3, SD, 5000))),
        "repeats": (repeats, us.Replicates()),
    }[name]


@pytest.mark.parametrize(
    "name", ["laplace", "uniform", "sd that follows x", "skewed", "cf", "sample", "repeats"]
)
def test_every_error_model_recovers_a_sine(name):
    rng, x, _ = sample(10_000)
    y, noise = noisy(name, rng, x)
    outcome, truth = rng.normal(np.sin(1.5 * x), 0.3), np.sin(1.5 * GRID)
    curve = us.regress(y, outcome, noise)
    miss = np.abs(curve.predict(GRID) - truth).max()
    assert miss < np.abs(curve.naive(GRID) - truth).max() / 2
    band = curve.band(confidence_level=0.999)
    assert np.all((band.low < np.sin(1.5 * band.x)) & (np.sin(1.5 * band.x) < band.high))


def test_wide_scatter_at_one_end_is_not_taken_for_wiggles():
    for seed in range(3):
        rng, x, y = sample(seed=seed)
        curve = us.regress(y, rng.normal(x, np.exp(x)), NOISE)
        assert np.all(np.diff(curve.predict(GRID)) > 0)


def test_a_stray_row_is_reported():
    rng, x, y = sample(300)
    y[0] = 1e6
    assert "far from all the rest" in str(us.regress(y, rng.normal(x), NOISE, form="linear"))


def test_under_a_transform_the_slope_is_per_unit_of_the_long_run_mean():
    rng, x, _ = sample(10_000)
    y = np.exp(rng.normal(x / 2, 0.4, (2, len(x)))).T
    outcome = rng.normal(3 * np.exp(x / 2 + 0.4**2 / 2), 0.5)
    slope = us.regress(y, outcome, us.Replicates(), form="linear", transform="log").slope()
    assert slope.estimate == pytest.approx(3, abs=0.1)  # X transformed straight back gives 3.25


def test_doubt_about_the_error_widens_the_interval_as_the_delta_method_says():
    rng, x, y = sample(20_000)
    outcome, errors = rng.normal(x, 0.3), stats.zscore(rng.normal(size=200)) * SD
    slope = us.regress(y, outcome, us.ErrorSample(errors), form="linear").slope()
    # The slope is cov / (var y - var error), and here the last term's doubt outweighs the rest.
    expected = np.std(errors**2) / np.sqrt(200)
    assert (slope.high - slope.low) / 3.92 == pytest.approx(expected, rel=0.25)


def test_the_standard_error_counts_the_doubt_in_the_distribution_of_x():
    _, x, y = sample(5000)
    slope = us.regress(y, x, NOISE, form="linear").slope()
    # By the delta method. With the posteriors taken as known it would be 21% less.
    expected = np.std(x * y - y**2) / np.sqrt(len(x))
    assert (slope.high - slope.low) / 3.92 == pytest.approx(expected, rel=0.1)


def test_the_kernel_estimator_matches_its_laplace_closed_form():
    rng, x, _ = sample(400)
    b, h = 0.3, 0.4
    y, outcome = rng.laplace(x, b), rng.normal(np.sin(x), 0.3)
    u = (GRID[:, None] - y) / h
    plain = stats.norm.pdf(u)
    kernel = plain * (1 - (b / h) ** 2 * (u**2 - 1))
    expected = kernel @ outcome / kernel.sum(axis=1)
    se = np.linalg.norm(kernel * (outcome - expected[:, None]), axis=1) / kernel.sum(axis=1)

    curve = us.regress(y, outcome, us.Laplace(sd=b * 2**0.5), method=us.Kernel(h, kernel="normal"))

    # Only interpolation between the curve's nodes remains.
    assert_allclose(curve.predict(GRID), expected, atol=2e-4)
    assert_allclose(curve.confidence_interval(GRID).high, expected + 1.96 * se, atol=5e-4)
    assert_allclose(curve.naive(GRID), plain @ outcome / plain.sum(axis=1), atol=2e-4)
    assert "not the true curve" in curve.band().covers


def test_the_kernel_tunes_itself_and_keeps_a_risk_between_0_and_1():
    rng, x, y = sample()
    outcome = rng.random(len(x)) < expit(3 * x)
    tuned, wide = (us.regress(y, outcome, NOISE, method=us.Kernel(h)) for h in (None, 0.4))
    misses = [np.abs(curve.predict(GRID) - expit(3 * GRID)).mean() for curve in (tuned, wide)]
    assert misses[0] < misses[1] / 1.5
    band = tuned.band(on=(-9, 9))
    assert 0 <= band.low.min() < band.high.max() <= 1


@pytest.mark.parametrize("settings", [{}, {"form": "linear"}, {"method": us.Kernel()}])
def test_units_and_the_scale_of_the_weights_change_nothing(settings):
    rng, x, y = sample(400)
    outcome, weights = rng.normal(np.sin(x), 0.3), rng.gamma(4, size=400)
    plain = us.regress(y, outcome, NOISE, weights=weights, **settings)
    noise = us.Normal(sd=SD * 1e-6)
    moved = us.regress(1e-6 * y + 1, 1e5 * outcome - 7, noise, weights=1e9 * weights, **settings)
    assert_allclose((moved.predict(1e-6 * GRID + 1) + 7) / 1e5, plain.predict(GRID), atol=1e-3)
    assert_allclose((moved.band().high + 7) / 1e5, plain.band().high, atol=2e-3)


def test_pooled_rows_give_the_fit_of_single_rows(monkeypatch):
    rng, x, y = sample(4000)
    outcome, weights = rng.normal(np.sin(x), 0.3), rng.gamma(2, size=len(x))
    pooled = us.regress(y, outcome, NOISE, weights=weights).confidence_interval(GRID)
    monkeypatch.setattr("unsmear.regression.rows._EXACT_ROWS", 4000)
    single = us.regress(y, outcome, NOISE, weights=weights).confidence_interval(GRID)
    assert_allclose(pooled, single, atol=5e-3)  # a tenth of the intervals' half-width


def test_rows_with_a_missing_value_are_left_out_and_reported():
    rng, x, y = sample(300)
    outcome, age, weights = rng.normal(x), rng.normal(size=300), np.ones(300)
    clean = us.regress(y[4:], outcome[4:], NOISE, form="linear", covariates=age[4:])
    y[0], outcome[1], age[2], weights[3] = np.nan, np.nan, np.nan, 0
    settings = {"covariates": pl.DataFrame({"age": age}), "weights": weights, "nan_policy": "omit"}
    curve = us.regress(y, outcome, NOISE, form="linear", **settings)
    assert_allclose(curve.slope(), clean.slope(), rtol=1e-3)
    assert (curve.n, curve.left_out) == (296, {"a missing value": 3, "zero weight": 1})
    assert "Rows left out with a missing value: 3." in str(curve)


def test_a_curve_pickles_prints_and_plots_and_holds_no_rows():
    rng, x, y = sample(100_000)
    curve = us.regress(y, rng.random(len(x)) < expit(x), NOISE, form="logistic")
    saved = pickle.dumps(curve)
    assert len(saved) < y.nbytes / 4
    copy = pickle.loads(saved)
    assert str(copy) == str(curve)
    figures = copy.summary(per=2, at=0.5).figures
    assert figures["odds ratio per 2"][:3] == curve.odds_ratio(2)
    assert figures["at 0.5"].naive == curve.naive(0.5)
    assert curve.predict([[0, np.nan]]).shape == (1, 2)
    ax = curve.plot(matplotlib.figure.Figure().subplots())
    assert_allclose(ax.lines[1].get_ydata(), curve.naive(ax.lines[1].get_xdata()))


def test_framingham(real_data):
    data = pl.read_csv(real_data / "framingham.csv")
    y = np.c_[data["sbp2a"] + data["sbp2b"], data["sbp3a"] + data["sbp3b"]] / 2
    line = us.regress(y, data["chd"], us.Replicates(), form="logistic")
    assert 1.26 < line.odds_ratio(10).estimate < 1.31
    assert line.odds_ratio(10, naive=True).estimate == pytest.approx(1.25, abs=0.005)
    risk = us.regress(y, data["chd"], us.Replicates()).predict(np.linspace(100, 190, 91))
    assert np.all(np.diff(risk) > 0)


RNG, X, Y = sample(200)
SICK, RARE = RNG.random(200) < expit(X), np.arange(200) < 9


@pytest.mark.parametrize(
    ("outcome", "settings", "message"),
    [
        (np.ones(200), {}, "`outcome` is constant"),
        (X[1:], {}, "199 values but `y` has 200"),
        (None, {}, "`outcome` has 1 values"),
        (np.r_[X[1:], np.nan], {}, "missing .* row 199"),
        (np.r_[np.inf, X[1:]], {"nan_policy": "omit"}, "inf in row 0"),
        (["yes", "no"] * 100, {}, "holds text"),
        (SICK + 1, {"form": "logistic"}, "holds 2"),
        (Y > 0.3, {}, "`y` separates"),
        (np.abs(Y) > 1, {}, "separate the 0s"),
        (Y > 0.3, {"form": "logistic"}, "`y` separates"),
        (Y + 0.2 * np.sin(99 * Y) > 0, {"form": "logistic"}, "Once the error is allowed for"),
        (SICK | RARE, {"form": "logistic", "covariates": RARE}, "covariates separate"),
        (SICK & ~RARE, {"covariates": RARE}, "covariates separate"),
        (X, {"covariates": X[1:]}, "199 values"),
        (X, {"covariates": {"site": np.ones(200)}}, "'site'.* is constant"),
        (X, {"covariates": np.c_[SICK, ~SICK]}, r"covariates\[1\]` follows from"),
        (X, {"covariates": 2 * Y}, "explain all of `y`"),
        (X, {"covariates": np.eye(200)[:, :50]}, "too few"),
        (X, {"covariates": np.eye(200)}, "the limit is 100"),
        (X, {"form": "cubic"}, "`form` is one of"),
        (X, {"method": us.Ridge()}, "us.Likelihood.. or us.Kernel"),
        (X, {"method": us.Kernel(), "form": "linear"}, "only a smooth curve"),
    ],
)
def test_bad_input_is_refused(outcome, settings, message):
    with pytest.raises(us.InputError, match=message):
        us.regress(Y, outcome, NOISE, **settings)


def test_questions_without_an_answer_are_refused():
    with pytest.raises(us.InputError, match="sketch has no rows"):
        us.regress(us.Sketch.of(Y), X, NOISE)
    with pytest.raises(us.InputError, match="no one slope"):
        us.regress(Y, X, NOISE).slope()
    with pytest.raises(us.InputError, match="no odds ratio"):
        us.regress(Y, SICK, NOISE, form="linear").odds_ratio()
