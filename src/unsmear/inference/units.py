"""From the scale of the fit back to the units of the data."""

from dataclasses import dataclass

import numpy as np

from unsmear.arrays import Floats
from unsmear.noise.law import Law, discretise
from unsmear.sketch.transform import BoxCox


@dataclass(frozen=True)
class Units:
    """An increasing map. With repeats it gives a person's long-run mean, E inverse(z + error)."""

    transform: BoxCox | None
    law: Law
    scale: float  # of one reading's error; zero to transform X straight back

    def __call__(self, z: Floats) -> Floats:
        if self.transform is None:
            return z
        if not self.scale:
            return self.transform.inverse(z)
        errors, chances = discretise(self.law)
        return self.transform.inverse(np.add.outer(z, self.scale * errors)) @ chances

    def inverse(self, x: Floats) -> Floats:
        if self.transform is None:
            return x
        z = self.transform.forward(x)
        if not self.scale:
            return z
        finite, step = np.isfinite(z), 8 * self.scale * (1 + self.scale)
        found = z[finite]
        for halving in range(45):
            found = found + np.where(self(found) < x[finite], step, -step) / 2**halving
        z[finite] = found
        return z

    def slope(self, z: Floats) -> Floats:
        if self.transform is None:
            return np.ones(len(z))
        step = 1e-6 * (1 + np.abs(z))
        return np.asarray((self(z + step) - self(z - step)) / (2 * step))
