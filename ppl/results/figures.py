"""Figures for labelled elements, as a tidy table: printed, as CSV, as a data frame or by element."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ppl.arrays import AnyArray, Ints
from ppl.data.dataset import Dimension, Label
from ppl.results.quantities import Quantity, element_name
from ppl.results.table import Printed
from ppl.results.tidy import Row, axis_columns, csv_text, frame_of, write_text


@dataclass(frozen=True)
class Rows:
    quantity: Quantity
    positions: Ints
    figures: Mapping[str, AnyArray]  # each with an entry for each position


@dataclass(frozen=True)
class Input:
    """A column of the data, such as the home team, that says what each prediction is of."""

    dimension: str
    cells: Sequence[Label | None]

    def of(self, quantity: Quantity, position: int) -> Label | None:
        """The cell in the row of that element, if the array runs along these rows."""
        index = dict(zip(quantity.dimensions, np.unravel_index(position, quantity.shape), strict=True))
        return self.cells[int(index[self.dimension])] if self.dimension in index else None


def cell_text(cell: object) -> str:
    return "" if cell is None else f"{cell:.7g}" if isinstance(cell, float) else str(cell)


class Tidy(Printed):
    """A subclass gives its `figures` and its printed `table`."""

    dimensions: Mapping[str, Dimension]

    def figures(self) -> Iterator[Rows]:
        raise NotImplementedError

    def inputs(self) -> Mapping[str, Input]:
        return {}

    def rows(self) -> Iterator[Row]:
        """A header, and then a row for each element. Each dimension has a column, and None is an empty cell."""
        parts = list(self.figures())
        keys = list(dict.fromkeys(key for part in parts for key in part.figures))
        axes = [axis_columns(part.quantity, ["variable", *keys]) for part in parts]
        columns = list(dict.fromkeys(column for own in axes for column in own))
        inputs = {name: each for name, each in self.inputs().items() if name not in ("variable", *columns, *keys)}
        yield ["variable", *columns, *keys, *inputs]
        for part, own in zip(parts, axes, strict=True):
            labels = part.quantity.labels(self.dimensions)
            for position, figures in _each(part):
                index = np.unravel_index(position, part.quantity.shape)
                place = {column: axis[int(at)] for column, axis, at in zip(own, labels, index, strict=True)}
                said = (each.of(part.quantity, position) for each in inputs.values())
                yield [part.quantity.name, *map(place.get, columns), *map(figures.get, keys), *said]

    def by_element(self) -> dict[str, dict[str, Any]]:
        found: dict[str, dict[str, Any]] = {}
        for part in self.figures():
            name, labels = part.quantity.name, part.quantity.labels(self.dimensions)
            found |= {element_name(name, labels, position): figures for position, figures in _each(part)}
        return found

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        write_text(csv_text(self.rows()), path)

    def to_frame(self) -> Any:
        """A pandas data frame, with the rows of `to_csv`."""
        return frame_of(self.rows())


def _each(part: Rows) -> Iterator[tuple[int, dict[str, Any]]]:
    columns = [each.tolist() for each in part.figures.values()]
    for position, *cells in zip(part.positions.tolist(), *columns, strict=True):
        yield position, dict(zip(part.figures, cells, strict=True))
