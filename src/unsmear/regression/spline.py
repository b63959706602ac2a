"""The default estimator: a line, or a penalised spline, fitted through the posteriors."""

from dataclasses import dataclass, replace

import numpy as np

from unsmear.arrays import Floats
from unsmear.fit import Fit
from unsmear.inference.units import Units
from unsmear.regression.model import Model, gather
from unsmear.regression.penalty import SPLINES
from unsmear.regression.posteriors import CHANCES, Posteriors
from unsmear.regression.rows import Groups, Sample, chunks
from unsmear.regression.trace import Trace, root
from unsmear.splines import basis

_NODES = 600
_STEEPEST = 8  # log odds across one posterior sd: beyond that the data cannot tell it from a jump


@dataclass(frozen=True, eq=False)
class Layout:
    """A grid on the scale of the fit (`z`) and in the data's units (`x`), and the terms on it."""

    z: Floats
    x: Floats
    design: Floats

    @classmethod
    def of(cls, fit: Fit, posteriors: Posteriors, measured: Floats, smooth: bool) -> "Layout":
        # Nodes and knots are even in an arcsinh: close in the bulk, yet reaching into long tails.
        quantiles = fit.ppf([0.0005, 0.16, 0.5, 0.84, 0.9995])
        first, low, centre, high, last = fit.units.inverse(quantiles)
        ends = posteriors.nodes[:, [0, -1]][posteriors.cell] + posteriors.shift[:, None]
        seen = fit.units.inverse(np.array([measured.min(), measured.max()]))
        ends = np.r_[ends.min(), ends.max(), seen[np.isfinite(seen)]]
        ends = np.arcsinh((ends - centre) / (high - low))
        u = np.linspace(ends.min() - 0.3, ends.max() + 0.3, _NODES)
        z = centre + (high - low) * np.sinh(u)
        x, keep = np.unique(fit.units(z), return_index=True)
        x, keep = x[np.isfinite(x)], keep[np.isfinite(x)]
        terms = [np.ones(len(x)), (x - quantiles[2]) / (quantiles[3] - quantiles[1]) * 2]
        if smooth:
            first, last = np.clip(np.arcsinh((np.r_[first, last] - centre) / (high - low)), -4, 4)
            terms.append(basis(u[keep], first, last, SPLINES))
        return cls(z[keep], x, np.column_stack(terms))

    def locate(self, x: Floats) -> Floats:
        return np.interp(x, self.x, np.arange(len(self.x)))

    def trace(self, coefficients: Floats, covariance: Floats, logit: bool) -> Trace:
        terms = self.design.shape[1]
        errors = root(covariance[-terms:, -terms:])
        table = self.design @ np.column_stack([coefficients[-terms:], errors])
        return Trace(self.x, table, "logit" if logit else "plain")


def estimate(fit: Fit, sample: Sample, *, smooth: bool, logit: bool) -> tuple[Trace, Trace]:
    """The corrected curve, and the naive one."""
    groups, exact = sample.groups(), sample.naive().groups()
    posteriors = Posteriors.of(fit, groups)
    layout = Layout.of(fit, posteriors, exact.z, smooth)
    model = Model(exact, layout.locate(exact.z)[:, None], np.ones(1), layout.design, logit)
    # The straight fit is a good start, and is where separation shows.
    found = replace(model, design=layout.design[:, :2]).solve(np.zeros(0))
    found = model.solve(found.coefficients)
    naive = layout.trace(found.coefficients, model.uncertainty(found)[1], logit)
    return _corrected(layout, groups, posteriors, fit.units, found.coefficients, logit), naive


def _corrected(
    layout: Layout, groups: Groups, posteriors: Posteriors, units: Units, start: Floats, logit: bool
) -> Trace:
    def locate(nodes: Floats, grid: Floats, part: slice) -> Floats:
        z = nodes[posteriors.cell[part]] + posteriors.shift[part, None]
        return np.interp(z, layout.z, grid)

    places, grid = np.empty((len(groups.weight), len(CHANCES))), layout.locate(layout.x)
    for part in chunks(len(places)):
        places[part] = locate(posteriors.nodes, grid, part)
    model = Model(groups, places, CHANCES, layout.design, logit)
    found = model.solve(start)
    if logit and not found.splines:
        width = np.interp(np.median(places[:, [5, 10]], axis=0), grid, layout.design[:, 1])
        if abs(found.coefficients[-1]) * np.ptp(width) / 2 > _STEEPEST:
            raise model.separation()
    response, covariance = model.uncertainty(found)

    # The posteriors were estimated too. Their errors move each row's mean, and so the score.
    # They depend on the measurements alone, so they are uncorrelated with the outcome's scatter.
    prior_places, log_errors = posteriors.scatter()
    doubts = [
        (posteriors.under(prior), layout.locate(replace(units, law=prior.law)(layout.z)))
        for prior in posteriors.doubts()
    ]
    by_prior, by_doubt = (
        np.zeros((size, len(response))) for size in (len(log_errors), len(doubts))
    )
    for part in chunks(len(places)):
        values, mean, variance, gradient = model.local(found.coefficients, part)
        gradient *= (groups.weight[part] / variance)[:, None]
        pulls = (values - mean[:, None]) * CHANCES
        spread = gather(prior_places[posteriors.cell[part]], pulls, len(log_errors))
        by_prior += np.asarray(spread.T @ gradient)
        for score, doubt in zip(by_doubt, doubts, strict=True):
            moved = model.values(found.coefficients, locate(*doubt, part), part) @ CHANCES
            score += (moved - mean) @ gradient
    errors = response @ np.vstack([log_errors.T @ by_prior, by_doubt]).T
    return layout.trace(found.coefficients, covariance + errors @ errors.T, logit)
