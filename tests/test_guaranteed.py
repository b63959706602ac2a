import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import unsmear as us
from unsmear.inference.guaranteed import density_bound
from unsmear.inference.influence import Influence

NOISE, FIXED, ON = us.Laplace(sd=0.5), us.Wavelet(-0.5, 0, 1), (-3, 3)
NORMAL = us.theory.Supersmooth(c=1 / 4, s=2, L=1 / math.sqrt(2 * math.pi))


def sample(n, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=n) + rng.laplace(0, 0.5 / math.sqrt(2), n)


def smoothed(method, x):
    """The estimator's mean: the same smoothing of X's true law, with no error to undo."""
    edges = np.linspace(-8, 8, 4097)
    sketch = us.Sketch.from_histogram(np.round(1e12 * np.diff(stats.norm.cdf(edges))), edges)
    return us.deconvolve(sketch, us.NoNoise(), method=method).raw(x)


def width(band):
    return np.max(band.high - band.low) / 2


@pytest.mark.parametrize("method", [FIXED, us.Kernel(0.3)], ids=str)
@pytest.mark.parametrize("n", [10, 1000])
def test_finite_sample_band_covers(method, n):
    kind = us.FiniteSample()
    fits = (us.deconvolve(sample(n, seed), NOISE, method=method) for seed in range(8))
    bands = [fit.band(kind=kind, on=ON) for fit in fits]
    target = smoothed(method, bands[0].x)
    assert all(np.all((band.low < target) & (target < band.high)) for band in bands)


@pytest.mark.parametrize("binned", [False, True])
def test_widths_of_the_bands_on_pooled_rows(binned):
    y = sample(200_000)
    y = us.Sketch.from_histogram(*np.histogram(y, 2048)) if binned else y
    fit = us.deconvolve(y, NOISE, method=FIXED)
    certified = fit.band(kind=us.FiniteSample(), on=ON)
    assert np.all(np.abs(smoothed(FIXED, certified.x) - fit.raw(certified.x)) < width(certified))
    assert 1.3 < width(certified) / width(fit.band(kind=us.Bootstrap(), on=ON)) < 2.1
    printed, expectation, practical, sharp = (
        width(fit.band(kind=us.Rademacher(variant=variant), on=ON))
        for variant in ("printed", "expectation", "practical", "sharp")
    )
    assert 10 * width(certified) < sharp < practical < printed
    assert expectation == pytest.approx(printed, rel=0.05)


def test_what_came_from_the_data_is_paid_for():
    y, kind = sample(5000), us.FiniteSample()
    automatic = us.deconvolve(y, NOISE, method=us.Wavelet())
    copied = us.deconvolve(y, NOISE, method=automatic.method)
    kernel = us.deconvolve(y, NOISE, method=us.Kernel(0.3))
    for band in automatic.band(kind=kind, on=ON), copied.band(kind=kind), kernel.band(kind=kind):
        assert "DKW" in band.covers
    fixed = us.deconvolve(y, NOISE, method=FIXED)
    chosen = fixed.band(kind=kind)
    assert 1 < width(chosen) / width(fixed.band(kind=kind, on=chosen.x[[0, -1]])) < 1.2


def test_dkw_width_matches_the_closed_form_for_a_normal_kernel():
    fit = us.deconvolve(sample(500), us.NoNoise(), method=us.Kernel(0.3, kernel="normal"))
    variation = 2 * stats.norm.pdf(0, scale=0.3)
    expected = 1.05 * variation * math.sqrt(math.log(2 / 0.05) / 1000)
    assert width(fit.band(kind=us.FiniteSample())) == pytest.approx(expected, rel=1e-4)


def test_rademacher_band_is_equation_15():
    fit = us.deconvolve(sample(4000), NOISE, method=FIXED)
    rate, z = 2**-0.5, math.log(40)
    gain = 1 + (0.5 * 8 * np.pi / 3 * rate) ** 2 / 2
    terms = gain * (55.092007 * math.sqrt(rate * 0.5 * z / 4000) + 56.561546 * rate * z / 4000)
    supremum = (width(fit.band(kind=us.Rademacher(gmax=0.5))) - terms) / 6
    assert 0.3 < supremum / width(fit.band(kind=us.Bootstrap())) < 1.5


def test_slack_bounds_what_pooling_and_rounding_did():
    y, x = sample(60_000), np.linspace(*ON, 25)
    parts = [us.deconvolve(part, NOISE, method=FIXED).raw(x) for part in np.split(y, 2)]
    for seen in y, np.round(y * 4) / 4:
        fit = us.deconvolve(seen, NOISE, method=FIXED)
        influence = Influence(fit.estimate, ON, None)
        bound = influence.displacement(2 * influence.height, influence.slope, influence.bend)
        assert 0 < np.abs(fit.raw(x) - np.mean(parts, axis=0)).max() < bound + 1e-10


@pytest.mark.parametrize("noise", [us.Normal(sd=0.5), NOISE])
def test_density_bound_is_valid_and_close(noise):
    rng = np.random.default_rng(0)
    error = stats.norm(0, 0.5) if isinstance(noise, us.Normal) else stats.laplace(0, 0.125**0.5)
    y = rng.uniform(-4, 4, 30_000) + error.rvs(30_000, random_state=rng)
    bound, risk = density_bound(us.deconvolve(y, noise, method=FIXED).estimate.problem, 0.005)
    assert 1 / 8 < bound < 2 / 8
    assert risk == 0.005


@pytest.mark.parametrize("kind", [us.FiniteSample, us.Rademacher, us.Bootstrap])
def test_smoothness_adds_the_bias_bound(kind):
    fit = us.deconvolve(sample(20_000), NOISE, method=us.Wavelet(-1, 0, 1))
    plain, whole = (fit.band(kind=kind(smoothness=s), on=ON) for s in (None, NORMAL))
    assert_allclose(whole.high - plain.high, NORMAL.bias_bound(-1))
    assert np.all((whole.low <= stats.norm.pdf(whole.x)) & (stats.norm.pdf(whole.x) <= whole.high))
    assert "smoothed" in plain.covers
    assert "itself" in whole.covers


@pytest.mark.parametrize("kind", [us.FiniteSample(), us.Rademacher()], ids=str)
@pytest.mark.parametrize(
    "change",
    [
        {"noise": us.ErrorSample(sample(200) / 3)},
        {"noise": us.Laplace(sd=np.linspace(0.1, 0.5, 300))},
        {"weights": np.linspace(1, 2, 300)},
        {"method": us.ThresholdedWavelet()},
        {"method": us.Kernel(0.5, kernel="sinc")},
        {"method": us.Spectral()},
    ],
)
def test_no_guarantee_is_given_where_none_holds(kind, change):
    fit = us.deconvolve(sample(300), **{"noise": NOISE, "method": FIXED, **change})
    with pytest.raises(us.InputError, match="Bootstrap"):
        fit.band(kind=kind)


def test_other_refusals():
    fit = us.deconvolve(sample(300), us.NoNoise(), method=FIXED)
    with pytest.raises(us.InputError, match="gmax"):
        fit.band(kind=us.Rademacher())
    with pytest.raises(us.InputError, match="shorter range"):
        fit.band(kind=us.FiniteSample(), on=(-1e9, 1e9))
    with pytest.raises(us.InputError, match="Besov"):
        fit.band(kind=us.FiniteSample(smoothness=2))
