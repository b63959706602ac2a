"""`Fit`: the one result, whichever method ran."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from unsmear import plot
from unsmear.arrays import SEED, Floats, Seed, as_floats, as_range, require_level
from unsmear.distribution import Distribution
from unsmear.errors import InputError
from unsmear.inference import bands, intervals
from unsmear.inference.diagnostics import Diagnostics, diagnose
from unsmear.inference.draws import Draws
from unsmear.inference.layout import Layout
from unsmear.inference.observed import Observed
from unsmear.inference.posterior import Posterior, Prior, by_occasion, measurements
from unsmear.inference.results import Band, BandKind, ChosenRange, Interval
from unsmear.inference.units import Units
from unsmear.methods.base import Estimate, Method
from unsmear.noise.law import Stretched
from unsmear.sketch.reading import Reading
from unsmear.summary import Figure, Summary, describe, tabulate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PERCENTILES = (5, 25, 50, 75, 95)


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Distribution):
    """The recovered distribution of X, in the units of the data. Print it for a summary."""

    estimate: Estimate
    units: Units
    reading: Reading  # the transform, and the shifts taken off each occasion
    scale: float | None  # of one reading's error, unless each row has its own
    noise: str  # the error model, in words
    naive: Observed
    left_out: Mapping[str, int]  # rows that were not used, by reason
    notes: tuple[str, ...]  # what was decided or done on the way, in words
    columns: tuple[Any, ...] = ()  # the names of the occasions, if they came as a data frame

    @property
    def n(self) -> int:
        """The number of rows used."""
        return self.estimate.problem.rows

    @property
    def method(self) -> Method:
        """The method, with the settings that it chose filled in."""
        return self.estimate.method

    @property
    def details(self) -> Any:
        """The method's coefficients or singular system."""
        return self.estimate.details

    def raw(self, x: ArrayLike) -> Floats:
        """The estimator exactly as its formula has it, before it is made a density."""
        at = as_floats(x, "x")
        z = self.units.inverse(at.ravel())
        values, finite = np.where(np.isnan(z), np.nan, 0.0), np.isfinite(z)
        slope = self.units.slope(z[finite])
        values[finite] = self.estimate.raw(z[finite]) / np.where(slope > 0, slope, np.inf)
        return values.reshape(at.shape)[()]

    def confidence_interval(
        self, of: intervals.Quantity, at: ArrayLike | None = None, *, confidence_level: float = 0.95
    ) -> Interval:
        """A pointwise interval for X's "pdf", "cdf", "sf" or "ppf" `at` values, "mean" or "std".

        It includes the uncertainty of an estimated error law, and takes a stated one as right.
        """
        require_level(confidence_level)
        if of not in get_args(intervals.Quantity):
            raise InputError(f"`of` is one of {get_args(intervals.Quantity)}, not {of!r}.")
        if (at is None) != (of in ("mean", "std")):
            advice = "needs `at`: where to evaluate it" if at is None else "takes no `at`"
            raise InputError(f"An interval for {of!r} {advice}.")
        where = np.zeros(()) if at is None else as_floats(at, "at")
        estimate = np.asarray(getattr(self, of)(*([] if at is None else [where])))
        draws = self._rough_draws if of == "pdf" else self._summary_draws
        transformed = self.units.transform is not None
        low, high = intervals.limits(draws, of, where.ravel(), confidence_level, transformed)
        if of == "ppf":
            low, high = np.clip([low, high], self.x[0], self.x[-1])
        low = np.minimum(low.reshape(where.shape), estimate)
        high = np.maximum(high.reshape(where.shape), estimate)
        return Interval(*(v if where.ndim else float(v) for v in (estimate, low, high)))

    def band(
        self,
        *,
        confidence_level: float = 0.95,
        on: tuple[float, float] | None = None,
        kind: BandKind | None = None,
        rng: Seed = SEED,
    ) -> Band:
        """Limits for the density that hold at every x in `on` (by default its central 95%) at once.

        Without `kind` the band aims at f itself. `Band.covers` says what it covers and assumes.
        """
        require_level(confidence_level)
        ends = self.ppf([0.025, 0.975]) if on is None else np.array(as_range(on, "on", finite=True))
        generator = np.random.default_rng(rng)
        if kind is None:
            draws = (
                self._rough_draws if rng is SEED else self._draw(self.estimate.aimed(), generator)
            )
            inside = self.ppf(
                np.linspace(self.cdf(ends[0]), self.cdf(ends[1]), 66)[1:-1]
            )  # resolves narrow peaks
            x = np.union1d(np.linspace(ends[0], ends[1], 193), np.clip(inside, *ends))
            low, high = bands.limits(draws, x, confidence_level)
            covers = (
                f"f itself, at every x at once, with about {confidence_level * 100:g}% confidence, "
                f"provided that {draws.estimate.assumes}"
            )
            return Band(x, np.clip(low, 0, self.pdf(x)), np.maximum(high, self.pdf(x)), covers)
        if not isinstance(kind, BandKind) or isinstance(kind, type):
            raise InputError("`kind` is us.Bootstrap(), us.FiniteSample() or us.Rademacher().")
        span = as_range(self.units.inverse(ends), "on, once transformed,", finite=True)
        span = ChosenRange(span) if on is None else span
        band = kind.band(self.estimate, span, confidence_level, generator)
        slope = self.units.slope(band.x)
        return Band(self.units(band.x), band.low / slope, band.high / slope, band.covers)

    def posterior(self, y: Any, sd: Any = None) -> Posterior:
        """X given each row's measurement or repeats, for rows seen or new.

        `sd` is needed if each row had its own; otherwise it replaces the fit's.
        """
        if self.reading.shifts:
            y = by_occasion(y, self.columns, len(self.reading.shifts))
        z, scale = measurements(y, sd, self.reading, self.scale, self.estimate.problem.law)
        return Posterior(self.prior, self.units, z, scale)

    @cached_property
    def prior(self) -> Prior:
        trend, estimate = self.estimate.conditional or (None, self.estimate)
        layout, problem = Layout(estimate), self.estimate.problem
        standard = Distribution(layout.z, layout.proper(estimate.curve))
        return Prior(standard, trend, problem.law, problem.support)

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """Checks of the fit, in figures and in words."""
        problem, layout, sensitivity = self.estimate.problem, Layout(self.estimate), {}
        for factor in (0.8, 1.2) if problem.error_sd else ():
            law = Stretched(problem.law, factor)
            try:
                curve = self.estimate.refit(problem.with_law(law))
            except InputError:  # the method's settings cannot undo so large an error
                continue
            sensitivity[factor] = layout.distribution(curve, replace(self.units, law=law))
        return diagnose(self.estimate, self.prior, self.units, sensitivity)

    def summary(
        self,
        *,
        above: float | Sequence[float] = (),
        below: float | Sequence[float] = (),
        confidence_level: float = 0.95,
    ) -> Summary:
        """The main figures and the shares beyond any thresholds, each beside the naive one."""

        def figure(of: intervals.Quantity, *at: float) -> Figure:
            interval = self.confidence_interval(of, *at, confidence_level=confidence_level)
            return Figure(*map(float, (*interval, getattr(self.naive, of)(*at))))

        values = {"mean": figure("mean"), "std": figure("std")}
        values |= {f"P{p}": figure("ppf", p / 100) for p in _PERCENTILES}
        above, below = (
            as_floats(above, "above").ravel().tolist(),
            as_floats(below, "below").ravel().tolist(),
        )
        if np.isnan([*above, *below]).any():
            raise InputError("`above` and `below` take numbers. Leave them out for no threshold.")
        shares = {f"above {t:.12g}": figure("sf", t) for t in above}
        shares |= {f"below {t:.12g}": figure("cdf", t) for t in below}
        title = f"{self.n:,} rows; {self.noise}; {describe(self.method)}"
        remarks = (*self.notes, *self.diagnostics.messages)
        return tabulate(title, values, shares, confidence_level, remarks)

    def plot(
        self, ax: "Axes | None" = None, *, band: Band | None = None, confidence_level: float = 0.95
    ) -> "Axes":
        """The density and a band (by default its own) over the histogram of the measurements."""
        band = band or self.band(confidence_level=confidence_level)
        x = self.view()
        histogram = self.naive.histogram((x[0], x[-1]))
        return plot.density(ax, (x, self.pdf(x)), band[:3], histogram, confidence_level)

    def view(self) -> Floats:
        """Points to plot at: where the bulk of the true and measured values lie, tails aside."""
        at = [0.002, 0.25, 0.75, 0.998]
        both = np.array([self.ppf(at), self.naive.ppf(at)])
        low, high = both[:, 1].min(), both[:, 2].max()
        low, high = max(both.min(), 4 * low - 3 * high), min(both.max(), 4 * high - 3 * low)
        inside = np.clip(self.ppf(np.linspace(0.01, 0.99, 99)), low, high)
        return np.union1d(np.linspace(low, high, 300), inside)

    def _draw(self, estimate: Estimate, rng: Seed = SEED) -> Draws:
        return Draws(estimate, self.units, np.random.default_rng(rng), bands.RESAMPLES, whole=True)

    @cached_property
    def _rough_draws(self) -> Draws:
        return self._draw(self.estimate.aimed())

    @cached_property
    def _summary_draws(self) -> Draws:
        return self._draw(self.estimate) if self.estimate.proper else self._rough_draws

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __str__(self) -> str:
        return str(self.summary())

    def __repr__(self) -> str:
        return f"<Fit of {self.n:,} rows: mean {self.mean():.6g}, std {self.std():.4g}>"
