"""The settings of the spectral estimators."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal

from unsmear.arrays import SEED, require_positive
from unsmear.errors import InputError
from unsmear.methods.base import Estimate
from unsmear.methods.spectral.recommended import Recommended
from unsmear.methods.spectral.series import Series
from unsmear.methods.spectral.weights import Weight, WeightX, as_density
from unsmear.noise.problem import Problem

_MOST_NODES = 4000


@dataclass(frozen=True, kw_only=True, slots=True)
class Spectral:
    """Regularised inversion of the convolution in weighted spaces (Carrasco and Florens, 2002).

    With no arguments, this is the recommended form: Tikhonov fits under smoothness penalties,
    averaged by their evidence. Any argument selects the paper's own linear estimator.

    Parameters
    ----------
    alpha : float or "paper", optional
        The penalty of the Tikhonov estimator (2.6), or "paper" to choose it by rule (3.2).
    terms : int or "paper", optional
        Cut the expansion off after this many terms instead, or "paper" to choose how many.
    pi_y : (mean, sd) or frozen scipy.stats distribution, optional
        The weight on Y, less the error's mean. By default normal, with Y's mean and twice its sd.
    pi_x : "marginal", "flat", (mean, sd) or frozen scipy.stats distribution
        The weight on X. The marginal is `pi_y` smeared by the error.
    system : {"quadrature", "hermite", "simulation"}
        How the singular system is found. The Hermite closed form is for normal error.
    nodes : int, optional
        How many nodes the quadrature has (241 to 601 by default) or the simulation draws (1,000).
    pilot_alpha : float, optional
        The penalty of the pilot fit in rule (3.2). By default a tenth of lambda_0 squared.
    rng : int
        The simulation's seed.
    """

    alpha: float | Literal["paper"] | None = None
    terms: int | Literal["paper"] | None = None
    pi_y: Weight | None = None
    pi_x: WeightX = "marginal"
    system: Literal["quadrature", "hermite", "simulation"] = "quadrature"
    nodes: int | None = None
    pilot_alpha: float | None = None
    rng: int = SEED

    def __post_init__(self) -> None:
        if self.alpha is not None and self.terms is not None:
            raise InputError("Give `alpha` for Tikhonov or `terms` for the cut-off, not both.")
        for name, kind, noun in ("alpha", Real, "number"), ("terms", Integral, "whole number"):
            value = getattr(self, name)
            if isinstance(value, kind):
                require_positive(float(value), name)
            elif value is not None and str(value) != "paper":
                raise InputError(f'`{name}` must be a {noun} or "paper", got {value!r}.')
        require_positive(self.pilot_alpha, "pilot_alpha")
        if self.system not in ("quadrature", "hermite", "simulation"):
            raise InputError(
                f'`system` must be "quadrature", "hermite" or "simulation", got {self.system!r}.'
            )
        if self.nodes is not None and self.nodes not in range(20, _MOST_NODES + 1):
            raise InputError(
                f"`nodes` must be a whole number from 20 to {_MOST_NODES:,}, got {self.nodes!r}."
            )
        if self.pi_y is not None:
            object.__setattr__(self, "pi_y", as_density(self.pi_y, "pi_y"))
        if str(self.pi_x) not in ("marginal", "flat"):
            object.__setattr__(self, "pi_x", as_density(self.pi_x, "pi_x"))

    def estimate(self, problem: Problem) -> Estimate:
        return Recommended(self, problem) if self == Spectral() else Series(self, problem)
