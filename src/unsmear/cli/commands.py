"""The commands and their help. Each imports its work only when it runs."""

# ruff: noqa: B008  (the groups of options are frozen, so one default may be shared)

from typing import Annotated

from cyclopts import App, Group, Parameter

from unsmear.cli.options import (
    Asking,
    Estimating,
    Joining,
    Knowing,
    Measuring,
    Reading,
    Regressing,
    Writing,
)

app = App(
    name="unsmear",
    help="""Recover the distribution of true values from measurements with error.

```
unsmear fit pressure.csv --replicates sbp1,sbp2 --above 140 --out report/
unsmear fit effects.xlsx --column estimate --sd-column se --json
unsmear regress pressure.csv --replicates sbp1,sbp2 --outcome chd
unsmear joint stars.csv --columns vx,vy --sd-columns vx_error,vy_error
```

`unsmear fit --help` lists a command's options.""",
    default_parameter=Parameter(negative=(), show_default=False),
)

Files = Annotated[
    str,
    Parameter(
        required=True,
        group=Group("Files", sort_key=0),
        help="CSV, TSV or spaced text (gzipped too), Parquet, xlsx or .npy. Several files, or a "
        "pattern, make one data set. A lone - reads standard input.",
    ),
]
Typed = Annotated[str, Parameter(parse=False)]


@app.command(sort_key=0)
def fit(
    *files: Files,
    measuring: Measuring = Measuring(),
    asking: Asking = Asking(),
    knowing: Knowing = Knowing(),
    estimating: Estimating = Estimating(),
    writing: Writing = Writing(),
    reading: Reading = Reading(),
    typed: Typed,
) -> None:
    """Estimate the distribution of the true values.

    Say what is known of the error in one way: its sd, repeated measurements, or a sample of it.

    ```
    unsmear fit pressure.csv --replicates sbp1,sbp2 --above 140 --out report/
    unsmear fit effects.xlsx --column estimate --sd-column se --json
    unsmear fit big.parquet --column y --sd 0.4 --law laplace --method wavelet
    unsmear fit recalls.csv --column energy --id person --weights weight
    unsmear fit cells.csv --column signal --error-sample blank.csv --min 0
    ```
    """
    from unsmear.cli.density import run
    from unsmear.cli.job import Job

    run(Job(files, reading, writing, typed), measuring, asking, knowing, estimating)


@app.command(sort_key=1)
def regress(
    *files: Files,
    measuring: Measuring = Measuring(),
    regressing: Regressing,
    writing: Writing = Writing(),
    reading: Reading = Reading(),
    typed: Typed,
) -> None:
    """Estimate how an outcome depends on the true value.

    Error in a predictor flattens its curve. This undoes that, and shows the naive curve too.

    ```
    unsmear regress pressure.csv --replicates sbp1,sbp2 --outcome chd --out risk/
    unsmear regress pressure.csv --column sbp1 --sd 9 --outcome chd \\
        --form logistic --per 10 --covariates age,sex
    ```
    """
    from unsmear.cli.curve import run
    from unsmear.cli.job import Job

    run(Job(files, reading, writing, typed), measuring, regressing)


@app.command(sort_key=2)
def joint(
    *files: Files,
    joining: Joining = Joining(),
    writing: Writing = Writing(),
    reading: Reading = Reading(),
    typed: Typed,
) -> None:
    """Estimate the joint distribution of several true values.

    The error is normal, and the result is a mixture of normals.

    ```
    unsmear joint stars.csv --columns vx,vy --sd 0.5
    unsmear joint stars.csv --columns vx,vy --sd-columns vx_error,vy_error \\
        --corr-columns vx_vy_corr --out report/
    ```
    """
    from unsmear.cli.job import Job
    from unsmear.cli.mixture import run

    run(Job(files, reading, writing, typed), joining)
