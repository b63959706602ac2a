"""Results are written whole or not at all, and stay text in a spreadsheet."""

import csv
import os

import polars as pl
import pytest

from unsmear.errors import InputError
from unsmear.files import Output, write_csv


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def write(folder, **options):
    with Output(folder, ["a", "b"], **options) as output:
        for name in "ab":
            output.path(name).write_text("new")


def test_results_are_replaced_only_by_force(tmp_path):
    (tmp_path / "b").write_text("old")
    (tmp_path / "other").write_text("mine")
    with pytest.raises(InputError, match="--force"), Output(tmp_path, ["a", "b"]):
        pytest.fail("The work should not start.")
    write(tmp_path, force=True)
    assert contents(tmp_path) == {"a": "new", "b": "new", "other": "mine"}


def test_an_input_is_never_replaced(tmp_path):
    (tmp_path / "a").write_text("data")
    (tmp_path / "link").symlink_to("a")
    with pytest.raises(InputError, match="is an input"):
        write(tmp_path, force=True, inputs=[tmp_path / "link"])
    assert contents(tmp_path) == {"a": "data", "link": "data"}


def test_a_file_in_place_of_the_folder(tmp_path):
    (tmp_path / "out").write_text("mine")
    with pytest.raises(InputError, match="a file has that name"):
        write(tmp_path / "out")


def test_an_interrupted_run_leaves_no_trace(tmp_path):
    def interrupted():
        with Output(tmp_path / "new" / "out", ["a"]) as output:
            output.path("a").write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert contents(tmp_path) == {}


@pytest.mark.parametrize("step", [1, 2, 3])
def test_an_interrupted_move_is_undone(tmp_path, monkeypatch, step):
    (tmp_path / "a").write_text("old")
    replace, calls = os.replace, []

    def interrupted(*paths):
        calls.append(replace(*paths))
        if len(calls) == step:
            raise KeyboardInterrupt

    monkeypatch.setattr(os, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, force=True)
    assert contents(tmp_path) == {"a": "old"}


def test_text_stays_text_and_numbers_stay_numbers(tmp_path):
    typed = ["=1+1", " @a", "-2+3", "+x", "-1.5e3", "-1,5", "007", 'a,"b"']
    table = pl.DataFrame({"=name": typed, "x": [-1.0] * 7 + [float("nan")]})
    write_csv(tmp_path / "a.csv", table.iter_slices(3))
    with open(tmp_path / "a.csv", newline="") as file:
        names, values = zip(*csv.reader(file), strict=True)
    assert names == ("'=name", *("'" + cell for cell in typed[:4]), *typed[4:])
    assert values == ("x", *["-1.0"] * 7, "")
