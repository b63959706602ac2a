from unsmear.methods.wavelet import Wavelet as Likelihood

__all__ = ["Likelihood"]
