"""Write the example files, in which every number is simulated."""

from pathlib import Path

import numpy as np
import polars as pl


def pressure(rng, n=1500):
    """Two clinic readings (error sd 9 mmHg) of each person's long-run systolic pressure.

    The odds of heart disease, `chd`, rise by a factor of 1.35 for each 10 mmHg of `true_sbp`.
    """
    male, age = rng.random(n) < 0.5, rng.integers(30, 66, n)
    true = 88 + 4 * male + 0.2 * (age - 48) + rng.gamma(6, 6.5, n)
    readings = np.round(true + rng.normal(0, 9, (2, n))).astype(int)
    log_odds = -2 + np.log(1.35) * (true - 130) / 10 + 0.03 * (age - 48)
    return {
        "person": np.arange(1, n + 1),
        "sex": np.where(male, "male", "female"),
        "age": age,
        "sbp1": readings[0],
        "sbp2": readings[1],
        "chd": (rng.logistic(size=n) < log_odds).astype(int),
        "true_sbp": true.round(1),
    }


def effects(rng, n=400):
    """Estimates with their standard errors. Seven in ten true effects are near zero."""
    true = np.where(rng.random(n) < 0.7, rng.normal(0, 0.06, n), rng.normal(0.5, 0.12, n))
    se = rng.uniform(0.06, 0.25, n).round(3)
    return {
        "study": np.arange(1, n + 1),
        "estimate": rng.normal(true, se).round(3),
        "se": se,
        "true_effect": true.round(3),
    }


def stars(rng, n=1000):
    """Velocities in two directions, with errors as catalogues give them. 30% form a cluster."""
    field = rng.multivariate_normal([0, 0], [[4, 1.5], [1.5, 3]], n)
    true = np.where(rng.random((n, 1)) < 0.3, rng.normal([2, -1], 0.3, (n, 2)), field)
    sd, corr = rng.uniform(0.2, 0.9, (2, n)).round(2), rng.uniform(-0.5, 0.5, n).round(2)
    a, b = rng.standard_normal((2, n))
    x, y = (true.T + sd * [a, corr * a + np.sqrt(1 - corr**2) * b]).round(3)
    return {"vx": x, "vy": y, "vx_error": sd[0], "vy_error": sd[1], "vx_vy_corr": corr}


if __name__ == "__main__":
    for seed, make in enumerate([pressure, effects, stars]):
        table = pl.DataFrame(make(np.random.default_rng(seed)))
        table.write_csv(Path(__file__).with_name(f"{make.__name__}.csv"))
