import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import unsmear as us
from unsmear.cli import main

ROOT = Path(__file__).parents[1]
PRESSURE = "fit pressure.csv --column sbp1 --sd 9"
QUICK = f"{PRESSURE} --method kernel"
STARS = "joint stars.csv --columns vx,vy"
RISK = "regress pressure.csv --replicates sbp1,sbp2 --outcome chd"
SCRIPT = [sys.executable, "-c", "import sys; from unsmear.cli import main; sys.exit(main())"]


class Ran(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def examples(tmp_path, monkeypatch):
    for folder in tmp_path, tmp_path / "examples":
        shutil.copytree(ROOT / "examples", folder, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("UNSMEAR_TRACEBACK", "1")
    # Drawing is slow, and test_report.py covers it.
    monkeypatch.setattr("unsmear.report.page.Picture.render", lambda *arguments, **settings: b"")


@pytest.fixture
def run(capsys):
    return lambda line: Ran(main(shlex.split(line)), *capsys.readouterr())


@pytest.fixture
def figures(run):
    def parsed(line):
        ran = run(f"{line} --json")
        assert ran.status == 0, ran.err
        return json.loads(ran.out, parse_constant=pytest.fail)

    return parsed


def test_summary_is_the_librarys_and_nothing_is_written(run):
    before, table = sorted(os.listdir()), pl.read_csv("pressure.csv")
    fit = us.deconvolve(table.select("sbp1", "sbp2"), us.Replicates())
    ran = run("fit pressure.csv --replicates sbp1,sbp2 --above 140")
    assert ran == (0, f"{fit.summary(above=140)}\n", "")
    assert sorted(os.listdir()) == before


def test_the_guides_commands_run(run):
    guide = (ROOT / "docs" / "command-line.md").read_text().replace("\\\n", "")
    lines = re.findall(r"^unsmear (.*)", guide, re.MULTILINE)
    assert len(lines) >= 3
    for line in lines:
        assert run(line).status == 0


def test_json_has_the_promised_shape_and_covers_the_truth(figures):
    true = pl.read_csv("effects.csv")["true_effect"].to_numpy()
    found = figures(
        "fit effects.csv --column estimate --sd-column se --above 0.30 --above 3e-1 --below -1e-1"
    )
    assert found["n"] == 400
    assert list(found["quantiles"]) == ["0.05", "0.25", "0.5", "0.75", "0.95"]
    assert list(found["above"]) == ["0.30", "3e-1"]
    for figure, truth in [
        (found["mean"], true.mean()),
        (found["std"], true.std()),
        (found["quantiles"]["0.5"], np.median(true)),
        (found["above"]["0.30"], np.mean(true > 0.3)),
        (found["below"]["-1e-1"], np.mean(true < -0.1)),
    ]:
        assert list(figure) == ["estimate", "low", "high"]
        assert figure["low"] <= truth <= figure["high"]


@pytest.mark.parametrize(
    ("options", "noise", "settings"),
    [
        ("--sd 9 --roughness 1", us.Normal(sd=9), {"method": us.Likelihood(roughness=1)}),
        ("--sd 9 --law laplace --method wavelet --resolution 0.5", us.Laplace(sd=9),
         {"method": us.Wavelet(0.5)}),
        ("--sd 9 --method thresholded-wavelet", us.Normal(sd=9),
         {"method": us.ThresholdedWavelet()}),
        ("--sd 9 --method spectral --terms 6", us.Normal(sd=9), {"method": us.Spectral(terms=6)}),
        ("--sd 9 --law uniform --method ridge --alpha 0.02 --min 95 --max 220", us.Uniform(sd=9),
         {"method": us.Ridge(0.02), "support": (95, 220)}),
        ("--sd 0 --method kernel --bandwidth 3", us.NoNoise(), {"method": us.Kernel(3)}),
        ("--sd 0.1 --transform log --shift -50 --method kernel", us.Normal(sd=0.1),
         {"method": us.Kernel(), "transform": us.BoxCox(shift=-50)}),
    ],
)  # fmt: skip
def test_options_reach_the_fit(figures, options, noise, settings):
    table = pl.read_csv("pressure.csv")
    fit = us.deconvolve(table["sbp1"], noise, weights=table["age"], **settings)
    found = figures(f"fit pressure.csv --column SBP1 --weights age --confidence 80% {options}")
    assert_allclose([*found["std"].values()], fit.confidence_interval("std", confidence_level=0.8))


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ("bootstrap --resamples 200", us.Bootstrap(n_resamples=200)),
        ("finite-sample --smoothness 2 0.1", us.FiniteSample(smoothness=us.theory.Besov(2, 0.1))),
        ("rademacher", us.Rademacher()),
    ],
)
def test_every_kind_of_band(figures, options, kind):
    fit = us.deconvolve(pl.read_csv("pressure.csv")["sbp1"], us.Normal(sd=9), method=us.Wavelet())
    found = figures(f"{PRESSURE} --method wavelet --band-range 110 150 --band {options}")
    assert_allclose(found["band"]["high"], fit.band(on=(110, 150), kind=kind).high)


