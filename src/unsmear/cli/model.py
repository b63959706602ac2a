"""From options to the library's error models, transforms and methods."""

import dataclasses
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import unsmear as us
from unsmear.cli import parsing
from unsmear.cli.job import Job
from unsmear.cli.options import Measuring
from unsmear.errors import InputError
from unsmear.files import Dataset, Roles, Table
from unsmear.files.cells import fold


class Measurement:
    """What was measured, and what is known of its error. `rivals` are a command's other ways."""

    def __init__(self, job: Job, given: Measuring, rivals: Mapping[str, object]) -> None:
        self.job, self.given = job, given
        stated = {
            "--sd": given.sd,
            "--sd-column": given.sd_column,
            "--variance-column": given.variance_column,
        }
        repeats = {"--replicates": given.replicates, "--id": given.id}
        ways = {**stated, **repeats, "--error-sample": given.error_sample, **rivals}
        way = parsing.exactly_one(ways, "what the error is")
        self.repeated, self.transform = way in repeats, _transform(given.transform, given.shift)
        if given.law and way not in stated:
            raise InputError(f"{way} learns the error's shape from the data. Leave out --law.")
        if way != "--error-sample" and (given.error_column or given.error_sheet):
            raise InputError("--error-column and --error-sheet need a file: give --error-sample.")
        if given.replicates and given.column is not None:
            raise InputError("--replicates names the measurements already. Leave out --column.")
        if (given.sd or 0) < 0:
            raise InputError(f"--sd is a standard deviation, so it cannot be {given.sd:g}.")

    def roles(self, **more: Any) -> Roles:
        given, job = self.given, self.job
        values = job.names(given.replicates, "--replicates")
        if len(values) == 1:
            raise InputError(
                "--replicates needs two or more columns, as in a,b with no space, but got only "
                f"{values[0]!r}. If each repeat has its own row, use --column and --id."
            )
        if given.error_sample is not None:
            job.other_inputs += self._blanks.paths
        return Roles(
            values=values if given.column is None else [given.column],
            sd=given.sd_column,
            variance=given.variance_column,
            weights=job.reading.weights,
            id=given.id,
            occasion=given.occasion,
            **more,
        )

    def name(self, data: Dataset) -> str:
        columns = data.roles.values
        return self.given.label or ", ".join(columns if len(columns) < 4 else [*columns[:2], "..."])

    def noise(self, data: Dataset, sd: Any = None) -> Any:
        """The error of all the rows. Without `sd`, the rows bring any sds of their own."""
        given = self.given
        if self.repeated:
            return us.Replicates()
        if given.error_sample is not None:
            return self.sample(self._read_blanks(data), "the error sample")
        if given.sd == 0:
            return us.NoNoise()
        return getattr(us, (given.law or "normal").title())(sd=given.sd or sd)

    def own_samples(self, data: Dataset, labels: list[str]) -> dict[str, Any]:
        """Each group's own error sample, if the file of them has rows for every group."""
        by = data.roles.by
        if self.given.error_sample is None or by is None:
            return {}
        shared = fold(by) in map(fold, self._blanks.columns)
        groups = self._read_blanks(data, by).groups() if shared else {}
        if not groups.keys() >= set(labels):
            self.job.notes.append("All groups share one error sample.")
            return {}
        self.job.notes.append(f"Each group has its own error sample, matched by {by!r}.")
        return {label: self.sample(groups[label], f"{label!r}'s error sample") for label in labels}

    def sample(self, blanks: Dataset, name: str) -> Any:
        sketch = us.Sketch.of(blanks.source(), nan_policy="omit")
        for why, count in sketch.ledger.left_out.items():
            self.job.notes.append(f"Rows of {name} left out with {why}: {count:,}.")
        try:
            return us.ErrorSample(sketch)
        except InputError as error:
            raise InputError(str(error).replace("The error sample", name.capitalize())) from None

    @cached_property
    def _blanks(self) -> Table:
        given, job = self.given, self.job
        if given.error_sample == "-" and "-" in job.files:
            raise InputError("Standard input can hold the data or the error sample, not both.")
        table = Table([given.error_sample or ""], job.layout(given.error_sheet))
        job.notes += [note for file in table.files for note in file.notes]
        return table

    def _read_blanks(self, data: Dataset, by: str | None = None) -> Dataset:
        table, column, measured = self._blanks, self.given.error_column, data.roles.values[0]
        if column is None and fold(measured) in map(fold, table.columns):
            column = measured
        try:
            blanks = Dataset(table, Roles(values=[] if column is None else [column], by=by))
        except InputError as error:
            message = str(error).replace("measurements with --column", "errors with --error-column")
            raise InputError(message) from None
        same_file = {f.path for f in table.files} & {f.path for f in data.table.files}
        same_sheet = self.given.error_sheet == self.job.reading.sheet
        if same_file and same_sheet and blanks.roles.values[0] == measured:
            raise InputError(
                "--error-sample is the data themselves. Name the errors with --error-column or "
                "--error-sheet or, if a column labels them, with --by and --error-group."
            )
        return blanks


def _transform(typed: str, shift: float | None) -> Any:
    name = typed.strip().lower()
    if name in ("auto", "none"):
        if shift is not None:
            raise InputError("--shift needs a transform: give --transform log, or a power.")
        return "auto" if name == "auto" else None
    try:
        power = 0.0 if name == "log" else parsing.number(name, "--transform")
        return us.BoxCox(power=power, shift=shift or 0.0)
    except InputError:
        raise InputError(
            f"--transform is auto, none, log or a power from 0 to 2, not {typed!r}. "
            "For a square root, give 0.5."
        ) from None


def configured(option: str, choice: str, kinds: Mapping[str, Any], **settings: Any) -> Any:
    """The chosen kind of method, with those of its settings that were given."""

    def takes(kind: Any, name: str) -> bool:
        return name in (field.name for field in dataclasses.fields(kind))

    settings = {name: value for name, value in settings.items() if value is not None}
    for name in settings:
        if choice not in kinds or not takes(kinds[choice], name):
            owners = " or ".join(word for word, kind in kinds.items() if takes(kind, name))
            raise InputError(f"`{name}` is a setting of {option} {owners}, not of {choice}.")
    return kinds[choice](**settings) if choice in kinds else None
