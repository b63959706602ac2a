"""Refusing data that the stated error cannot have produced."""

import math

import numpy as np
from scipy.special import chdtr

from unsmear.arrays import Floats, weighted_quantile
from unsmear.errors import InputError
from unsmear.noise.problem import Problem
from unsmear.sketch import Sketch


def require_variety(sketch: Sketch) -> None:
    distinct = np.unique(sketch.cells.y)
    if sketch.n < 2:
        left_out = ", ".join(f"{n:,} with {why}" for why, n in sketch.ledger.left_out.items())
        raise InputError(
            f"There {'is only one row' if sketch.n else 'are no rows'} to fit"
            f"{f' (left out: {left_out})' if left_out else ''}. A distribution needs many rows; "
            "check that you passed the right data."
        )
    if sketch.n < 3 < len(sketch.ledger.readings):
        raise InputError(
            f"`y` has {sketch.n} rows of {len(sketch.ledger.readings):,} repeats. Rows are people "
            "and columns their repeats: transpose it."
        )
    if len(distinct) < 3:
        transform = sketch.reading.transform
        shown = " or ".join(
            f"{v:g}" for v in (transform.inverse(distinct) if transform else distinct)
        )
        raise InputError(
            f"The data are {'constant' if len(distinct) == 1 else 'two-valued'}: every row is "
            f"{shown}. There is no density to recover; check that you passed the measurements."
        )
    if np.ptp(distinct) < 1e-150:
        raise InputError("The data vary by under 1e-150, too little to square. Use a smaller unit.")


def require_own_sds(problem: Problem) -> None:
    """Rows of like sd must differ by at least their error, as they do unless the sd follows y."""
    classes, noise = problem.classes, problem.law.variance * problem.scale**2
    if not np.ptp(problem.scale) or problem.error_sd < 0.15 * problem.spread:
        return

    def centred(values: Floats) -> Floats:
        means = np.bincount(classes.of_point, problem.share * values) / classes.share
        return np.asarray(values - means[classes.of_point])

    y, sd = centred(problem.y), centred(problem.scale)
    products, squares = (np.bincount(classes.of_point, problem.share * sd * v) for v in (y, sd))
    varies = squares > (1e-9 * classes.scale) ** 2
    y -= sd * np.divide(products, squares, out=0 * squares, where=varies)[classes.of_point]
    share, freedom = problem.share * (noise > 0), problem.n * (problem.share @ (noise > 0))
    ratio = share @ (y**2 / np.where(noise, noise, 1)) / share.sum()
    spare = freedom - 2 * len(classes.scale)
    explained = problem.share @ y**2 < 0.2 * problem.std**2
    if explained and spare > 5 and ratio < 0.5 and chdtr(spare, freedom * ratio) < 1e-5:
        raise InputError(
            "Rows of like sd agree more closely than that error allows, so the sd seems to be "
            "computed from the measurement itself, and shares its error. For a constant relative "
            "error, use the log transform with that fraction as the one sd; for counts, the power "
            "0.5 with sd 1. Otherwise give one typical sd."
        )


def require_enough_spread(problem: Problem) -> None:
    """Even the most precise quarter of the rows must vary about as much as their error."""
    noisy = np.flatnonzero(problem.scale > 0)
    if not len(noisy):
        return
    order = noisy[np.argsort(problem.scale[noisy])]
    cut = weighted_quantile(problem.scale[order], problem.share[order], 0.25)
    precise = noisy[problem.scale[noisy] <= cut * (1 + 1e-9)]
    share = problem.share[precise] / problem.share[precise].sum()
    n = problem.share[precise].sum() ** 2 / problem.share2[precise].sum()
    if n < 2.5:
        return
    squares = (problem.y[precise] - share @ problem.y[precise]) ** 2
    seen = share @ squares * n / (n - 1)
    stated = problem.law.variance * (share @ problem.scale[precise] ** 2)
    kurtosis = max(share @ (squares / seen) ** 2, 3) if seen else 3
    doubt = sum(math.log(law.variance / problem.law.variance) ** 2 for law in problem.doubts)
    freedom = 2 / ((kurtosis - 1) / (n - 1) + doubt)
    if seen < stated and chdtr(freedom, freedom * seen / stated) < 1e-5:
        rows = "The data" if len(precise) == len(problem.y) else "The most precise rows"
        raise InputError(
            f"{rows} vary less (standard deviation {math.sqrt(seen):.4g}) than their error alone "
            f"would make them (sd {math.sqrt(stated):.4g}). Is the error a variance rather than an "
            "sd, or in the wrong unit or scale?"
        )


def require_within(
    problem: Problem, support: tuple[float, float], typed: tuple[float, float]
) -> None:
    """Rows may lie beyond the support only as often as the error could carry them there."""
    law, reach = problem.law, np.array([[0], [1], [2], [5]]) * math.sqrt(problem.law.variance)
    margin = reach * problem.scale + problem.step / 2
    below = (problem.y + margin < support[0]) @ problem.share - law.cdf(-reach[:, 0])
    above = (problem.y - margin > support[1]) @ problem.share - 1 + law.cdf(reach[:, 0])
    excess = max(below.max(), 0) + max(above.max(), 0)
    if excess > 0.05 + 1.5 / math.sqrt(problem.n) + law.floor or not support[0] < support[1]:
        raise InputError(
            f"At least {excess:.0%} of the rows lie further outside the support ({typed[0]:g}, "
            f"{typed[1]:g}) than their error can explain. Check its ends and their units."
        )


def require_no_pile(problem: Problem, sketch: Sketch) -> None:
    """No one value may hold far more rows than the error could leave in one rounding step."""
    _, first, value_of = np.unique(problem.y, return_index=True, return_inverse=True)
    shares = np.bincount(value_of, problem.share * (problem.scale > 0))
    top = int(shares.argmax())
    pile, runner_up = shares[top], np.partition(shares, -2)[-2]
    if pile < max(0.05, 3 * runner_up) or pile * problem.n < 10 or sketch.edges is not None:
        return
    scale = problem.scale[value_of == top]
    step, sd = problem.step, float(scale[scale > 0].min())
    u = np.linspace(-3, 3, 241) * sd * math.sqrt(problem.law.variance)
    if pile > 2 * np.max(problem.cdf(u + step / 2, sd) - problem.cdf(u - step / 2, sd)):
        value, transform = sketch.cells.y[first[top : top + 1]], sketch.reading.transform
        raise pile_error(pile, float((transform.inverse(value) if transform else value)[0]))


def pile_error(share: float, value: float) -> InputError:
    return InputError(
        f"{share:.0%} of the data are exactly {round(value, 12) + 0.0:g}. Neither the error nor "
        "rounding can pile rows on one value, so they are not X + error: perhaps non-consumers, a "
        "detection limit or a code for missing. Set codes to missing; true zeros and limits need "
        "a two-part or censored model, which unsmear does not fit."
    )
