"""Tikhonov inverses under smoothness penalties, averaged by their evidence."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from unsmear.arrays import Floats

# The lengths over which f may vary, in standard deviations of X, and their log prior weights.
LENGTHS = np.array([1 / 8, 1, 2, 4])
_LOG_PRIOR = np.array([-5.0, 0, 0, 0])
ALPHAS = np.logspace(-10, 0, 41)  # as multiples of the largest squared singular value


class Systems(NamedTuple):
    """The singular system of the weighted convolution under each length's penalty."""

    whiten: Floats  # (data, Y cells): turns shares into independent data of unit variance
    squares: Floats  # (lengths, terms): lambda_j ** 2, increasing
    psi: Floats  # (lengths, data, terms)
    cross: Floats  # (lengths, X cells, data); `cross @ psi` holds lambda_j phi_j


@dataclass(eq=False, repr=False)
class Average:
    """A weighted mean of Tikhonov inverses, which takes shares of Y cells to masses of X cells.

    Each is the posterior mean under a normal prior on the masses, whose covariance is
    `envelope * correlation * envelope / alpha`. Its evidence is that model's likelihood.
    """

    convolution: Floats  # (Y cells, X cells)
    precision: Floats  # pi_Y: the inverse variance of each share
    envelope: Floats
    correlations: Floats  # (lengths, X cells, X cells)
    undersmoothing: float = 1.0  # divides each alpha
    evidence: Floats | None = None  # by default, weighed afresh for each set of shares

    @cached_property
    def systems(self) -> Systems:
        roots = np.sqrt(self.precision)
        operator = roots[:, None] * self.convolution
        if len(operator) > len(self.envelope):  # keep only the combinations that X can move
            basis, operator = np.linalg.qr(operator)
            whiten = basis.T * roots
        else:
            whiten = np.diag(roots)
        cross = self.envelope[:, None] * (self.correlations @ (operator * self.envelope).T)
        squares, psi = np.linalg.eigh(operator @ cross)
        return Systems(whiten, np.maximum(squares, 0), psi, cross)

    def rougher(self, factor: float, shares: Floats) -> Self:
        """A linear twin: it keeps the evidence of these shares, and lowers every alpha."""
        twin = copy.copy(self)
        twin.undersmoothing, twin.evidence = factor, self._weigh(shares)[1]
        return twin

    def _weigh(self, shares: Floats) -> tuple[Floats, Floats, Floats]:
        """For a stack of shares: loadings, the evidence for each alpha, and each alpha's gains.

        Their shapes are (lengths, stack, terms), (lengths, stack, alphas) and
        (lengths, alphas, terms).
        """
        whiten, squares, psi, _ = self.systems
        loadings = np.atleast_2d(shares) @ whiten.T @ psi
        alphas = squares[:, -1:, None] * ALPHAS[:, None]
        gains = 1 / (alphas / self.undersmoothing + squares[:, None])
        if self.evidence is not None:
            return loadings, self.evidence, gains
        damping = alphas * gains
        deviance = loadings**2 @ damping.mT - np.log(damping).sum(axis=2)[:, None]
        scores = _LOG_PRIOR[:, None, None] - deviance / 2
        evidence = np.exp(scores - scores.max(axis=(0, 2), keepdims=True))
        return loadings, evidence / evidence.sum(axis=(0, 2), keepdims=True), gains

    def best(self, shares: Floats) -> tuple[int, int]:
        """Which length and which alpha have the most evidence."""
        return divmod(int(self._weigh(shares)[1].argmax()), len(ALPHAS))

    def masses(self, shares: Floats) -> Floats:
        """The averaged fit to one set of shares, or to each of a stack."""
        loadings, evidence, gains = self._weigh(shares)
        fits = (loadings * (evidence @ gains)) @ self.systems.psi.mT @ self.systems.cross.mT
        return np.reshape(fits.sum(axis=0), (*shares.shape[:-1], -1))

    def variances(self, shares: Floats) -> Floats:
        """The posterior variance of each mass, within the fits and between them."""
        loadings, evidence, gains = self._weigh(shares)
        _, squares, psi, cross = self.systems
        phi = (cross @ psi).mT
        within = (self.envelope**2 - gains @ phi**2) / (squares[:, -1:, None] * ALPHAS[:, None])
        between = ((loadings * gains) @ phi - self.masses(shares)) ** 2
        return np.asarray(np.maximum(np.sum(evidence @ (within + between), axis=(0, 1)), 0))
