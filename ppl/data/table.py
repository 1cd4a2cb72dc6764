"""A source of data as named entries, which are looked at only when the program names them."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ppl.arrays import AnyArray
from ppl.errors import DataError, Place

INVISIBLE = str.maketrans("", "", "\0\u200b\ufeff")
DecimalMark = Literal[".", ","] | None  # None: the file gives reason to doubt either


@dataclass(frozen=True, eq=False)
class Table:
    """A file, a frame or a mapping. `names` may repeat; `fetch` takes a position in it."""

    title: str
    names: Sequence[str]
    fetch: Callable[[int], object]
    rows: Sequence[int] | None = None  # the number by which its owner knows each row; None unless it has rows
    decimal_mark: DecimalMark = "."


@dataclass(frozen=True, eq=False)
class Entry:
    """One column or array: of a numeric type, or of Python objects still to be understood."""

    table: Table
    name: str
    cells: AnyArray
    index: tuple["Entry", ...] = ()  # labels that came with its rows
    numbered: bool = False  # the index is unnamed integers, which may be no more than old row numbers

    def __str__(self) -> str:
        return f"{'' if self.table.rows is None else 'column '}`{self.name}` in {self.table.title}"

    def where(self, position: int) -> str:
        """The cell at a position of the flattened array, as its owner would look for it."""
        indices = [int(index) for index in np.unravel_index(position, self.cells.shape)]
        if self.table.rows is not None and indices:
            return f"row {self.table.rows[indices[0]]}, {self}"
        return f"`{self.name}{indices or ''}` in {self.table.title}"

    def fault(self, code: str, position: int, problem: str, hint: str | None = None) -> DataError:
        """The error for one cell, which it quotes."""
        return DataError(code, f"{self.where(position)}: `{shorten(self.cells.flat[position])}` {problem}", hint=hint)


def shorten(value: object) -> str:
    text = str(value).strip()
    return text if len(text) <= 60 else f"{text[:57]}..."


def listing(values: Sequence[object]) -> str:
    return ", ".join(f"`{shorten(value)}`" for value in values[:8]) + (", ..." if len(values) > 8 else "")


def tidy(text: str) -> str:
    """The text without the differences that nobody can see."""
    return " ".join(unicodedata.normalize("NFC", text).translate(INVISIBLE).split())


def fold(header: str) -> str:
    """What the spellings of one header share: `In Bed`, `in-bed` and `in_bed`."""
    return re.sub(r"(?<=\w)[ -](?=\w)", "_", tidy(header).casefold())


@contextmanager
def blaming(place: Place) -> Iterator[None]:
    """Give the place of a declaration to any error that has none yet."""
    try:
        yield
    except DataError as error:
        raise DataError(error.code, error.message, error.place or place, error.hint) from None
