"""Cells become numbers of a declared type, with NaN for the empty ones."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from ppl.arrays import Bools, Floats
from ppl.data.table import SAVE_AS_UTF8, DecimalMark, Entry, tidy
from ppl.ir.model import Kind

EXACT_INTEGERS = 2**53
EMPTY_WORDS = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"})
USUAL_EMPTIES = dict.fromkeys(["", "NA", "N/A", "#N/A", "null", "NULL", "None"], "nan")
# Excel writes its own true and false in the language of its menus.
TRUE_WORDS = "true yes wahr ja vrai oui verdadero sí si vero sì verdadeiro sim waar sant sand prawda tak истина да"
FALSE_WORDS = "false no falsch nein faux non falso não onwaar nee falskt falsk nej nei fałsz nie ложь нет"
TRUTH_WORDS = dict.fromkeys(TRUE_WORDS.split(), 1.0) | dict.fromkeys(FALSE_WORDS.split(), 0.0)
TRUTH_LETTERS = {"t": 1.0, "y": 1.0, "f": 0.0, "n": 0.0}
INFINITY = re.compile(r"[-+]?inf(inity)?")
PLAIN_FORMS = str.maketrans("−–０１２３４５６７８９．，－", "--0123456789.,-")
# Digits of other scripts are left out, since a wrong guess at a code page turns letters into them.
SPELLINGS = {
    mark: rf"(?a)[-+]?(\d*|[1-9]\d{{0,2}}([{other} '’]\d{{3}})+)([{mark}]\d*)?(e[-+]?\d+)?"
    for mark, other in (".,", ",.")
}
EVIDENCE = {
    mark: rf"(?m)^[-+]?((0|\d{{4,}}|\d\d?\d?([{other} \xa0\u202f]\d{{3}})+)[{mark}]\d+|\d+[{mark}](\d\d?|\d{{4,}}))$"
    for mark, other in (".,", ",.")
}


def read_numbers(entry: Entry, kind: Kind) -> Floats:
    """A fresh array of the entry's values."""
    if entry.cells.dtype.kind in "OT":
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


def marks_shown(cells: Iterable[str]) -> set[str]:
    """The decimal marks of those cells that can be read only one way: `2,5` and `0,125`, but not `1,250`."""
    text = "\n".join(map(str.strip, cells))
    return {mark for mark, evidence in EVIDENCE.items() if mark in text and re.search(evidence, text)}


def lone_mark(marks: set[str]) -> DecimalMark:
    return "." if marks == {"."} else "," if marks == {","} else None


def _refuse(entry: Entry, wrong: Bools, problem: str, hint: str | None = None) -> None:
    if wrong.any():
        raise entry.fault("bad-value", int(wrong.argmax()), problem, hint)


def _from_objects(entry: Entry, kind: Kind) -> Floats:
    cells: list[Any] = entry.cells.ravel().tolist()
    if (plain := _plain_numerals(cells, entry.table.decimal_mark)) is not None:
        return plain
    known = {text: _readings(text, kind) for text in {cell for cell in cells if isinstance(cell, str)}}
    readings = [known[cell] if isinstance(cell, str) else _readings(cell, kind) for cell in cells]
    with_point, with_comma = (np.array([pair[side] for pair in readings], dtype=object) for side in (0, 1))
    no_point, no_comma = (np.array([value is None for value in values]) for values in (with_point, with_comma))
    if (neither := no_point & no_comma).any():
        first = int(neither.argmax())
        expected = "true/false, yes/no or 1/0" if kind == "bool" else "a number"
        hint = "leave a missing value empty, and remove units; for labels or dates, write `data name: Dimension[N]`"
        if kind != "bool" and str(cells[first]).lstrip().startswith(tuple("<>≤≥")):
            hint = "a value beyond a limit is censored: give the limit as the value, and draw it from `Censored`"
        if "\ufffd" in str(cells[first]):
            hint = f"the file has bytes that are not text: {SAVE_AS_UTF8}"
        raise entry.fault("bad-value", first, f"is not {expected}", entry.or_units(first, hint))
    if no_point.any() and no_comma.any():
        problem = f"has another decimal mark than `{cells[no_comma.argmax()]}`"
        raise entry.fault("ambiguous-data", int(no_point.argmax()), problem, "use one mark throughout")
    if no_point.any() or no_comma.any():
        return np.array(with_comma if no_point.any() else with_point, dtype=np.float64)
    return _choose_mark(entry, with_point.astype(np.float64), with_comma.astype(np.float64))


def _plain_numerals(cells: list[Any], mark: str | None) -> Floats | None:
    """The usual column, which has only numerals with the table's own mark, needs no closer look."""
    with suppress(TypeError, ValueError):
        text = "".join(cells)
        if text.isascii() and "_" not in text and (mark == "." or "." not in text):
            if mark == ",":
                cells = [cell.replace(",", ".") for cell in cells]
            texts: Iterable[Any] = map(USUAL_EMPTIES.get, cells, cells)
            values = np.fromiter(map(float, texts), np.float64, len(cells))
            return None if np.isinf(values).any() else values
    return None


def _choose_mark(entry: Entry, with_point: Floats, with_comma: Floats) -> Floats:
    """The reading of a column in which every cell allows both marks, as `1,234` does."""
    if entry.table.decimal_mark == ",":
        return with_comma
    for position in np.flatnonzero((with_point != with_comma) & ~np.isnan(with_point)):
        if entry.table.decimal_mark is None or ("," in entry.cells.item(position) and not entry.table.grouped):
            problem = f"may mean {with_point[position]:g} or {with_comma[position]:g}"
            hint = entry.table.cure("decimal=point", "decimal=comma", "convert the text to numbers")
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
        text = tidy(cell).lower().translate(PLAIN_FORMS)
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
    if re.fullmatch(SPELLINGS[mark], text):
        with suppress(ValueError):
            value = float(re.sub(rf"[^-+e\d{mark}]", "", text).replace(",", "."))
            return value if math.isfinite(value) else None
    return None
