"""What to say and show of a recovered distribution, or of one for each group."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from unsmear.arrays import Floats
from unsmear.fit import Fit
from unsmear.inference.results import Band
from unsmear.plot import checks, groups, literal
from unsmear.report import prose
from unsmear.report.page import Page, Picture, Section, Table, cells_of
from unsmear.summary import Summary, describe

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_QUANTILES = {"0.05": "P5", "0.25": "P25", "0.5": "P50", "0.75": "P75", "0.95": "P95"}
_LABELS = {"std": "standard deviation", "P50": "median"} | {
    f"P{p}": f"{p}th percentile" for p in (5, 25, 75, 95)
}


@dataclass(frozen=True)
class Findings:
    """A fit, and what was asked of it. Thresholds are keyed as they were typed."""

    fit: Fit
    above: Mapping[str, float]
    below: Mapping[str, float]
    level: float
    band: Band | None

    @cached_property
    def summary(self) -> Summary:
        above, below = [*self.above.values()], [*self.below.values()]
        return self.fit.summary(above=above, below=below, confidence_level=self.level)

    def text(self) -> str:
        return self.summary + (f"\nThe band covers {prose.covers(self.band)}." if self.band else "")

    def figures(self) -> dict[str, Any]:
        """For scripts."""
        fit, checked = self.fit, self.fit.diagnostics

        def answers(part: Any) -> dict[str, Any]:
            of = {label: part(figure) for label, figure in self.summary.figures.items()}
            return {
                "mean": of["mean"],
                "std": of["std"],
                "quantiles": {q: of[label] for q, label in _QUANTILES.items()},
                "above": {text: of[f"above {t:.12g}"] for text, t in self.above.items()},
                "below": {text: of[f"below {t:.12g}"] for text, t in self.below.items()},
            }

        names = "noise_share", "distance", "matches", "stray_rows", "messages"
        return {
            "n": fit.n,
            **answers(lambda f: {"estimate": f.estimate, "low": f.low, "high": f.high}),
            "confidence": self.level,
            "naive": answers(lambda figure: figure.naive),
            "left_out": fit.left_out,
            "noise": fit.noise,
            "method": describe(fit.method),
            "notes": fit.notes,
            "diagnostics": {name: getattr(checked, name) for name in names},
            **({"band": self.band} if self.band else {}),
        }

    @cached_property
    def cells(self) -> dict[str, list[str]]:
        return cells_of(self.summary)

    @property
    def shares(self) -> list[str]:
        return [label for label in self.cells if " " in label]

    @cached_property
    def grid(self) -> Floats:
        return self.fit.view()

    @cached_property
    def _ceiling(self) -> float:
        """The top of the figure, so that a very wide band does not flatten the curve."""
        heights = self.fit.naive.histogram((self.grid[0], self.grid[-1]))[0]
        return 3 * float(max(self.fit.pdf(self.grid).max(), heights.max()))

    def result(self, name: str, heading: str) -> Section:
        assert self.band is not None
        level = prose.percent(self.level)
        table = [["", "corrected", f"{level} interval", "naive"]]
        table += [[_LABELS.get(label, label), *cells] for label, cells in self.cells.items()]
        caption = (
            "The density of the true values, over the histogram of the measurements. "
            f"The band covers {prose.covers(self.band)}."
        )
        if (top := self.band.high.max()) > self._ceiling:
            caption += f" The band rises beyond the figure, to {top:.3g}."
        if (hidden := 1 - np.ptp(self.fit.cdf(self.grid))) >= 0.01:
            caption += f" {hidden:.0%} of the true values lie beyond the range shown."
        about = "Corrected figures have the error removed; naive ones take it for real variation."
        return Section(heading, table, about, [Picture(partial(self._density, name), caption)])

    def checks(self, name: str) -> Section:
        shares = (
            "The share of true and of measured values up to each value, "
            f"with a {prose.percent(self.level)} interval at each."
        )
        blurred = (
            "The fit with the error added back, against the data. If the model is right, the gap "
            "between them mostly stays in the grey zone."
        )
        pictures = [
            Picture(partial(self._cumulative, name), shares),
            Picture(partial(self._blurred, name), blurred),
        ]
        return Section("Shares and checks", pictures=pictures, remarks=self.remarks())

    def remarks(self) -> list[str]:
        return [*self.fit.notes, *self.fit.diagnostics.messages]

    def _density(self, name: str, ax: "Axes") -> None:
        assert self.band is not None
        self.fit.plot(ax, band=self.band, confidence_level=self.level)
        ax.set_ylim(top=min(ax.get_ylim()[1], self._ceiling))
        checks.mark(ax, [*self.above.values(), *self.below.values()])
        ax.set_xlabel(literal(name))

    def _cumulative(self, name: str, ax: "Axes") -> None:
        x = self.grid
        interval = self.fit.confidence_interval("cdf", x, confidence_level=self.level)
        checks.cumulative(ax, x, np.array(interval), self.fit.naive.cdf(x))
        ax.set_xlabel(literal(name))

    def _blurred(self, name: str, ax: "Axes") -> None:
        checked = self.fit.diagnostics
        curves = np.array(checked.blurred)
        y, data, fit = curves[:, (curves[0] >= self.grid[0]) & (curves[0] <= self.grid[-1])]
        checks.blurred(ax, y, data, fit, checked.tolerance).set_xlabel(literal(name))


def page(name: str, found: Findings) -> Page:
    fit, cells = found.fit, found.cells
    lead = (
        f"With the error removed from {fit.n:,} observations, the mean is {cells['mean'][0]} and "
        f"the standard deviation {cells['std'][0]}, against {cells['mean'][2]} and "
        f"{cells['std'][2]} as measured."
    )
    for label in found.shares[:3]:
        estimate, interval, naive = cells[label]
        lead += f" The share {label} is {estimate} ({interval}), against {naive} as measured."
    methods = [
        prose.model(fit.n, fit.noise),
        *fit.notes,
        f"The distribution of the true values was estimated by {prose.estimator(fit.method)}.",
        _uncertainty(found),
    ]
    sections = [found.result(name, "Result"), found.checks(name)]
    return Page(
        f"True values behind {name}", lead, sections, " ".join(methods), [*fit.diagnostics.cautions]
    )


def comparison(by: str, whole: Findings, each: Mapping[str, Findings]) -> Table:
    labels = ["mean", "std", *(whole.shares or ["P50"])]
    named = [*each.items(), *[("(all)", whole)] * (len(each) > 1)]
    return [[by, "n", *labels]] + [
        [group, f"{found.fit.n:,}", *("{} ({})".format(*found.cells[label]) for label in labels)]
        for group, found in named
    ]


def grouped_page(name: str, by: str, whole: Findings, each: Mapping[str, Findings]) -> Page:
    level = prose.percent(whole.level)
    few = each if len(each) <= groups.MOST_OVERLAID else {}

    def overlay(ax: "Axes") -> None:
        x = np.unique(np.concatenate([found.grid for found in each.values()]))
        curves = {label: found.fit.pdf(x) for label, found in each.items()}
        bands = [found.band[:3] for found in each.values() if found.band]
        groups.overlay(ax, x, curves, bands, by).set(xlabel=literal(name), xlim=x[[0, -1]])

    def ranges(ax: "Axes") -> None:
        at = [*map(float, _QUANTILES)]
        rows = {label: np.array([f.fit.ppf(at), f.fit.naive.ppf(at)]) for label, f in each.items()}
        groups.ranges(ax, rows).set(xlabel=literal(name), ylabel=literal(by))

    spread = "Each group's median, its middle half (thick) and its middle 90% (thin)."
    pictures = [Picture(ranges, spread, max(3.9, 1 + 0.3 * len(each)))]
    if few:
        pictures.insert(0, Picture(overlay, f"Each group's density, with its {level} band."))
    about = f"With the error removed, and {level} intervals in brackets."
    sections = [Section("Comparison", comparison(by, whole, each), about, pictures)]
    for label, found in each.items():
        result, checked = found.result(name, f"{by} = {label}"), found.checks(name)
        sections.append(replace(result, remarks=checked.remarks))
        if few:
            sections.append(Section(f"{by} = {label}: checks", pictures=checked.pictures))
    methods = [
        prose.model(whole.fit.n, whole.fit.noise),
        f"The distribution of the true values was estimated separately for each value of {by}, "
        f"by {prose.estimator(whole.fit.method, settings=False)}.",
        *(f"For {label}: {' '.join(f.fit.notes)}" for label, f in few.items() if f.fit.notes),
        _uncertainty(whole),
    ]
    cautions = [
        f"{by} = {label}. {c}"
        for label, found in each.items()
        for c in found.fit.diagnostics.cautions
    ]
    lead = f"The error was removed from {whole.fit.n:,} observations, group by group."
    return Page(
        f"True values behind {name}, by {by}", lead, sections, " ".join(methods), cautions[:5]
    )


def _uncertainty(found: Findings) -> str:
    assert found.band is not None
    learnt = bool(found.fit.estimate.problem.doubts)
    return (
        f"Intervals are approximate, at the {prose.percent(found.level)} level, and "
        + (
            "include the uncertainty of the error's law. "
            if learnt
            else "take the error as known. "
        )
        + f"The band covers {prose.covers(found.band)}."
    )
