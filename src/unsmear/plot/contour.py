"""Contours of a density in two dimensions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from unsmear.arrays import Floats
from unsmear.plot import axes, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHARES = np.array([0.95, 0.8, 0.5, 0.2, 0.05])


def contour(
    x: Floats, y: Floats, density: Floats, heights: Floats, names: Sequence[str], ax: "Axes | None"
) -> "Axes":
    """Shade the smallest regions that hold given shares of `density`, which is (len(y), len(x)).

    `heights` is the density at random draws from it, so its quantiles are the regions' levels.
    """
    from matplotlib import colormaps
    from matplotlib.patches import Patch

    ax = axes(ax)
    levels = np.quantile(heights, 1 - _SHARES)
    colours = [colormaps["Blues"](shade) for shade in np.linspace(0.2, 1, len(levels))]
    ax.contourf(x, y, density, [*levels, 2 * max(density.max(), levels[-1])], colors=colours)
    keys = [Patch(color=c, label=f"{share:.0%}") for c, share in zip(colours, _SHARES, strict=True)]
    ax.legend(handles=keys, title="Share inside", frameon=False)
    ax.set(xlabel=literal(names[0]), ylabel=literal(names[1]))
    return ax
