"""The deconvolution kernel estimator of a regression curve (Fan and Truong, 1993)."""

from dataclasses import replace

import numpy as np

from unsmear.arrays import Floats
from unsmear.errors import InputError
from unsmear.fit import Fit
from unsmear.methods.fourier.estimate import FourierEstimate
from unsmear.methods.fourier.inverse import invert
from unsmear.methods.kernel import Kernel
from unsmear.noise.problem import Problem
from unsmear.regression.rows import Sample, chunks
from unsmear.regression.trace import Trace, root

_NODES = 401


class Smoother:
    """A kernel average of the groups' outcomes. It is taken on the scale of the fit."""

    def __init__(self, fit: Fit, sample: Sample, *, risk: bool) -> None:
        groups = sample.groups()
        self.fit, self.groups, self.order, self.risk = fit, groups, np.argsort(groups.z), risk
        total = groups.weight.sum()
        self.problem = replace(
            fit.estimate.problem,
            y=groups.z[self.order],
            share=groups.weight[self.order] / total,
            share2=groups.squared[0][self.order] / total**2,
            scale=groups.scale[self.order],
            rounded=None,
        )

    def _kernels(self, estimate: FourierEstimate, problem: Problem, at: Floats) -> Floats:
        """Each group's deconvolution kernel at each place: (groups, places)."""
        grid, inverse = estimate.grid, invert(problem, estimate.grid.t)
        kernels, start = np.zeros((len(problem.y), len(at))), grid.nodes(1)[0]
        inside = np.arange(len(problem.y))[estimate.points]
        for label, spectrum in enumerate(
            estimate.filter.apply(grid, inverse.strength, inverse.factor)
        ):
            rows = inside[problem.classes.of_point[inside] == label]
            for part in chunks(len(rows), 1024):
                gaps = at - problem.y[rows[part], None]
                values = grid.at(spectrum, start + gaps.ravel()).reshape(gaps.shape)
                kernels[self.order[rows[part]]] = values
        return kernels

    def _average(self, kernels: Floats) -> Floats:
        density = self.groups.weight @ kernels
        return (self.groups.weight * self.groups.outcome) @ kernels / np.where(density, density, 1)

    def tuned(self, method: Kernel, pilot: Trace) -> Kernel:
        """Given neither a bandwidth nor a rule, take the curve that is closest to the pilot."""
        chosen = method.estimate(self.fit.estimate.problem).method
        assert isinstance(chosen, Kernel)
        assert chosen.bandwidth
        if method.bandwidth or method.rule:
            return chosen
        x = self.fit.ppf(np.linspace(0.025, 0.975, 39))
        at, wanted = self.fit.units.inverse(x), pilot.predict(x)
        start, misses = chosen.bandwidth, {}
        for bandwidth in start * 2 ** (np.arange(-6, 13) / 4):
            try:
                estimate = replace(method, bandwidth=bandwidth).estimate(self.problem)
            except InputError:  # too narrow to undo this error
                continue
            curve = self._average(self._kernels(estimate, self.problem, at))
            misses[float(bandwidth)] = float(np.sum((curve - wanted) ** 2))
        return replace(method, bandwidth=min(misses, key=misses.__getitem__))

    def trace(self, method: Kernel, *, naive: bool = False) -> Trace:
        problem, groups, units = self.problem, self.groups, self.fit.units
        if naive:
            problem = replace(problem, scale=0 * problem.scale, doubts=())
            units = replace(units, scale=0)
        estimate = method.estimate(problem)
        low, high = np.clip(units.inverse(self.fit.ppf([0.001, 0.999])), *estimate.reach)
        at = np.union1d(
            np.linspace(low, high, _NODES), problem.quantile(np.linspace(0, 1, 41)[1:-1])
        )
        kernels = self._kernels(estimate, problem, at)
        density = groups.weight @ kernels
        # Where the density cannot be told from zero, the ratio is noise of any size.
        sure = density > np.sqrt(groups.squared[0] @ kernels**2)
        sure &= np.diff(units(at), prepend=-np.inf) > 1e-9 * np.ptp(units(at))
        if sure.sum() < 2:
            raise InputError(
                f"At bandwidth {method.bandwidth:.3g} the kernel estimate is all noise. "
                "Use a wider one, or leave it out to have it chosen from the data."
            )
        at, kernels, density = at[sure], kernels[:, sure], density[sure]
        curve, covariance = self._average(kernels), np.zeros((len(at), len(at)))
        for part in chunks(len(kernels)):
            weight, outcome, scatter = (column[part, None] for column in groups.squared)
            pull = kernels[part] / density
            for error in (np.sqrt(weight) * (outcome - curve) * pull, np.sqrt(scatter) * pull):
                covariance += error.T @ error
        for law in problem.doubts:
            error = self._average(self._kernels(estimate, problem.with_law(law), at)) - curve
            covariance += np.outer(error, error)
        x, table = units(at), np.column_stack([curve, root(covariance)])
        # A kernel says nothing beyond the data: stay level there.
        x = np.r_[x[0] - np.ptp(x), x, x[-1] + np.ptp(x)]
        return Trace(
            x, np.pad(table, ((1, 1), (0, 0)), mode="edge"), "risk" if self.risk else "plain"
        )
