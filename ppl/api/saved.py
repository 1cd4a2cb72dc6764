"""Opens a saved fit."""

import os
from functools import partial
from typing import TYPE_CHECKING

from ppl.api.fit import Fit
from ppl.errors import DataError
from ppl.results.record import Record

if TYPE_CHECKING:
    from ppl.api.model import Model
    from ppl.api.program import Functions


def open_fit(path: str | os.PathLike[str], functions: "Functions | None" = None) -> Fit:
    """The fit that `Fit.save` wrote to this file. Nothing is compiled, and nothing in the file is run.

    `functions` binds each `extern` again, for whatever has to run the model.
    """
    from ppl.results.netcdf import read

    record = read(path)
    return Fit(record, partial(_rebuild, record, functions))


def _rebuild(record: Record, functions: "Functions | None") -> "Model":
    from ppl.api.program import restore

    model = restore(dict(record.sources), record.dataset, functions)
    if unknown := sorted(record.quantities.keys() - model.variables.keys()):
        message = f"the saved fit is damaged: its program has no `{unknown[0]}`"
        raise DataError("unreadable-fit", message, hint="fetch another copy, or fit again")
    return model
