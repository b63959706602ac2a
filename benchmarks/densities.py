"""Densities that are not in the arena, to show that nothing is tuned to those that are."""

from scipy import stats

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
SETS = {"arena": arena.DENSITIES, "others": OTHERS}
# These have a jump, a corner or an infinite slope.
ROUGH = {"chi2_3", "laplace", "beta22", "weibull", "beta25", "triangle", "exponential", "box"}


def noise_of(cell, draw):
    import unsmear as us

    if cell.track == "replicates":
        return us.Replicates()
    law = us.Normal if cell.law == "normal" else us.Laplace
    return law(sd=draw.sd if cell.track == "per_row" else draw.sd[0])
