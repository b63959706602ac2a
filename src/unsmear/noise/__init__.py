"""Error models, and joining one to a sketch."""

import math
from typing import Any

from unsmear.errors import InputError
from unsmear.noise import checks, rounding
from unsmear.noise.law import Noise
from unsmear.noise.numeric import Frozen
from unsmear.noise.problem import Problem
from unsmear.noise.replicates import Replicates
from unsmear.sketch import Sketch


def as_noise(noise: Any) -> Noise:
    if isinstance(noise, Noise):
        return noise
    if not isinstance(noise, type) and hasattr(noise, "cdf") and hasattr(noise, "mean"):
        return Frozen(noise)
    kind = f"the class {noise.__name__}" if isinstance(noise, type) else type(noise).__name__
    raise InputError(
        f"`noise` must be an error model, not {kind}. Use us.Normal(sd=...), "
        "us.Replicates(), us.ErrorSample(errors) or a frozen scipy.stats distribution."
    )


def pose(
    sketch: Sketch, noise: Noise, support: tuple[float, float] = (-math.inf, math.inf)
) -> Problem:
    """Check that the data and the error agree, and join them."""
    checks.require_variety(sketch)
    cells = sketch.cells
    if cells.repeats is not None and not isinstance(noise, Replicates):
        raise InputError(
            f"`y` has {len(sketch.ledger.readings)} columns. If they are repeats, use "
            "noise=us.Replicates(); if they are different quantities, us.deconvolve_joint."
        )
    law, scale, doubts = noise.resolve(sketch)
    total = cells.weights.sum()
    ends, heaping = rounding.intervals(sketch)
    problem = Problem(
        y=cells.y - law.mean,
        share=cells.weights / total,
        share2=(cells.weights if cells.weight2 is None else cells.weight2) / total**2,
        scale=scale,
        law=law,
        rows=sketch.n,
        rounded=None if ends is None else ends - law.mean,
        heaping=heaping,
        support=support,
        weighted=cells.weight2 is not None,
        bins=cells.bins() - law.mean if cells.shift else None,
        doubts=doubts,
    )
    if problem.n < 2:
        raise InputError(
            "One row holds nearly all the weight, so there is no distribution to fit. "
            "Check that the weights are sampling weights."
        )
    checks.require_no_pile(problem, sketch)
    checks.require_own_sds(problem)
    checks.require_enough_spread(problem)
    return problem
