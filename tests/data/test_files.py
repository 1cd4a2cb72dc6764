"""Files as people save them give the clean file's result, or a message that names the cause."""

import json
import subprocess
import sys
from math import nan

import pytest
from numpy.testing import assert_array_equal

from tests.data.reading import lists, read, refusal

PROGRAM = "site: Site[N]; in_bed: real[N]; ill: bool[N]"
CLEAN = "site,in_bed,ill\nNorth,1.5,true\nEast,-1200,false\n"
EXPECTED = {"site": [1, 0], "in_bed": [1.5, -1200], "ill": [1, 0], "Site": ["East", "North"]}
RECORDS = [{"site": "North", "in_bed": 1.5, "ill": True}, {"ill": False, "in_bed": -1200, "site": "East", "x": {}}]


@pytest.fixture
def save(tmp_path):
    def write(text, name="data.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", "\n\n,,\n"),
        "Ward survey\nExported by A, B, C and D, 2024\n\n" + CLEAN,
        "site,,\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        "site;in_bed;ill\nNorth;1,5;yes\nEast;-1.200;no\n",
        'Site,In Bed,ILL\n"North","1.50",Y\n"East","−1,200",N\n',
        ',note,note,site,in_bed,ill\n0,"a,\nb",?,North,1.5,1\n1,,?,East,-1.2E3,0\n',
    ],
)
def test_spellings_of_one_table(save, text):
    assert lists(PROGRAM, save(text)) == EXPECTED


def test_json_as_records_or_as_arrays(save):
    arrays = {name: [record[name] for record in RECORDS] for name in RECORDS[0]}
    assert lists(PROGRAM, str(save(json.dumps(RECORDS), "a.json"))) == EXPECTED
    assert lists(PROGRAM, save(json.dumps(arrays), "b.json")) == lists(PROGRAM, RECORDS) == EXPECTED


@pytest.mark.parametrize(
    ("code", "words", "text"),
    [
        ("ambiguous-data", ["row 3", "`y`", "1,234", "1234 or 1.234"], 'y,z\n5,0\n"1,234",0\n'),
        ("ambiguous-data", ["1.234"], "y;z\n1.234;0\n"),
        ("ambiguous-data", ["decimal mark"], "y;z\n1.5;0\n2,5;0\n"),
        ("ambiguous-data", ["row 3", "blank"], "y\n1\n\n2\n"),
        ("ambiguous-data", ["row 3", "blank"], "y\n1\n  \n2\n"),
        ("ambiguous-data", ["columns 1 and 3"], "y,z,y\n1,2,3\n"),
        ("ambiguous-data", ["columns 1 and 2"], "Y, Y\n1,2\n"),
        ("ambiguous-data", ["row 4", "Total"], "g,y\na,1\nb,2\nTotal,3\n"),
        ("bad-table", ["row 2", "3 cells"], "y,z\n1,234,0\n"),
        ("bad-table", ["row 3", "1 cell"], "z,y\n1,2\n3\n"),
        ("bad-table", ["row 2", "comma"], "y\n1,5\n2,5\n"),
        ("bad-table", ["row 2", "quote"], 'y,z\n1,"a\n2,b\n'),
        ("bad-table", ["row 3", "repeats"], "y,z\n1,2\ny,z\n3,4\n"),
        ("bad-table", ["no rows"], "y,z\n"),
        ("bad-table", ["no rows"], ""),
        ("bad-table", ["spaces", "write.csv"], '"g" "y"\n"1" "a" 2.5\n'),
        ("bad-table", ["spaces"], "x  y\n1  2.5\n"),
        ("bad-table", ["row names"], '"g"\t"y"\n"1"\t"a"\t2.5\n'),
        ("bad-value", ["row 5", "12 kg", "data.csv"], "Weights\n\ny,z\n1,2\n12 kg,3\n"),
        ("missing-value", ["row 3", "column `y`"], "y,z\n1,2\n,3\n"),
        ("data-not-given", ["`a`, `b`"], "a,b\nq,n\nr,y\ns,n\n"),
        ("unreadable-data", ["UTF-8"], "y,é\n1,2\n".encode("cp1252")),
    ],
)
def test_tables_refused(save, code, words, text):
    refusal(code, words, "y: real[N]", save(text))


