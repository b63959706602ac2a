"""The examples in the README and the manual run as written."""

import re
import shlex
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from unsmear.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


COMMANDS = {
    line.removeprefix("uv run ")
    for page in PAGES
    for block in blocks(page, "sh")
    for line in block.replace("\\\n", " ").splitlines()
    if re.match(r"(uv run )?unsmear .*examples/", line)
}


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_examples_run(page):
    exec(compile("\n".join(blocks(page, "python")), str(page), "exec"), {"__name__": __name__})


@pytest.mark.parametrize("command", sorted(COMMANDS))
def test_shell_examples_succeed(command, capsys):
    assert main(shlex.split(command, comments=True)[1:]) == 0
    assert capsys.readouterr().out
