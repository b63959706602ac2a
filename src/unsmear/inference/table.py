"""Evaluating a costly function of a row's value and error scale on millions of rows."""

from collections.abc import Callable

import numpy as np

from unsmear.arrays import Floats

_VALUES = 600
_SCALE_STEP = 0.1  # in log scale


def tabulated(
    direct: Callable[[Floats, Floats], Floats], y: Floats, scale: Floats, jump: float
) -> Floats:
    """`direct(y, scale)`, interpolated from a table where the rows outnumber its entries.

    Rows that fall between entries more than `jump` apart are computed directly.
    """
    scales = np.unique(scale[:: len(scale) // 1000 + 1])
    if not np.isin(scale, scales[:30]).all():
        steps = int(np.log(scale.max() / scale.min()) / _SCALE_STEP) + 2
        scales = np.geomspace(scale.min(), scale.max(), steps)
    if len(y) <= 3 * _VALUES * len(scales):
        return direct(y, scale)
    # Values are even in an arcsinh, so the table is fine in the bulk and reaches far into tails.
    low, centre, high = np.quantile(y[:: len(y) // 10_000 + 1], [0.25, 0.5, 0.75])
    unit = high - low or np.ptp(y) or 1.0
    place = np.arcsinh((y - centre) / unit)
    places = np.linspace(max(place.min(), -6), min(place.max(), 6) + 1e-9, _VALUES)
    values = centre + unit * np.sinh(places)
    table = direct(np.tile(values, len(scales)), np.repeat(scales, _VALUES))
    column = np.clip((place - places[0]) / (places[1] - places[0]), 0, _VALUES - 2).astype(int)
    across = (y - values[column]) / np.diff(values)[column]
    unsure = np.abs(place) > 6

    def along(row: Floats | int) -> Floats:
        left = np.asarray(row, dtype=int) * _VALUES + column
        rise = table[left + 1] - table[left]
        unsure[np.abs(rise) > jump] = True
        return np.asarray(table[left] + across * rise)

    if len(scales) == 1:
        result = along(0)
    else:
        row = np.interp(scale, scales, np.arange(len(scales)))
        lower = np.minimum(np.floor(row), len(scales) - 2)
        result = along(lower) * (1 + lower - row) + along(lower + 1) * (row - lower)
    if unsure.any():
        result[unsure] = direct(y[unsure], scale[unsure])
    return result