@pytest.mark.parametrize(
    ("code", "words", "name", "text"),
    [
        ("ambiguous-data", ["twice", "`y`"], "a.json", '{"y": [1], "y": [2]}'),
        ("ambiguous-data", ["twice"], "a.json", '[{"y": 1, "y": 2}]'),
        ("missing-value", ["row 2"], "a.json", '[{"y": 1}, {}]'),
        ("unreadable-data", ["line 1"], "a.json", '{"y": [1,]}'),
        ("unreadable-data", ["JSON"], "a.json", "[" * 5000),
        ("unreadable-data", ["records"], "a.json", "[1, 2]"),
        ("unreadable-data", ["Excel", "CSV"], "a.xlsx", ""),
        ("unreadable-data", ["Parquet"], "a.parquet", ""),
        ("unreadable-data", ["NumPy"], "a.npz", ""),
    ],
    ids=range(9),
)
def test_other_files_refused(save, code, words, name, text):
    refusal(code, words, "y: real[N]", save(text, name))


def test_what_is_no_file(tmp_path):
    refusal("unreadable-data", ["nothing.csv"], "y: real", tmp_path / "nothing.csv")
    refusal("unreadable-data", ["list"], "y: real[N]", [1, 2])


def test_other_columns_settle_the_decimal_mark(save):
    assert lists("y: real[N]", save("y;z\n1,234;0,5\n")) == {"y": [1.234]}
    assert lists("y: real[N]", save("y;z\n1.234;0,5\n")) == {"y": [1234]}
    assert lists("y: real[N]", save("y;z\n1.234;0.5\n")) == {"y": [1.234]}


def test_one_column_keeps_its_quoted_empty_cells(save):
    assert_array_equal(read("~y: real[N]", save('y\n1\n""\nNA\n""\n\n')).arrays["y"], [1, nan, nan, nan])


@pytest.mark.parametrize("text", ["Weights\ny\n1\n2\n", "Source,Lab\ny\n1\n2\n", ",y,ill\n0,1,y\n1,2,n\n"])
def test_the_header_is_told_from_notes_and_from_data(save, text):
    assert lists("y: real[N]", save(text)) == {"y": [1, 2]}


def test_one_row_holds_single_values(save):
    assert lists("y: real; dim K", save("y,K\n1.5,3\n")) == {"y": 1.5}


def test_a_column_named_as_a_dimension_is_not_its_size(save):
    assert lists("y: real[N]", save("y,N\n1,500\n2,700\n")) == {"y": [1, 2]}


def test_a_column_over_sorted_labels_needs_a_key(save):
    refusal("unlabelled-data", ['by "g"'], "g: G[N]; u: real[G]", save("g,u\n2,20\n1,10\n"))


@pytest.mark.parametrize(
    "text",
    [
        "school: School[School]; y: real[School]",
        "y: real[School]; school: School[School]",
        'school: School[School] by "School"; y: real[School] by "school"',
    ],
)
def test_a_label_column_over_its_own_dimension_names_the_rows(save, text):
    assert lists(text, save("School,y\nB,2\nA,1\n")) == {"school": [0, 1], "y": [1, 2], "School": ["A", "B"]}


def test_another_table_still_needs_its_key(save):
    files = save("school\nB\nA\n"), save("name,y\nB,2\nA,1\n", "other.csv")
    refusal("unlabelled-data", ["by"], "school: School[School]; y: real[School]", *files)


def test_a_key_and_a_declaration_may_spell_one_header_differently(save):
    for text in ('g: G[N]; u: real[G] by "G"', 'g: G[N] from "G"; u: real[G] by "g"'):
        assert lists(text, save("G,u\nb,2\na,1\n")) == {"g": [1, 0], "u": [1, 2], "G": ["a", "b"]}


@pytest.mark.parametrize(
    "dates",
    [
        ("2024-02-01", "2023-12-31"),
        ("2024/2/1 00:00", "2023/12/31 00:00"),
        ("01/02/2024", "31/12/2023"),
        ("2/1/2024", "12/31/2023 12:00 AM"),
        ("1.2.2024", "31.12.2023"),
        ("1 Feb 2024", "31-Dec-2023"),
        ("February 1st, 2024", "Sun, 31 Dec 2023"),
        ("2024-02-01T01:00:00+01:00", "2023-12-31T00:00:00Z"),
    ],
)
def test_dates_sort_as_dates(dates):
    assert lists("day: Day[N]", day=dates) == {"day": [1, 0], "Day": ["2023-12-31", "2024-02-01"]}


@pytest.mark.parametrize(
    ("word", "dates"),
    [
        ("month", ["01/02/2024"]),
        ("month", ["13/02/2024", "02/13/2024"]),
        ("century", ["13/02/24"]),
        ("no such day", ["2023-02-29"]),
    ],
)
def test_unclear_dates_are_refused(word, dates):
    refusal("ambiguous-data", [word, dates[0]], "day: Day[N]", day=dates)


def test_reading_a_file_imports_no_data_frame_library(save):
    script = f"""
import sys
from ppl.data.supply import Inputs
Inputs([], [{str(save(CLEAN))!r}], {{}}).finish()
assert not {{"pandas", "polars", "scipy"}} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
