"""Sentences for a methods paragraph, and the works that they cite."""

from typing import Any

from unsmear.inference.results import Band
from unsmear.summary import describe

_WORKS = {
    "Bovy, Hogg and Roweis, 2011": "Bovy, J., Hogg, D. W. and Roweis, S. T. (2011). Extreme "
    "deconvolution: inferring complete distribution functions from noisy, heterogeneous and "
    "incomplete observations. Annals of Applied Statistics 5(2B), 1657-1677.",
    "Carrasco and Florens, 2002": "Carrasco, M. and Florens, J.-P. (2002). Spectral method for "
    "deconvolving a density. Working paper.",
    "Efron, 2016": "Efron, B. (2016). Empirical Bayes deconvolution estimates. "
    "Biometrika 103(1), 1-20.",
    "Eilers and Marx, 1996": "Eilers, P. H. C. and Marx, B. D. (1996). Flexible smoothing with "
    "B-splines and penalties. Statistical Science 11(2), 89-121.",
    "Fan and Truong, 1993": "Fan, J. and Truong, Y. K. (1993). Nonparametric regression with "
    "errors in variables. Annals of Statistics 21(4), 1900-1925.",
    "Lounici and Nickl, 2011": "Lounici, K. and Nickl, R. (2011). Global uniform risk bounds for "
    "wavelet deconvolution estimators. Annals of Statistics 39(1). doi:10.1214/10-AOS836.",
    "Stefanski and Carroll, 1990": "Stefanski, L. A. and Carroll, R. J. (1990). Deconvolving "
    "kernel density estimators. Statistics 21(2), 169-184.",
}

_ESTIMATORS = {
    "Likelihood": "penalised likelihood (Efron, 2016; Eilers and Marx, 1996), with candidate "
    "densities averaged by their evidence",
    "Wavelet": "linear wavelet deconvolution in Meyer's basis (Lounici and Nickl, 2011)",
    "ThresholdedWavelet": "hard-thresholded wavelet deconvolution (Lounici and Nickl, 2011)",
    "Spectral": "regularised inversion of the convolution (Carrasco and Florens, 2002)",
    "Kernel": "the deconvolution kernel estimator (Stefanski and Carroll, 1990)",
    "Ridge": "ridge-regularised Fourier inversion (Carrasco and Florens, 2002)",
}


def cited(text: str) -> list[str]:
    return [work for key, work in _WORKS.items() if key in text]


def estimator(method: Any, *, settings: bool = True) -> str:
    name, _, chosen = describe(method).removesuffix(")").partition("(")
    return _ESTIMATORS[name] + (f", at {chosen.replace('=', ' = ')}" if settings and chosen else "")


def model(rows: int, noise: str) -> str:
    """`noise` is the error model's own description, such as "Normal error, sd 9"."""
    error = (
        noise.replace("Normal", "normal")
        .replace("Uniform", "uniform")
        .replace(", an sd", " with an sd")
        .replace(", sd", " of sd")
    )
    return f"Each of {rows:,} observations was modelled as a true value plus {error}."


def covers(band: Band) -> str:
    return band.covers.replace("f itself", "the true density f")


def percent(level: float) -> str:
    return f"{level * 100:g}%"
