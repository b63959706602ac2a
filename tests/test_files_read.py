"""Files as people save them give the clean file's numbers, or a message naming the cause."""

import datetime
import gzip
import io
import sys

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from unsmear.errors import InputError
from unsmear.files import Dataset, Layout, Roles, Table, binary, repeats, text

NAN = np.nan
Y = [1.5, -2.25, 30]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(content, name="a.csv"):
    with open(name, "wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
    return name


def read(*paths, layout=None, **roles):
    return Dataset(Table(paths, layout), Roles(**roles)).load().rows


def workbook(**sheets):
    with xlsxwriter.Workbook("a.xlsx", {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    return "a.xlsx"


@pytest.mark.parametrize(
    "content",
    [
        "n,y\na,1.5\nb,-2.25\nc,30",
        "\ufeffy,n\r\n1.5,a\r\n-2.25,b\r\n30,c\r\n",
        "n,y\ra,1.5\rb,-2.25\rc,30\r",
        "n\ty\na b\t1.5\nb c\t-2.25\nc d\t3e1\n",
        "n;y\na;1,5\nb;\u22122,25\nc;30\n",
        "n, full;y\na, b;1,5\nb, c;-2,25\nc, d;30\n",
        'n,y\n"a, ""b""","1,5"\n"b\nc","-2,25"\nc,"30"\n',
        "n,y\na;b,1.5\nb;c,-2.25\nc;d,30\n",
        "at,y\n2024-01-01 10:00,1.5\n2024-01-01 11:00,-2.25\n2024-01-01 12:00,30\n",
        "  n      y\n  a    1.5\n  b  -2.25 \n  c     30\n",
        "A long title in words\n\nn y\na 1.5\nb -2.25\nc 30\n",
        "Study 7,\n,\nn, Y \na, 1.5\n,\n\n  \nb, -2.25\nc, +30,\n,\n",
        "Source,lab\n\nn,y\na,1.5\nb,-2.25\nc,30\n",
        "sep=;\nn;y\na;1,5\nb;-2,25\nc;30\n",
        "y\n1,5\n-2,25\n30\n",
        "My title\n\ny\n1.5\n\n-2.25\n30\n",
        "# made by numpy\n# y\n1.5\n-2.25\n30\n",
        gzip.compress(b"y\n1.5\n-2.25\n30\n", mtime=0),
    ],
)
def test_ordinary_files_give_the_clean_result(content):
    assert_array_equal(read(save(content), values=["y"]).y, Y)
    assert_array_equal(read("a.csv").y, Y)


@pytest.mark.parametrize(
    ("content", "column", "expected"),
    [
        ("1.5\n-2.25\n30\n", "column_1", Y),
        ("2024-01-01,1.5\n2024-01-02,2\n", "column_2", [1.5, 2]),
        ("NA\n1.5\n", "column_1", [NAN, 1.5]),
        ("1,5;7,5\n-2,25;8,5\n30;9,5\n", "column_1", Y),
        ("1.5,,\n-2.25,1,2\n30,1,2\n", "column_1", Y),
        ("# 12 13\n# three words here\n1 1.5\n2 -2.25\n3 30\n", "column_2", Y),
    ],
)
def test_a_file_without_a_header_keeps_its_first_row(content, column, expected):
    assert_array_equal(read(save(content), values=[column]).y, expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('n,y\n\n"a\nb",1\nc,<5\n', r"a.csv, line 5, column 'y': '<5' is not a plain number"),
        ("y\nn.d.\n1\n2\n", r"line 2, column 'y': 'n.d.'"),
        ("<5\n1\n2\n", r"line 1, column 'column_1': '<5'"),
        ('n,y\na,"1,234"\nb,"2,345"\n', r"line 2, column 'y': '1,234' could be a decimal"),
        ("y\n1,234\n859\n", r"line 2, column 'y': '1,234' could be a decimal"),
        ("n;y\na;859\nb;1.234\n", r"line 3, column 'y': '1.234' could be a decimal"),
        ("n;y\na;1,5\nb;2,5\nc;3.5\n", r"line 4, column 'y': '3.5'"),
        ("n,y\na,1\nb,1,234\nc,3\n", r"line 3: 'b,1,234' has 3 cell"),
        ("n y z\na 1 x\nb x\nc 3 x\n", r"line 3: 'b x' has 2 cell"),
        ('n,y\na,1\n"b,2\nc,3\n', r"line 3: cannot split"),
        ("n,y\na,1\nb,inf\n", r"line 3, column 'y': 'inf' is infinite"),
        ("n,y\na,1\nZoé,2\n".encode("latin-1"), r"line 3, column 1: 'Zo\?' is not UTF-8"),
        ("y\n1\n2\n".encode("utf-16"), "not UTF-8"),
        ("ann,1.5\nbob,2\n", "--header or --no-header"),
        ("0\n1.5\n2.5\n", "--header or --no-header"),
        ("y,y\n1,a\n3,b\n", "several columns named 'y'"),
        ("id,y\n1,12 kg\n2,13 kg\n", "2 numeric columns"),
        ("\n\n", "is empty"),
        ("n,y\n", "no rows"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused(content, message):
    with pytest.raises(InputError, match=message):
        read(save(content))


@pytest.mark.parametrize(
    ("content", "layout", "expected"),
    [
        ("y\n1,234\n859\n", Layout(decimal=","), [1.234, 859]),
        ("n;y\na;1.234\nb;859\n", Layout(decimal="."), [1.234, 859]),
        ("ann,1.5\nbob,2\n", Layout(header=False), [1.5, 2]),
        ("n,2019\nbob,2\n", Layout(header=True), [2]),
        ("n:y\na:1\nb:2\n", Layout(separator=":"), [1, 2]),
        ("1,5\n2,5\n", Layout(separator="tab"), [1.5, 2.5]),
    ],
)
def test_the_layout_settles_it(content, layout, expected):
    assert_array_equal(read(save(content), layout=layout).y, expected)


CELLS = ["1.5", "-2", "3e2", " 4", "5 ", '"6"', '"7,5"', "", " ", '""', "NA", "nan", "<5", "1,5"]
CELLS += ['"a\nb"', "1_0", "0x10", "1.5x", "1e", "+3", '5"', "-", "1 2"]


@given(
    st.integers(1, 3),
    st.sampled_from(",;\t "),
    st.sampled_from(["\n", "\r\n"]),
    st.lists(st.lists(st.sampled_from(CELLS), min_size=1, max_size=3), min_size=1, max_size=2),
)
def test_polars_and_the_csv_module_agree(tmp_path_factory, width, separator, end, rows):
    clean = [["a", "b", "c"][:width], *[["1.25"] * width] * 5]
    path = tmp_path_factory.getbasetemp() / "agree.csv"
    save("".join(separator.join(row) + end for row in clean + rows), path)

    def outcome(first_block):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(text, "_FIRST_BLOCK", first_block)
            patch.setattr(text, "_SAMPLE_ROWS", 4)
            try:
                return str(read(path, layout=Layout(separator=separator), values=["a"]).y)
            except InputError as error:
                return str(error)

    assert outcome(12) == outcome(1000)


@pytest.mark.parametrize(
    ("tail", "message"),
    [
        (b"a,n.d.\n", "line 502, column 'y'"),
        (b"a,1,234\n5\n", "line 502: .* 3 cell"),
        (b"\xe9,1\n", "line 502, column 1"),
    ],
)
def test_a_fault_deep_in_a_file_is_found(monkeypatch, tail, message):
    monkeypatch.setattr(text, "_FIRST_BLOCK", 50)
    monkeypatch.setattr(text, "_BLOCK", 1000)
    with pytest.raises(InputError, match=message):
        read(save(b"n,y\n" + b"a,1.5\n" * 500 + tail + b"a,1.5\n"))


def test_missing_cells_are_nan_and_empty_rows_are_not_rows():
    rows = read(save("n,y\na,1\nb,\n,\nc,NA\nd,n/a\ne,NaN\nf,2\n"))
    assert_array_equal(rows.y, [1, NAN, NAN, NAN, NAN, 2])


def test_a_first_row_without_numbers_is_not_taken_for_the_header():
    assert_array_equal(read(save("n,y\n\na,NA\n\nb,1\n")).y, [NAN, 1])


def test_a_sheet_with_a_far_stray_cell_is_refused_before_it_is_read():
    with xlsxwriter.Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1), sheet.write("XFD1048576", 2)
    with pytest.raises(InputError, match="extends to cell XFD1048576"):
        read("a.xlsx")


def test_roles():
    save("A,b,CD4+,v,w\n1,3,5,4,10\n2,NA,6,9,20\n")
    rows = read("a.csv", values=["a + B", "cd4+"], variance="v", weights="w")
    assert_array_equal(rows.y, [[2, 5], [NAN, 6]])
    assert_array_equal(rows.sd, [2, 3])
    assert_array_equal(rows.weights, [10, 20])


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"values": ["presure"]}, "Did you mean 'Pressure'.* It has 'Pressure', 'v'"),
        ({"variance": "v"}, "line 3, column 'v': '-1' is negative"),
        ({"values": ["v", "V"]}, "named twice"),
        ({"sd": "v", "variance": "v"}, "not both"),
    ],
)
def test_bad_roles(roles, message):
    with pytest.raises(InputError, match=message):
        read(save("Pressure,v\n1,1\n2,-1\n"), **roles)


