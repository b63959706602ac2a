import base64
import os
import shlex
import shutil
from pathlib import Path
from xml.etree import ElementTree

import polars as pl
import pytest

from unsmear.cli import main

EXAMPLES = Path(__file__).parents[1] / "examples"
COLUMN = r"<img src=x onerror=alert(1)> $\oops$"
LABELS = {"female": "=1+1 $a_$", "male": "_<b>\u7537</b>"}


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """Each command's folder, and the arguments that made it."""
    folder = tmp_path_factory.mktemp("reports")
    table = pl.read_csv(EXAMPLES / "pressure.csv").rename({"sbp1": COLUMN})
    table.with_columns(pl.col("sex").replace(LABELS)).write_csv(data := folder / "data.csv")
    one = [str(data), "--column", COLUMN, "--sd", "9"]
    commands = {
        "fit": ["fit", *one, "--above", "140"],
        "groups": ["fit", *one, "--by", "sex", "--method", "kernel"],
        "regress": ["regress", *one, "--outcome", "chd"],
        "joint": ["joint", str(data), "--columns", f"{COLUMN},sbp2", "--sd", "3", "--components=3"],
    }
    for name, arguments in commands.items():
        arguments += ["--out", str(folder / name)]
        assert main(arguments) == 0
    return {name: (folder / name, arguments) for name, arguments in commands.items()}


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.mark.parametrize("width", [1200, 360])
@pytest.mark.parametrize("name", ["fit", "groups", "regress", "joint"])
def test_report_stands_alone_in_a_browser(reports, browser, name, width):
    folder, arguments = reports[name]
    address, requests, complaints = (folder / "report.html").as_uri(), [], []
    with browser.new_page(viewport={"width": width, "height": 800}, offline=True) as page:
        page.on("request", lambda request: requests.append(request.url))
        for event in "console", "pageerror", "dialog":
            page.on(event, lambda complaint: complaints.append(complaint))
        page.goto(address)
        assert [url for url in requests if not url.startswith("data:")] == [address]
        assert complaints == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.locator("img").count() == page.locator("figure").count() > 0
        assert COLUMN in page.inner_text("h1")
        assert shlex.split(page.text_content("pre")) == ["unsmear", *arguments]
        assert page.locator("h3:text('References') + ul li").count() > 0


def figure_texts(folder):
    parts = (folder / "report.html").read_text(encoding="utf-8").split("svg+xml;base64,")[1:]
    figures = (ElementTree.fromstring(base64.b64decode(part.partition('"')[0])) for part in parts)
    return [set(figure.itertext()) for figure in figures]


def test_users_text_stays_text(reports):
    folder = reports["groups"][0]
    assert {COLUMN, *LABELS.values()} <= figure_texts(folder)[0]
    for file, column in ("rows.csv", "sex"), ("curve.csv", "group"):
        assert set(pl.read_csv(folder / file)[column]) == {f"'{LABELS['female']}", LABELS["male"]}


def test_report_shows_the_fit_its_checks_and_the_printed_figures(reports, capsys):
    folder, arguments = reports["fit"]
    density, cumulative, blurred = figure_texts(folder)
    assert {"recovered", "95% band", "measured"} <= density
    assert "share up to this value" in cumulative
    assert "fit, blurred again" in blurred
    assert "naive" in figure_texts(reports["regress"][0])[0]
    assert (folder / "figure.png").read_bytes().startswith(b"\x89PNG")

    main(arguments[:-2])
    line = next(line for line in capsys.readouterr().out.splitlines() if line.startswith("above"))
    estimate, low, _, high, naive = line.split()[2:]
    row = f"above 140</th><td>{estimate}</td><td>{low} to {high}</td><td>{naive}</td>"
    assert row in (folder / "report.html").read_text(encoding="utf-8")
