"""A long file to which no rule of `grid` applies is split by NumPy, which is several times faster than `csv`."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import takewhile

import numpy as np

from ppl.arrays import AnyArray
from ppl.data.files.grid import NUMERAL, Row, names_in
from ppl.data.table import Table
from ppl.memory import reserve

TEXT_BYTES = 80  # of a cell that is a Python string

Body = Callable[[], Iterator[str]]  # the lines below the header, from the first each time


def regular_table(
    title: str, header: Row, rows: range, body: Body, delimiter: str, numeric: Sequence[bool]
) -> Table | None:
    """None if any row needs a closer look. The columns that seem `numeric` are floats, if they all stay so.

    `rows` has a number for each line of the body, and may have more.
    """

    def load(kind: np.dtype[np.generic], column: int | None = None) -> AnyArray:
        lines = _plain_lines(body(), delimiter)
        return np.loadtxt(lines, kind, comments=None, delimiter=delimiter, quotechar='"', usecols=column, ndmin=1)

    names = names_in(header)
    for are_floats in dict.fromkeys([tuple(numeric), (False,) * len(header)]):
        reserve(TEXT_BYTES * len(rows) * are_floats.count(False), f"reading {title}")
        with suppress(ValueError):
            records = load(np.dtype([("", float if each else object) for each in are_floats]))
            columns = [records[field] for field in records.dtype.names or ()]
            if any(np.isinf(each).any() for each in columns if each.dtype == float):  # `1e999` is no number
                continue
            if not any(map(_is_all_data, columns[: len(names)], header)):
                return None
            rows = rows[: len(records)]
            return Table(title, names, columns.__getitem__, rows, written=lambda at: load(np.dtype(object), at))
    return None


def _plain_lines(lines: Iterator[str], delimiter: str) -> Iterator[str]:
    """Raises `ValueError` where NumPy and `csv` might differ: at a blank line, a leading space or a stray quote."""
    inside, padded = f"[^{re.escape(delimiter)}\n]", f"{delimiter} "
    quoted_cell = re.compile(f'"(?<!{inside}")[^"]*"(?!{inside})')
    for line in takewhile(str.strip, lines):
        if (" " in line and padded in delimiter + line) or ('"' in line and '"' in quoted_cell.sub("", line)):
            raise ValueError
        yield line
    if any(map(str.strip, lines)):
        raise ValueError


def _is_all_data(column: AnyArray, name: str) -> bool:
    """Whether it shows that no row is blank, or repeats the header."""
    if column.dtype == float:
        return not NUMERAL.fullmatch(name)
    return all(cell.strip() and cell != name for cell in set(column.tolist()))
