"""Cells become numbers of a declared type, with NaN for the empty ones."""

import math
import re
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from ppl.arrays import Bools, Floats
from ppl.data.table import Entry, tidy
from ppl.ir.model import Kind

EXACT_INTEGERS = 2**53
EMPTY_WORDS = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"})
USUAL_EMPTIES = {"": "nan", "NA": "nan"}
TRUTH_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
TRUTH_LETTERS = {"t": 1.0, "y": 1.0, "f": 0.0, "n": 0.0}
INFINITY = re.compile(r"[-+]?inf(inity)?")
SPELLINGS = {
    mark: re.compile(rf"[-+]?(\d*|[1-9]\d{{0,2}}([{other} '’]\d{{3}})+)([{mark}]\d*)?(e[-+]?\d+)?")
    for mark, other in (".,", ",.")
}


def read_numbers(entry: Entry, kind: Kind) -> Floats:
    """A fresh array of the entry's values."""
    if entry.cells.dtype.kind == "O":
        values = _from_objects(entry, kind).reshape(entry.cells.shape)
    else:
        values = np.array(entry.cells, dtype=np.float64, order="C")
    if kind == "bool":
        _refuse(entry, (values != 0) & (values != 1) & ~np.isnan(values), "is not true/false, yes/no or 1/0")
    if kind == "int":
        _refuse(entry, np.isinf(values) | (np.floor(values) < values), "is not a whole number", "declare it `real`")
        _refuse(entry, np.abs(values) >= EXACT_INTEGERS, "is too large to hold exactly", "an identifier is a label")
    return values


def is_empty(cell: object) -> bool:
    """Whether a cell is None, NaN, or one of pandas' own markers."""
    if isinstance(cell, float | np.floating):
        return math.isnan(cell)
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")


def _refuse(entry: Entry, wrong: Bools, problem: str, hint: str | None = None) -> None:
    if wrong.any():
        raise entry.fault("bad-value", int(wrong.argmax()), problem, hint)


def _from_objects(entry: Entry, kind: Kind) -> Floats:
    cells: list[Any] = entry.cells.ravel().tolist()
    if entry.table.decimal_mark == ".":
        with suppress(TypeError, ValueError):  # the usual column, all plain numerals, needs no closer look
            if "_" not in "".join(cells):
                values = np.fromiter((float(USUAL_EMPTIES.get(cell, cell)) for cell in cells), np.float64, len(cells))
                if not np.isinf(values).any():
                    return values
    with_point, with_comma = np.array([_readings(cell, kind) for cell in cells], dtype=object).reshape(-1, 2).T
    no_point, no_comma = (np.array([value is None for value in values]) for values in (with_point, with_comma))
    if (neither := no_point & no_comma).any():
        expected = "true/false, yes/no or 1/0" if kind == "bool" else "a number"
        hint = "leave a missing value empty, and remove units; for labels or dates, write `data name: Dimension[N]`"
        raise entry.fault("bad-value", int(neither.argmax()), f"is not {expected}", hint)
    if no_point.any() and no_comma.any():
        problem = f"has another decimal mark than `{cells[no_comma.argmax()]}`"
        raise entry.fault("ambiguous-data", int(no_point.argmax()), problem, "use one mark throughout")
    if no_point.any() or no_comma.any():
        return np.array(with_comma if no_point.any() else with_point, dtype=np.float64)
    return _choose_mark(entry, with_point.astype(np.float64), with_comma.astype(np.float64))


def _choose_mark(entry: Entry, with_point: Floats, with_comma: Floats) -> Floats:
    """The reading of a column in which every cell allows both marks, as `1,234` does."""
    if entry.table.decimal_mark == ",":
        return with_comma
    for position in np.flatnonzero((with_point != with_comma) & ~np.isnan(with_point)):
        if entry.table.decimal_mark is None or "," in entry.cells.flat[position]:
            problem = f"may mean {with_point[position]:g} or {with_comma[position]:g}"
            hint = "save the file with commas between cells, decimal points, and no thousands separators"
            raise entry.fault("ambiguous-data", int(position), problem, hint)
    return with_point


def _readings(cell: object, kind: Kind) -> tuple[float | None, float | None]:
    """What a cell means with a decimal point and with a decimal comma; None where it means nothing."""
    value = None
    if is_empty(cell):
        value = math.nan
    elif isinstance(cell, Real | Decimal | np.bool_):
        with suppress(OverflowError, ValueError):
            value = float(cell)
    elif isinstance(cell, str):
        text = tidy(cell).lower().replace("−", "-")
        if text in EMPTY_WORDS:
            value = math.nan
        elif INFINITY.fullmatch(text):
            value = float(text)
        elif text.isalpha():
            value = TRUTH_WORDS.get(text, TRUTH_LETTERS.get(text) if kind == "bool" else None)
        else:
            return _numeral(text, "."), _numeral(text, ",")
    return value, value


def _numeral(text: str, mark: str) -> float | None:
    if SPELLINGS[mark].fullmatch(text):
        with suppress(ValueError):
            value = float(re.sub(rf"[^-+e\d{mark}]", "", text).replace(",", "."))
            return value if math.isfinite(value) else None
    return None
