"""The papers' rates, resolution rules, bias bounds and norms, under the papers' own numbers."""

from unsmear.theory.bounds import (
    SHARP_CONSTANTS,
    certified_limits,
    delta,
    printed_constants,
    proposition1,
    proposition2,
    proposition5,
    sigma_r,
)
from unsmear.theory.meyer import phi_transform, psi_transform
from unsmear.theory.rates import Balanced, Corollary1, Rule, Theorem2, Theorem3, Theorem4
from unsmear.theory.smoothness import Besov, Smoothness, Supersmooth, besov_norm
from unsmear.theory.spectral import (
    TikhonovRate,
    condition_a_holds,
    condition_a_width,
    hermite_singular_values,
    tikhonov_mise,
    tikhonov_rate,
    tikhonov_risk_bound,
)

__all__ = [
    "SHARP_CONSTANTS",
    "Balanced",
    "Besov",
    "Corollary1",
    "Rule",
    "Smoothness",
    "Supersmooth",
    "Theorem2",
    "Theorem3",
    "Theorem4",
    "TikhonovRate",
    "besov_norm",
    "certified_limits",
    "condition_a_holds",
    "condition_a_width",
    "delta",
    "hermite_singular_values",
    "phi_transform",
    "printed_constants",
    "proposition1",
    "proposition2",
    "proposition5",
    "psi_transform",
    "sigma_r",
    "tikhonov_mise",
    "tikhonov_rate",
    "tikhonov_risk_bound",
]
