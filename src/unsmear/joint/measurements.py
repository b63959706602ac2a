"""Users' rows and errors: checked, left where they are, and read a block at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from unsmear.arrays import Floats, Indices, as_numbers
from unsmear.errors import InputError
from unsmear.joint.mixture import Block, invert

_BLOCK_ROWS = 1 << 14
SLACK = 1e-6  # a singular covariance kept in single precision is indefinite by less than this


@dataclass(frozen=True, eq=False)
class Measurements:
    """`y` is (n, d). The error is `cov`, or `sd` and `corr`; each has n rows, or one if shared."""

    y: NDArray[Any]
    cov: NDArray[Any] | None = None  # (rows, d, d)
    sd: NDArray[Any] | None = None  # (rows, d)
    corr: NDArray[Any] | None = None  # (rows, d, d), or (rows, pairs) for the upper triangle

    @classmethod
    def of(cls, y: NDArray[Any], cov: Any, sd: Any, corr: Any) -> Self:
        n, d = y.shape
        if (cov is None) == (sd is None) or (cov is not None and corr is not None):
            raise InputError(
                "Describe the error in one way: by its covariance, `cov`, or by its standard "
                "deviations, `sd`, with their correlations, `corr`, if there are any."
            )
        if cov is not None:
            return cls(y, cov=_by_row(as_numbers(cov, "cov"), "cov", n, (d, d)))
        sd = as_numbers(sd, "sd")
        sd = _by_row(np.full(d, sd) if sd.ndim == 0 else sd, "sd", n, (d,))
        if corr is not None:
            corr = as_numbers(corr, "corr")
            if d == 2 and corr.ndim < 2:
                corr = corr.reshape(-1, 1)
            # Three rows of three pairs have the shape of a matrix, but not its diagonal.
            if corr.shape == (n, d) == (3, 3) and not np.allclose(corr.diagonal(), 1):
                return cls(y, sd=sd, corr=corr)
            corr = _by_row(corr, "corr", n, (d, d), (d * (d - 1) // 2,))
        return cls(y, sd=sd, corr=corr)

    def take(self, index: slice | Indices) -> Block:
        """These rows, with their errors as covariances, and unit weights."""
        y = _rows_last(self.y[index])
        if self.cov is not None:
            cov = _part(self.cov, index)
        else:
            assert self.sd is not None
            sd = _part(self.sd, index)
            cov = sd[:, None] * sd * self._correlations(index)
        return Block(y, cov, np.ones(y.shape[1]))

    def _correlations(self, index: slice | Indices) -> Floats:
        d = self.y.shape[1]
        if self.corr is None:
            return np.eye(d)[..., None]
        corr = _part(self.corr, index)
        if corr.ndim == 3:
            return corr
        matrices, (a, b) = np.ones((d, d, corr.shape[1])), np.triu_indices(d, 1)
        matrices[a, b] = matrices[b, a] = corr
        return matrices

    def parts(self) -> Iterator[slice]:
        return (slice(start, start + _BLOCK_ROWS) for start in range(0, len(self.y), _BLOCK_ROWS))

    def check(self, *, allow_missing: bool) -> NDArray[np.bool_]:
        """Refuse the first impossible row, and tell which rows have no missing value."""
        complete, refused = np.ones(len(self.y), dtype=bool), not allow_missing
        for name, column in vars(self).items():
            for part in self.parts() if column is not None else ():
                values = _part(column, part)
                if name == "corr":
                    values = self._correlations(part)
                missing = _any(np.isnan(values))
                complete[part] &= ~missing
                unknown = "with a missing value. Pass nan_policy='omit' to leave such rows out."
                for wrong, problem in [*_faults(name, values), (missing & refused, unknown)]:
                    if wrong.any():
                        row = part.start + int(np.argmax(wrong))
                        shared = len(column) < len(self.y)
                        where = "" if shared else f" in row {row:,} (counting from 0)"
                        seen = column[row].squeeze().tolist()
                        raise InputError(f"`{name}`{where} is {seen}, {problem}")
        return complete


def _faults(name: str, values: Floats) -> Iterator[tuple[NDArray[np.bool_], str]]:
    """Which rows fail each test, and what to say. A missing value fails none."""
    yield _any(np.abs(values) > 1e150), "which is infinite or too large. Correct or remove it."
    if name == "sd":
        yield _any(values < 0), "but a standard deviation cannot be negative. Use 0 if it is exact."
    if values.ndim < 3:
        return
    diagonal, eye = np.einsum("aam->am", values), np.eye(len(values))[..., None]
    if name == "corr":
        yield (
            _any(np.abs(values) > 1 + SLACK / 2),
            "but a correlation must lie in [-1, 1]. Is it a covariance, or a percentage?",
        )
        yield (
            _any(np.abs(diagonal - 1) > SLACK),
            "but a correlation matrix has ones on its diagonal. Give covariances as `cov`.",
        )
    with np.errstate(all="ignore"):
        sd = np.sqrt(np.maximum(np.abs(diagonal), 1e-300))
        scaled = values / sd / sd[:, None]
        lopsided = _any(np.abs(scaled - scaled.swapaxes(0, 1)) > SLACK)
        indefinite = _any(invert(scaled + SLACK * eye) <= 0)
    yield lopsided, "which is not symmetric. Fill in both sides of the diagonal."
    yield (
        indefinite,
        "which is not positive semi-definite: it gives the error a negative variance in some "
        "direction. Check the order of the entries, and that they were not rounded too far.",
    )


def _any(flags: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return np.asarray(flags.reshape(-1, flags.shape[-1]).any(axis=0))


def _rows_last(values: NDArray[Any]) -> Floats:
    return np.ascontiguousarray(np.moveaxis(values, 0, -1), dtype=float)


def _part(column: NDArray[Any], index: slice | Indices) -> Floats:
    return _rows_last(column if len(column) == 1 else column[index])


def _by_row(values: NDArray[Any], name: str, n: int, *shapes: tuple[int, ...]) -> NDArray[Any]:
    if values.shape in shapes:
        return values[None]
    if values.shape[1:] in shapes and len(values) in (1, n):
        return values
    shared, each = (" or ".join(str((*rows, *shape)) for shape in shapes) for rows in ([], [n]))
    raise InputError(
        f"`{name}` has shape {values.shape}, which does not match `y`. Give {shared} for an error "
        f"that all rows share, or {each} for one in each row."
    )
