"""Cells become labels, and labels become positions along a dimension."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from numbers import Integral, Real

import numpy as np

from ppl.arrays import Floats, Ints
from ppl.data.dataset import Dimension, Label
from ppl.data.dates import UnclearDate, iso, read_dates
from ppl.data.numerals import EMPTY_WORDS, EXACT_INTEGERS, is_empty
from ppl.data.ordering import sort_text
from ppl.data.sources import make_entry, mapping_table
from ppl.data.table import SAVE_AS_UTF8, Entry, Table, listing, shorten, tidy
from ppl.errors import did_you_mean

WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0+)?")  # `007` is no number, and longer ones do not fit 64 bits
FRACTION = re.compile(r"-?(0|[1-9][0-9]*)\.[0-9]+")
LATIN_MARKS = re.compile(r"(?<=[A-Za-z])[\u0300-\u036f]+")
FEWEST_EVEN = 8  # fewer labels may have equally many rows by chance
SWAP_MARKS = str.maketrans(",.", ".,")
SHEET_ERROR = re.compile(r"#[A-Z][A-Z/]+0?[!?]")
USUALLY_MISSING = frozenset({"NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"})
MAY_BE_MISSPELT = "may be misspelt, since the file is not UTF-8 and its code page is a guess"
USUAL_PAGES = ("cp1252", "cp1250")  # Western, which is by far the commonest, and Central European


@dataclass(frozen=True, eq=False)
class Coded:
    """An entry as labels: cell `i` holds `labels[codes[i]]`, which is None where the cell is empty."""

    entry: Entry
    labels: list[Label | None]
    codes: Ints

    def distinct(self) -> list[Label]:
        return list(dict.fromkeys(label for label in self.labels if label is not None))

    def in_rows(self) -> list[Label] | None:
        """The label of each row, provided that every row has one of its own."""
        labels = [label for code in self.codes.tolist() if (label := self.labels[code]) is not None]
        return labels if len(set(labels)) == len(self.codes) else None

    def first(self, code: int) -> int:
        return int((self.codes == code).argmax())


def read_labels(entry: Entry) -> Coded:
    """Each distinct cell is looked at once."""
    entry = entry.as_written()
    if entry.cells.dtype.kind in "OT":
        seen: dict[object, int] = {}
        every = entry.cells.ravel().tolist()
        try:
            codes = np.array([seen.setdefault(cell, len(seen)) for cell in every], dtype=np.int64)
        except TypeError:
            position = next(at for at, cell in enumerate(every) if not isinstance(cell, str | Real | None))
            raise entry.fault("bad-value", position, "is not a label") from None
        cells = list(seen)
    else:
        unique, codes = np.unique(entry.cells.ravel(), return_inverse=True)
        cells = unique.tolist()
    coded = Coded(entry, [], codes)
    coded.labels.extend(_label(coded, code, cell) for code, cell in enumerate(cells))
    _refuse_merged(coded, cells)
    return Coded(entry, _as_dates_or_numbers(coded), codes)


def sort_labels(labels: Iterable[Label]) -> tuple[Label, ...]:
    distinct = set(labels)
    if any(isinstance(label, str) for label in distinct):
        return tuple(sort_text(map(str, distinct)))
    return tuple(sorted(distinct))


def likeness(label: str) -> str:
    """What the spellings of one label share: `Genève`, `geneve` and `Geneve.`. Only Latin letters lose their marks."""
    return LATIN_MARKS.sub("", unicodedata.normalize("NFKD", label)).casefold().rstrip(".")


def _are_two(one: str, other: str, column: Coded) -> bool:
    """`Habo` and `Håbo` are two towns where every town has as many rows. A slip would have split the rows of one."""
    counts = np.bincount(column.codes)
    is_even = len(counts) >= FEWEST_EVEN and counts.min() == counts.max()
    plain = {unicodedata.normalize("NFKC", each).casefold().rstrip(".") for each in (one, other)}
    return is_even and len(plain) == 2 and one in column.labels and other in column.labels


def refuse_doubtful(columns: Iterable[Coded], dimension: str) -> None:
    """`North` and `north.` are likely one group typed twice, and `NA` is likelier R's empty cell than Namibia."""
    spellings: dict[str, str] = {}
    columns = list(columns)
    for coded in columns:
        for code, label in enumerate(coded.labels):
            if label in USUALLY_MISSING:
                hint = (
                    'if it is missing, leave the cell empty (in R, `write.csv(..., na="")`); '
                    f"or list the labels, with or without it, in `dim {dimension} = [...]`"
                )
                raise coded.entry.fault("ambiguous-data", coded.first(code), "may be a label or a missing value", hint)
            if isinstance(label, str):
                if cure := doubt_of_spelling(label, coded.entry.table):
                    raise coded.entry.fault("ambiguous-data", coded.first(code), MAY_BE_MISSPELT, cure)
                other = spellings.setdefault(likeness(label), label)
                if other != label and not any(_are_two(label, other, each) for each in columns):
                    hint = f"spell them alike; if they do differ, list the labels with `dim {dimension} = [...]`"
                    raise coded.entry.fault("ambiguous-data", coded.first(code), f"is nearly the label `{other}`", hint)


