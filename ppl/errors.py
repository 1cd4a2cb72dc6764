"""Places in a program, and the errors that point at them."""

import difflib
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

EXCERPT_WIDTH = 100
SHOWN_CALLS = 3  # at each end of a long chain of them


@dataclass(frozen=True)
class Source:
    name: str
    text: str = field(repr=False, compare=False)


@dataclass(frozen=True)
class Place:
    """A stretch of a program. Lines and columns count from 1."""

    source: Source
    line: int
    column: int
    length: int = 1
    call: "Place | None" = None  # inside a `fn` or a simulator, the call that led here

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"

    @property
    def text(self) -> str:
        """The stretch itself, as far as the end of its first line."""
        return self._whole_line()[self.column - 1 :][: self.length]

    def excerpt(self) -> str:
        """The line, with carets under the stretch."""
        line = self._whole_line()
        before = line[: self.column - 1].lstrip()[-EXCERPT_WIDTH // 2 :]
        rest = line[self.column - 1 :][:EXCERPT_WIDTH].rstrip()
        carets = "^" * max(1, width(printable(rest[: self.length])))
        return f"    {printable(before + rest)}\n    {' ' * width(printable(before))}{carets}"

    def calls(self) -> list["Place"]:
        """Those that led here, the innermost first."""
        calls, place = [], self
        while place.call:
            place = place.call
            calls.append(place)
        return calls

    def _whole_line(self) -> str:
        lines = self.source.text.split("\n")
        return lines[self.line - 1].replace("\t", " ") if self.line <= len(lines) else ""


class Error(Exception):
    """A fault of a model, its data or its options. `code` names its entry in the manual."""

    def __init__(self, code: str, message: str, place: Place | None = None, hint: str | None = None) -> None:
        super().__init__(code, message, place, hint)
        self.code, self.message, self.place, self.hint = code, message, place, hint

    def __str__(self) -> str:
        head = f"error: {printable(self.message)} [{self.code}]"
        hint = printable(self.hint or "")
        if self.place is None:
            return f"{head}\n    {hint}" if hint else head
        calls = [printable(f"    in the call `{call.text[:EXCERPT_WIDTH]}` at {call}") for call in self.place.calls()]
        calls[SHOWN_CALLS:-SHOWN_CALLS] = ["    ..."] * (len(calls) > 2 * SHOWN_CALLS)
        return "\n".join([f"{printable(str(self.place))}: {head}\n{self.place.excerpt()} {hint}".rstrip(), *calls])

    def _render_traceback_(self) -> list[str]:
        """What IPython and Jupyter show in place of a traceback."""
        return str(self).split("\n")


class ModelError(Error):
    """The program is at fault."""


class DataError(Error):
    """A data file, a given value or a saved fit is at fault."""


class OptionError(Error):
    """A method or one of its options is at fault."""


class InferenceError(Error):
    """A method could not produce any draws."""


@dataclass(frozen=True)
class Obstacle:
    """Why a method does not apply to a model."""

    reason: str
    place: Place | None
    cure: str | None = None  # a change to the model that would let it apply


class Unsuitable(Exception):
    """A model is not of the kind that a pass looks for. Users meet it only as the reason in an `Error`."""

    def __init__(self, reason: str, place: Place | None, cure: str | None = None) -> None:
        self.obstacle = Obstacle(reason, place, cure)


def did_you_mean(name: str, candidates: Iterable[str]) -> str | None:
    """A hint that names the nearest candidate, if one is near."""
    by_folded = {candidate.casefold(): candidate for candidate in candidates if candidate != name}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return f"did you mean `{by_folded[nearest[0]]}`?" if nearest else None


def abridged(items: Sequence[object], most: int) -> str:
    """The first so many, between commas, with a sign of any more."""
    return ", ".join([*map(str, items[:most]), *["..."] * (len(items) > most)])


def printable(text: str) -> str:
    """The text with its control characters spelt out, so that a terminal does not obey them."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def width(text: str) -> int:
    """The cells that printable text takes in a terminal."""
    return sum(
        1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text if not unicodedata.combining(letter)
    )
