"""Rows of cells, from text or from a sheet, become a table. The names that the program wants locate the header."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from ppl.arrays import AnyArray
from ppl.data.files.address import Address
from ppl.data.numerals import read_numbers
from ppl.data.table import Entry, Table, fold, shorten, tidy
from ppl.errors import DataError

HEADER_WITHIN = 50  # rows
FOOTER_WITHIN = 20
BATCH = 500  # rows that are Python objects at one time
NUMERAL = re.compile(r"\s*[-+]?[\d.,]+\s*")
SUMMARIES = (
    "total totals grand_total subtotal sub_total sum average mean totale totaal total_général total_general summe suma "
    "gesamt gesamtergebnis mittelwert moyenne promedio razem celkem итого всего 合计 合計 합계"
)

Row = Sequence[Any]
Wanted = Callable[[str], bool]


@dataclass(frozen=True)
class Header:
    position: int = 0
    names: frozenset[str] = frozenset()  # those that the program wants
    width: int = 0

    @property
    def merit(self) -> tuple[int, int]:
        return len(self.names), self.width


def find_header(rows: Sequence[Row], wanted: Wanted) -> Header:
    """The first row with most wanted names, and then with most names."""
    texts = [[str(cell) for cell in row] for row in rows[:HEADER_WITHIN]]
    best, widest = Header(), 0
    for position, row in enumerate(texts):
        words_only, is_widest = not any(map(NUMERAL.fullmatch, row)), width(row) > widest
        if not (words_only or is_widest):
            continue
        named = [column for column, cell in enumerate(row) if wanted(cell)]
        names = frozenset(fold(row[column]) for column in named)
        # A row of data may hold a wanted name too, so below a row as wide it takes more to be the header.
        set_apart = position > 0 and not filled(texts[position - 1])
        under = (below[column] for below in texts[position + 1 :][:3] for column in named if column < len(below))
        needed = 1 if set_apart or any(map(NUMERAL.fullmatch, under)) else 2
        if (is_widest and (words_only or names or not widest)) or (words_only and len(names) >= needed):
            found = Header(position, names, width(row) if names else min(filled(row), 2))
            best = max(best, found, key=lambda header: header.merit)
        widest = max(widest, width(row))
    return best


def collect(address: Address, title: str, header: Row, rows: Iterable[tuple[int, Row]], cells: AnyArray) -> Table:
    """The table of the numbered rows below a header. They are kept in `cells`, which has room for them all."""
    numbers, count = np.empty(len(cells), dtype=np.int64), 0
    data_rows = _data_rows(address, title, header, rows)
    while batch := list(islice(data_rows, BATCH)):
        room = slice(count, count := count + len(batch))
        numbers[room], cells[room] = zip(*batch, strict=True)
    if not count:
        raise DataError("bad-table", f"{title} has no rows of data", hint="it needs a header, with rows below it")
    return Table(title, names_in(header), lambda column: cells[:count, column], numbers[:count].tolist())


def names_in(header: Row) -> list[str]:
    return [tidy(str(name)) for name in header[: width(header)]]


def refuse_footer(table: Table) -> None:
    """Closing rows of totals or of notes would pass for more observations."""
    numbers, columns = table.rows or (), [np.asarray(table.fetch(at)) for at in range(len(table.names))]
    for at in range(max(len(numbers) - FOOTER_WITHIN, 0), len(numbers)):
        texts = [(column, text) for column in columns if (text := str(column[at]).strip())]
        if not texts:
            continue
        column, text = texts[0]
        set_apart = at > 1 and numbers[at] > numbers[at - 1] + 1 and numbers[at - 1] - numbers[0] == at - 1
        if fold(text).rstrip(": ") in SUMMARIES.split() and (column == column[at : at + 1]).sum() == 1:
            problem = f"starts with `{text}`, and looks like a summary"
        elif set_apart and len(texts) == 1 < len(columns) and " " in text:
            problem = f"holds only `{shorten(text)}`, and looks like a note"
        elif at == len(numbers) - 1 and _sums(table, columns) > (0 if set_apart or _has_lone_gap(columns) else 1):
            problem = "holds the sums of the rows above it, and looks like a summary"
        else:
            continue
        hint = "delete the row; if it is data, rename it or move it up"
        raise DataError("ambiguous-data", f"row {numbers[at]} of {table.title} {problem}", hint=hint)


def filled(row: Row) -> int:
    return sum(1 for cell in row if str(cell).strip())


def width(row: Row) -> int:
    """The number of cells, up to the last that is filled."""
    return next((count for count in range(len(row), 0, -1) if str(row[count - 1]).strip()), 0)


def _data_rows(address: Address, title: str, header: Row, rows: Iterable[tuple[int, Row]]) -> Iterator[tuple[int, Row]]:
    """Those that hold data, each with one cell under every name. A lone quoted empty cell is data."""
    size, blanks = width(header), address.settings.get("blanks", None if filled(header) == 1 else "skip")
    waiting: list[int] = []  # blank rows, which mean nothing unless data follows
    for number, row in rows:
        if not (row and str(row[0]).strip()) and not filled(row) and not len(row) == len(header) == 1:
            if blanks != "skip":
                waiting.append(number)
            continue
        if waiting:
            if blanks is None:
                hint = f"give the file as `{address.text}#blanks=missing` if a value is missing, else `#blanks=skip`"
                message = f"row {waiting[0]} of {title}, which has one column, is blank"
                raise DataError("ambiguous-data", message, hint=hint)
            yield from ((blank, [""] * size) for blank in waiting)
            waiting.clear()
        if len(row) != len(header) and (len(row) < size or width(row) > size):
            raise _misfit(title, number, row, size)
        if row == header:
            raise DataError("bad-table", f"row {number} of {title} repeats the header", hint="delete that row")
        yield number, row if len(row) == size else row[:size]


def _misfit(title: str, number: int, row: Row, size: int) -> DataError:
    hint = "give the row its empty cells, or delete it if it is a note"
    if len(row) > size:
        hint = "put quotes round a cell that holds the separator"
        hint += "; if the commas are decimal, add `#decimal=comma` to the file's name" * (size == 1)
        hint += "; if R wrote row names with no header above them, use `write.csv`" * (row[0] == "1")
    cells = f"{len(row)} cell{'s' * (len(row) != 1)}"
    return DataError("bad-table", f"row {number} of {title} has {cells}, but the header has {size}", hint=hint)


def _sums(table: Table, columns: Sequence[AnyArray]) -> int:
    """How many columns of numbers end in their own sum. None counts unless all of them do."""
    count = 0
    for column in columns:
        if NUMERAL.fullmatch(str(column[-1])):
            with suppress(DataError), np.errstate(all="ignore"):
                values = np.nan_to_num(read_numbers(Entry(table, "", column), "real"))
                if not np.isclose(values[:-1].sum(), values[-1], rtol=1e-9):
                    return 0
                count += bool(np.count_nonzero(values[:-1]) > 2 and values[-1] != 0)
    return count


def _has_lone_gap(columns: Sequence[AnyArray]) -> bool:
    return any(column[-1] == "" and (column[:-1] != "").all() for column in columns)
