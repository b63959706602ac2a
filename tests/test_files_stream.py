"""Files too large for memory give the same rows as files read whole."""

import gzip
import socket
import time
from collections import Counter

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from unsmear.errors import InputError
from unsmear.files import Dataset, Roles, Table, binary, connect, dataset, text
from unsmear.files.stream import deal
from unsmear.sketch import Sketch

Y = np.random.default_rng(3).normal(size=3000).round(5)
FRAME = pl.DataFrame({"id": [f"{i:05}" for i in range(3000)], "y": Y, "g": np.arange(3000) % 12})


def count(batches):
    return Counter(value for rows in batches for value in rows.y.tolist())


@pytest.fixture(autouse=True)
def _files_in_small_pieces(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(dataset, "_IN_MEMORY_BYTES", 0)
    monkeypatch.setattr(text, "_FIRST_BLOCK", 500)
    monkeypatch.setattr(text, "_BLOCK", 9000)
    monkeypatch.setattr(binary, "_ROWS", 700)
    FRAME.write_csv("a.csv")
    FRAME.write_parquet("a.parquet")
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(FRAME.write_csv().encode()))
    np.save("a.npy", Y.astype([("y", float)]))


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.parquet", "a.npy"])
def test_every_row_is_streamed_once(name):
    shares = []
    data = Dataset(Table([name]), Roles(values=["y"]), progress=shares.append)
    assert data.source().total(count) == Counter(Y.tolist())
    assert len(shares) > 3
    assert shares == sorted(shares)
    assert shares[-1] == pytest.approx(1)


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_batches_keep_the_order_and_the_cells_as_typed(name):
    batches = list(Dataset(Table([name]), Roles(values=["y"])).batches())
    assert_array_equal(np.concatenate([batch.rows.y for batch in batches]), Y)
    assert pl.concat(batch.cells for batch in batches)["id"].equals(FRAME["id"])


def test_groups():
    table = Table(["a.csv", "a.parquet"])
    groups = Dataset(table, Roles(values=["y"], by="g")).groups()
    assert list(groups) == [str(i) for i in range(12)]
    for label, group in groups.items():
        assert group.source().total(count) == Counter(2 * Y[int(label) :: 12].tolist())
    with pytest.raises(InputError, match="more than 50 different labels"):
        Dataset(table, Roles(values=["y"], by="id")).groups()


@pytest.mark.parametrize("name", ["a.csv.gz", "a.parquet", "a.npy"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.9])
def test_a_truncated_file_among_many_is_named(tmp_path, name, kept):
    whole = (tmp_path / name).read_bytes()
    (tmp_path / f"cut-{name}").write_bytes(whole[: int(kept * len(whole))])
    with pytest.raises(InputError, match=f"cut-{name}"):
        Dataset(Table(["a.csv", f"cut-{name}", name]), Roles(values=["y"])).total(count)


def test_a_worker_left_without_rows_changes_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(dataset, "cores", lambda: 4)
    (tmp_path / "b.csv").write_text("y,s,w\n1,0.5,1\n2,0.25,3\n4,1,2\n")
    streamed = Sketch.of(Dataset(Table(["b.csv"]), Roles(sd="s", weights="w")))
    whole = Sketch.of([1, 2, 4], sd=[0.5, 0.25, 1], weights=[1, 3, 2])
    np.testing.assert_equal(vars(streamed.cells), vars(whole.cells))


def test_work_is_dealt_in_turns():
    def slow(items):
        return [item for item in items if not time.sleep(0.001 * (item % 3 == 0))]

    assert deal(iter(range(20)), slow, 3) == [list(range(start, 20, 3)) for start in range(3)]


def test_an_error_stops_every_worker():
    items = iter(range(10**6))
    with pytest.raises(ZeroDivisionError):
        deal(items, lambda hand: [1 / (item - 5) for item in hand], 3)
    assert next(items) < 20


def test_files_as_tasks_on_a_cluster(tmp_path):
    from distributed import LocalCluster

    def dataset_of(*names):
        return Dataset(Table(names), Roles(values=["y"]), dask=True)

    def total(batches):  # local, so that workers need not import this module
        return Counter(value for rows in batches for value in rows.y.tolist())

    (tmp_path / "bad.csv").write_text("y\n1\n<5\n")
    with (
        LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster,
        connect(cluster.scheduler_address),
    ):
        assert dataset_of("a.csv", "a.npy", "a.parquet").total(total) == Counter(3 * Y.tolist())
        assert any(entry[2] == "memory" for entry in cluster.scheduler.transition_log)
        with pytest.raises(InputError, match=r"bad\.csv, line 3"):
            dataset_of("a.csv", "bad.csv").total(total)


def test_no_scheduler(monkeypatch):
    monkeypatch.setattr(dataset, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(InputError, match="No Dask scheduler answered"), connect(address):
            pass
