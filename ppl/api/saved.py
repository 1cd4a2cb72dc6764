"""Opens a saved fit."""

import os
from functools import partial
from typing import TYPE_CHECKING

from ppl.api.fit import Fit
from ppl.results.record import Record

if TYPE_CHECKING:
    from ppl.api.model import Model


def open_fit(path: str | os.PathLike[str]) -> Fit:
    """The fit that `Fit.save` wrote to this file. Nothing is compiled, and nothing in the file is run."""
    from ppl.results.netcdf import read

    record = read(path)
    return Fit(record, partial(_rebuild, record))


def _rebuild(record: Record) -> "Model":
    from ppl.api.program import restore

    return restore(dict(record.sources), record.dataset)
