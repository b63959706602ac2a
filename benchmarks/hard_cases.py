"""The default method on the hard cases, and how its error falls with n on the claw."""

from dataclasses import replace

import numpy as np

import unsmear as us
from benchmarks.arena import hard_cases
from benchmarks.harness import each, print_table

SEEDS = 10


def fit(case):
    return us.deconvolve(case.y, getattr(us, case.law.title())(sd=case.sd))


def distances(seed):
    return {case.name: case.distance(fit(case).cdf) / case.limit for case in hard_cases.cases(seed)}


def claw_ise(n):
    claw = next(recipe for recipe in hard_cases._RECIPES if recipe.name == "million_claw")
    x = np.linspace(-4, 4, 4001)
    truth = sum(weight * part.pdf(x) for weight, part in claw.mixture)
    cases = (replace(claw, n=n).draw(seed) for seed in range(5))
    return np.mean([np.trapezoid((fit(case).pdf(x) - truth) ** 2, x) for case in cases])


def main():
    found = each(distances, range(SEEDS))
    ratios = {name: np.array([seed[name] for seed in found]) for name in found[0]}
    rows = [[name, np.sum(r <= 1), np.median(r), r.max()] for name, r in ratios.items()]
    header = ["case", f"passes of {SEEDS}", "median", "worst"]
    print_table("Kolmogorov distance over the case's limit", header, rows)
    small, large = each(claw_ise, [10**5, 10**7])
    print(f"\nClaw: ISE at n = 1e7 over ISE at 1e5: {large / small:.3f}")


if __name__ == "__main__":
    main()
