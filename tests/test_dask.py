import sys
import time

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import unsmear as us
from unsmear.sketch.cluster import require_dask

RNG = np.random.default_rng(0)
N = 60_000
X, SD, WEIGHTS = RNG.gamma(4, size=N), RNG.uniform(0.5, 1, N), RNG.uniform(1, 3, N)
Y, PAIRS = X + SD * RNG.normal(size=N), X[:, None] + RNG.normal([0, 0.3], 1, (N, 2))
AT = np.linspace(0, 12, 25)


@pytest.fixture(scope="module")
def cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        yield client


def test_arrays_and_series_with_sds_and_weights_give_the_fit_in_memory(cluster):
    expected = us.deconvolve(Y, us.Normal(sd=SD), weights=WEIGHTS).cdf(AT)
    noise = us.Normal(sd=da.from_array(SD, 7000))
    arrays = us.deconvolve(da.from_array(Y, 11_000), noise, weights=WEIGHTS)
    assert_allclose(arrays.cdf(AT), expected, atol=1e-6)
    frame = dd.from_pandas(pd.DataFrame({"y": Y, "sd": SD, "w": WEIGHTS}), npartitions=5)
    series = us.deconvolve(frame["y"], us.Normal(sd=frame["sd"]), weights=frame["w"])
    assert_allclose(series.cdf(AT), expected, atol=1e-6)


def test_repeats_are_read_again_to_remove_a_shift(cluster):
    fit = us.deconvolve(da.from_array(PAIRS, (13_000, 1)), us.Replicates())
    assert fit.reading.shifts == pytest.approx((-0.15, 0.15), abs=0.02)
    assert_allclose(fit.cdf(AT), us.deconvolve(PAIRS, us.Replicates()).cdf(AT), atol=1e-6)


def test_bad_rows_and_columns_are_refused(cluster):
    y = da.from_array(np.r_[Y, np.nan], 25_000)
    with pytest.raises(us.InputError, match="row 60,000"):
        us.Sketch.of(y)
    with pytest.raises(us.InputError, match="line up"):
        us.Sketch.of(y, weights=da.ones(5))


def test_losing_a_worker_changes_nothing(cluster, tmp_path):
    def block(values, block_id=None):
        import os

        marker = tmp_path / "ended"
        if block_id == (7,) and not marker.exists():
            marker.touch()
            os._exit(1)
        time.sleep(0.01)
        return values

    found = us.Sketch.of(da.from_array(Y, 5000).map_blocks(block, dtype=float))
    assert (tmp_path / "ended").exists()
    assert found.n == N
    assert_allclose(found.cells.y, us.Sketch.of(Y).cells.y, rtol=1e-12)


def test_without_the_extra_the_message_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(us.InputError, match=r"pip install '\.\[dask\]'"):
        require_dask("distributed")
