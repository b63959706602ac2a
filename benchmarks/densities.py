"""The problems that accuracy and coverage are measured on: the arena's densities, and others."""

import argparse
from collections import defaultdict

from scipy import stats

import unsmear as us
from benchmarks.arena import arena

OTHERS = {
    "t5": [(1.0, stats.t(5))],
    "left_skew": [(1.0, stats.gumbel_l())],
    "weibull": [(1.0, stats.weibull_min(1.7))],
    "beta25": [(1.0, stats.beta(2, 5))],
    "triangle": [(1.0, stats.triang(0.7))],
    "exponential": [(1.0, stats.expon())],
    "box": [(1.0, stats.uniform())],
    "kurtotic": [(0.6, stats.norm(0, 1)), (0.4, stats.norm(0, 0.35))],
    "unequal": [(0.7, stats.norm(0, 1)), (0.3, stats.norm(3, 0.7))],
    "trimodal": [
        (0.4, stats.norm(-3, 0.8)),
        (0.25, stats.norm(0, 0.6)),
        (0.35, stats.norm(3, 0.9)),
    ],
    "skew_normal": [(1.0, stats.skewnorm(5))],
    "logistic": [(1.0, stats.logistic())],
    "two_logistics": [(0.65, stats.logistic(0, 0.6)), (0.35, stats.logistic(3, 0.4))],
    "two_gammas": [(0.4, stats.gamma(5)), (0.6, stats.gamma(13))],
}
# The default method's priors were set on the arena and on OTHERS. These played no part in that,
# and none is a member of any of its parametric families.
UNSEEN = {
    "moyal": [(1.0, stats.moyal())],
    "maxwell": [(1.0, stats.maxwell())],
    "cosine": [(1.0, stats.cosine())],
    "hyperbolic_secant": [(1.0, stats.hypsecant())],
    "half_normal": [(1.0, stats.halfnorm())],
    "trapezium": [(1.0, stats.trapezoid(0.2, 0.6))],
    "inverse_gamma": [(1.0, stats.invgamma(9))],
    "gamma_and_bump": [(0.8, stats.gamma(3)), (0.2, stats.norm(8, 0.8))],
    "two_gumbels": [(0.5, stats.gumbel_r(0, 0.7)), (0.5, stats.gumbel_l(5, 0.9))],
}
SETS = {"arena": arena.DENSITIES, "others": OTHERS, "unseen": UNSEEN}
# These have a jump, a corner or an infinite slope.
ROUGH = {"chi2_3", "laplace", "beta22", "weibull", "beta25", "triangle", "exponential", "box"}
ROUGH |= {"half_normal", "trapezium"}


def noise_of(cell, draw):
    if cell.track == "replicates":
        return us.Replicates()
    law = us.Normal if cell.law == "normal" else us.Laplace
    return law(sd=draw.sd if cell.track == "per_row" else draw.sd[0])


def parse(description, first_draw):
    """The options, method, cells and draws asked for on the command line."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("method", nargs="?", default="Likelihood()")
    parser.add_argument("--track", choices=["known", "per_row", "replicates"])
    parser.add_argument("--densities", choices=SETS, default="arena")
    parser.add_argument("--first-draw", type=int, default=first_draw)
    parser.add_argument("--draws", type=int, default=arena.DRAWS_PER_CELL)
    options = parser.parse_args()
    names = {name: getattr(us, name) for name in dir(us) if name in options.method}
    cells = [c for c in arena.cells(SETS[options.densities]) if options.track in (None, c.track)]
    draws = range(options.first_draw, options.first_draw + options.draws)
    return options, eval(options.method, names), cells, draws


def groups(cells):
    """The names of all the cells, of those on each track, and of those with each density."""
    found = defaultdict(list, all=[cell.name for cell in cells])
    for key in ("track", "density"):
        for cell in cells:
            found[getattr(cell, key)].append(cell.name)
    return found
