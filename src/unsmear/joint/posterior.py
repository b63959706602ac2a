"""What a fitted mixture says of each row."""

from typing import NamedTuple

import numpy as np

from unsmear.arrays import Floats
from unsmear.joint.measurements import Measurements
from unsmear.joint.mixture import Mixture, memberships, terms


class JointPosterior(NamedTuple):
    """X given each row's measurement, taking the fitted distribution as known.

    `mean` is (n, d) and `cov` is (n, d, d). `membership` is (n, k): the chance that the row
    belongs to each component. A row with a missing value gets NaN.
    """

    mean: Floats
    cov: Floats
    membership: Floats

    @property
    def std(self) -> Floats:
        """Standard deviations, (n, d)."""
        return np.sqrt(np.maximum(np.diagonal(self.cov, axis1=-2, axis2=-1), 0))


def posterior(mixture: Mixture, data: Measurements) -> JointPosterior:
    (n, d), k = data.y.shape, len(mixture.shares)
    result = np.empty((n, d)), np.empty((n, d, d)), np.empty((n, k))
    done = 0
    for rows in (chunk for part in data.parts() for chunk in data.take(part).chunks(k)):
        log_joint, pull, precision = terms(mixture, rows)
        chances, _ = memberships(log_joint)
        # Written in terms of the error, so that an exact axis comes back exactly.
        moves = -np.einsum("abm,bkm->akm", rows.cov, pull)
        move = np.einsum("akm,km->am", moves, chances)
        moves -= move[:, None]
        gain = np.einsum("kab,bckm->ackm", mixture.covs, precision)
        spread = np.einsum("abm,bcm->mac", np.einsum("abkm,km->abm", gain, chances), rows.cov)
        spread += np.einsum("akm,bkm->mab", moves * chances, moves)
        parts = (rows.y + move).T, (spread + spread.mT) / 2, chances.T
        for whole, part in zip(result, parts, strict=True):
            whole[done : done + len(part)] = part
        done += len(rows.weights)
    return JointPosterior(*result)
