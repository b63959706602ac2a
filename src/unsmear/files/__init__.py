"""Tables in files: reading them as people save them, and writing results safely.

The usual order of work::

    table = Table(["recalls.csv"], Layout(sheet=None))      # looks at the top of each file
    data = Dataset(table, Roles(values=["energy"], id="person", by="sex"))
    with Output("report", ["rows.csv"], inputs=table.paths) as output:   # refuses at once
        for label, group in data.groups().items():          # {"": data} without `by`
            fit = deconvolve(group.source(), noise, nan_policy="omit")
        write_csv(output.path("rows.csv"), (batch.cells for batch in data.batches()))
    print(data.notes)

Every failure that a user can cause is an `InputError`.
"""

from unsmear.files.cells import Layout
from unsmear.files.dataset import Dataset, connect
from unsmear.files.output import Output, write_csv
from unsmear.files.roles import Batch, Roles
from unsmear.files.table import Table

__all__ = ["Batch", "Dataset", "Layout", "Output", "Roles", "Table", "connect", "write_csv"]
