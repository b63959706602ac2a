"""A fitted joint distribution, and what it says of each row."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unsmear.arrays import SEED, Floats, Seed, as_numbers
from unsmear.distribution import Distribution, node_lengths
from unsmear.errors import InputError
from unsmear.joint.measurements import Measurements
from unsmear.joint.mixture import Mixture, log_density, memberships, terms
from unsmear.plot.contour import contour

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class JointFit:
    """The distribution of X, as a mixture of k normals in d dimensions, the largest first.

    Attributes
    ----------
    shares, means, covariances : (k,), (k, d) and (k, d, d) arrays
        The components, with the error removed.
    names : tuple of str
        The columns.
    n, omitted, effective_n
        Rows used, rows left out for a missing value, and what those used are worth given weights.
    notes : tuple of str
        Anything that calls for care.
    """

    shares: Floats
    means: Floats
    covariances: Floats
    names: tuple[str, ...]
    n: int
    omitted: int
    effective_n: float
    notes: tuple[str, ...]

    def __post_init__(self) -> None:
        for array in self._mixture:
            array.flags.writeable = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    @property
    def _mixture(self) -> Mixture:
        return Mixture(self.shares, self.means, self.covariances)

    @property
    def components(self) -> int:
        """The number of normals."""
        return len(self.shares)

    def pdf(self, points: ArrayLike) -> Floats:
        """The density at `points`, whose last axis has length d."""
        return np.exp(self.logpdf(points))

    def logpdf(self, points: ArrayLike) -> Floats:
        """The logarithm of `pdf`."""
        at = self._points(points).astype(float, copy=False)
        far = np.abs(at) > 1e100
        log_p = self.log_likelihood(np.where(far, 0, at), sd=0)
        return np.where(far.any(axis=-1), log_p - np.inf, log_p)[()]

    def log_likelihood(
        self,
        y: ArrayLike,
        cov: ArrayLike | None = None,
        *,
        sd: ArrayLike | None = None,
        corr: ArrayLike | None = None,
    ) -> Floats:
        """The log density of each noisy row, for comparing fits on rows they have not seen."""
        data, shape = self._measurements(y, cov, sd, corr)
        return log_density(self._mixture, map(data.take, data.parts())).reshape(shape)[()]

    def posterior(
        self,
        y: ArrayLike,
        cov: ArrayLike | None = None,
        *,
        sd: ArrayLike | None = None,
        corr: ArrayLike | None = None,
    ) -> JointPosterior:
        """X given each row of `y`, whose error is described as in `deconvolve_joint`."""
        data, shape = self._measurements(y, cov, sd, corr)
        (n, d), k = data.y.shape, self.components
        result = np.empty((n, d)), np.empty((n, d, d)), np.empty((n, k))
        done = 0
        for rows in (chunk for part in data.parts() for chunk in data.take(part).chunks(k)):
            log_joint, pull, precision = terms(self._mixture, rows)
            chances, _ = memberships(log_joint)
            # Written in terms of the error, so that an exact axis comes back exactly.
            moves = -np.einsum("abm,bkm->akm", rows.cov, pull)
            move = np.einsum("akm,km->am", moves, chances)
            moves -= move[:, None]
            gain = np.einsum("kab,bckm->ackm", self.covariances, precision)
            spread = np.einsum("abm,bcm->mac", np.einsum("abkm,km->abm", gain, chances), rows.cov)
            spread += np.einsum("akm,bkm->mab", moves * chances, moves)
            parts = (rows.y + move).T, (spread + spread.mT) / 2, chances.T
            for whole, part in zip(result, parts, strict=True):
                whole[done : done + len(part)] = part
            done += len(rows.weights)
        return JointPosterior(*(whole.reshape(shape + whole.shape[1:]) for whole in result))

    def _measurements(self, y: Any, *error: Any) -> tuple[Measurements, tuple[int, ...]]:
        values = self._points(y)
        data = Measurements.of(values.reshape(-1, len(self.names)), *error)
        data.check()
        return data, values.shape[:-1]

    def _points(self, y: Any) -> NDArray[Any]:
        values, d = as_numbers(y, "y"), len(self.names)
        if values.shape[-1:] != (d,):
            raise InputError(
                f"The fit has {d} columns, but these points have shape {values.shape}. "
                f"Give one point of {d} numbers, or an (n, {d}) table."
            )
        columns = tuple(map(str, getattr(y, "columns", self.names)))
        if columns != self.names and sorted(columns) == sorted(self.names):
            raise InputError(f"The columns are {columns}. Put them in the order {self.names}.")
        return values

    def mean(self) -> Floats:
        """The mean of X, (d,)."""
        return np.asarray(self._mixture.pooled().means[0])

    def cov(self) -> Floats:
        """The covariance of X, (d, d)."""
        return np.asarray(self._mixture.pooled().covs[0])

    def std(self) -> Floats:
        """The standard deviations of X, (d,)."""
        return np.sqrt(self.cov().diagonal())

    def rvs(self, size: int | tuple[int, ...] | None = None, rng: Seed = SEED) -> Floats:
        """Random points, along a last axis. The seed is fixed unless you pass another `rng`."""
        generator = np.random.default_rng(rng)
        labels = np.asarray(generator.choice(self.components, size, p=self.shares))
        points = generator.standard_normal((*labels.shape, len(self.names)))
        for label, root in enumerate(np.linalg.cholesky(self.covariances)):
            points[labels == label] = self.means[label] + points[labels == label] @ root.T
        return points

    def marginal(self, i: int | str) -> Distribution:
        """The distribution of one column, given by position or name."""
        axis = self._axis(i)
        x = self._nodes(axis, np.linspace(-8, 8, 4001))
        density = self._only([axis]).pdf(x[:, None])
        return Distribution(x, density / (density @ node_lengths(x)))

    def plot(self, ax: "Axes | None" = None, *, columns: tuple[int | str, ...] = (0, 1)) -> "Axes":
        """Contours of two columns' density, with the share that each encloses."""
        axes = [self._axis(column) for column in columns]
        if len(axes) != 2 or axes[0] == axes[1]:
            raise InputError(f"`columns` is {columns}. Give two different columns.")
        pair = self._only(axes)
        draws = pair.rvs(50_000)
        heights = pair.pdf(draws)
        shown = draws[heights > np.quantile(heights, 0.02)]
        grid = []
        for axis, (low, high) in enumerate(zip(shown.min(0), shown.max(0), strict=True)):
            # An even grid alone would step over a narrow clump.
            fine = pair._nodes(axis, np.linspace(-3.5, 3.5, 21))
            grid.append(np.union1d(np.linspace(low, high, 200), fine[(fine > low) & (fine < high)]))
        density = pair.pdf(np.stack(np.meshgrid(*grid), axis=-1))
        return contour(grid[0], grid[1], density, heights, pair.names, ax)

    def _axis(self, column: int | str) -> int:
        d = len(self.names)
        if column in self.names:
            return self.names.index(column)
        if column in range(-d, d):
            return int(column) % d
        raise InputError(
            f"There is no column {column!r}. Give 0 to {d - 1}, or one of {self.names}."
        )

    def _only(self, axes: list[int]) -> "JointFit":
        return replace(
            self,
            means=self.means[:, axes],
            covariances=self.covariances[:, axes][:, :, axes],
            names=tuple(self.names[axis] for axis in axes),
        )

    def _nodes(self, axis: int, z: Floats) -> Floats:
        """The points `z` standard deviations from each component's mean."""
        return np.unique(self.means[:, axis] + np.outer(z, self.covariances[:, axis, axis] ** 0.5))

    def summary(self) -> str:
        """What `print` shows, and a table of the components."""
        rows = [["component", "share", *(f"{name}: mean (std)" for name in self.names)]]
        for label, (share, mean, cov) in enumerate(zip(*self._mixture, strict=True)):
            stds = np.sqrt(cov.diagonal())
            cells = (f"{_figure(m, s)} ({s:.3g})" for m, s in zip(mean, stds, strict=True))
            rows.append([str(label), f"{share:.3g}", *cells])
        return f"{self}\n\n{_table(rows)}"

    def __repr__(self) -> str:
        used = f"{self.n:,} rows"
        if round(self.effective_n) != self.n:
            used += f", worth {self.effective_n:,.0f} given their weights"
        if self.omitted:
            used += f"; {self.omitted:,} more left out for missing values"
        rows = [["", "mean", "std", "5%", "50%", "95%", "correlation", *[""] * len(self.names[1:])]]
        mean, std = self.mean(), self.std()
        for axis, corr in enumerate(self.cov() / np.outer(std, std)):
            values = mean[axis], std[axis], *self.marginal(axis).ppf([0.05, 0.5, 0.95])
            figures = (_figure(value, std[axis]) for value in values)
            rows.append([self.names[axis], *figures, *(f"{value:.2f}" for value in corr)])
        shape = "one normal" if self.components == 1 else f"a mixture of {self.components} normals"
        title = f"Joint distribution with the error removed: {shape}"
        return "\n".join([title, used, "", _table(rows), *(f"Note: {n}" for n in self.notes)])


def _figure(value: float, std: float) -> str:
    """`value`, to the precision of three figures of `std`."""
    return f"{value:.{3 + max(int(np.log10(abs(value) / std + 1) + 0.7), 0)}g}"


def _table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.rjust, row, widths)).rstrip() for row in rows)
