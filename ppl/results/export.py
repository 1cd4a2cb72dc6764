"""A fit's summary and its draws as rows of a table."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ppl.arrays import AnyArray
from ppl.results.quantities import element_name
from ppl.results.summary import Section, Summary
from ppl.results.tidy import Row


def summary_rows(summary: Summary) -> Iterator[Row]:
    """Every element in full precision. One that holds a label has its likeliest in place of a mean."""
    rows: list[tuple[str, Mapping[str, object]]] = []
    for section in summary.sections:
        if section.categories:
            for position in section.positions.tolist():
                best = summary.shares(section, position)[:1] or [("", np.nan)]
                figures = dict(zip(("likeliest", "probability"), best[0], strict=True))
                rows.append((element_name(section.name, section.labels, position), figures))
        else:
            rows += summary.rows(section, section.positions)
    columns = list(dict.fromkeys(key for _, figures in rows for key in figures))
    yield ["name", *columns]
    yield from ([name, *(figures.get(column, "") for column in columns)] for name, figures in rows)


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
