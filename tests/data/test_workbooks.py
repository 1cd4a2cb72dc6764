"""Excel workbooks as people lay them out, and as scripts write them."""

import zipfile
from datetime import date, datetime
from math import nan

import openpyxl
import pytest
import xlsxwriter
from numpy.testing import assert_array_equal

import ppl
from tests.data.reading import lists, read, refusal

HOMES = [["county", "y"], ["b", 1], ["a", 2], ["b", 3]]


@pytest.fixture
def book(tmp_path):
    def write(rows=None, merged=(), hidden=(), **sheets):
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        for name, cells in (sheets or {"Data": rows}).items():
            sheet = workbook.create_sheet(name)
            sheet.sheet_state = "hidden" if name in hidden else "visible"
            for row in cells:
                sheet.append(row)
            for area in merged:
                sheet.merge_cells(area)
        workbook.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return write


def test_a_sheet_with_a_title_margins_and_typed_cells(book):
    rows = [
        [None, "Ward survey"],
        [],
        [None, "Day", "Code", "In Bed", "ill"],
        [None, datetime(2024, 2, 1), "007", 1.234, True, None, "checked"],
        [],
        [None, date(2023, 12, 31), 7, " 2,5", "no"],
    ]
    found = lists("day: Day[N]; code: Code[N]; in_bed: real[N]; ill: bool[N]", book(rows, merged=["B1:E1"]))
    assert found == {
        "day": [1, 0],
        "code": [0, 1],
        "in_bed": [1.234, 2.5],
        "ill": [1, 0],
        "Day": ["2023-12-31", "2024-02-01"],
        "Code": ["007", "7"],
    }


@pytest.mark.parametrize("text", ["site: S[N]", "site: S[N]; y: real[N]"])
def test_merged_cells_in_the_header_and_below_it(book, text):
    rows = [["site", "Counts", None], [None, "x", "y"], ["b", 1, 2], [None, 3, 4], ["a", 5, None]]
    found = lists(text, book(rows, merged=["A1:A2", "B1:C1", "A3:A4", "B5:C5"]))
    assert (found["site"], found.get("y", [2, 4, 5])) == ([1, 1, 0], [2, 4, 5])


def test_each_sheet_gives_what_it_alone_holds(book):
    path = book(Notes=[["About"], ["y", "radon"]], Homes=HOMES, Counties=[["county", "u"], ["b", 20], ["a", 10]])
    found = lists('county: County[N]; y: real[N]; u: real[County] by "county"', path)
    assert (found["y"], found["u"]) == ([1, 2, 3], [10, 20])


def test_sheets_alike_must_be_named_unless_hidden(book):
    sheets = {"Before": HOMES, "After it": [["y"], [9]]}
    refusal("ambiguous-data", ["book.xlsx#sheet=Before", "After it"], "y: real[N]", path := book(**sheets))
    assert lists("y: real[N]", f"{path}#sheet=after it") == {"y": [9]}
    refusal("unreadable-data", ["Before"], "y: real[N]", f"{path}#sheet=Befor")
    assert lists("y: real[N]", book(hidden=["After it"], **sheets)) == {"y": [1, 2, 3]}


def test_empty_cells_and_not_available_are_missing(book):
    path = book([["g", "y"], ["a", "#N/A"], ["b", None], ["c", 0]])
    assert_array_equal(read("~y: real[N]", path).arrays["y"], [nan, nan, 0])


@pytest.mark.parametrize(
    ("code", "words", "text", "rows"),
    [
        ("bad-value", ["row 3", "sheet `Data`", "#DIV/0!"], "~y: real[N]", [["y"], [1], ["#DIV/0!"]]),
        ("bad-value", ["#REF!"], "g: G[N]", [["g"], ["a"], ["#REF!"]]),
        ("bad-value", ["row 3", "calculated"], "~y: real[N]", [["y"], [1], ["=A2*2"]]),
        ("bad-value", ["2024-01-02"], "y: real[N]", [["y"], [1.5], [date(2024, 1, 2)]]),
        ("ambiguous-data", ["1,234", "#decimal=comma"], "y: real[N]", [["y"], [1.5], ["1,234"]]),
        ("ambiguous-data", ["swapped"], "d: D[N]", [["d"], [date(2024, 12, 1)], ["13/01/2024"]]),
        ("ambiguous-data", ["Total"], "y: real[N]", [*HOMES, ["Total", 6]]),
        ("ambiguous-data", ["sums"], "y: real[N]", [*HOMES, [None, 6]]),
        ("ambiguous-data", ["#blanks=missing"], "~y: real[N]", [["y"], [1], [], [2]]),
        ("data-not-given", ["`county`"], "z: real[N]", HOMES),
        ("bad-table", ["no rows"], "y: real[N]", []),
    ],
)
def test_sheets_refused(book, code, words, text, rows):
    refusal(code, words, text, book(rows))


def test_a_formula_gives_its_value_but_not_the_zero_that_a_script_left(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["x", "y", "z"])
        sheet.write_row(1, 0, [4, None, "=A2*3"])
        sheet.write_formula(1, 1, "=A2*2", value=8)
    assert lists("y: real[N]", path) == {"y": [8]}
    refusal("bad-value", ["`z`", "calculated"], "z: real[N]", path)
    rewrite(path, "xl/workbook.xml", b'fullCalcOnLoad="1"', b"")
    assert lists("z: real[N]", path) == {"z": [0]}


def test_one_long_text_in_many_cells_counts_for_each(tmp_path, monkeypatch):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as workbook:
        workbook.add_worksheet().write_column(0, 0, ["g", *["a" * 30_000] * 1000])
    monkeypatch.setenv("PPL_MEMORY_GB", "0.01")
    with pytest.raises(ppl.Error, match="memory-limit"):
        read("g: G[N]", path)


def rewrite(path, member, old, new):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert old in parts[member]
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
        for name, part in parts.items():
            archive.writestr(name, part.replace(old, new) if name == member else part)
    return path


@pytest.mark.parametrize(
    ("code", "word", "old", "new", "times"),
    [
        ("unreadable-data", "unpack", b"</sheetData>", b"    ", 6_000_000),
        ("bad-table", "stray", b'r="B4"', b'r="XFD1048576"', 1),
    ],
)
def test_a_small_file_cannot_ask_for_all_memory(book, code, word, old, new, times):
    refusal(code, [word], "y: real[N]", rewrite(book(HOMES), "xl/worksheets/sheet1.xml", old, new * times))


def test_hidden_rows_count_only_as_their_owner_says(book):
    workbook = openpyxl.load_workbook(path := book([["Homes"], *HOMES]))
    for number in 1, 9:  # neither holds data
        workbook.active.row_dimensions[number].hidden = True
    workbook.save(path)
    assert lists("y: real[N]", path) == {"y": [1, 2, 3]}
    workbook.active.row_dimensions[4].hidden = True
    workbook.save(path)
    refusal("ambiguous-data", ["filtered out: 4", "#hidden=skip", "#hidden=read"], "y: real[N]", path)
    assert lists("y: real[N]", f"{path}#hidden=read") == {"y": [1, 2, 3]}
    assert lists("county: C[N]; y: real[N]", f"{path}#hidden=skip") == {"county": [0, 0], "y": [1, 3], "C": ["b"]}
