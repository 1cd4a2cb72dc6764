"""A source of data as named entries, which are looked at only when the program names them."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ppl.arrays import AnyArray
from ppl.errors import DataError, Place, abridged

INVISIBLE = str.maketrans("", "", "\0\u200b\ufeff")
SAVE_AS_UTF8 = "save it as CSV UTF-8, or as .xlsx"
DecimalMark = Literal[".", ","] | None  # None: the file gives reason to doubt either


@dataclass(frozen=True, eq=False)
class Table:
    """A file, a frame or a mapping. `names` may repeat; `fetch` takes a position in it."""

    title: str
    names: Sequence[str]
    fetch: Callable[[int], object]
    rows: Sequence[int] | None = None  # the number by which its owner knows each row; None unless it has rows
    decimal_mark: DecimalMark = "."
    grouped: bool = False  # it is known that `1,234` has a comma between thousands
    day_first: bool | None = None  # as its owner states
    file: str | None = None  # the path with its settings, as it was given
    advice: str | None = None  # what to try if a name is not found in it, or is found elsewhere too
    guessed_encoding: str | None = None  # the code page of a file that is not Unicode, unless its owner named it
    written: Callable[[int], AnyArray] | None = None  # the text of a column that `fetch` gives as floats

    def cure(self, setting: str, other: str, in_python: str) -> str:
        """How to settle a doubt for the whole table at once."""
        return f"give the file as `{self.file}#{setting}`, or with `#{other}`" if self.file else in_python


@dataclass(frozen=True)
class Axis:
    """One of an xarray object's, with its coordinate."""

    name: str
    labels: "Entry | None"


@dataclass(frozen=True, eq=False)
class Entry:
    """One column or array: of a numeric type, or of text or Python objects still to be understood."""

    table: Table
    name: str
    cells: AnyArray
    index: tuple["Entry", ...] = ()  # labels that came with its rows
    numbered: bool = False  # the index is unnamed integers, which may be no more than old row numbers
    axes: tuple[Axis, ...] = ()

    def __str__(self) -> str:
        return f"{'' if self.table.rows is None else 'column '}`{self.name}` in {self.table.title}"

    def as_written(self) -> "Entry":
        """With the text of a file's numbers, which a label or a message needs: `007` is not `7`."""
        if not self.table.written or self.cells.dtype != float:
            return self
        return replace(self, cells=self.table.written(self.table.names.index(self.name)))

    def coordinate(self, axis: int) -> "Entry | None":
        return self.axes[axis].labels if axis < len(self.axes) else None

    def where(self, position: int) -> str:
        """The cell at a position of the flattened array, as its owner would look for it."""
        indices = [int(index) for index in np.unravel_index(position, self.cells.shape)]
        if self.table.rows is not None and indices:
            return f"row {self.table.rows[indices[0]]}, {self}"
        return f"`{self.name}{indices or ''}` in {self.table.title}"

    def or_units(self, position: int, hint: str) -> str:
        """A hint for a cell that is empty or no number, which just below a header may have another cause."""
        is_top = position == 0 and self.table.file is not None and self.table.rows is not None
        return f"if that row holds units, delete it; else {hint}" if is_top else hint

    def fault(self, code: str, position: int, problem: str, hint: str | None = None) -> DataError:
        """The error for one cell, which it quotes."""
        cell = shorten(self.as_written().cells.ravel()[position])
        return DataError(code, f"{self.where(position)}: `{cell}` {problem}", hint=hint)


def shorten(value: object) -> str:
    text = str(value).strip()
    return text if len(text) <= 60 else f"{text[:57]}..."


def listing(values: Sequence[object]) -> str:
    return abridged([f"`{shorten(value)}`" for value in values[:9]], 8)


def tidy(text: str) -> str:
    """The text without the differences that nobody can see."""
    return " ".join(unicodedata.normalize("NFC", text).translate(INVISIBLE).split())


def fold(header: str) -> str:
    """What the spellings of one header share: `In Bed`, `in-bed` and `in_bed`."""
    return re.sub(r"(?<=\w)[ -](?=\w)", "_", tidy(unicodedata.normalize("NFKC", header)).casefold())


@contextmanager
def blaming(place: Place) -> Iterator[None]:
    """Give the place of a declaration to any error that has none yet."""
    try:
        yield
    except DataError as error:
        raise DataError(error.code, error.message, error.place or place, error.hint) from None
