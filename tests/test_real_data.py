"""Real analyses, each one call with the default method, against figures found independently."""

import numpy as np
import polars as pl
import pytest

import unsmear as us
from benchmarks import twins


@pytest.fixture
def table(real_data):
    return lambda name: pl.read_csv(real_data / f"{name}.csv", infer_schema_length=None)


def test_blood_pressure(table):
    men = table("framingham")
    exams = np.c_[men["sbp2a"] + men["sbp2b"], men["sbp3a"] + men["sbp3b"]] / 2
    fit = us.deconvolve(exams, us.Replicates())
    share = fit.confidence_interval("sf", 140)
    assert 0.195 < share.estimate < 0.225
    assert 0.03 < share.high - share.low < 0.05
    assert 16.8 < fit.std() < 18.3
    assert fit.mean() == pytest.approx(exams.mean(), abs=0.15)
    assert "error grows with the level" in str(fit)


def recalls(table, column):
    wide = table("cchs_recalls").pivot("recall", index=["person", "weight"], values=column)
    return us.deconvolve(wide["1", "2"], us.Replicates(), weights=wide["weight"])


def test_usual_energy_intake(table):
    fit = recalls(table, "energy")
    assert np.all(fit.ppf([0.05, 0.5, 0.95]) > [950, 1880, 3050])
    assert np.all(fit.ppf([0.05, 0.5, 0.95]) < [1250, 2100, 3550])
    assert fit.cdf(0) == 0
    assert fit.reading.shifts[0] == 0 > fit.reading.shifts[1]


@pytest.mark.parametrize("food", ["milk", "soft_drink"])
def test_foods_that_many_never_eat_are_refused(table, food):
    with pytest.raises(us.InputError, match=r"exactly 0.*non-consumers"):
        recalls(table, food)


def test_employers_gaps_depend_on_their_standard_errors(table):
    firms = table("krw_firms")
    gap, se = firms["race_gap"], firms["race_se"]
    fit = us.deconvolve(gap, us.Normal(sd=se))
    assert fit.mean() == pytest.approx(0.0211, abs=0.002)
    assert fit.std() == pytest.approx(0.0167, abs=0.003)
    assert np.corrcoef(fit.posterior(gap, se).mean, firms["race_posterior_ref"])[0, 1] >= 0.97
    assert "depends on the size" in str(fit)
    assert us.deconvolve(gap, us.Normal(sd=se), independent=True).mean() < 0.018


def test_batting_averages_predict_the_second_half(table):
    y1, se1, y2, se2 = table("baseball_halves")["y1", "se1", "y2", "se2"].to_numpy().T
    predicted = us.deconvolve(y1, us.Normal(sd=se1)).posterior(y1, se1).mean
    assert np.sum((y2 - predicted) ** 2 - se2**2) / np.sum((y2 - y1) ** 2 - se2**2) <= 0.52


def test_most_genes_have_no_effect(table):
    fit = us.deconvolve(table("prostate_z")["z"], us.Normal(sd=1))
    assert fit.cdf(0.5) - fit.cdf(-0.5) >= 0.75
    assert 0.25 < fit.var() < 0.33


def test_probe_signal_over_a_measured_background(table):
    probes = table("illumina_probes")
    y, errors = (probes.filter(kind=k)["intensity"].to_numpy() for k in ("regular", "negative"))
    fit = us.deconvolve(y, us.ErrorSample(errors), support=(0, None))
    assert fit.mean() == pytest.approx(216, rel=0.03)
    assert fit.cdf(0) == 0
    at = np.quantile(y, np.linspace(0.01, 0.99, 99)) + 0.05
    blurred = fit.cdf(at[:, None] - errors).mean(axis=1)
    assert np.abs(blurred - (y[:, None] <= at).mean(axis=0)).max() < 0.02


def test_neighbourhood_effects_are_mostly_noise(table):
    zones = table("neighborhoods")
    assert (
        "noise outweighs signal"
        in us.deconvolve(zones["effect"], us.Normal(sd=zones["se"])).summary()
    )


def test_deconvolution_harms_self_reports_but_undoes_the_same_errors_shuffled(table):
    reported, true = table("nhanes_weight")["reported_kg", "measured_kg"].to_numpy().T
    errors = reported - true
    assert us.deconvolve(reported, us.ErrorSample(errors)).std() < reported.std() < true.std()
    noisy = true + np.random.default_rng(0).permutation(errors)
    fitted = us.deconvolve(noisy, us.ErrorSample(errors)).std()
    assert abs(fitted - true.std()) < abs(noisy.std() - true.std()) / 2


def test_intervals_hold_the_truths_of_the_simulated_twins():
    # The benchmark measures each twin's coverage on 100 samples; this catches a gross failure.
    held = np.array([twins.coverage(range(2), twin) for twin in twins.TWINS])
    assert held.mean() >= 0.8
    assert held.mean(axis=1).min() >= 0.5
