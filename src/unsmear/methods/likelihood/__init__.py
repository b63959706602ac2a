"""The default estimator: penalised likelihood, averaged over its priors."""

from dataclasses import dataclass
from functools import partial

from unsmear.errors import InputError
from unsmear.methods.base import Estimate
from unsmear.methods.likelihood.average import Average
from unsmear.methods.likelihood.dependent import Dependent
from unsmear.noise.problem import Problem


@dataclass(frozen=True, kw_only=True, slots=True)
class Likelihood:
    """Log-spline and parametric densities fitted by likelihood, averaged by their evidence.

    Parameters
    ----------
    roughness : float, optional
        Use log-splines alone, with this prior size for the third derivative of the standardised
        log-density: 0.03 is nearly normal, and 30 very rough. By default all sizes are averaged.
    """

    roughness: float | None = None

    def __post_init__(self) -> None:
        if self.roughness is not None and not 1e-6 <= self.roughness <= 1000:
            raise InputError(
                f"`roughness` must lie between 1e-6 and 1,000, got {self.roughness}. "
                "Leave it out to have it chosen from the data."
            )

    def estimate(self, problem: Problem) -> Estimate:
        fit = partial(Average, method=self, roughness=self.roughness)
        return Dependent(problem, partial(fit, fenced=False)) if problem.dependent else fit(problem)
