"""The sheets of an Excel workbook that hold the program's names become tables."""

import io
import math
import re
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import Any
from xml.etree import ElementTree

import numpy as np
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from ppl.arrays import AnyArray
from ppl.data.files.address import Address, reading
from ppl.data.files.grid import HEADER_WITHIN, Header, Row, Wanted, collect, find_header, refuse_footer, width
from ppl.data.numerals import lone_mark, marks_shown
from ppl.data.table import Entry, Table, listing
from ppl.errors import DataError, abridged, did_you_mean
from ppl.memory import reserve

SAVE_AGAIN = "open it in a spreadsheet and save it again, as .xlsx with no password"
MOST_PACKED = 200  # XML of real sheets packs about tenfold
MOST_EMPTY = 10**7  # cells
CELL_BYTES = 100  # in Calamine, and then as an object
UNCALCULATED = "=..."
FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br\s*=\s*["']([A-Za-z]+)(\d+)[^<>]*(?<!/)>""")
SHARED_TEXT = re.compile(rb"""\bt\s*=\s*["']s["'][^<>]*>\s*<[^<>]*>\s*(\d+)""")
FORMULA = re.compile(rb"<(?:\w+:)?f\b[^<>]*(?:/>|>[^<>]*</[^<>]*>)\s*(?:<(?:\w+:)?v>([^<>]*))?")
ROW = re.compile(rb"<(?:\w+:)?row\b([^<>]*)>")
ROW_NUMBER = re.compile(rb"""\br\s*=\s*["'](\d+)""")
HIDDEN = re.compile(rb"""hidden\s*=\s*["'](?:1|true)""")
TEXT_DATE = re.compile(r"\s*\d\d?[-/.]\d\d?[-/.]\d{2,4}\b")

Corner = tuple[int, int]


@dataclass(frozen=True)
class Sheet:
    name: str
    cells: AnyArray  # from A1, with "" where a cell is empty
    merges: list[tuple[Corner, Corner]]
    header: Header
    hidden: frozenset[int]  # the numbers of the rows that are hidden or filtered out


def read_workbook(address: Address, content: bytes, wanted: Wanted) -> list[Table]:
    """A sheet is passed over if another has all its wanted names and more, as the data has beside a summary of it."""
    with reading(address, "an Excel workbook", SAVE_AGAIN):
        sheets = list(_sheets(address, _unpack(address, content), wanted))
    if not sheets:
        raise DataError(
            "bad-table", f"{address.path} has no rows of data", hint="it needs a header, with rows below it"
        )
    best = [sheet for sheet in sheets if not any(sheet.header.names < other.header.names for other in sheets)]
    advice = None
    if len(sheets) > 1:
        advice = f"to read one of the sheets {listing([sheet.name for sheet in sheets])}, give "
        advice += f"`{address.text}#sheet={best[0].name}`"
    try:
        return [replace(_table(address, sheet), advice=advice) for sheet in best[: None if best[0].header.names else 1]]
    except DataError as error:
        raise DataError(error.code, error.message, hint="; ".join(filter(None, [error.hint, advice]))) from None


def _unpack(address: Address, content: bytes) -> dict[str, bytes]:
    archive = zipfile.ZipFile(io.BytesIO(content))
    members = [member for member in archive.infolist() if member.filename.endswith((".xml", ".rels"))]
    size = sum(member.file_size for member in members)
    if size > MOST_PACKED * max(len(content), 100_000):
        message = f"{address.path} would unpack to {size:,} bytes, over {MOST_PACKED} times its size"
        raise DataError("unreadable-data", message, hint="if it is a real workbook, save the sheet as CSV")
    reserve(4 * size, f"unpacking {address.path}")
    return {member.filename: archive.open(member).read(member.file_size) for member in members}


