"""Regularised inversion of the convolution operator (Carrasco and Florens, 2002)."""

from unsmear.methods.spectral.method import Spectral

__all__ = ["Spectral"]
