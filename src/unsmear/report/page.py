"""A report's parts, and saving them. matplotlib and jinja2 are imported only to save."""

import base64
import io
import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from unsmear.report.prose import cited
from unsmear.summary import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Table: TypeAlias = Sequence[Sequence[str]]  # the first row is the header

# Text stays text in an SVG, so that the browser finds a font for any script.
_STYLE = {"font.size": 11, "svg.fonttype": "none", "svg.hashsalt": "unsmear"}


class Picture(NamedTuple):
    draw: Callable[["Axes"], object]
    caption: str
    height: float = 3.9  # inches

    def render(self, kind: str, **settings: Any) -> bytes:
        from matplotlib import style
        from matplotlib.figure import Figure

        with style.context(["default", _STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            figure = Figure(figsize=(5.6, self.height), layout="constrained")
            self.draw(figure.subplots())
            figure.savefig(stream := io.BytesIO(), format=kind, **settings)
        return stream.getvalue()

    def address(self) -> str:
        svg = self.render("svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
        svg = re.sub(rb"[\x00-\x08\x0b-\x1f]", b"", svg)  # not allowed in XML
        return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()


@dataclass(frozen=True)
class Section:
    heading: str
    table: Table = ()
    about_table: str = ""
    pictures: Sequence[Picture] = ()
    remarks: Sequence[str] = ()


@dataclass(frozen=True)
class Page:
    """The first picture of the first section is the main figure."""

    title: str
    lead: str
    sections: Sequence[Section]
    methods: str
    cautions: Sequence[str] = ()

    def save_figure(self, path: Path) -> None:
        path.write_bytes(self.sections[0].pictures[0].render("png", dpi=300))

    def save(self, path: Path, sources: Sequence[str], notes: Sequence[str], command: str) -> None:
        """One HTML file that needs no other, and runs no script."""
        import jinja2

        loader = jinja2.PackageLoader("unsmear.report", "")
        pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
        html = pages.get_template("page.html").render(
            page=self, sources=sources, notes=notes, command=command, version=version(),
            references=cited(self.methods),
        )  # fmt: skip
        path.write_text(html, encoding="utf-8", errors="backslashreplace")


def version() -> str:
    return metadata.version("unsmear")


def cells_of(summary: Summary) -> dict[str, list[str]]:
    """Each figure's estimate, interval and naive value, rounded just as the summary prints them."""
    lines = summary.splitlines()[2:]
    return {
        label: re.split(r" {2,}", line.removeprefix(label).strip())
        for label, line in zip(summary.figures, lines, strict=False)
    }


def as_text(table: Table) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join(
        "   ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in table
    )