def _sheets(address: Address, parts: Mapping[str, bytes], wanted: Wanted) -> Iterator[Sheet]:
    """Those that are visible and not empty, or the one that is named."""
    checked = io.BytesIO()  # Calamine gets only the bytes whose size is known
    with zipfile.ZipFile(checked, "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    book = CalamineWorkbook.from_filelike(io.BytesIO(checked.getvalue()))
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if (chosen := address.settings.get("sheet")) is not None:
        names = [sheet.name for sheet in sheets if sheet.name.casefold().strip() == chosen.casefold().strip()]
        if not names:
            hint = did_you_mean(chosen, book.sheet_names) or f"it has {listing(book.sheet_names)}"
            raise DataError("unreadable-data", f"{address.path} has no sheet `{chosen}`", hint=hint)
    stale = re.search(rb'fullCalcOnLoad="(1|true)"', parts["xl/workbook.xml"]) is not None
    lengths = [len(text) for text in re.split(rb"<(?:\w+:)?si\b", parts.get("xl/sharedStrings.xml", b""))[1:]]
    for name in names:
        xml = _sheet_xml(parts, name)
        # A text is stored once, but each cell that shows it gets two copies.
        shown = (index for index in map(int, SHARED_TEXT.findall(xml)) if index < len(lengths))
        reserve(2 * sum(lengths[index] for index in shown), f"the text in {address.path}")
        _refuse_stray(f"sheet `{name}` of {address.path}", xml)
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        reserve(CELL_BYTES * math.prod(last + 1 for last in sheet.end or ()), f"sheet `{name}` of {address.path}")
        rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        if rows:
            cells = np.array(
                [[each.value if type(each) is CellError else each for each in row] for row in rows], object
            )
            if waiting := list(_uncalculated(xml, stale)):
                lacking = np.maximum(np.max(waiting, axis=0) + 1 - cells.shape, 0)
                cells = np.pad(cells, [(0, count) for count in lacking], constant_values="")
                cells[tuple(np.transpose(waiting))] = UNCALCULATED
            header = find_header(cells[:HEADER_WITHIN].tolist(), wanted)
            yield Sheet(name, cells, sheet.merged_cell_ranges, header, frozenset(_hidden_rows(xml)))


def _sheet_xml(parts: Mapping[str, bytes], name: str) -> bytes:
    sheets = ElementTree.fromstring(parts["xl/workbook.xml"]).iterfind(".//{*}sheet")
    links = ElementTree.fromstring(parts["xl/_rels/workbook.xml.rels"])
    [link] = [
        value for each in sheets if each.get("name") == name for key, value in each.items() if key.endswith("}id")
    ]
    [target] = [each.attrib["Target"] for each in links if each.get("Id") == link]
    return parts[target[1:] if target.startswith("/") else f"xl/{target}"]


def _refuse_stray(title: str, xml: bytes) -> None:
    """Calamine allocates the whole rectangle round the filled cells, up to 3 GB, and aborts if it cannot."""
    height, columns, count = 0, set(), 0
    for cell in FILLED_CELL.finditer(xml):
        height, count = max(height, int(cell[2])), count + 1
        columns.add(cell[1])
    area = height * (1 + max(map(_column, columns), default=0))
    if area > MOST_EMPTY + 20 * count:
        message = f"{title} has {count:,} filled cells, strewn over {area:,}"
        raise DataError("bad-table", message, hint="delete the stray cells far below or to the right of the table")


def _uncalculated(xml: bytes, stale: bool) -> Iterator[Corner]:
    """Formulas that a script wrote have no value, or a 0 that the workbook asks to have calculated on opening."""
    for formula in FORMULA.finditer(xml):
        if not formula[1] or (stale and formula[1] == b"0"):
            cell = FILLED_CELL.match(xml, xml.rfind(b"<", 0, formula.start()))
            if cell and not (b'"str"' in cell[0] and not stale):
                yield int(cell[2]) - 1, _column(cell[1])


def _hidden_rows(xml: bytes) -> Iterator[int]:
    """Calamine does not tell. A row that gives no number follows the one before."""
    number = 0
    for attributes in ROW.findall(xml) if HIDDEN.search(xml) else ():
        number = int(given[1]) if (given := ROW_NUMBER.search(attributes)) else number + 1
        if HIDDEN.search(attributes):
            yield number


def _column(letters: bytes) -> int:
    return int(sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters.upper()))) - 1)


def _table(address: Address, sheet: Sheet) -> Table:
    title, cells, top = f"sheet `{sheet.name}` of {address.path}", sheet.cells, sheet.header.position
    # A name that is merged over two rows of a header stands in the upper, and the data starts below the lower.
    bottom = max((last for (first, _), (last, _) in sheet.merges if first <= top <= last), default=top)
    for (first, left), (last, right) in sheet.merges:
        area = cells[first : last + 1, left : (right if first > bottom else left) + 1]
        if area.size:
            area[...] = area[0, 0]
    header = [next((cell for cell in column[::-1] if cell != ""), "") for column in cells[top : bottom + 1].T]
    body = cells[bottom + 1 :, : width(header)]
    rows: list[Row] = [row if any(str(cell).strip() for cell in row) else [] for row in body.tolist()]
    numbered = _meant(address, title, dict(enumerate(rows, bottom + 2)), sheet.hidden)
    table = collect(address, title, header[: width(header)], numbered.items(), np.empty_like(body))
    marks = marks_shown(cell for cell in body[:1000].flat if isinstance(cell, str))
    table = replace(table, decimal_mark=lone_mark(marks))
    refuse_footer(table)
    return replace(table, fetch=lambda at: _checked(Entry(table, table.names[at], np.asarray(table.fetch(at)))))


def _meant(address: Address, title: str, rows: dict[int, Row], hidden: frozenset[int]) -> dict[int, Row]:
    """A filter may be meant to leave rows out, or be left over from a look at the data."""
    if address.settings.get("hidden") == "skip":
        return {number: row for number, row in rows.items() if number not in hidden}
    if "hidden" not in address.settings and (unseen := sorted(filter(rows.get, hidden))):
        message = f"{title} has rows that are hidden or filtered out: {abridged(list(map(str, unseen[:9])), 8)}"
        hint = f"give the file as `{address.text}#hidden=skip` to leave them out, or with `#hidden=read`"
        raise DataError("ambiguous-data", message, hint=hint)
    return rows


def _checked(entry: Entry) -> AnyArray:
    if (waiting := entry.cells == UNCALCULATED).any():
        message = f"{entry.where(int(waiting.argmax()))}: the formula has never been calculated"
        raise DataError("bad-value", message, hint=SAVE_AGAIN.partition(",")[0])
    days = [cell.day for cell in entry.cells if isinstance(cell, date)]
    for position, cell in enumerate(entry.cells if days and max(days) <= 12 else ()):
        if isinstance(cell, str) and TEXT_DATE.match(cell):
            problem = "is text among real dates, whose day and month the spreadsheet may have swapped"
            hint = "import the column again as text, or with its order of day and month stated"
            raise entry.fault("ambiguous-data", position, problem, hint)
    return entry.cells
