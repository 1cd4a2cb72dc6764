"""A fit's draws as rows of a table."""

from collections.abc import Iterator, Sequence

import numpy as np

from ppl.arrays import AnyArray
from ppl.results.quantities import element_name
from ppl.results.summary import Section
from ppl.results.tidy import Row


def draw_rows(arrays: Sequence[tuple[Section, AnyArray]], shape: tuple[int, ...]) -> Iterator[Row]:
    """A row for each draw and a column for each element, from arrays that are (chain, draw, ...)."""
    names = [element_name(each.name, each.labels, at) for each, _ in arrays for at in each.positions.tolist()]
    own = []
    for column in ("chain", "draw"):
        while column in names:
            column += "_"
        own.append(column)
    yield [*own, *names]
    for index in np.ndindex(shape):
        row: list[object] = list(index)
        for section, values in arrays:
            cells = np.ravel(values[index])[section.positions].tolist()
            row += [_label(cell, section.categories) for cell in cells] if section.categories else cells
        yield row


def _label(position: float, labels: Sequence[object]) -> object:
    return labels[int(position)] if 0 <= position < len(labels) else position
