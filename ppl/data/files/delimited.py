"""Comma-, semicolon- and tab-separated text, in any encoding, becomes a table."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import cchardet
import numpy as np

from ppl.data.files.address import Address, reading
from ppl.data.files.grid import HEADER_WITHIN, Row, Wanted, collect, find_header, refuse_footer, width
from ppl.data.files.regular import regular_table
from ppl.data.numerals import lone_mark, marks_shown
from ppl.data.table import SAVE_AS_UTF8, Table
from ppl.errors import DataError
from ppl.memory import reserve

DELIMITERS = ",;\t|"
SAMPLE = 1000  # lines, in which the delimiter and the decimal mark are looked for
PLAIN_NUMBER = re.compile(r"[-+]?[\d.]+([eE][-+]?\d+)?|nan|NaN")
CELL_BYTES = 32  # as text, and then as a float


def read_delimited(address: Address, content: bytes, wanted: Wanted) -> Table:
    title, stated = str(address.path), address.settings.get("encoding")
    encoding = stated or cchardet.detect(content)["encoding"] or "ascii"
    with reading(address, "text", SAVE_AS_UTF8):
        # A byte that the guess has no letter for spoils only its own cell, which is refused if it is read.
        text = io.TextIOWrapper(io.BytesIO(content), encoding, errors="replace")
        sample = list(islice(_lines(text), SAMPLE))
    delimiter = _delimiter(address, sample, wanted)
    rows = _sample_rows(sample, delimiter)
    start = find_header(rows, wanted).position
    header = rows[start] if rows else []

    below = rows[start + 1 :]
    marks = marks_shown(cell for row in below for cell in row)
    mark = "." if delimiter == "," else lone_mark(marks)

    def body() -> Iterator[str]:
        text.seek(0)
        list(islice(_split(title, _lines(text), delimiter), start + 1))
        return text

    shape = (_most_lines(content), width(header))
    reserve(CELL_BYTES * shape[0] * shape[1], f"reading {title}")
    table = None
    if len(sample) == SAMPLE and below and all(len(row) == len(header) for row in below):
        has_points = mark == "." and address.settings.get("decimal") != "comma"
        numeric = [has_points and all(map(PLAIN_NUMBER.fullmatch, column)) for column in zip(*below, strict=True)]
        table = regular_table(title, header, range(start + 2, shape[0] + 1), body, delimiter, numeric)
    if table is None:
        numbered = _split(title, _lines(body()), delimiter, start + 1)
        table = collect(address, title, header, numbered, np.empty(shape, np.dtypes.StringDType(), order="F"))
    table = replace(table, decimal_mark=mark, grouped=delimiter == "," and marks == {"."})
    refuse_footer(table)
    guess = None if stated or encoding.startswith(("ASCII", "UTF")) else encoding
    if guess or "\ufffd" in "".join(table.names):
        advice = f"if letters of {title} look wrong, give it as `{address.text}#encoding=cp1252`, or {SAVE_AS_UTF8}"
        return replace(table, advice=advice, guessed_encoding=guess)
    return table


def _most_lines(content: bytes) -> int:
    returns = content.count(b"\r") - content.count(b"\r\n") if b"\r" in content else 0
    return content.count(b"\n") + returns + 1


def _lines(text: Iterable[str]) -> Iterator[str]:
    return ("\n" if line.isspace() else line for line in text)  # spaces would pass for a quoted empty cell


def _delimiter(address: Address, sample: list[str], wanted: Wanted) -> str:
    """The one that Excel's `sep=` line names, or else the one that gives the best header."""
    if sample and (stated := re.fullmatch(r'"?sep=([^\w\s"]|\t)"?[,;]*\s*', sample[0], re.IGNORECASE)):
        return stated[1]
    headers = {each: find_header(_sample_rows(sample[:HEADER_WITHIN], each), wanted) for each in DELIMITERS + " "}
    delimiter = max(DELIMITERS, key=lambda each: headers[each].merit)
    if headers[delimiter].merit < (0, 2) and headers[" "].names and headers[" "].width > 1:
        # Spaces cannot show an empty cell, nor say whether `12 500` is one number.
        hint = "separate them with commas or tabs; in R, use `write.csv` and not `write.table`"
        raise DataError("bad-table", f"{address.path} seems to have spaces between its cells", hint=hint)
    if headers[delimiter].width == 1 and delimiter == ",":
        below = sample[headers[delimiter].position + 1 :]
        row_names = all(line.startswith(f"{number},") for number, line in enumerate(below[:10], 1))
        if address.settings.get("decimal") == "comma" or (marks_shown(below) == {","} and not row_names):
            return ";"  # a file of one column has no delimiter to show that its commas are decimal
    return delimiter


def _sample_rows(lines: Sequence[str], delimiter: str) -> list[Row]:
    rows: list[Row] = []
    with suppress(csv.Error):  # reported with its row if this delimiter is chosen
        rows.extend(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    return rows


def _split(title: str, lines: Iterable[str], delimiter: str, above: int = 0) -> Iterator[tuple[int, Row]]:
    number, rows = above, csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for number, row in enumerate(rows, above + 1):
            yield number, row
    except csv.Error as error:
        hint = 'look for a quote (") that is not closed, or is followed by more text'
        raise DataError("bad-table", f"row {number + 1} of {title} cannot be read: {error}", hint=hint) from None
