"""Recover the distribution of X from noisy measurements Y = X + error."""

from unsmear.errors import ConvergenceError, InputError

__all__ = ["ConvergenceError", "InputError"]
