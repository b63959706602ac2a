"""What to say and show of a joint distribution."""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations, islice
from typing import TYPE_CHECKING, Any

import numpy as np

from unsmear.arrays import Floats
from unsmear.inference.diagnostics import decimals
from unsmear.joint import JointFit
from unsmear.plot import checks, literal
from unsmear.report.page import Page, Picture, Section

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_PAIRS = 6


@dataclass(frozen=True)
class Findings:
    """A fit, beside the rows that it used."""

    fit: JointFit
    y: Floats
    weights: Floats

    @cached_property
    def naive(self) -> dict[str, Floats]:
        cov = np.cov(self.y.T, aweights=self.weights)
        return {"mean": np.average(self.y, 0, self.weights), "std": np.sqrt(cov.diagonal())}

    def figures(self) -> dict[str, Any]:
        """For scripts."""
        fit = self.fit
        parts = zip(fit.shares, fit.means, fit.covariances, strict=True)
        return {
            "n": fit.n,
            "columns": fit.names,
            "mean": fit.mean(),
            "std": fit.std(),
            "cov": fit.cov(),
            "corr": fit.cov() / np.outer(fit.std(), fit.std()),
            "components": [{"share": s, "mean": mean, "cov": cov} for s, mean, cov in parts],
            "naive": self.naive,
            "left_out": {"a missing value": fit.omitted} if fit.omitted else {},
            "notes": fit.notes,
        }

    def page(self) -> Page:
        fit, d = self.fit, len(self.fit.names)
        columns = np.array([fit.mean(), fit.std(), self.naive["std"]]).T
        moments = [["", "mean", "std", "naive std", f"correlation with {fit.names[0]}"]] + [
            [name, *(f"{v:z.{decimals(values[1])}f}" for v in values), f"{corr:z.2f}"]
            for name, values, corr in zip(
                fit.names, columns, self.figures()["corr"][0], strict=True
            )
        ]
        components = [["component", "share", *fit.names]]
        for k, (means, cov) in enumerate(zip(fit.means, fit.covariances, strict=True)):
            pairs = ((m, s, decimals(s)) for m, s in zip(means, cov.diagonal() ** 0.5, strict=True))
            cells = (f"{m:z.{digits}f} ({s:.{digits}f})" for m, s, digits in pairs)
            components.append([str(k), f"{fit.shares[k]:.1%}", *cells])
        caption = "The smallest regions that hold given shares of the true values."
        contours = [
            Picture(partial(self._contours, pair), caption)
            for pair in islice(combinations(range(d), 2), _MOST_PAIRS)
        ]
        if fit.components > 2:
            contours.insert(1, Picture(self._centre, "The centre of that figure, enlarged."))
        caption = "The density of the true values, over the histogram of the measurements."
        marginals = [Picture(partial(self._marginal, axis), caption) for axis in range(d)]
        about = "Each normal's mean, with its standard deviation in brackets. They may overlap."
        sections = [
            Section("Result", components, about, contours),
            Section("One column at a time", moments, "These figures have no intervals.", marginals),
        ]
        shape = f"a mixture of {fit.components} normals" if fit.components > 1 else "one normal"
        lead = f"With the error removed, {fit.n:,} observations are described by {shape}."
        if fit.omitted:
            lead += f" Rows left out with a missing value: {fit.omitted:,}."
        methods = (
            f"Each of {fit.n:,} observations was modelled as a true point plus normal error of "
            f"known covariance. The distribution of the true points was estimated as {shape}, by "
            "maximum penalised likelihood under the model of extreme deconvolution "
            "(Bovy, Hogg and Roweis, 2011)."
        )
        return Page(
            f"True values behind {', '.join(fit.names)}", lead, sections, methods, fit.notes
        )

    def _contours(self, pair: tuple[int, int], ax: "Axes") -> None:
        if legend := self.fit.plot(ax, columns=pair).get_legend():
            legend.set(loc="upper left", bbox_to_anchor=(1, 1))

    def _centre(self, ax: "Axes") -> None:
        self._contours((0, 1), ax)
        xlim, ylim = (self.fit.marginal(axis).ppf([0.1, 0.9]) for axis in (0, 1))
        ax.set(xlim=xlim, ylim=ylim)

    def _marginal(self, axis: int, ax: "Axes") -> None:
        marginal, values = self.fit.marginal(axis), self.y[:, axis]
        ends = np.r_[marginal.ppf([0.005, 0.995]), np.quantile(values, [0.005, 0.995])]
        edges = np.linspace(ends.min(), ends.max(), int(min(4 * len(values) ** (1 / 3), 100)))
        shares = np.histogram(values, edges, weights=self.weights)[0] / self.weights.sum()
        x = np.union1d(np.linspace(edges[0], edges[-1], 300), marginal.ppf(np.arange(1, 200) / 200))
        checks.marginal(ax, (x, marginal.pdf(x)), (shares / np.diff(edges), edges))
        ax.set_xlabel(literal(self.fit.names[axis]))
