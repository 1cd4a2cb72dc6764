"""Opens a saved fit."""

import os
from functools import cached_property
from typing import TYPE_CHECKING

from ppl.api.fit import Fit
from ppl.results.record import Record

if TYPE_CHECKING:
    from ppl.api.model import Model


def open_fit(path: str | os.PathLike[str]) -> Fit:
    """The fit that `Fit.save` wrote to this file. Nothing is compiled, and nothing in the file is run."""
    from ppl.results.netcdf import read

    return SavedFit(read(path))


class SavedFit(Fit):
    """A fit that answers from its record, and rebuilds its model only for what the record lacks."""

    def __init__(self, record: Record) -> None:
        self.posterior, self.method, self.reason = record.posterior, record.method, record.reason
        self.seed, self.options = record.seed, dict(record.options)
        self.sources, self.dataset, self._given = record.sources, record.dataset, record.given
        self._quantities, self._computed, self._picks = record.quantities, dict(record.values), record.picks

    @cached_property
    def model(self) -> "Model":  # type: ignore[override]
        from ppl.api.program import restore

        return restore(dict(self.sources), self.dataset)

    def _is_modest(self, name: str) -> bool:
        return name in self._computed