def test_independence_can_be_forced(figures):
    rng = np.random.default_rng(0)
    se = rng.uniform(0.2, 1, 400)
    pl.DataFrame({"y": rng.normal(3 * se, np.hypot(se, 0.5)), "v": se**2}).write_csv("meta.csv")
    line = "fit meta.csv --variance-column v"
    modelled, forced = (figures(line + more)["mean"]["estimate"] for more in ("", " --independent"))
    assert modelled == pytest.approx(1.8, abs=0.15)  # three standard errors
    assert forced < modelled - 0.05  # the precise rows, which then count for more, are low


def test_long_and_wide_repeats_agree(figures):
    wide = pl.read_csv("pressure.csv")
    wide.unpivot(["sbp1", "sbp2"], index="person").reverse().write_csv("long.csv")
    long = figures("fit long.csv --id person --occasion variable --method kernel")
    wide = figures("fit pressure.csv --replicates sbp1 --replicates sbp2 --method kernel")
    assert long["n"] == wide["n"]
    assert long["std"] == pytest.approx(wide["std"])


def test_files_hold_each_group_and_each_row(figures):
    table = pl.read_csv("pressure.csv").rename({"chd": "posterior_mean"})
    table[3, "sbp1"], table[5, "sex"] = None, None
    table.write_csv("pressure.csv")
    found = figures(f"{QUICK} --by sex --above 140 --out out")
    assert found["n"] == sum(group["n"] for group in found["groups"].values()) == 1498
    assert found["left_out"] == {"a missing value": 1}
    assert "1 row(s) with no label" in found["input_notes"][0]
    assert json.loads(Path("out/summary.json").read_text()) == found

    rows, curves = pl.read_csv("out/rows.csv"), pl.read_csv("out/curve.csv")
    assert rows[table.columns].equals(table)
    assert rows["posterior_mean_new"].is_null().arg_true().to_list() == [3, 5]
    men, curve = rows.filter(sex="male").drop_nulls(), curves.filter(group="male")
    fit = us.deconvolve(men["sbp1"], us.Normal(sd=9), method=us.Kernel())
    assert_allclose(men["posterior_mean_new"], fit.posterior(men["sbp1"]).mean)
    assert_allclose(men["chance_above_140"], fit.posterior(men["sbp1"]).sf(140))
    assert np.trapezoid(curve["pdf"], curve["x"]) == pytest.approx(1, abs=0.002)
    assert (curve["band_low"] <= curve["pdf"]).all()
    assert (curve["band_high"] >= curve["pdf"]).all()


def test_error_samples_are_shared_or_matched_to_groups(figures):
    rng = np.random.default_rng(1)
    plate, background = np.repeat(["a", "b"], 400), np.repeat([10, 20], 400)
    cells = pl.DataFrame({"plate": plate, "signal": rng.normal(50 + background, 5)})
    blanks = pl.DataFrame({"plate": plate, "signal": rng.normal(background, 1)})
    cells.write_csv("cells.csv")
    blanks.write_csv("blanks.csv")
    blanks.filter(plate="a").select(dark="signal").write_csv("dark.csv")
    pl.concat([cells, blanks[:400].with_columns(plate=pl.lit("blank"))]).write_csv("all.csv")
    for line, expected in {
        "cells.csv --error-sample blanks.csv": [50, 50],
        "cells.csv --error-sample dark.csv": [50, 60],
        "all.csv --error-group blank": [50, 60],
    }.items():
        found = figures(f"fit {line} --by plate --roughness 0.1")
        assert found["n"] == 800
        means = [group["mean"]["estimate"] for group in found["groups"].values()]
        assert_allclose(means, expected, atol=0.75)  # three standard errors


