"""The sampling scatter of anything computed from an estimate, the error law's doubts included."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from unsmear.arrays import Floats
from unsmear.inference.layout import Layout
from unsmear.inference.units import Units
from unsmear.methods.base import Estimate

# Takes nodes and a stack of curves on them; returns a row of figures for each curve.
Figure = Callable[[Floats, Floats], Floats]


class Draws:
    """Perturbed copies of one estimate, drawn once."""

    def __init__(
        self, estimate: Estimate, units: Units, rng: np.random.Generator, size: int, whole: bool
    ) -> None:
        """With `whole`, curves are laid out as the fit is; otherwise they are left raw."""
        self.estimate = estimate
        problem = estimate.problem
        layout = Layout(estimate) if whole else None

        def lay(curves: Floats, units: Units, vary: bool = False) -> tuple[Floats, Floats]:
            if layout is None:
                return estimate.x, curves
            return layout.in_units(layout.signed(curves, rng if vary else None), units)

        self._centre = lay(estimate.curve[None], units)
        self._draws = lay(estimate.draws(rng, size), units, vary=True)
        self._doubts = [
            lay(estimate.refit(problem.with_law(law))[None], replace(units, law=law))
            for law in problem.doubts
        ]
        self._signs = rng.standard_normal((size, len(self._doubts)))

    def of(self, figure: Figure) -> tuple[Floats, Floats]:
        """The figure at the estimate, and its draws: (k,) and (size, k)."""
        centre, draws = figure(*self._centre)[0], figure(*self._draws)
        for signs, doubt in zip(self._signs.T, self._doubts, strict=True):
            draws = draws + np.outer(signs, figure(*doubt)[0] - centre)
        return centre, draws
