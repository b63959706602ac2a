"""What to say and show of a regression."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from unsmear.inference.results import Band
from unsmear.methods.kernel import Kernel
from unsmear.plot import literal
from unsmear.plot.checks import percent
from unsmear.regression import Curve
from unsmear.report import prose
from unsmear.report.page import Page, Picture, Section, cells_of
from unsmear.summary import Summary, describe

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHAPES = {
    "smooth": "a penalised spline (Eilers and Marx, 1996)",
    "linear": "a straight line",
    "logistic": "a logistic curve",
}


@dataclass(frozen=True)
class Findings:
    """A curve, and what was asked of it. `at` is keyed as it was typed."""

    curve: Curve
    band: Band
    at: Mapping[str, float]
    per: float
    level: float

    @cached_property
    def summary(self) -> Summary:
        return self.curve.summary(per=self.per, at=[*self.at.values()], confidence_level=self.level)

    def figures(self) -> dict[str, Any]:
        """For scripts."""
        curve, level, band = self.curve, self.level, self.band
        effects = {"slope": curve.slope} if curve.form != "smooth" else {}
        effects |= {"odds_ratio": curve.odds_ratio} if curve.form == "logistic" else {}
        usual = {f"{x:.6g}": x for x in curve.distribution.ppf([0.05, 0.25, 0.5, 0.75, 0.95])}
        places = self.at or usual
        naive = {name: effect(self.per, naive=True).estimate for name, effect in effects.items()}
        return {
            "n": curve.n,
            "form": curve.form,
            "binary": curve.binary,
            "per": self.per if effects else None,
            **{name: effect(self.per, confidence_level=level) for name, effect in effects.items()},
            "at": {
                t: curve.confidence_interval(x, confidence_level=level) for t, x in places.items()
            },
            "confidence": level,
            "naive": naive | {"at": {text: curve.naive(x) for text, x in places.items()}},
            "left_out": curve.left_out,
            "noise": curve.noise,
            "method": describe(curve.method),
            "notes": curve.notes,
            "band": band,
        }

    def page(self, name: str, outcome: str, covariates: Sequence[str]) -> Page:
        curve, cells, level = self.curve, cells_of(self.summary), prose.percent(self.level)
        what = f"{'risk of' if curve.binary else 'mean'} {outcome}"

        def draw(ax: "Axes") -> None:
            curve.plot(ax, band=self.band, confidence_level=self.level)
            if curve.binary:
                ax.yaxis.set_major_formatter(percent)
            ax.set(xlabel=literal(name), ylabel=literal(what))

        lead = f"From {curve.n:,} observations, corrected for the error in {name}"
        lead += f" and adjusted for {', '.join(covariates)}." if covariates else "."
        if curve.form != "smooth":
            label, (estimate, interval, naive) = next(iter(cells.items()))
            lead += f" The {label} is {estimate} ({interval}), against {naive} uncorrected."
        else:
            ends = [f"{cells[at][0]} {at}" for at in [*cells][:: len(cells) - 1 or 1]]
            lead += f" The {what} is {' and '.join(ends)}."
        caption = (
            f"The {what} at each true value. The naive curve takes the measurements as exact. "
            f"The band covers {self.band.covers}."
        )
        table = [["", "corrected", f"{level} interval", "naive"]]
        table += [[label, *figure] for label, figure in cells.items()]
        about = f"Lines that start with “at” give the {what} at that true value."
        how = (
            f"{_SHAPES[curve.form]}, fitted through each observation's posterior for its true "
            f"value. Their distribution was estimated by {prose.estimator(curve.method)}"
        )
        if isinstance(curve.method, Kernel):
            how = f"kernel regression (Fan and Truong, 1993), with {prose.estimator(curve.method)}"
        methods = [
            prose.model(curve.n, curve.noise),
            *curve.notes,
            "The error was assumed to say nothing more about the outcome.",
            f"The {what} was estimated by {how}.",
            f"Intervals are approximate, at the {level} level.",
            f"The band covers {self.band.covers}.",
        ]
        section = Section("Result", table, about, [Picture(draw, caption)], curve.notes)
        return Page(f"How {outcome} depends on true {name}", lead, [section], " ".join(methods))