def test_results_need_force_and_inputs_are_never_replaced(run):
    assert run(f"{QUICK} --out out --points 11").status == 0
    assert pl.read_csv("out/curve.csv").height == 11
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    assert len(before) == 5
    for line, message in {
        f"{QUICK} --out out": "--force",
        "fit out/rows.csv --column sbp1 --sd 9 --out out --force": "is an input",
        "fit pressure.csv --column sbp1 --error-sample out/rows.csv --out out --force": "an input",
        "fit pressure.csv --column sbp1 --sd 81 --out out --force": "vary less",
    }.items():
        ran = run(line)
        assert ran.status == 2
        assert message in ran.err
        assert {path: path.read_bytes() for path in Path("out").iterdir()} == before


@pytest.mark.parametrize("terminal", [True, False])
def test_long_reads_show_progress_on_a_terminal_only(run, monkeypatch, terminal):
    monkeypatch.setattr("unsmear.cli.job._LONG_READ_BYTES", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setenv("TERM", "xterm")
    assert ("Reading" in run(QUICK).err) == terminal


def test_a_cluster_agrees_with_memory(figures):
    distributed = pytest.importorskip("distributed")
    for index, part in enumerate(pl.read_csv("pressure.csv").iter_slices(400)):
        part.write_parquet(f"part-{index}.parquet")
    expected, line = figures(QUICK), QUICK.replace("pressure.csv", "'part-*.parquet'")
    with distributed.LocalCluster(
        host="127.0.0.1", n_workers=1, processes=False, protocol="tcp", dashboard_address=None
    ) as cluster:
        found = figures(f"{line} --scheduler {cluster.scheduler_address} --out out")
    assert found["std"] == pytest.approx(expected["std"])
    assert pl.read_csv("out/rows.csv")["person"].to_list() == [*range(1, 1501)]


def test_joint_reads_catalogue_errors_and_covariances_alike(figures):
    stars = pl.read_csv("stars.csv")
    a, b, r = pl.col("vx_error"), pl.col("vy_error"), pl.col("vx_vy_corr")
    stars.with_columns(aa=a * a, ab=a * b * r, bb=b * b).write_csv("stars.csv")
    found = figures(f"{STARS} --sd-columns vx_error,vy_error --corr-columns vx_vy_corr --out out")
    cluster = min(found["components"], key=lambda component: component["cov"][0][0])
    assert_allclose([cluster["share"], *cluster["mean"]], [0.3, 2, -1], atol=0.12)  # 3 se
    assert_allclose(figures(f"{STARS} --cov-columns aa,ab,bb")["cov"], found["cov"], rtol=1e-5)
    rows = pl.read_csv("out/rows.csv")
    assert rows["posterior_std_vx"].mean() < 0.9 * rows["vx_error"].mean()

    shared = figures(f"{STARS} --sd 0.3 --sd 0.6 --corr -0.5 --components 1")
    error = np.cov(stars["vx", "vy"].to_numpy().T) - shared["cov"]
    assert_allclose(error, [[0.09, -0.09], [-0.09, 0.36]], atol=0.02)


def test_joint_names_the_line_of_a_bad_correlation(run):
    lines = Path("stars.csv").read_text().splitlines()
    lines[699:699] = ["", "0,0,0.5,0.5,1.5"]
    Path("stars.csv").write_text("\n".join(lines))
    ran = run(f"{STARS} --sd-columns vx_error,vy_error --corr-columns vx_vy_corr")
    assert ran.status == 2
    assert "stars.csv, line 701: 'vx_vy_corr' is 1.5" in ran.err


def test_regress_takes_words_for_outcomes_and_categories(figures):
    table = pl.read_csv("pressure.csv")
    covariates = {"age": table["age"], "male": table["sex"] == "male"}
    curve = us.regress(
        table["sbp1", "sbp2"], table["chd"], us.Replicates(), form="logistic", covariates=covariates
    )
    table.with_columns(pl.col("chd").replace_strict({0: "No", 1: "yes"})).write_csv("pressure.csv")
    found = figures(f"{RISK} --form logistic --per 10 --covariates age,sex --at 140.0 --out out")
    assert_allclose([*found["odds_ratio"].values()], curve.odds_ratio(10))
    assert found["odds_ratio"]["low"] < 1.35 < found["odds_ratio"]["high"]  # the simulation's
    assert found["at"]["140.0"]["estimate"] == pytest.approx(curve.predict(140))
    written = pl.read_csv("out/curve.csv")
    assert_allclose(written["naive"], curve.naive(written["x"]))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit pressure.csv --column sbp1", "with one of --sd,"),
        ("fit pressure.csv --colum sbp1 --sd 9", "Did you mean --column?"),
        ("fit pressure.csv --column agee --sd 9", "Did you mean 'age'?"),
        ("fit pressure.csv --column sex --sd 9", "line 2, column 'sex': 'female'"),
        ("fit pressure.csv --column sbp1 --sd -9", "cannot be -9"),
        ("fit pressure.csv --column sbp1 --sd 9,1", "Error: --sd needs a finite number"),
        ("fit pressure.csv --column sbp1 --id person", "measured more than once"),
        ("fit pressure.csv --column sbp1 --error-sample pressure.csv", "the data themselves"),
        ("fit pressure.csv --column sbp1 --error-sample effects.csv", "with --error-column"),
        ("fit pressure.csv --column sbp1 --by sex --error-group mael", "Did you mean 'male'?"),
        ("fit pressure.csv --replicates sbp1", "two or more columns"),
        ("fit pressure.csv --replicates sbp1 sbp2", "a,b with no space"),
        ("fit pressure.csv --replicates sbp1,sbp2 --law laplace", "Leave out --law"),
        (f"{PRESSURE} --sd-column age", "--sd and --sd-column each say"),
        (f"{PRESSURE} --above 2,000", "no commas"),
        (f"{PRESSURE} --confidence 0.05", "give 0.95"),
        (f"{PRESSURE} --min 5 --max 1", "must be below --max"),
        (f"{PRESSURE} --max 10", "--min and --max"),
        (f"{PRESSURE} --transform log --shift -120", "larger --shift"),
        (f"{PRESSURE} --bandwidth 3", "a setting of --method kernel"),
        (f"{PRESSURE} --band bootstrap", "Leave out --band"),
        (f"{PRESSURE} --by person", "limit for --by"),
        (f"{PRESSURE} --points 100001", "100000"),
        (f"{PRESSURE} --method spectral --terms 3000", "--terms paper"),
        (f"{PRESSURE} --method ridge --alpha paper", "needs a number"),
        (f"{QUICK} --bandwidth 0.01", "The finest that works is --bandwidth"),
        (f"{QUICK} --band rademacher", "Use --band bootstrap"),
        (f"{QUICK} --band bootstrap --resamples 20001", "--resamples must be"),
        ("fit pressure.csv --column sbp1 --sd 81 --by sex", "Where sex is 'female'"),
        (f"{STARS} --sd-columns vx_error", "in this order: vx; vy"),
        (f"{STARS} --sd 0.3 --corr 2", "--corr is 2"),
        (f"{RISK} --per 10", "--form linear or logistic"),
        (f"{RISK} --covariates sbp1", "named twice"),
        (RISK.replace("chd", "sex"), "needs numbers, or no and yes"),
        (RISK.replace("chd", "age --form logistic"), "--form linear or smooth"),
    ],
)
def test_bad_input_is_refused_in_the_shells_words(run, line, message):
    ran = run(f"{line} --out out")
    assert (ran.status, ran.out) == (2, "")
    assert message in ran.err
    assert not re.search(r"`|us\.[A-Z]|\w=|counting from", ran.err)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (us.ConvergenceError("It did not settle."), 1, "Error: It did not settle.\n"),
        (KeyboardInterrupt(), 130, ""),
    ],
)
def test_a_fit_that_stops_leaves_nothing(run, monkeypatch, error, status, message):
    def stop(*arguments, **settings):
        raise error

    monkeypatch.setattr("unsmear.deconvolve", stop)
    assert run(f"{PRESSURE} --out out") == (status, "", message)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("line", "unwanted"),
    [
        ("fit --help", {"numpy", "scipy", "polars", "matplotlib"}),
        ("fit - --column sbp1 --sd 9", {"matplotlib", "jinja2", "scipy.stats", "dask"}),
    ],
)
def test_start_up_imports_only_what_it_needs(line, unwanted):
    script = "import sys; from unsmear.cli import main; assert not main(); print(*sys.modules)"
    data = Path("pressure.csv").read_text()
    out = subprocess.check_output([*SCRIPT[:2], script, *line.split()], input=data, text=True)
    loaded = set(out.splitlines()[-1].split())
    assert "cyclopts" in loaded
    assert not unwanted & loaded


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX pipes and signals")
def test_a_closed_pipe_ends_quietly():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*SCRIPT, *QUICK.split()], **pipes) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)
