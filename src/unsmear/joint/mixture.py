"""The likelihood of a normal mixture seen through normal error (Bovy, Hogg and Roweis, 2011).

Under component k, row i is normal with covariance T = V[k] + S[i]. Arrays put the d axes first
and the rows last, so each step of the small-matrix algebra is one operation on a long vector.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from unsmear.arrays import Floats, Indices

_CELLS = 1 << 13  # rows times components in a chunk: few enough to stay in the cache


class Mixture(NamedTuple):
    shares: Floats  # (k,)
    means: Floats  # (k, d)
    covs: Floats  # (k, d, d)

    def take(self, index: Indices | list[int]) -> "Mixture":
        return Mixture(*(field[index] for field in self))

    def pooled(self) -> "Mixture":
        """One component with the same mass, mean and covariance."""
        mass = self.shares.sum()
        mean = self.shares @ self.means / mass
        cov = np.tensordot(self.shares, self.covs + outer(self.means - mean), 1) / mass
        return Mixture(mass[None], mean[None], cov[None])


class Block(NamedTuple):
    """Some rows, ready for arithmetic."""

    y: Floats  # (d, m)
    cov: Floats  # (d, d, m), or (d, d, 1) if shared
    weights: Floats  # (m,)

    def take(self, index: slice | Indices) -> "Block":
        cov = self.cov if self.cov.shape[-1] == 1 else self.cov[..., index]
        return Block(self.y[:, index], cov, self.weights[index])

    def chunks(self, components: int) -> Iterator["Block"]:
        size = max(_CELLS // components, 512)
        return (self.take(slice(at, at + size)) for at in range(0, len(self.weights), size))


class Terms(NamedTuple):
    """Every row under every component."""

    log_joint: Floats  # (k, m): log of share times density
    pull: Floats  # (d, k, m): inverse(T) @ (y - mean)
    precision: Floats  # (d, d, k, m or 1): inverse(T)


class Sums(NamedTuple):
    """Sums over the rows, each weighted by its membership of the component."""

    log_likelihood: Floats  # one for each rival mixture
    members: Floats  # (k,)
    pull: Floats  # (k, d): the gradient in the means
    stretch: Floats  # (k, d, d): twice the gradient in the covariances
    precision: Floats  # (k, d, d)


def join(*parts: Mixture) -> Mixture:
    return Mixture(*(np.concatenate(fields) for fields in zip(*parts, strict=True)))


def outer(vectors: Floats) -> Floats:
    return vectors[..., :, None] * vectors[..., None, :]


def invert(matrices: Floats) -> Floats:
    """Invert symmetric (d, d, ...) matrices in place, by sweeping, and return their pivots.

    All pivots are positive just if the matrix is positive definite. Their product is its
    determinant. LAPACK, called once for each tiny matrix, is many times slower.
    """
    pivots = np.empty(matrices.shape[1:])
    axes = range(len(matrices))
    for j in axes:
        pivots[j] = matrices[j, j]
        np.divide(-1, pivots[j], out=matrices[j, j])
        line = {i: matrices[min(i, j), max(i, j)] for i in axes if i != j}
        for a in line:
            ratio = line[a] / pivots[j]
            for b in line:
                if b >= a:
                    matrices[a, b] -= ratio * line[b]
            line[a][...] = ratio
    for a in axes:
        matrices[a, a:] *= -1
        matrices[a + 1 :, a] = matrices[a, a + 1 :]
    return pivots


def terms(mixture: Mixture, rows: Block) -> Terms:
    covs = mixture.covs.transpose(1, 2, 0)[..., None]
    precision = np.add(covs, rows.cov[:, :, None], order="C")
    log_det = np.log(invert(precision)).sum(axis=0)
    residual = np.subtract(rows.y[:, None], mixture.means.T[..., None], order="C")
    pull = np.einsum("abkm,bkm->akm", precision, residual)
    log_joint = np.einsum("akm,akm->km", pull, residual)
    log_joint += log_det
    log_joint *= -0.5
    log_joint += np.log(mixture.shares)[:, None] - len(rows.y) / 2 * np.log(2 * np.pi)
    return Terms(log_joint, pull, precision)


def memberships(log_joint: Floats) -> tuple[Floats, Floats]:
    """From (..., k, m): each row's chances of coming from each component, and its log density."""
    top = log_joint.max(axis=-2, keepdims=True)
    # Clipped, since exp is slow where it underflows and so is arithmetic on what it returns.
    chances = np.exp(np.maximum(log_joint - top, -300))
    total = chances.sum(axis=-2, keepdims=True)
    chances /= total
    return chances, (top + np.log(total))[..., 0, :]


def log_density(mixture: Mixture, blocks: Iterable[Block]) -> Floats:
    """The log density of each row's measurement."""
    chunks = (chunk for block in blocks for chunk in block.chunks(len(mixture.shares)))
    return np.concatenate([[], *(memberships(terms(mixture, c).log_joint)[1] for c in chunks)])


def sums(mixture: Mixture, blocks: Iterable[Block], rivals: int = 1) -> Sums:
    """One pass over the rows. `mixture` may hold several `rivals` of equal size, end to end."""
    k, d = mixture.means.shape
    total = Sums(*map(np.zeros, [(rivals,), (k,), (k, d), (k, d, d), (k, d, d)]))
    for rows in (chunk for block in blocks for chunk in block.chunks(k)):
        log_joint, pull, precision = terms(mixture, rows)
        chances, log_p = memberships(log_joint.reshape(rivals, k // rivals, -1))
        weights = chances.reshape(k, -1) * rows.weights
        count, weighted = weights.sum(axis=1), pull * weights
        shared = precision.shape[-1] == 1
        total.log_likelihood[...] += log_p @ rows.weights
        total.members[...] += count
        total.pull[...] += weighted.sum(axis=2).T
        total.stretch[...] += np.vecdot(weighted[:, None], pull).transpose(2, 0, 1)
        total.precision[...] += np.vecdot(precision, count[:, None] if shared else weights).T
    total.stretch[...] -= total.precision
    return total
