"""The options, in the groups that commands share. Their docstrings are the help."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter, Token
from cyclopts.validators import Number as Within

from unsmear.cli import parsing

MAX_POINTS = 100_000

MethodName = Literal["likelihood", "wavelet", "thresholded-wavelet", "spectral", "kernel", "ridge"]


def _parsed(parse: Callable[[str, str], Any]) -> Parameter:
    def convert(kind: Any, tokens: Sequence[Token]) -> Any:
        values = [parse(token.value, tokens[0].keyword or "") for token in tokens]
        return values[0] if len(values) == 1 else tuple(values)

    return Parameter(converter=convert, allow_leading_hyphen=True)


def _rising(kind: Any, ends: tuple[float, float] | None) -> None:
    if ends and ends[0] >= ends[1]:
        raise ValueError("Give the lower end first.")


def _group(title: str, order: int) -> Parameter:
    return Parameter(name="*", group=Group(title, sort_key=order))


_NUMBER = _parsed(parsing.number)
_CHOSEN = Parameter(show_choices=False)
Number = Annotated[float | None, _NUMBER]
Pair = Annotated[tuple[float, float] | None, _NUMBER]
Range = Annotated[Pair, Parameter(metavar="LOW HIGH", validator=_rising)]
Level = Annotated[float, _parsed(parsing.level)]
Numbers = Annotated[tuple[str, ...], Parameter(allow_leading_hyphen=True, metavar="FLOAT")]
Name = Annotated[str | None, Parameter(metavar="NAME")]
Names = Annotated[tuple[str, ...], Parameter(metavar="A,B")]


@_group("Reading the files", 8)
@dataclass(frozen=True, kw_only=True)
class Reading:
    weights: Name = None
    "A column of sampling weights. Only their ratios matter."
    sheet: Name = None
    "A workbook's sheet, by name or by position from 1."
    separator: str | None = None
    "One character, tab or space, if the file leaves it in doubt."
    decimal: Annotated[Literal[".", ","] | None, Parameter(show_choices=False)] = None
    "The decimal mark, a full stop or a comma, if the file leaves it in doubt."
    header: Annotated[bool | None, Parameter(negative="--no-header")] = None
    "Whether the first row holds names, if the file leaves it in doubt."


@_group("The measurements and their error", 1)
@dataclass(frozen=True, kw_only=True)
class Measuring:
    column: Name = None
    "The measurements. Not needed if only one column holds numbers."
    label: Annotated[str | None, Parameter(metavar="TEXT")] = None
    "What to call them in the report and figures, such as 'blood pressure (mmHg)'."
    sd: Number = None
    "The error's standard deviation, the same in every row. 0 means no error."
    sd_column: Name = None
    "Each row's error sd, such as a standard error."
    variance_column: Name = None
    "Each row's error variance, as meta-analyses give it."
    law: Literal["normal", "laplace", "uniform"] | None = None
    "The shape of the error that those three describe. Normal by default."
    replicates: Names = ()
    "Columns of repeated measurements. a+b,c+d first averages the readings of each visit."
    id: Name = None
    "Rows that agree in this column are repeated measurements of one subject."
    occasion: Name = None
    "With --id, the column that numbers the repeats. By default they come in file order."
    error_sample: Annotated[str | None, Parameter(metavar="FILE")] = None
    "A file of pure error, such as blanks. Its mean is subtracted."
    error_column: Name = None
    "Its column, if that is neither named like --column nor the only numeric one."
    error_sheet: Name = None
    "Its sheet, if it is a workbook."
    transform: Annotated[str, Parameter(metavar="SCALE")] = "auto"
    """The scale on which the error is added, and any sd is given: none, log, or a Box-Cox power
    from 0 to 2. The default, auto, is none unless repeats show the error growing with the level."""
    shift: Number = None
    "Added to the measurements before the log or power."


@_group("What is known of the true values", 3)
@dataclass(frozen=True, kw_only=True)
class Knowing:
    min: Number = None
    "The lowest possible true value, such as 0."
    max: Number = None
    "The highest possible true value."
    independent: bool = False
    "Take the true values to be independent of their row's sd or number of repeats."


@_group("What to estimate", 2)
@dataclass(frozen=True, kw_only=True)
class Asking:
    above: Numbers = ()
    "Give the share of true values above this. Repeat the option for more thresholds."
    below: Numbers = ()
    "Give the share of true values below this."
    by: Name = None
    "Fit each group in this column, up to 50, and compare them."
    error_group: Annotated[str | None, Parameter(metavar="LABEL")] = None
    "The group of --by whose rows are pure error, in place of --error-sample."
    confidence: Level = 0.95
    "The level of every interval and band. By default 0.95."


@_group("Method and band", 5)
@dataclass(frozen=True, kw_only=True)
class Estimating:
    method: MethodName = "likelihood"
    "The estimator, by default likelihood. Each tunes itself, unless its setting is given."
    roughness: Number = None
    "For likelihood: 0.03 gives a nearly normal density, and 30 allows a very rough one."
    resolution: Number = None
    "For the wavelets: the level j. Each step up halves the finest detail kept."
    bandwidth: Number = None
    "For kernel, in the units of the data."
    alpha: Annotated[float | Literal["paper"] | None, _CHOSEN, Parameter(metavar="FLOAT")] = None
    "For spectral and ridge: the penalty. For spectral, paper chooses it by the paper's rule."
    terms: Annotated[int | Literal["paper"] | None, _CHOSEN, Parameter(metavar="INT")] = None
    "For spectral, in place of --alpha: how many terms of the expansion to keep, or paper."
    band: Literal["default", "bootstrap", "finite-sample", "rademacher"] | None = None
    """The kind of band. The default aims at the density itself; the others, for linear methods,
    cover the smoothed density."""
    band_range: Range = None
    "Where the band holds. By default, over the central 95% of the true values."
    smoothness: Annotated[Pair, Parameter(metavar="S L")] = None
    "Widen a wavelet's band to cover any density in the Besov class B(S, L), in the data's units."
    resamples: int | None = None
    "For the bootstrap band: from 100 to 20,000. By default 1,000."
    points: Annotated[int | None, Parameter(validator=Within(gte=2, lte=MAX_POINTS))] = None
    "Put curve.csv on an even grid of this many points, up to 100,000."
    scheduler: Annotated[str | None, Parameter(metavar="ADDRESS")] = None
    "Summarise the files on this Dask cluster, whose workers must see them at the same paths."


@_group("What to estimate", 2)
@dataclass(frozen=True, kw_only=True)
class Regressing:
    outcome: Annotated[str, Parameter(metavar="NAME")]
    "The column to explain. If it holds 0 and 1, or no and yes, the curve is a risk."
    form: Literal["smooth", "linear", "logistic"] = "smooth"
    "A smooth curve (the default), a line with its slope, or a logistic curve with its odds ratio."
    per: Number = None
    "Give the slope or odds ratio for this many units of the true value. By default 1."
    covariates: Names = ()
    "Columns measured without error, to adjust for. A column of text is taken as categories."
    at: Numbers = ()
    "Give the curve at this true value; repeat for more. By default, at five percentiles."
    confidence: Level = 0.95
    "The level of every interval and band. By default 0.95."
    band_range: Range = None
    "Where the band holds. By default, over the central 95% of the true values."
    method: Literal["likelihood", "kernel"] = "likelihood"
    "By default the curve is fitted by likelihood. kernel is the deconvolution kernel estimator."
    bandwidth: Number = None
    "For kernel, in the units of the data. By default, chosen from the data."


@_group("The measurements and their error", 1)
@dataclass(frozen=True, kw_only=True)
class Joining:
    columns: Names = ()
    "The measurements: 2 to 10 columns."
    sd_columns: Names = ()
    "Each row's error sds, in the order of --columns."
    corr_columns: Names = ()
    "Each row's error correlations, one for each pair: for columns a,b,c in the order ab,ac,bc."
    cov_columns: Names = ()
    "Each row's error covariance, in place of those two: for columns a,b in the order aa,ab,bb."
    sd: Numbers = ()
    "An error sd that all rows share. Give it once, or once for each column."
    corr: Numbers = ()
    "An error correlation that all rows share. Give it once for each pair."
    components: int | None = None
    "The number of normals in the mixture, up to 40. By default, chosen from the data."


@_group("Results", 4)
@dataclass(frozen=True, kw_only=True)
class Writing:
    json: bool = False
    "Print one JSON object in place of the summary."
    out: Annotated[str | None, Parameter(metavar="FOLDER")] = None
    "Write report.html, figure.png, curve.csv, rows.csv and summary.json here."
    force: bool = False
    "Replace earlier results in that folder. An input file is never replaced."
    no_rows: bool = False
    "Leave out rows.csv, which has a line for each row of the data."
