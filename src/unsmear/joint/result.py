"""A fitted joint distribution, and what it says of each row."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unsmear.arrays import SEED, Floats, Seed, as_numbers
from unsmear.distribution import Distribution, node_lengths
from unsmear.errors import InputError
from unsmear.inference.diagnostics import decimals
from unsmear.joint.measurements import Measurements
from unsmear.joint.mixture import Mixture, log_density
from unsmear.joint.posterior import JointPosterior, posterior
from unsmear.plot.contour import contour
from unsmear.summary import Summary, align

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class JointFit:
    """The distribution of X, as a mixture of k normals in d dimensions, the largest first.

    Attributes
    ----------
    shares, means, covariances : (k,), (k, d) and (k, d, d) arrays
        The components, with the error removed.
    names : tuple of str
        The columns.
    n, left_out, effective_n
        Rows used, rows not used by reason, and what those used are worth given weights.
    notes : tuple of str
        Anything that calls for care.
    """

    shares: Floats
    means: Floats
    covariances: Floats
    names: tuple[str, ...]
    n: int
    left_out: Mapping[str, int]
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
    def omitted(self) -> int:
        """The number of rows left out for a missing value."""
        return self.left_out.get("a missing value", 0)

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
        found = posterior(self._mixture, data)
        return JointPosterior(*(whole.reshape(shape + whole.shape[1:]) for whole in found))

    def _measurements(self, y: Any, *error: Any) -> tuple[Measurements, tuple[int, ...]]:
        values = self._points(y)
        data = Measurements.of(values.reshape(-1, len(self.names)), *error)
        data.check(allow_missing=True)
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

    def summary(self) -> Summary:
        """Each column's distribution and correlations, and each component."""
        mean, std = self.mean(), self.std()
        columns = [["", "mean", "std", "P5", "P50", "P95", *(f"corr {n}" for n in self.names)]]
        for axis, corr in enumerate(self.cov() / np.outer(std, std)):
            values = mean[axis], std[axis], *self.marginal(axis).ppf([0.05, 0.5, 0.95])
            cells = (_shown(value, std[axis]) for value in values)
            columns.append([self.names[axis], *cells, *(f"{value:z.2f}" for value in corr)])
        parts = [["component", "share", *(f"{name}: mean (std)" for name in self.names)]]
        for label, (share, means, cov) in enumerate(zip(*self._mixture, strict=True)):
            pairs = zip(means, np.sqrt(cov.diagonal()), strict=True)
            cells = (f"{_shown(m, s)} ({_shown(s, s)})" for m, s in pairs)
            parts.append([str(label), f"{share:.3g}", *cells])
        remarks = [f"Rows left out with {why}: {count:,}." for why, count in self.left_out.items()]
        if round(self.effective_n) != self.n:
            remarks.append(f"The weights leave an effective {self.effective_n:,.0f} rows.")
        title = f"{self.n:,} rows; with the error removed, {self._shape}"
        return Summary.of(title, align(columns), "", align(parts), *remarks, *self.notes)

    @property
    def _shape(self) -> str:
        return "one normal" if self.components == 1 else f"a mixture of {self.components} normals"

    def __str__(self) -> str:
        return str(self.summary())

    def __repr__(self) -> str:
        return f"<JointFit of {self.n:,} rows and {len(self.names)} columns: {self._shape}>"


def _shown(value: float, std: float) -> str:
    return f"{value:z.{decimals(std)}f}"
