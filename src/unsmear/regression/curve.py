"""`Curve`: the result of a regression."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from unsmear.arrays import SEED, Floats, Seed, as_range, require_level
from unsmear.distribution import Distribution
from unsmear.errors import InputError
from unsmear.inference.bands import half_widths
from unsmear.inference.diagnostics import decimals
from unsmear.inference.results import Band, Interval
from unsmear.methods.base import Method
from unsmear.methods.kernel import Kernel
from unsmear.plot.curve import curve as plot_curve
from unsmear.regression.trace import Trace, as_places, normal_limits
from unsmear.summary import Figure, Summary, compare, describe

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Form: TypeAlias = Literal["smooth", "linear", "logistic"]

_RESAMPLES = 4000
_PERCENTILES = (5, 25, 50, 75, 95)


@dataclass(frozen=True, eq=False, repr=False)
class Curve:
    """E[outcome | X = x], with any covariates at their means. Print it for a summary."""

    _corrected: Trace
    _naive: Trace
    form: Form
    method: Method  # with the settings that it chose filled in
    binary: bool  # whether the outcome is 0 or 1, so that the curve is a risk
    n: int
    noise: str  # the error model, in words
    distribution: Distribution  # of X
    averages: tuple[Floats, Floats]  # of the measurement and the outcome, in groups of rows
    left_out: Mapping[str, int]  # rows that were not used, by reason
    notes: tuple[str, ...]  # what was decided or done on the way, in words

    def predict(self, x: ArrayLike) -> Floats:
        """The mean outcome where the true value is `x`."""
        return self._corrected.predict(x)

    def naive(self, x: ArrayLike) -> Floats:
        """The same kind of curve, fitted to the measurements as if they were exact."""
        return self._naive.predict(x)

    def confidence_interval(self, at: ArrayLike, *, confidence_level: float = 0.95) -> Interval:
        """A pointwise interval, for what the band covers, at each value of X."""
        limits = self._corrected.mean(
            normal_limits(self._corrected.at(as_places(at)), confidence_level)
        )
        return Interval(*(limits if np.ndim(at) else limits.tolist()))

    def slope(
        self, per: float = 1.0, *, confidence_level: float = 0.95, naive: bool = False
    ) -> Interval:
        """The change in the outcome (if logistic, in its log odds) for `per` units of X."""
        if self.form == "smooth":
            raise InputError(
                "A smooth curve has no one slope or odds ratio. "
                'Fit it with form="linear" or form="logistic".'
            )
        if not (math.isfinite(per) and per):
            raise InputError(f"`per` is a finite number of units of X other than 0, not {per}.")
        trace = self._naive if naive else self._corrected
        change = (trace.table[-1] - trace.table[0]) * (per / np.ptp(trace.x))
        return Interval(*normal_limits(change, confidence_level).tolist())

    def odds_ratio(
        self, per: float = 1.0, *, confidence_level: float = 0.95, naive: bool = False
    ) -> Interval:
        """What `per` more units of X multiply the odds by."""
        if self.form == "linear":
            raise InputError('A straight line has no odds ratio. Fit it with form="logistic".')
        logs = self.slope(per, confidence_level=confidence_level, naive=naive)
        with np.errstate(over="ignore"):
            return Interval(*np.exp(np.array(logs)).tolist())

    def band(
        self,
        *,
        confidence_level: float = 0.95,
        on: tuple[float, float] | None = None,
        rng: Seed = SEED,
    ) -> Band:
        """Limits that hold at every x in `on` (by default the central 95% of X) at once."""
        require_level(confidence_level)
        ends = self.distribution.ppf([0.025, 0.975]) if on is None else on
        x = np.linspace(*as_range(ends, "on", finite=True), 201)
        rows = self._corrected.at(x)
        normal = np.random.default_rng(rng).standard_normal((rows.shape[1] - 1, _RESAMPLES))
        half = half_widths((rows[:, 1:] @ normal).T, confidence_level, floor=0)
        sure = f"at every x at once, with about {confidence_level * 100:g}% confidence"
        if isinstance(self.method, Kernel):
            covers = f"the curve as the kernel smooths it, not the true curve, {sure}"
        else:
            shape = {"linear": "straight", "logistic": "straight in log odds"}
            shape["smooth"] = "smooth: no finer detail hides behind the error"
            covers = f"the true curve, {sure}, provided that it is {shape[self.form]}"
        low, high = (self._corrected.mean(rows[:, 0] + side * half) for side in (-1, 1))
        return Band(x, low, high, covers)

    def summary(
        self, *, per: float = 1.0, at: float | Sequence[float] = (), confidence_level: float = 0.95
    ) -> Summary:
        """Any slope or odds ratio, and the curve `at` values of X (by default five percentiles)."""
        places = {f"at {x:.12g}": x for x in np.atleast_1d(at)}
        if not places:
            values = self.distribution.ppf(np.array(_PERCENTILES) / 100)
            digits = decimals(np.ptp(values))
            places = {
                f"at {x:.{digits}f} (P{p})": x for p, x in zip(_PERCENTILES, values, strict=True)
            }
        styled = {}
        if self.form != "smooth":
            name, effect = "slope", self.slope
            if self.form == "logistic":
                name, effect = "odds ratio", self.odds_ratio
            interval = effect(per, confidence_level=confidence_level)
            styled[f"{name} per {per:.12g}"] = _styled(interval, effect(per, naive=True).estimate)
        for name, x in places.items():
            interval = self.confidence_interval(x, confidence_level=confidence_level)
            styled[name] = _styled(interval, self.naive(x), percent=self.binary)
        kind = describe(self.method) if isinstance(self.method, Kernel) else self.form
        title = f"{self.n:,} rows; {self.noise}; {self._label} by true value ({kind})"
        return compare(title, styled, confidence_level, self.notes)

    def plot(
        self, ax: "Axes | None" = None, *, band: Band | None = None, confidence_level: float = 0.95
    ) -> "Axes":
        """The curve and a band (by default its own), beside the naive curve."""
        band = band or self.band(confidence_level=confidence_level)
        curves = self.predict(band.x), self.naive(band.x)
        return plot_curve(ax, band[:3], *curves, self.averages, confidence_level, self._label)

    @property
    def _label(self) -> str:
        return "risk" if self.binary else "mean outcome"

    def __str__(self) -> str:
        return str(self.summary())

    def __repr__(self) -> str:
        return f"<Curve of {self.n:,} rows: {self._label}, {self.form}>"


def _styled(interval: Interval, naive: float | Floats, percent: bool = False) -> tuple[Figure, str]:
    """A figure, and the format that shows two digits of its interval's width."""
    figure = Figure(*map(float, (*interval, naive)))
    width = (figure.high - figure.low) * (100 if percent else 1)
    if not 1e-12 < width < 1e9:
        return figure, ".4g"
    return figure, f".{max(decimals(width) - 1, int(percent))}{'%' if percent else 'f'}"
