"""Climbing the penalised likelihood of a mixture of fixed size.

Each component's covariance V pays (tr(B / V) + 0.1 * log det(V / B)) / 2, where B is the
`barrier`: an inverse-Wishart penalty, worth a fraction of a row. It keeps a component from
collapsing to a point or a line, where the bare maximum often lies, and an empty one from swelling.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from unsmear.arrays import Floats
from unsmear.joint.mixture import Block, Mixture, Sums, outer, sums

_PRIOR_ROWS = 0.1
_STEPS_PER_ROUND = 40


class Scored(NamedTuple):
    score: float
    mixture: Mixture


def em_step(mixture: Mixture, total: Sums, barrier: Floats) -> Mixture:
    """One step of expectation-maximisation: safe from any start, but slow to finish."""
    count, covs = total.members[:, None] + 1e-9, mixture.covs
    shift = np.einsum("kab,kb->ka", covs, total.pull) / count
    change = (covs @ total.stretch @ covs + barrier) / count[..., None] - outer(shift)
    return Mixture(count[:, 0] / count.sum(), mixture.means + shift, definite(covs + change))


def definite(covs: Floats) -> Floats:
    """Covariances with the damage of rounding undone: symmetric, and safe to invert."""
    sd = np.sqrt(np.abs(np.einsum("kaa->ka", covs)))
    values, vectors = np.linalg.eigh(covs / outer(sd))
    return np.asarray((vectors * np.maximum(values, 1e-10)[:, None]) @ vectors.mT * outer(sd))


def climb(
    mixture: Mixture, blocks: Iterable[Block], barrier: Floats, tolerance: float, steps: int = 400
) -> Scored:
    """Quasi-Newton ascent, until five steps together gain less than `tolerance`.

    EM needs thousands of steps where components overlap or the error hides them.
    """
    best = Scored(-np.inf, mixture)
    for done in range(0, steps, _STEPS_PER_ROUND):
        last = best.score
        best, settled = _round(
            best.mixture, blocks, barrier, tolerance, min(steps - done, _STEPS_PER_ROUND)
        )
        if settled or best.score - last < tolerance:
            break
    return best


def _round(
    start: Mixture, blocks: Iterable[Block], barrier: Floats, tolerance: float, steps: int
) -> tuple[Scored, bool]:
    """L-BFGS, in coordinates whose unit is about one standard error at `start`."""
    from scipy.optimize import minimize

    k, d = start.means.shape
    first = sums(start, blocks)
    count = first.members + 1
    # In the frame `basis`, a component's typical T is the identity and its V is diag(signal).
    root = np.linalg.cholesky(start.covs)
    information = root.mT @ first.precision @ root + np.eye(d)
    signal, turn = np.linalg.eigh(information / count[:, None, None])
    width = np.sqrt(np.maximum(signal, 1e-12))
    basis = root @ turn / width[:, None]
    unit = count**-0.5
    cov_unit = np.sqrt(2) * unit[:, None, None] / (width[:, None] + width[..., None])
    best = Scored(-np.inf, start)
    history: list[float] = []

    def loss(x: Floats) -> tuple[float, Floats]:
        nonlocal best
        odds, shift, bend = np.split(x, [k, k + k * d])
        shares = start.shares * np.exp(np.clip(odds * unit, -30, 30))
        means = start.means + np.einsum("kab,kb,k->ka", basis, shift.reshape(k, d), unit)
        factor = basis @ (width[:, None] * np.eye(d) + bend.reshape(k, d, d) * cov_unit)
        covs = factor @ factor.mT * (1 + 1e-10 * np.eye(d))
        mixture = Mixture(np.maximum(shares / shares.sum(), 1e-30), means, covs)
        total = sums(mixture, blocks) if x.any() else first
        inverse = np.linalg.inv(covs)
        ratio = barrier @ inverse
        penalty = np.einsum("kaa->", ratio) - _PRIOR_ROWS * np.linalg.slogdet(ratio)[1].sum()
        score = float(total.log_likelihood[0] - penalty / 2)
        if score > best.score:
            best = Scored(score, mixture)
        stretch = total.stretch + inverse @ ratio - _PRIOR_ROWS * inverse
        slope = basis.mT @ stretch @ factor * cov_unit
        gradient = [
            (total.members - total.members.sum() * mixture.shares) * unit,
            np.einsum("kab,ka,k->kb", basis, total.pull, unit),
            (slope + slope.mT) / 2,
        ]
        return -score, -np.concatenate(gradient, axis=None)

    def stop_if_settled(intermediate_result: object) -> None:
        history.append(best.score)
        if len(history) > 5 and history[-1] - history[-6] < tolerance:
            raise StopIteration

    minimize(
        loss,
        np.zeros(k * (1 + d + d * d)),
        jac=True,
        method="L-BFGS-B",
        callback=stop_if_settled,
        options={"maxiter": steps, "maxcor": 30, "ftol": 0, "gtol": tolerance / 100},
    )
    return best, len(history) < steps
