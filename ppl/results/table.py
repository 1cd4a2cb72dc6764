"""Figures become a table, as plain text and as HTML. Users' text stays text in both."""

import html
import math
import shutil
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ppl.errors import abridged, printable, width

PROSE_WIDTH = 100
HEADINGS = {"mean": "mean", "sd": "sd", "q5": "5%", "median": "50%", "q95": "95%", "ess_bulk": "ESS", "r_hat": "R-hat"}
SHOWN_SHARES = 6
LONE_FIGURES = 5  # significant figures of a number that has no spread to go by


@dataclass(frozen=True)
class Table:
    title: Sequence[str]
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]  # a name and its cells, or a remark alone
    notes: Sequence[str]
    problems: Sequence[str]

    def text(self) -> str:
        lines = [["", *self.headings], *self.rows] if self.headings else self.rows
        rows = [[printable(cell) for cell in row] for row in lines]
        widths = [max(map(width, column)) for column in zip(*(row for row in rows if len(row) > 1), strict=True)]
        paragraphs = [
            [_wrap(line) for line in self.title],
            [_line(row, widths) for row in rows] if self.rows else [],
            [_wrap(note) for note in self.notes],
            [_wrap(f"problem: {problem}") for problem in self.problems],
        ]
        return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)

    def html(self) -> str:
        title = "<br>".join(map(_escape, self.title))
        head = "".join(f"<th>{_escape(heading)}</th>" for heading in ["", *self.headings])
        body = "".join(_html_row(row, len(self.headings)) for row in self.rows)
        notes = "".join(f"<p>{_escape(note)}</p>" for note in self.notes)
        problems = "".join(f"<p><strong>Problem:</strong> {_escape(problem)}</p>" for problem in self.problems)
        table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
        # The classes stop a notebook from reading `$...$` in a label as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{title}</p>{table}{notes}{problems}</div>'


class Printed:
    """A result that shows as its table, in a terminal and in a notebook."""

    def table(self) -> Table:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.table().text()

    def _repr_html_(self) -> str:
        return self.table().html()


def format_shares(element: str, shares: Sequence[tuple[object, float]]) -> list[str]:
    """The row of an element that holds a label, from each label's probability, the likeliest first."""
    return [f"{element}: {abridged([f'{label} {share:#.2g}' for label, share in shares], SHOWN_SHARES)}"]


def headings(figures: Mapping[str, float]) -> list[str]:
    if "median" not in figures:
        return ["estimate", "se"] if "se" in figures else ["estimate"]
    return [HEADINGS[key] for key in HEADINGS if key in figures]


def format_row(figures: Mapping[str, float], is_whole_number: bool) -> list[str]:
    """The cells of one element, to the second significant figure of its spread."""
    if "median" not in figures:
        error = figures.get("se", math.nan)
        place = math.floor(math.log10(error)) - 2 if 0 < error < math.inf else None
        cells = [format_number(figures["mean"], 0 if is_whole_number else place), format_number(error, place)]
        return cells[: len(headings(figures))]
    # A heavy tail inflates the sd, and would round the quantiles away.
    spreads = [figures["sd"], (figures["q95"] - figures["q5"]) / 2]
    if is_whole_number:  # the variance of a rare event is about its probability, which the sd would round away
        spreads.append(figures["sd"] * figures["sd"])
    spreads = [spread for spread in spreads if 0 < spread < math.inf]
    place = math.floor(math.log10(min(spreads))) - 1 if spreads else None
    cells = [format_number(figures[key], place) for key in ("mean", "sd")]
    cells += [format_number(figures[key], 0 if is_whole_number else place) for key in ("q5", "median", "q95")]
    if "r_hat" in figures:
        cells += [format_number(figures["ess_bulk"], 0), format_number(figures["r_hat"], -2)]
    return cells


def format_number(value: float, place: int | None) -> str:
    """The value as far as the digit worth 10**place."""
    if not math.isfinite(value):
        return "-" if math.isnan(value) else str(value)
    if place is None:
        return f"{value:z.{LONE_FIGURES}g}"
    if abs(value) < 1e9 and place >= -6:
        return f"{value:z.{max(0, -place)}f}"
    magnitude = math.floor(math.log10(abs(value))) if value else place
    wanted = magnitude - place
    return f"{value:.{1 if wanted > 15 else max(wanted, 0)}e}" if value else "0"


def _line(row: Sequence[str], widths: Sequence[int]) -> str:
    if len(row) == 1:
        return row[0]
    cells = (" " * (room + 2 - width(cell)) + cell for cell, room in zip(row[1:], widths[1:], strict=True))
    return pad(row[0], widths[0]) + "".join(cells)


def _html_row(row: Sequence[str], columns: int) -> str:
    if len(row) == 1:
        return f'<tr><td colspan="{columns + 1}" style="text-align:left">{_escape(row[0])}</td></tr>'
    cells = "".join(f'<td style="text-align:right">{_escape(cell)}</td>' for cell in row[1:])
    return f'<tr><th style="text-align:left">{_escape(row[0])}</th>{cells}</tr>'


def _wrap(text: str) -> str:
    room = min(shutil.get_terminal_size((PROSE_WIDTH, 0)).columns, PROSE_WIDTH)
    return textwrap.fill(printable(text), room, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)


def _escape(text: str) -> str:
    return html.escape(printable(text))


def pad(text: str, cells: int) -> str:
    return text + " " * (cells - width(text))
