"""Draw the README's picture, from simulated data: two groups that the noise has merged."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import unsmear as us

rng, n = np.random.default_rng(0), 20_000
x = np.where(rng.random(n) < 0.6, rng.gamma(6, 0.3, n), rng.normal(4.5, 0.6, n))
fit = us.deconvolve(x + rng.laplace(0, 0.9, n), us.Laplace(sd=0.9 * 2**0.5))
figure, ax = plt.subplots(figsize=(7, 3))
fit.plot(ax, band=fit.band(on=(0.3, 6.3))).set(xlabel="value (simulated)", xlim=(-2, 8.5))
figure.savefig(Path(__file__).parents[1] / "docs/figures/example.png", dpi=110, bbox_inches="tight")
