"""An error known through a separate sample of pure noise."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr

from unsmear.arrays import Floats, weighted_quantile
from unsmear.errors import InputError
from unsmear.noise import rounding
from unsmear.noise.law import Law, Noise, Resolved
from unsmear.noise.numeric import Numeric, Table
from unsmear.noise.problem import IQR_PER_SD
from unsmear.sketch import Sketch

_FEWEST = 5
_MOST_GROUPS = 600


@dataclass(frozen=True, init=False, eq=False)
class ErrorSample(Noise):
    """A sample of pure error, such as blanks or negative controls. Its mean is taken off `y`.

    `errors` is anything that `Sketch.of` reads, or a sketch, on the scale of the transform.
    """

    errors: Sketch

    def __init__(self, errors: Any) -> None:
        try:
            sketch = errors if isinstance(errors, Sketch) else Sketch.of(errors)
        except InputError as error:
            cause = str(error).replace("`y`", "`errors`")
            cause = cause.replace("Pass nan_policy='omit' to leave", "Leave")
            raise InputError(f"In the error sample: {cause}") from None
        if sketch.cells.variance is not None:
            raise InputError("An error sample is one column of values. Flatten it.")
        if sketch.n < _FEWEST or len(sketch.cells) < 2:
            raise InputError(
                f"The error sample has {sketch.n} values, {len(sketch.cells)} of them distinct. It "
                f"needs at least {_FEWEST} that vary. If you know the sd, use us.Normal(sd=...)."
            )
        object.__setattr__(self, "errors", sketch)

    def __str__(self) -> str:
        return f"error learnt from a sample of {self.errors.n:,}"

    def resolve(self, sketch: Sketch) -> Resolved:
        values, size = self.errors.cells.y, self.errors.n
        share = self.errors.cells.weights / self.errors.cells.weights.sum()
        sd = math.sqrt(share @ (values - share @ values) ** 2)
        quartiles = np.ptp(weighted_quantile(values, share, [0.25, 0.75]))
        # Half the usual bandwidth: enough to fill the gaps, too little to change the shape.
        width = 0.45 * min(sd, quartiles / IQR_PER_SD or sd) * size**-0.2
        while len(np.unique(keys := np.round((values - values[0]) / width))) > _MOST_GROUPS:
            width *= 1.5
        occupied, group = np.unique(keys, return_inverse=True)
        masses = np.bincount(group, share)
        centres = np.bincount(group, share * values) / masses
        nodes = values[0] + width * np.unique(np.add.outer(occupied, np.arange(-6, 6.1, 0.25)))
        kernels = ndtr(np.subtract.outer(nodes, centres) / width)

        # Sheppard's correction: rounding the sample added this variance.
        ends, heaping = rounding.intervals(self.errors)
        added = 0.0 if ends is None or heaping else share @ np.ptp(ends, axis=0) ** 2 / 12

        def law(tilt: Floats) -> Law:
            weights = share * tilt / (share @ tilt)
            mean, grouped = weights @ values, np.bincount(group, weights)
            variance = weights @ (values - mean) ** 2 * size / (size - 1)
            variance = max(variance - added, variance / 2)
            shrink = math.sqrt(variance / (grouped @ (centres - mean) ** 2 + width**2))
            table = Table((nodes - mean) * shrink, kernels @ grouped)
            return Numeric(table, float(mean), float(variance), floor=size**-0.5)

        # The bootstrap's leading directions: mean, variance, then ever finer changes of shape.
        z, ranks = (values - share @ values) / sd, np.cumsum(share) - share / 2
        shapes = np.column_stack([z**0, z, z**2, *(np.cos(k * np.pi * ranks) for k in range(1, 5))])
        directions = np.linalg.qr(shapes * np.sqrt(share)[:, None])[0].T[1:] / np.sqrt(share * size)
        doubts = tuple(law(np.maximum(1 + direction, 1e-3)) for direction in directions)
        return Resolved(law(np.ones(len(share))), np.ones(len(sketch.cells)), doubts)
