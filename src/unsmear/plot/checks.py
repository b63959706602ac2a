"""A fit set against its data."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from unsmear.arrays import Floats
from unsmear.plot import FITTED, NAIVE

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def percent(share: float, position: float | None) -> str:
    """A tick's label."""
    return f"{round(100 * share, 8):zg}%"


def mark(ax: "Axes", thresholds: Sequence[float]) -> None:
    """Lines at those thresholds that are in view."""
    low, high = ax.get_xlim()
    for threshold in thresholds:
        if low < threshold < high:
            ax.axvline(threshold, color="0.3", linewidth=1, linestyle=":")


def marginal(ax: "Axes", curve: tuple[Floats, Floats], histogram: tuple[Floats, Floats]) -> None:
    """A density that has no band, over the histogram of the measurements."""
    ax.plot(*curve, color=FITTED, linewidth=2, label="recovered", zorder=2)
    ax.stairs(*histogram, fill=True, color=NAIVE, alpha=0.45, label="measured", zorder=1)
    _finish(ax, "density")


def cumulative(ax: "Axes", x: Floats, interval: Floats, measured: Floats) -> None:
    """`interval` holds the recovered cdf and its lower and upper limits."""
    ax.plot(x, interval[0], color=FITTED, linewidth=2, label="recovered", zorder=3)
    ax.fill_between(x, interval[1], interval[2], color=FITTED, alpha=0.22, linewidth=0)
    ax.plot(x, measured, color=NAIVE, linewidth=2, label="measured")
    ax.yaxis.set_major_formatter(percent)
    _finish(ax, "share up to this value")


def blurred(ax: "Axes", y: Floats, data: Floats, fit: Floats, chance: float) -> "Axes":
    """Two cdfs that should agree and, on new axes below them that are returned, their gap."""
    whole = ax.get_subplotspec()
    assert whole is not None
    rows = whole.subgridspec(2, 1, height_ratios=[2, 1])
    ax.set_subplotspec(rows[0])
    gap: Axes = ax.figure.add_subplot(rows[1], sharex=ax)
    ax.plot(y, data, color=NAIVE, linewidth=4, label="measured")
    ax.plot(y, fit, color=FITTED, linewidth=1.5, label="fit, blurred again")
    ax.yaxis.set_major_formatter(percent)
    ax.tick_params(labelbottom=False)
    _finish(ax, "share up to this value")
    gap.axhspan(-chance, chance, color=NAIVE, alpha=0.3, linewidth=0)
    gap.plot(y, fit - data, color=FITTED, linewidth=1.5)
    gap.yaxis.set_major_formatter(percent)
    gap.set_ylabel("gap")
    gap.spines[["top", "right"]].set_visible(False)
    return gap


def _finish(ax: "Axes", label: str) -> None:
    ax.set(ylabel=label, ylim=(0, None))
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
