"""Figures, from arrays. matplotlib is imported only when one is drawn."""

from typing import TYPE_CHECKING

import numpy as np

from unsmear.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FITTED, NAIVE = "#0b5cad", "#9aa0a6"


def axes(ax: "Axes | None") -> "Axes":
    """The axes to draw on: the caller's, or those of a new figure."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained")[1]


def literal(text: str) -> str:
    """Users' text, kept from being read as mathematics."""
    return text.replace("$", r"\$")


def density(
    ax: "Axes | None",
    curve: tuple[Floats, Floats],
    band: tuple[Floats, Floats, Floats],
    histogram: tuple[Floats, Floats],
    level: float,
) -> "Axes":
    """A recovered density and its band, over the histogram of the measurements."""
    ax = axes(ax)
    ax.plot(*curve, color=FITTED, linewidth=2, label="recovered", zorder=3)
    ax.fill_between(*band, color=FITTED, alpha=0.22, lw=0, label=f"{level * 100:g}% band", zorder=2)
    ax.stairs(*histogram, fill=True, color=NAIVE, alpha=0.45, label="measured", zorder=1)
    ends = curve[0][[0, -1]] + np.ptp(curve[0]) * np.array([-0.02, 0.02])
    ax.set(ylabel="density", ylim=(0, None), xlim=ends)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    return ax
