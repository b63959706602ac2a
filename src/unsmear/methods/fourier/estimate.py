"""The estimate that every Fourier method returns: transform, divide, filter, transform back."""

import math
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from unsmear.arrays import Complexes, Floats
from unsmear.errors import InputError
from unsmear.methods.base import Estimate, Method
from unsmear.methods.fourier.filters import Filter, meyer_filter
from unsmear.methods.fourier.grid import Grid, fast_size
from unsmear.methods.fourier.inverse import empirical, invert, usable_up_to
from unsmear.methods.fourier.limits import points_between, reach
from unsmear.methods.fourier.survey import Survey
from unsmear.noise.problem import Problem

_PAD = 64  # cells between periods: wrapping round then costs about 2e-7 of the peak
_RAW_PAD = 1024
_MARGIN = 4  # cells of curve beyond the last row
_CHUNK = 2**19  # numbers in a batch of draws


class FourierEstimate(Estimate):
    """A filter applied to a problem."""

    # The guaranteed bands ask whether the user, not the rows, set the estimator, and its origin.
    preset = False
    anchored = False

    def __init__(self, problem: Problem, method: Method, filter: Filter):
        self.problem, self.method, self.filter = problem, method, filter
        self.reach = low, high = reach(problem, math.pi / filter.top)
        self.points = points_between(problem, low, high)
        margin = _MARGIN / filter.rate
        self.grid = filter.grid(low - margin, high + margin, _PAD)
        cells = math.ceil((high - low) * filter.rate) + 2 * _MARGIN + 1
        self._per_cell = 1 << math.ceil(math.log2(max(1.9 * filter.band, 400 / cells)))
        self.x = self.grid.nodes(self._per_cell)[: cells * self._per_cell + 1]
        self.curve = self.refit(problem)
        self.assumes = f"f has no detail much finer than {1 / filter.rate:.2g} on the error's scale"

    @cached_property
    def details(self) -> object:
        """The frequencies `t`, and what multiplies the deconvolved spectrum at each."""
        t = self.grid.t
        return {"t": t, "window": self.filter.window(t, invert(self.problem, t).strength)}

    def _deconvolved(self, problem: Problem, grid: Grid, points: slice) -> Complexes:
        transforms = empirical(problem, grid, problem.share, points)
        return np.asarray(np.sum(invert(problem, grid.t).factor * transforms, axis=0))

    def _smoother(
        self, problem: Problem, grid: Grid, points: slice
    ) -> Callable[[Complexes], Complexes]:
        return partial(self.filter.apply, grid, invert(problem, grid.t).strength)

    def _spectrum(self, problem: Problem, grid: Grid, points: slice) -> Complexes:
        return self._smoother(problem, grid, points)(self._deconvolved(problem, grid, points))

    def _on_nodes(self, spectrum: Complexes) -> Floats:
        return self.grid.values(spectrum, self._per_cell)[..., : len(self.x)]

    def refit(self, problem: Problem) -> Floats:
        top = self.filter.top
        if problem.law is not self.problem.law and not problem.doubts:
            now, before = (usable_up_to(p, top, least=1e-130) for p in (problem, self.problem))
            if now < before == top:
                raise InputError("This error's cf vanishes at frequencies that the settings need.")
        return self._on_nodes(self._spectrum(problem, self.grid, self.points))

    def raw(self, x: Floats) -> Floats:
        """Stray rows count too: each stretch of `x` gets its own grid, for the rows near it."""
        pad = max(2 * _PAD, round(_RAW_PAD * math.pi / self.filter.band))
        length = pad / self.filter.rate
        values = np.where(np.isnan(x), np.nan, 0.0)
        stretch = np.rint((x - self.x[len(self.x) // 2]) / (2 * length))
        for label in np.unique(stretch[np.isfinite(x)]):
            here = x[stretch == label]
            low, high = here.min() - length, here.max() + length
            points = points_between(self.problem, low, high)
            if points.start < points.stop:
                grid = self.filter.grid(low, high, pad)
                values[stretch == label] = grid.at(self._spectrum(self.problem, grid, points), here)
        return values

    def draws(self, rng: np.random.Generator, size: int) -> Floats:
        """Each bin's share gets normal noise of its own sampling variance, and is filtered anew."""
        problem, grid, points = self.problem, self.grid, self.points
        inverse = invert(problem, grid.t)
        spectrum = self._deconvolved(problem, grid, points)
        smooth = self._smoother(problem, grid, points)
        groups, bins = len(inverse.factor), fast_size(8 * len(grid.t))
        index = grid.locate(problem.y[points], bins)[0] + bins * problem.classes.of_point[points]
        spread = np.sqrt(np.bincount(index, problem.share2[points], groups * bins))
        # Shares sum to 1, so what one bin gains is taken from the whole.
        giveback = inverse.weight * spectrum / spectrum[0].real
        curves = np.empty((size, len(self.x)))
        batch = max(1, _CHUNK // (grid.cells * self._per_cell))
        for start in range(0, size, batch):
            rows = curves[start : start + batch]
            moved = np.tile(spectrum, (len(rows), 1))
            for group, sds in enumerate(spread.reshape(groups, bins)):
                noise = np.zeros((len(rows), bins))
                full = np.flatnonzero(sds)
                noise[:, full] = sds[full] * rng.normal(size=(len(rows), len(full)))
                change = np.fft.rfft(noise)[:, : len(grid.t)].conj()
                moved += inverse.factor[group] * change - giveback[group] * change[:, :1]
            rows[:] = self._on_nodes(smooth(moved))
        return curves

    def aimed(self) -> Estimate:
        """The averaged wavelet estimate, undersmoothed, whichever filter was fitted.

        Its window is flat at low frequencies, so its bias falls far faster than a kernel's.
        """
        rate = Survey.of(self.problem).rates(averaged=True)[1]
        twin = meyer_filter(rate, float(self.problem.quantile(0.5)), averaged=True)
        return FourierEstimate(self.problem, self.method, twin)
