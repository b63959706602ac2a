"""The figure of a regression curve."""

from typing import TYPE_CHECKING

from unsmear.arrays import Floats
from unsmear.plot import FITTED, NAIVE, axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def curve(
    ax: "Axes | None",
    band: tuple[Floats, Floats, Floats],
    corrected: Floats,
    naive: Floats,
    averages: tuple[Floats, Floats],
    level: float,
    label: str,
) -> "Axes":
    """The corrected and naive curves at the band's x, over averages of the rows."""
    ax, x = axes(ax), band[0]
    ax.plot(x, corrected, color=FITTED, linewidth=2, label="corrected", zorder=4)
    ax.fill_between(*band, color=FITTED, alpha=0.22, lw=0, label=f"{level * 100:g}% band", zorder=1)
    ax.plot(x, naive, "--", color="#5f6368", label="naive", zorder=3)
    if len(averages[0]):
        ax.plot(*averages, "o", color=NAIVE, markersize=4, label="measured, in groups", zorder=2)
    ax.set(ylabel=label, xlim=(x[0], x[-1]))
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    return ax
