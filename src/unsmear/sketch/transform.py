"""The scale on which the error is additive."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from unsmear.arrays import Floats
from unsmear.errors import InputError


@dataclass(frozen=True, kw_only=True, slots=True)
class BoxCox:
    """The scale ((y + shift)**power - 1) / power, which is log(y + shift) at power 0.

    Parameters
    ----------
    power : float
        From 0 to 2. 0.5 is a square root.
    shift : float
        Added to y first.
    """

    power: float = 0.0
    shift: float = 0.0

    def __post_init__(self) -> None:
        if not 0 <= self.power <= 2 or not math.isfinite(self.shift):
            raise InputError(
                f"A Box-Cox `power` must lie between 0 and 2 and its `shift` be finite, got "
                f"{self.power} and {self.shift}. Under a negative power X has no mean; for a scale "
                "stronger than the log, use power 0 with a negative shift."
            )

    def __str__(self) -> str:
        shifted = f"y {'-+'[self.shift > 0]} {abs(self.shift):.4g}" if self.shift else "y"
        return f"Box-Cox({shifted}, power {self.power:.3g})" if self.power else f"log({shifted})"

    def forward(self, y: Floats) -> Floats:
        """Values below the domain go to its lower end."""
        with np.errstate(divide="ignore"):
            logs = np.log(np.maximum(y + self.shift, 0))
        return np.expm1(self.power * logs) / self.power if self.power else logs

    def inverse(self, z: Floats) -> Floats:
        with np.errstate(divide="ignore", over="ignore"):
            logs = np.log1p(np.maximum(self.power * z, -1)) / self.power if self.power else z
            return np.exp(logs) - self.shift


Transform: TypeAlias = BoxCox | Literal["log"] | None


def as_transform(transform: object) -> BoxCox | None:
    if transform is None or isinstance(transform, BoxCox):
        return transform
    if transform == "log":
        return BoxCox()
    raise InputError(
        f"Unknown transform {transform!r}. Use None, 'log' or us.BoxCox(power=, shift=)."
    )