def doubt_of_spelling(label: str, table: Table) -> str | None:
    """The cure, if a label rests on a guessed code page alone: the commonest page spells it otherwise."""
    if "\ufffd" in label:
        return SAVE_AS_UTF8
    if not (guess := table.guessed_encoding) or label.isascii():
        return None
    spellings: dict[str, str] = {}
    for page in (*USUAL_PAGES, guess):
        spellings.setdefault(label.encode(guess, "replace").decode(page, "replace"), page)
    if spellings.get(label) == USUAL_PAGES[0]:
        return None
    cures = ", ".join(f"`#encoding={page}` for `{shorten(each)}`" for each, page in spellings.items())
    return f"{SAVE_AS_UTF8}; or name its code page after `{table.file}`, as in {cures}"


def of_one_type(labels: Sequence[Label]) -> tuple[Label, ...]:
    """Numbers among text become text, so that the labels of a dimension fit one array."""
    return tuple(map(str, labels) if any(isinstance(label, str) for label in labels) else labels)


def positions(coded: Coded, dimension: Dimension) -> Floats:
    """Where each cell lies along the dimension, or NaN where it is empty."""
    known = dimension.labels or ()
    lookup: dict[Label | None, float] = {label: at for at, label in enumerate(known)}
    if not all(label in lookup for label in coded.distinct()):
        lookup = {label: at for at, label in enumerate(as_read(known))} | lookup
    for code, label in enumerate(coded.labels):
        if label is None or (label not in lookup and str(label).lower() in EMPTY_WORDS):
            lookup[label] = np.nan
        elif label not in lookup:
            hint = did_you_mean(str(label), map(str, known[:1000]))
            hint = hint or f"its labels are {listing(known)}; `dim {dimension.name} = [...]` can list them all"
            hint = "; ".join(filter(None, [hint, None if str(label).isascii() else coded.entry.table.advice]))
            raise coded.entry.fault("unknown-label", coded.first(code), f"is not a label of `{dimension.name}`", hint)
    by_code = np.array([lookup[label] for label in coded.labels], dtype=np.float64)
    return by_code[coded.codes].reshape(coded.entry.cells.shape)


def as_read(labels: Sequence[Label]) -> list[Label | None]:
    """What these labels would be in a column, so that a declared `"1"` meets a file's `1`."""
    coded = read_labels(make_entry(mapping_table("the program", {}), "labels", list(labels)))
    return [coded.labels[code] for code in coded.codes.tolist()]


def _label(coded: Coded, code: int, cell: object) -> Label | None:
    if is_empty(cell):
        return None
    if isinstance(cell, str):
        text = tidy(cell)
        if "\ufffd" in text:
            raise coded.entry.fault("bad-value", coded.first(code), "has a letter that cannot be read", SAVE_AS_UTF8)
        if SHEET_ERROR.fullmatch(text):
            raise coded.entry.fault("bad-value", coded.first(code), "is a spreadsheet's error", "mend its formula")
        numeral = text.translate(SWAP_MARKS) if coded.entry.table.decimal_mark == "," else text
        if whole := WHOLE.fullmatch(numeral):
            return int(whole[1])
        return float(numeral) if FRACTION.fullmatch(numeral) else text or None
    if isinstance(cell, bool | np.bool_):
        return str(cell).lower()
    if isinstance(cell, date):
        return iso(cell)
    if isinstance(cell, Integral):
        return int(cell) if abs(int(cell)) < 10**18 else str(cell)
    if isinstance(cell, Real | Decimal) and abs(number := float(cell)) < EXACT_INTEGERS:
        return int(number) if number.is_integer() else number
    if type(cell).__name__ in ("Period", "Interval", "Timedelta", "time", "timedelta", "UUID"):
        return str(cell)
    raise coded.entry.fault("bad-value", coded.first(code), "is not a label", "give labels as text, integers or dates")


def _refuse_merged(coded: Coded, cells: Sequence[object]) -> None:
    """Sections `1.1` and `1.10` are two labels, but one number."""
    spellings: dict[float, str] = {}
    for code, (cell, label) in enumerate(zip(cells, coded.labels, strict=True)):
        if isinstance(cell, str) and isinstance(label, float) and spellings.setdefault(label, tidy(cell)) != tidy(cell):
            problem, hint = f"is the same number as `{spellings[label]}`", "spell them alike, or add a letter to each"
            raise coded.entry.fault("ambiguous-data", coded.first(code), problem, hint)


def _as_dates_or_numbers(coded: Coded) -> list[Label | None]:
    """Dates get one spelling. `NA` is an empty cell among numbers or dates, but may be a label among text."""
    present = [label for label in coded.distinct() if str(label).lower() not in EMPTY_WORDS]
    texts = [label for label in present if isinstance(label, str)]
    meanings: dict[Label | None, Label] = {}
    if present and not texts:
        meanings = {label: label for label in present}
    elif texts == present:
        try:
            meanings = dict(zip(texts, read_dates(texts, coded.entry.table.day_first) or (), strict=False))
        except UnclearDate as unclear:
            text, problem, order_helps = unclear.args
            position = coded.first(coded.labels.index(text))
            hint = "write dates as 2024-01-31"
            if order_helps:
                hint = coded.entry.table.cure("dates=dmy", "dates=mdy", f"convert the text to dates, or {hint}")
            raise coded.entry.fault("ambiguous-data", position, problem, hint) from None
    return [meanings.get(label) for label in coded.labels] if meanings else coded.labels
