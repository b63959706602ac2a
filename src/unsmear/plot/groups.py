"""Several distributions side by side."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from unsmear.arrays import Floats
from unsmear.plot import FITTED, NAIVE, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Apart from the first, Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = FITTED, "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"
MOST_OVERLAID = len(_COLOURS)


def overlay(
    ax: "Axes",
    x: Floats,
    densities: Mapping[str, Floats],
    bands: Sequence[tuple[Floats, Floats, Floats]],
    title: str,
) -> "Axes":
    """Labelled densities and their bands."""
    lines = []
    for density, band, colour in zip(densities.values(), bands, _COLOURS, strict=False):
        lines += ax.plot(x, density, color=colour, linewidth=2)
        ax.fill_between(*band, color=colour, alpha=0.18, linewidth=0)
    # Given outright, because matplotlib hides a line's own label if it starts with an underscore.
    ax.legend(lines, [*map(_short, densities)], title=_short(title), frameon=False)
    ax.set(ylabel="density", ylim=(0, None))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def ranges(ax: "Axes", percentiles: Mapping[str, Floats]) -> "Axes":
    """Each group's P5, P25, P50, P75 and P95: a row of them recovered, and a row as measured."""
    rows, table = np.arange(len(percentiles)), np.array([*percentiles.values()])
    for side, (label, colour) in enumerate([("recovered", FITTED), ("measured", NAIVE)]):
        at, (p5, p25, p50, p75, p95) = rows + 0.3 * side - 0.15, table[:, side].T
        ax.hlines(at, p5, p95, color=colour, linewidth=1.5)
        ax.hlines(at, p25, p75, color=colour, linewidth=5, label=label)
        ax.plot(p50, at, "o", color="white", markeredgecolor=colour, markersize=6)
    ax.set_yticks(rows, [*map(_short, percentiles)])
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _short(label: str) -> str:
    return literal(label if len(label) <= 24 else f"{label[:12]}\u2026{label[-11:]}")
