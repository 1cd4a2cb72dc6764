"""Entries that lie side by side, which must have the same rows."""

from dataclasses import dataclass

import numpy as np

from ppl.data.sources import make_entry
from ppl.data.table import Entry, Table
from ppl.errors import DataError


@dataclass(frozen=True)
class Block:
    """The entries behind one declaration."""

    entries: tuple[Entry, ...]
    stacked: bool = False  # they lie side by side along the last axis
    keys: tuple[Entry, ...] = ()  # the columns after `by`

    def __post_init__(self) -> None:
        for entry in (*self.entries, *self.keys):
            expected = self.first.cells.shape[: 1 if entry in self.keys else None]
            if entry.cells.shape != expected or (entry in self.keys and not expected):
                shapes = f"shape {list(entry.cells.shape)}, but `{self.first.name}` has {list(self.first.cells.shape)}"
                raise DataError("data-shape", f"{entry} has {shapes}", hint="they must be columns of one table")
            if not _has_rows_of(entry, self.first, entry in self.keys):
                message = f"{entry} does not have the rows of `{self.first.name}`, in their order"
                raise DataError("data-shape", message, hint="put them in one table first")

    @property
    def first(self) -> Entry:
        return self.entries[0]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.first.cells.shape + ((len(self.entries),) if self.stacked else ())


def entry_at(table: Table, column: int) -> Entry:
    name = table.names[column]
    if table.names.count(name) > 1:
        refuse_several(table, [other for other, header in enumerate(table.names) if header == name])
    return make_entry(table, name, table.fetch(column))


def _has_rows_of(entry: Entry, first: Entry, is_key: bool) -> bool:
    """Series and xarray objects that lie side by side in a mapping each bring an order of their own."""
    if entry is first or entry.table.rows is not None:
        return True
    pairs: list[tuple[Entry | None, Entry | None]] = list(zip(entry.index, first.index, strict=False))
    if entry.numbered or first.numbered:  # row numbers say nothing, unless both have the same ones
        same = entry.numbered and first.numbered and set(entry.index[0].cells) == set(first.index[0].cells)
        pairs = pairs if same else []
    if is_key and entry.axes and first.axes:
        if entry.axes[0].name != first.axes[0].name:
            return False
        pairs = [(entry.coordinate(0), first.coordinate(0))]
    return all(np.array_equal(one.cells, other.cells) for one, other in pairs if one and other)


def refuse_several(table: Table, columns: list[int]) -> None:
    if len(columns) > 1:
        first, second = columns[:2]
        message = f"columns {first + 1} and {second + 1} of {table.title} are both named `{table.names[first]}`"
        raise DataError("ambiguous-data", message, hint="rename or drop one of them")