def test_binary_formats():
    pl.DataFrame({"n": list("abcd"), "y": [*Y, None]}).write_parquet("a.parquet")
    np.save("a.npy", np.array(Y, ">f4"))
    np.save("b.npy", np.array([[1, 2], [3, 4]]))
    np.save("c.npy", np.array([(1, 2.5)], [("x", "i2"), ("y", "f8")]))
    assert_array_equal(read("a.parquet").y, [*Y, NAN])
    assert_array_equal(read("a.npy").y, Y)
    assert_array_equal(read("b.npy", values=["column_2"]).y, [2, 4])
    assert_array_equal(read("c.npy", values=["y"]).y, [2.5])


def test_dates_are_not_numbers():
    pl.DataFrame({"y": [datetime.date(2024, 1, 2)]}).write_parquet("a.parquet")
    workbook(s=[["y"], [1], [datetime.date(2024, 1, 2)]])
    for name, row in ("a.parquet", 1), ("a.xlsx", 3):
        with pytest.raises(InputError, match=f"row {row}, column 'y': '2024-01-02"):
            read(name, values=["y"])


def test_a_workbook_keeps_every_digit():
    rows = [["Title"], [], ["id", "y"], ["007", 1.23456789012e-12], [], [8, "2.5"], [9, "NA"]]
    data = Dataset(Table([workbook(notes=[["Version", 2]], data=rows)]), Roles(values=["y"]))
    (batch,) = data.batches()
    assert_array_equal(batch.rows.y, [1.23456789012e-12, 2.5, NAN])
    assert batch.cells["id"].to_list() == ["007", "8", "9"]


