"""Arrays as tidy rows, and rows as CSV in which a label stays text."""

import csv
import io
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ppl.arrays import AnyArray
from ppl.data.dataset import Dimension
from ppl.errors import printable
from ppl.results.atomic import replacing
from ppl.results.quantities import Quantity

ROWS_AT_ONCE = 4096
# Where the decimal mark is a comma, a spreadsheet starts a cell at each semicolon.
BEFORE_FORMULA = re.compile(r'(?:^|(?<=;))(?=[ "]*[=+\-@])')

Row = Sequence[object]


def tidy_rows(
    arrays: Iterable[tuple[Quantity, AnyArray]], dimensions: Mapping[str, Dimension], leading: Sequence[str]
) -> Iterator[Row]:
    """A header, then a row for each value of arrays that are (*leading, *shape). Each dimension has a column."""
    own = (*leading, "variable", "value")
    described = [(quantity, values, axis_columns(quantity, own)) for quantity, values in arrays]
    columns = list(dict.fromkeys(column for *_, axes in described for column in axes))
    yield [*leading, "variable", *columns, "value"]
    for quantity, values, axes in described:
        labels = quantity.labels(dimensions)
        slots = [axes.index(column) if column in axes else -1 for column in columns]
        for index in np.ndindex(values.shape[: len(leading)]):
            for place, value in zip(itertools.product(*labels, [""]), values[index].ravel().tolist(), strict=True):
                yield [*index, quantity.name, *(place[slot] for slot in slots), value]


def axis_columns(quantity: Quantity, taken: Sequence[str]) -> list[str]:
    """A column's name for each axis."""
    columns: list[str] = []
    for position, name in enumerate(quantity.dimensions):
        column = name or f"axis_{position}"
        while column in taken or column in columns:
            column += "_"
        columns.append(column)
    return columns


def csv_text(rows: Iterable[Row]) -> Iterator[str]:
    """The rows as CSV, in pieces. Text is made inert, NaN is an empty cell, and bools are 0 and 1."""
    rows = iter(rows)
    while batch := list(itertools.islice(rows, ROWS_AT_ONCE)):
        safe = {text: inert(text) for text in {cell for row in batch for cell in row if isinstance(cell, str)}}
        text = io.StringIO()
        cells = ([safe[cell] if isinstance(cell, str) else _number(cell) for cell in row] for row in batch)
        csv.writer(text, lineterminator="\n").writerows(cells)
        yield text.getvalue()


def write_text(pieces: Iterable[str], path: str | os.PathLike[str]) -> None:
    """As UTF-8. A failure leaves an older file whole."""
    with replacing(path) as file:
        file.writelines(piece.encode() for piece in pieces)


def inert(text: str) -> str:
    """Text that neither a terminal nor a spreadsheet will obey."""
    return BEFORE_FORMULA.sub("'", printable(text))


def _number(value: object) -> object:
    return "" if value != value else int(value) if isinstance(value, bool | np.bool_) else value


def frame_of(table: Iterable[Row]) -> Any:
    """A pandas data frame, from a header and then the rows."""
    import pandas  # type: ignore[import-untyped]

    header, *rows = table
    columns = [[row[number] for row in rows] for number in range(len(header))]
    # Whole numbers beside empty cells would become floats.
    kinds = ["Int64" if None in each and {*map(type, each)} <= {int, type(None)} else None for each in columns]
    return pandas.DataFrame(
        {name: pandas.Series(each, dtype=kind) for name, each, kind in zip(header, columns, kinds, strict=True)}
    )


def named_frame(heading: str, rows: Mapping[str, Mapping[str, object]]) -> Any:
    """The same, from the figures of each name."""
    keys = list(dict.fromkeys(key for row in rows.values() for key in row))
    return frame_of([[heading, *keys], *([name, *map(row.get, keys)] for name, row in rows.items())])
