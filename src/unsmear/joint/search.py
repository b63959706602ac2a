"""Choosing a mixture: grow it one component at a time, and keep the size that pays best."""

from collections.abc import Iterator
from itertools import combinations
from operator import attrgetter

import numpy as np

from unsmear.arrays import SEED, Floats, Indices
from unsmear.joint.mixture import Block, Mixture, join, log_density, sums, terms
from unsmear.joint.optimise import Scored, climb, definite, em_step

MAX_COMPONENTS = 40
_PATIENCE = 2  # sizes tried beyond the best so far
_TOLERANCE = 0.5  # in log likelihood; a component costs 10 or more
_SCORE = attrgetter("score")


def thin(importance: Floats, size: int) -> tuple[Indices, Floats]:
    """At most about `size` rows, drawn by importance, and each one's chance of being drawn."""
    chance = (importance > 0).astype(float)
    if chance.sum() > size:
        chance = np.minimum(importance * (size / importance.sum()), 1)
    index = np.flatnonzero(np.random.default_rng(SEED).random(len(chance)) < chance)
    return index, chance[index]


def search(rows: Block, barrier: Floats, start: Mixture | None, components: int | None) -> Mixture:
    """The best mixture found, of the size given or chosen. Weights sum to the effective size."""
    d = len(rows.y)
    # BIC charges log(n) / 2 for a parameter. Error hides real components, so that underfits.
    cost = (d + 1) * (d + 2) / 2 * max(np.log(rows.weights.sum()) / 3, 2)
    if start is None:
        mean, cov = _moments(rows.y.T, rows.weights)
        start = Mixture(np.ones(1), mean[None], definite((cov + barrier)[None]))
    size = len(start.shares)
    found = {size: climb(start, [rows], barrier, _TOLERANCE)}
    clumps = [_Clumps(rows, barrier, neighbours) for neighbours in (6 * d, 60 * d)]

    def chosen() -> int:
        return max(found, key=lambda k: found[k].score - cost * k)

    while size < (components or min(chosen() + _PATIENCE, MAX_COMPONENTS)):
        mixture = found[size].mixture
        log_p = log_density(mixture, [rows])
        starts = _splits(mixture, rows, log_p, barrier) + [c.add_to(mixture, log_p) for c in clumps]
        heats = [climb(start, [rows], barrier, _TOLERANCE, steps=4) for start in starts]
        size += 1
        found[size] = climb(max(heats, key=_SCORE).mixture, [rows], barrier, _TOLERANCE)
    if components:
        return found[components].mixture
    # Early components were placed without knowing of the later ones, and may now be spare.
    while size > max(chosen() - 1, 1):
        smaller = climb(_merged(found[size].mixture), [rows], barrier, _TOLERANCE)
        size -= 1
        if size not in found or smaller.score > found[size].score:
            found[size] = smaller
    return found[chosen()].mixture


def _moments(points: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Mean and covariance of (..., m, d) points."""
    shares = (weights / weights.sum(axis=-1, keepdims=True))[..., None]
    mean = np.sum(points * shares, axis=-2)
    centred = points - mean[..., None, :]
    return mean, (centred * shares).mT @ centred


class _Clumps:
    """Normals fitted to small neighbourhoods, which find features too fine for a split."""

    def __init__(self, rows: Block, barrier: Floats, neighbours: int) -> None:
        from scipy.spatial import KDTree

        points, (d, n) = rows.y.T, rows.y.shape
        neighbours = max(min(neighbours, n // 4), 2)
        seeds, _ = thin(np.ones(n), min(8 * n // neighbours, 20_000 // d))
        # The jitter settles ties in distance, which rounding would settle by the choice of units.
        jittered = points + np.random.default_rng(SEED).normal(0, 1e-7, points.shape)
        self.members = np.asarray(KDTree(jittered).query(jittered[seeds], neighbours, eps=0.5)[1])
        weights = rows.weights[self.members]
        means, covs = _moments(points[self.members], weights)
        shares = weights.sum(axis=1) / rows.weights.sum()
        self.normals = Mixture(shares, means, definite(covs + barrier))
        error = np.moveaxis(rows.take(seeds).cov, -1, 0)
        volume = np.linalg.slogdet(2 * np.pi * np.e * (self.normals.covs + error / 4))[1] / 2
        self.log_height = np.log(shares) - volume

    def add_to(self, mixture: Mixture, log_p: Floats) -> Mixture:
        """`mixture`, with the neighbourhood whose density it most understates."""
        excess = self.log_height - log_p[self.members].mean(axis=1)
        grown = join(mixture, self.normals.take([int(np.argmax(excess))]))
        return grown._replace(shares=grown.shares / grown.shares.sum())


def _splits(mixture: Mixture, rows: Block, log_p: Floats, barrier: Floats) -> list[Mixture]:
    """The two most promising ways to cut a component in two, each tried on its own rows."""
    everyone = np.arange(len(mixture.shares))
    options = []
    for j in range(len(everyone)):
        parent = mixture.take([j])
        log_joint = log_density(parent, [rows])  # with its share
        owned = rows.weights * np.exp(np.maximum(log_joint - log_p, -300))
        index, chance = thin(owned, 2000)
        own = rows.take(index)._replace(weights=owned[index] / chance)
        before = own.weights @ (log_joint[index] - np.log(parent.shares))
        pairs = join(*_halves(parent, own))
        rivals = len(pairs.shares) // 2
        for _ in range(10):
            total = sums(pairs, [own], rivals)
            pairs = em_step(pairs, total, barrier)
            pairs = pairs._replace(shares=pairs.shares * rivals)
        best = np.argmax(total.log_likelihood)
        pair = pairs.take(2 * best + np.arange(2))
        grown = join(
            mixture.take(np.delete(everyone, j)), pair._replace(shares=pair.shares * parent.shares)
        )
        options.append(Scored(total.log_likelihood[best] - before, grown))
    return [option.mixture for option in sorted(options, key=_SCORE)[-2:]]


def _halves(parent: Mixture, rows: Block) -> Iterator[Mixture]:
    """Pairs with the parent's moments: one inside the other, or side by side along the direction
    in which its rows are longest, most skewed or most two-humped."""
    cov, half = parent.covs[0], np.full(2, 0.5)
    yield Mixture(half, parent.means[[0, 0]], np.array([0.4 * cov, 1.6 * cov]))
    root = np.linalg.cholesky(cov)
    z = root.T @ terms(parent, rows).pull[:, 0]
    z = np.linalg.solve(np.linalg.cholesky(z * rows.weights @ z.T + 1e-6 * np.eye(len(z))), z)
    weighted = z * rows.weights * np.sum(z**2, axis=0)
    longest = np.linalg.eigh(root.T @ root)[1][:, -1]
    flattest = np.linalg.eigh(weighted @ z.T)[1][:, 0]
    for direction in (longest, flattest, weighted.sum(axis=1)):
        step = 0.8 * root @ direction / (np.linalg.norm(direction) or 1)
        narrowed = cov - np.outer(step, step)
        yield Mixture(half, parent.means + np.array([step, -step]), np.array([narrowed] * 2))


def _merged(mixture: Mixture) -> Mixture:
    """`mixture` with two components pooled: those that add least to the components' entropy."""

    def entropy(part: Mixture) -> float:
        return float(part.shares @ np.linalg.slogdet(part.covs)[1])

    everyone = np.arange(len(mixture.shares))
    options = [
        join(mixture.take(np.delete(everyone, pair)), mixture.take(pair).pooled())
        for pair in map(np.array, combinations(everyone, 2))
    ]
    return min(options, key=entropy)
