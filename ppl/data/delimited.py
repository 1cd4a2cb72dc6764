"""Comma-, semicolon- and tab-separated text becomes a table. The names that the program wants locate the header."""

import csv
import io
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import islice

from ppl.data.table import DecimalMark, Table, fold, tidy
from ppl.errors import DataError

DELIMITERS = ",;\t|"
HEADER_WITHIN = 50  # rows
NUMERAL = re.compile(r"\s*[-+]?[\d.,]+\s*")
SUMMARY = re.compile(r"((grand|sub) ?)?totals?:?|sum:?|average:?|mean:?", re.IGNORECASE)

Row = tuple[str, ...]


def read_delimited(title: str, text: str, wanted: Callable[[str], bool]) -> Table:
    text = re.sub(r"\n +(?=\n|$)", "\n", text)  # the reader would take a line of spaces for a quoted empty cell
    layouts = {delimiter: _find_header(text, delimiter, wanted) for delimiter in DELIMITERS}
    delimiter = max(layouts, key=lambda delimiter: layouts[delimiter][0])
    if layouts[delimiter][0] < (0, 2):
        _refuse_spaces(title, text, wanted)
    rows = _split(title, text, delimiter)
    start = layouts[delimiter][1]
    if not any(map(_filled, islice(rows, start + 1, None))):
        raise DataError("bad-table", f"{title} has no rows of data", hint="it needs a header, with rows below it")
    header = rows[start][: _width(rows[start])]
    numbers = _data_rows(title, rows, start)
    body = [rows[number - 1] for number in numbers]
    mark = "." if delimiter == "," else _decimal_mark(text, delimiter)
    return Table(title, [tidy(name) for name in header], lambda column: [row[column] for row in body], numbers, mark)


def _refuse_spaces(title: str, text: str, wanted: Callable[[str], bool]) -> None:
    """Spaces cannot show an empty cell, nor say whether `12 500` is one number."""
    (names, width), _ = _find_header(text, " ", wanted)
    if names and width > 1:
        hint = "separate them with commas or tabs; in R, use `write.csv` and not `write.table`"
        raise DataError("bad-table", f"{title} seems to have spaces between its cells", hint=hint)


def _split(title: str, text: str, delimiter: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows: list[Row] = []
    try:
        rows.extend(map(tuple, reader))
    except csv.Error as error:
        hint = 'look for a quote (") that is not closed, or is followed by more text'
        raise DataError("bad-table", f"row {len(rows) + 1} of {title} cannot be read: {error}", hint=hint) from None
    return rows


def _find_header(text: str, delimiter: str, wanted: Callable[[str], bool]) -> tuple[tuple[int, int], int]:
    """The merit and the position of the likeliest header: the first with most wanted names, then most names."""
    reader = csv.reader(io.StringIO(text[:1_000_000], newline=""), delimiter=delimiter, skipinitialspace=True)
    rows: list[Row] = []
    with suppress(csv.Error):  # reported with its row if this delimiter is chosen
        rows.extend(map(tuple, islice(reader, HEADER_WITHIN)))
    best, widest = ((0, 0), 0), 0
    for position, row in enumerate(rows):
        names = len({fold(cell) for cell in row if wanted(cell)})
        # A row of data may hold a wanted name too, so below a row as wide it takes more to be the header.
        set_apart = position > 0 and not _filled(rows[position - 1])
        words_only = not any(map(NUMERAL.fullmatch, row))
        wider = _width(row) > widest and (words_only or names > 0 or not widest)
        heads_numbers = len(row) == 1 and any(NUMERAL.fullmatch("".join(below)) for below in rows[position + 1 :][:1])
        if wider or (words_only and names > (0 if set_apart or heads_numbers else 1)):
            merit = (names, _width(row) if names else min(_filled(row), 2))
            best = max(best, (merit, position), key=lambda layout: layout[0])
        widest = max(widest, _width(row))
    return best


def _data_rows(title: str, rows: list[Row], start: int) -> list[int]:
    """The numbers, from 1, of the rows that hold data. Each is checked to have a cell under every name."""
    header, width = rows[start], _width(rows[start])
    one_column = len(header) == 1
    end = len(rows)
    while not _filled(rows[end - 1]) and not (one_column and rows[end - 1] == ("",)):
        end -= 1
    numbers: list[int] = []
    for number, row in enumerate(rows[start + 1 : end], start + 2):
        if one_column and not row:
            hint = "write NA if a value is missing there, or else delete the line"
            raise DataError("ambiguous-data", f"row {number} of {title}, which has one column, is blank", hint=hint)
        if not one_column and not "".join(row).strip():
            continue
        if len(row) != len(header) and (len(row) < width or _width(row) > width):
            hint = (
                "put quotes round a cell that holds the separator, such as a number with a comma"
                if len(row) > width
                else "give the row its empty cells, or delete it if it is a note"
            )
            if not numbers and len(row) == width + 1 and row[0] == "1":
                hint += "; or, if R wrote row names with no header above them, use `write.csv`"
            cells = f"{len(row)} cell{'s' * (len(row) != 1)}"
            raise DataError("bad-table", f"row {number} of {title} has {cells}, but the header has {width}", hint=hint)
        if row == header:
            raise DataError("bad-table", f"row {number} of {title} repeats the header", hint="delete that row")
        numbers.append(number)
    _refuse_summary(title, rows, numbers)
    return numbers


def _refuse_summary(title: str, rows: list[Row], numbers: list[int]) -> None:
    """A closing row of totals would pass for one more observation."""
    last = rows[numbers[-1] - 1]
    for column, cell in enumerate(last[: _width(last)]):
        if cell.strip():
            above = (rows[number - 1][column : column + 1] for number in numbers[:-1])
            if SUMMARY.fullmatch(cell.strip()) and (cell,) not in above:
                message = f"row {numbers[-1]} of {title} starts with `{cell.strip()}`, and looks like a summary"
                raise DataError("ambiguous-data", message, hint="delete the row, or rename it if it is data")
            return


def _decimal_mark(text: str, delimiter: str) -> DecimalMark:
    """The mark in those cells that can be read only one way: `2,5` and `0,125`, but not `1,250`."""
    edge = rf'[{re.escape(delimiter)}\r\n" ]'
    point, comma = (
        mark in text and re.search(rf"{edge}-?(0[{mark}]\d+|\d+[{mark}](\d\d?|\d{{4,}}))({edge}|$)", text) is not None
        for mark in ".,"
    )
    if point != comma:
        return "." if point else ","
    return None if comma or delimiter == ";" else "."


def _filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())


def _width(row: Row) -> int:
    """The number of cells, up to the last that is filled."""
    return max((column + 1 for column, cell in enumerate(row) if cell.strip()), default=0)
