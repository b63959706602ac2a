import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import unsmear as us

RNG = np.random.default_rng(0)
Y = RNG.normal(10, 2, 200)
PAIRS = Y[:, None] + RNG.normal(size=(200, 2))
NOISE = us.Normal(sd=1)


@pytest.mark.parametrize(
    ("y", "noise", "options", "cause"),
    [
        ([], NOISE, {}, "no rows"),
        ([1.0], NOISE, {}, "only one row"),
        (3.0, NOISE, {}, "shape"),
        ([2.0] * 50, NOISE, {}, "constant"),
        ([0, 1] * 50, NOISE, {}, "two-valued"),
        ([*Y, np.nan], NOISE, {}, "row 200.*nan_policy"),
        ([*Y, None], NOISE, {}, "missing"),
        ([np.nan] * 5, NOISE, {"nan_policy": "omit"}, "no rows.*5 with a missing value"),
        ([*Y, np.inf], NOISE, {"nan_policy": "omit"}, "inf"),
        (["1", "2", "x"], NOISE, {}, "text"),
        (pd.Series(["1", "2", "3"]), NOISE, {}, "text"),
        (Y + 1j, NOISE, {}, "complex"),
        ([[1, 2], [3]], us.Replicates(), {}, "differ in length"),
        (Y, us.Normal(sd=np.ones(7)), {}, "7 values but `y` has 200"),
        (Y, us.Normal(sd=-np.ones(200)), {}, "negative"),
        (Y, us.Normal(sd=4), {}, "a variance"),
        (Y, us.Normal(), {}, "size is not given"),
        (Y, 0.5, {}, "error model"),
        (Y, us.Normal, {}, "error model"),
        (Y, stats.norm(0, -1), {}, "valid law"),
        (Y, stats.gamma, {}, "valid law"),
        (Y * 1e-300, us.Normal(sd=1e-300), {}, "smaller unit"),
        (Y, NOISE, {"weights": np.full(200, 1e-200)}, "Scale the weights up"),
        (Y, us.Replicates(), {}, "two or more columns"),
        (PAIRS, NOISE, {}, "Replicates"),
        (PAIRS.T, us.Replicates(), {}, "transpose"),
        (np.c_[Y, Y], us.Replicates(), {}, "agree exactly"),
        (np.c_[Y, Y * np.nan], us.Replicates(), {}, "more than once"),
        (Y, NOISE, {"weights": np.ones(3)}, "3 values"),
        (Y, NOISE, {"weights": -np.ones(200)}, "not negative"),
        (Y, NOISE, {"weights": np.zeros(200)}, "zero weight"),
        (Y, NOISE, {"support": (5, 1)}, "low < high"),
        (Y, NOISE, {"support": (100, None)}, "outside the support"),
        (Y, NOISE, {"method": "wavelet"}, "us.Wavelet"),
        (Y, NOISE, {"nan_policy": "drop"}, "'omit'"),
        (Y, NOISE, {"transform": "sqrt"}, "BoxCox"),
        (Y - 10, NOISE, {"transform": "log"}, "larger shift"),
        (np.r_[Y, np.zeros(100)], NOISE, {}, "33% of the data are exactly 0"),
        (us.Sketch.of(Y), NOISE, {"transform": "log"}, "takes the rows"),
        (us.Sketch.of(Y), NOISE, {"weights": np.ones(200)}, "Sketch.of"),
    ],
)
def test_bad_data_are_refused_with_the_cause(y, noise, options, cause):
    with pytest.raises(us.InputError, match=cause):
        us.deconvolve(y, noise, **options)


@pytest.mark.parametrize("sd", [-1, np.nan, np.inf, "1"])
def test_a_bad_sd_is_refused_at_once(sd):
    with pytest.raises(us.InputError, match="`sd`"):
        us.Laplace(sd=sd)


@pytest.fixture(scope="module")
def fit():
    return us.deconvolve(Y, NOISE)


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda fit: fit.ppf(95), "0.95"),
        (lambda fit: fit.confidence_interval("median"), "ppf"),
        (lambda fit: fit.confidence_interval("sf"), "needs `at`"),
        (lambda fit: fit.confidence_interval("mean", 0.9), "takes no `at`"),
        (lambda fit: fit.band(confidence_level=95), "0.95"),
        (lambda fit: fit.summary(confidence_level="95%"), "0.95"),
        (lambda fit: fit.summary(above=None), "take numbers"),
        (lambda fit: fit.band(on=(3, 1)), "low < high"),
        (lambda fit: fit.band(kind=us.Bootstrap()), "linear"),
        (lambda fit: fit.band(kind=us.Bootstrap(n_resamples=10**9)), "20,000"),
        (lambda fit: fit.posterior(Y, sd=[1, 2]), "2 values"),
    ],
)
def test_bad_questions_are_refused_with_the_cause(fit, ask, cause):
    with pytest.raises(us.InputError, match=cause):
        ask(fit)


@pytest.mark.parametrize(
    "y",
    [
        [*Y, None],
        pd.Series([*Y, None], dtype="Float64"),
        pd.DataFrame({"y": [*Y, np.nan]}),
        pl.Series([*Y, None]),
        np.ma.masked_equal([*Y, -999], -999),
        np.r_[Y, np.nan].astype(np.float32),
    ],
)
def test_every_container_gives_the_same_fit_and_reports_its_missing_row(fit, y):
    found = us.deconvolve(y, NOISE, nan_policy="omit")
    assert (found.n, found.left_out) == (200, {"a missing value": 1})
    assert "left out with a missing value: 1" in found.notes[0]
    assert_allclose(found.cdf(Y), fit.cdf(Y), atol=1e-5)
