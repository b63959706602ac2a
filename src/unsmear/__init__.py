"""Recover the distribution of X from noisy measurements Y = X + error.

Names load on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

_HOMES = {
    "density": ["deconvolve"],
    "errors": ["ConvergenceError", "InputError"],
    "fit": ["Fit"],
    "inference.bands": ["Bootstrap"],
    "inference.guaranteed": ["FiniteSample", "Rademacher"],
    "inference.posterior": ["Posterior"],
    "inference.results": ["Band", "Interval"],
    "joint": ["JointFit", "deconvolve_joint"],
    "methods.kernel": ["Kernel"],
    "methods.likelihood": ["Likelihood"],
    "methods.ridge": ["Ridge"],
    "methods.spectral": ["Spectral"],
    "methods.thresholded": ["ThresholdedWavelet"],
    "methods.wavelet": ["Wavelet"],
    "noise.known": ["Laplace", "NoNoise", "Normal", "Uniform"],
    "noise.numeric": ["CharacteristicFunction"],
    "noise.replicates": ["Replicates"],
    "noise.sample": ["ErrorSample"],
    "regression": ["Curve", "regress"],
    "sketch": ["Sketch"],
    "sketch.transform": ["BoxCox"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = [*_HOME_OF, "theory"]


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    if name == "theory":
        return import_module("unsmear.theory")
    if name not in _HOME_OF:
        raise AttributeError(f"module 'unsmear' has no attribute {name!r}")
    return getattr(import_module(f"unsmear.{_HOME_OF[name]}"), name)