def test_sheets(monkeypatch):
    workbook(First=[["y"], [1], [1]], Second=[["y"], [2], [2]])
    assert read("a.xlsx", layout=Layout(sheet="second")).y[0] == 2
    assert read("a.xlsx", layout=Layout(sheet="1")).y[0] == 1
    with pytest.raises(InputError, match="Choose one with --sheet"):
        read("a.xlsx")
    with pytest.raises(InputError, match="Did you mean 'Second'"):
        read("a.xlsx", layout=Layout(sheet="Secnd"))
    monkeypatch.setattr(binary, "MAX_WORKBOOK_BYTES", 1000)
    with pytest.raises(InputError, match="limit for a workbook"):
        read("a.xlsx")


def test_standard_input_can_be_read_twice(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"y\n1\n2\n")))
    table = Table(["-"])
    assert [list(Dataset(table).load().rows.y) for _ in range(2)] == [[1, 2], [1, 2]]


def test_several_files_are_matched_by_name():
    save("y,s\n1.5,1\n", "p1.csv")
    save("S;note;Y\n2;x;2,5\n", "p2.csv")
    save("y,s\n", "p3.csv")
    data = Dataset(Table(["p*.csv"]), Roles(values=["y"], sd="s"))
    assert_array_equal(data.load().rows.y, [1.5, 2.5])
    cells = pl.concat(batch.cells for batch in data.batches())
    assert cells.rows() == [("1.5", "1", None), ("2,5", "2", "x")]


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        (["a.csv", "other.csv"], "other.csv has no column 'y'"),
        (["a.csv", "bare.csv"], "bare.csv cannot be matched"),
        (["a.csv", "./a.csv"], "named twice"),
        (["a.csv", "no*.csv"], r"no file no\*.csv"),
        (["s3://bucket/a.csv"], "Only local files"),
        (["."], "is a folder"),
    ],
)
def test_bad_sets_of_files(paths, message):
    save("y\n1\n"), save("z\n1\n", "other.csv"), save("1\n", "bare.csv")
    with pytest.raises(InputError, match=message):
        read(*paths, values=["y"])


def test_a_name_is_taken_literally_where_the_file_exists():
    for name, value in ("a[1].parquet", 1), ("a1.parquet", 2):
        pl.DataFrame({"y": [value]}).write_parquet(name)
    assert read("a[1].parquet").y == [1]


LONG = "id,day,y,w,sex\n007,10,1,5,F\n7,2,2,6,M\n007,2,3,,F\nx,10,4,7,\n"


def test_long_repeats_become_a_row_for_each_subject():
    roles = {"values": ["y"], "id": "id", "weights": "w", "by": "sex"}
    assert_array_equal(read(save(LONG), **roles).y, [[1, 3], [2, NAN], [4, NAN]])
    data = Dataset(Table(["a.csv"]), Roles(occasion="day", **roles))
    (batch,) = data.batches()
    assert_array_equal(batch.rows.y, [[3, 1], [2, NAN], [NAN, 4]])
    assert_array_equal(batch.rows.weights, [5, 6, 7])
    assert batch.cells.rows() == [("007", "F"), ("7", "M"), ("x", "")]
    assert {k: list(v.source().weights) for k, v in data.groups().items()} == {"F": [5], "M": [6]}
    assert data.notes == ["Left out 1 row(s) with no label in 'sex'."]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("7,3,1,9,M", "line 6, column 'w': '9' differs"),
        ("7,3,1,6,F", "line 6, column 'sex': 'F' differs"),
        ("7,2,1,6,M", "line 6, column 'day': '2' occurs twice"),
        (",2,1,6,M", "line 6, column 'id': '' is empty"),
        ("7,3,1,6,M", "3 ids on 3 occasions pass the limit"),
    ],
)
def test_bad_long_repeats(monkeypatch, row, message):
    monkeypatch.setattr(repeats, "MAX_REPEAT_CELLS", 8 if "limit" in message else 9)
    with pytest.raises(InputError, match=message):
        read(save(LONG + row), id="id", occasion="day", weights="w", by="sex")


def test_real_recalls(real_data):
    y = read(real_data / "cchs_recalls.csv", values=["energy"], id="person", weights="weight").y
    assert np.bincount(np.isfinite(y).sum(axis=1)).tolist() == [0, 1461, 440]
