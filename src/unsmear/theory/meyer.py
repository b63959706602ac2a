"""Meyer's basis: the Fourier transforms of its two functions, and its constants."""

import math

import numpy as np

from unsmear.arrays import Complexes, Floats

FLAT = 2 * math.pi / 3  # the paper's a': phi's transform is 1 up to here, and psi's is 0
PHI_BAND = 2 * FLAT
PSI_BAND = 4 * FLAT  # the paper's a

C_PHI = 1.9732138969  # (4): sup over x of the sum over k of |phi(x - k)|
C_PSI = 2.0819962838
PHI_L1 = 1.7097399624
K0 = 1.1192376129  # sup over x of the sum over k of phi(x - k)^2


def _ramp(x: Floats) -> Floats:
    x = np.clip(x, 0, 1)
    return np.sin(np.pi / 2 * (x * x) ** 2 * (35 + x * (-84 + x * (70 - 20 * x))))


def phi_transform(s: Floats) -> Floats:
    """The integral of phi(x) exp(-isx), for the scaling function phi."""
    return _ramp(2 - np.abs(s) / FLAT)


def psi_transform(s: Floats) -> Complexes:
    """The integral of psi(x) exp(-isx), for the wavelet psi, which is symmetric about 1/2."""
    return np.asarray(np.exp(-0.5j * s) * phi_transform(s / 2) * _ramp(np.abs(s) / FLAT - 1))
