"""Files as people save them give the clean file's result, or a message that names the cause."""

import json
import subprocess
import sys
from contextlib import suppress
from itertools import product
from math import nan

import cchardet
import pytest
from numpy.testing import assert_array_equal

from ppl.data.files import delimited
from ppl.errors import DataError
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
        "Place,Counts,State\n" + CLEAN,
        "sep=|\r\n" + CLEAN.replace(",", "|"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        "site;in_bed;ill;Größe\nNorth;1,5;WAHR;1\nEast;-1\xa0200;FALSCH;1\n".encode("cp1252"),
        "site;in_bed;ill;°C\nNorth;1,5;oui;1\nEast;-1200;non;1\n".encode("cp1252"),
        'site,in_bed,ill\nNorth,1.5,1\nEast,"-1,200",0\n',
        "site,ｉｎ_ｂｅｄ,ill\nNorth,１．５,1\nEast,–1200,0\n",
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
    assert lists(PROGRAM, save("\n".join(map(json.dumps, RECORDS)), "a.jsonl")) == EXPECTED
    assert lists(PROGRAM, save(json.dumps(arrays).encode("utf-16"), "c.json")) == EXPECTED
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
        ("bad-value", ["row 3", "UTF-8"], "y,é,è,à\n1,é,è,à\n2".encode() + b"\xff,a,b,c\n"),
        ("bad-value", ["row 2", "units"], "y,z\nkg,m\n1,2\n"),
        ("missing-value", ["row 2", "units"], "y,z\n,m\n1,2\n"),
        ("bad-value", ["#DIV/0!"], "y,z\n1,2\n#DIV/0!,2\n"),
        ("bad-value", ["5๘"], "y,z\n5๘,2\n"),
        ("ambiguous-data", ["1.234", "#decimal=comma"], "y\tz\n1.234\t0\n950\t0\n"),
        ("ambiguous-data", ["1.234"], "Version 2.1\ny;z\n1.234;release 2.1\n"),
        ("ambiguous-data", ["row 4", "Summe"], "g;y\na;1\nb;2\nSumme;3\nQuelle;\n"),
        ("ambiguous-data", ["row 5", "sums"], "g,y\na,1\nb,2\nc,4\n,7\n"),
        ("ambiguous-data", ["row 5", "sums"], "g,y,z\na,1,5\nb,2,5\nc,4,5\nall,7,15\n"),
        ("ambiguous-data", ["row 5", "note"], "g,y\na,1\nb,2\n,\nSource: the ward,\n"),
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
        ("unreadable-data", ["Excel"], "a.xlsx", ""),
        ("unreadable-data", ["Parquet"], "a.parquet", ""),
        ("unreadable-data", ["NumPy"], "a.npz", ""),
        ("unreadable-data", [".xlsx"], "a.xls", ""),
        ("unreadable-data", ["line 2"], "a.jsonl", '{"y": 1}\n{"y":'),
    ],
    ids=range(11),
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


@pytest.mark.parametrize(
    ("program", "text", "name", "meanings"),
    [
        ("y: real[N]", "y;z\n1,234;0\n", "y", {"decimal=point": [1234], "decimal=comma": [1.234]}),
        ("y: real[N]", 'y,z\n"1,234",0\n', "y", {"decimal=point": [1234], "decimal=comma": [1.234]}),
        ("y: real[N]", "y\n1,234\n", "y", {"decimal=comma": [1.234]}),
        ("~y: real[N]", "y\n1\n\n2\n\n", "y", {"blanks=missing": [1, nan, 2], "blanks=skip": [1, 2]}),
        ("d: D[N]", "d\n01/02/2024\n", "D", {"dates=dmy": ["2024-02-01"], "dates=mdy": ["2024-01-02"]}),
        ("d: D[N]", "d\n1/2/24\n3/4/78\n", "D", {"dates=mdy": ["1978-03-04", "2024-01-02"]}),
        ("d: D[N]", "d\n01.02.24\n", "D", {"dates=dmy": ["2024-02-01"], "dates=mdy": ["2024-01-02"]}),
    ],
)
def test_the_cure_that_a_doubt_names_settles_it(save, program, text, name, meanings):
    with pytest.raises(DataError) as doubt:
        read(program, path := save(text))
    for setting, expected in meanings.items():
        assert f"#{setting}" in doubt.value.hint
        assert_array_equal(lists(program, f"{path}#{setting}")[name], expected)


def test_settings_are_checked_and_a_name_may_look_like_one(save):
    path = save("y,d\n1,13/02/2024\n")
    refusal("unreadable-data", ["decimal"], "y: real[N]", f"{path}#decimals=comma")
    refusal("unreadable-data", ["`dmy` or `mdy`"], "y: real[N]", f"{path}#dates=us")
    refusal("ambiguous-data", ["no such day"], "d: D[N]", f"{path}#decimal=point#dates=mdy")
    assert lists("y: real[N]", save("y\n1\n", "run#n=2.csv")) == {"y": [1]}


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("cp1252", ["Genève", "Zürich"]),
        ("cp1250", ["Gdańsk", "Kraków", "Łódź"]),
        ("cp1251", ["Казань", "Москва"]),
        ("cp932", ["さいたま", "大阪", "東京"]),
        ("gbk", ["上海", "北京", "广州"]),
        ("utf-8", ["да", "нет"]),
        ("utf-16", ["Αθήνα", "東京"]),
    ],
)
def test_labels_in_the_encodings_of_excel(save, encoding, labels):
    path = save(("site;y\r\n" + "".join(f"{label};2,5\r\n" for label in labels)).encode(encoding))
    assert lists(f"dim S = {json.dumps(labels)}; site: S[N]", path)["site"] == list(range(len(labels)))
    if not encoding.startswith(("utf", "cp1252")):
        refusal("ambiguous-data", ["row 2", "code page", f"for `{labels[0]}`"], "site: S[N]", path)
        path = f"{path}#encoding={encoding}"
    found = lists("site: S[N]; y: real[N]", path)
    assert (found["S"], found["y"]) == (labels, [2.5] * len(labels))


@pytest.mark.parametrize("labels", [["Düsseldorf", "Köln", "München"], ["Belém", "Goiânia", "São Paulo"]])
def test_western_labels_need_no_setting(save, labels):
    path = save("\n".join(["site", *labels]).encode("cp1252"))
    assert lists("site: S[N]", path)["S"] == labels
    refusal("unreadable-data", ["unknown encoding"], "site: S[N]", f"{path}#encoding=western")


@pytest.mark.parametrize("guess", ["cp1250", "iso8859-13", "cp852", "cp1251", "gb18030", None])
def test_a_guess_that_the_western_page_contradicts_is_never_a_wrong_label(save, monkeypatch, guess):
    monkeypatch.setattr(cchardet, "detect", lambda _: {"encoding": guess})
    for label, page in [("Genève", "cp1252"), ("Zürich", "cp1252"), ("Plzeň", "cp1250"), ("Омск", "cp1251")]:
        with suppress(DataError):
            assert lists("g: G[N]", save(f"g;y\n{label};1\n".encode(page)))["G"] == [label]
        with suppress(DataError):
            assert lists('x: real[N, D] from "x*"', save(f"y;x{label}\n1;2\n".encode(page)))["D"] == [f"x{label}"]


@pytest.mark.parametrize("guess", ["cp874", "cp1256", "cp1251", "cp932", "gb18030", "big5", "cp852", "utf-8"])
def test_a_wrong_guess_at_the_encoding_is_never_a_wrong_number(save, monkeypatch, guess):
    monkeypatch.setattr(cchardet, "detect", lambda _: {"encoding": guess})
    for cell, meant in [("–15", -15), ("1\xa0234", 1234), ("1’234", 1234), ("5ø", None), ("5½", None), ("±5", None)]:
        with suppress(DataError):
            assert lists("y: real[N]", save(f"g;y;z\né;{cell};7\n".encode("cp1252"))) == {"y": [meant]}


def test_letters_that_were_lost_name_their_cure(save, monkeypatch):
    monkeypatch.setattr(cchardet, "detect", lambda _: {"encoding": "UTF-8"})
    path = save("age,°C\n0–4,2\n".encode("cp1252"))
    refusal("bad-value", ["row 2", "UTF-8"], "age: Age[N]", path)
    refusal("data-not-given", ["UTF-8"], 'y: real[N] from "°C"', path)


def test_one_column_may_have_decimal_commas(save):
    assert lists("y: real[N]", save("y\r\n1,96\r\n5\r\n1,234\r\n")) == {"y": [1.96, 5, 1.234]}


def test_a_last_row_that_is_a_sum_by_chance_is_data(save):
    assert lists("y: int[N]", save("t,y\n1,1\n2,1\n3,2\n4,4\n")) == {"y": [1, 1, 2, 4]}


def test_rows_keep_their_numbers_in_a_long_file(save):
    text = "Title\n\ng,y\n" + "".join(f"a label of some length {n % 3},{n}\n\n" for n in range(1500))
    assert lists("g: G[N]; y: int[N]", save(text))["y"] == list(range(1500))
    refusal("bad-value", ["row 3004"], "y: int[N]", save(text + "a,?\n"))


def test_one_column_keeps_its_quoted_empty_cells(save):
    assert_array_equal(read("~y: real[N]", save('y\n1\n""\nNA\n""\n\n')).arrays["y"], [1, nan, nan, nan])


@pytest.mark.parametrize(
    "text", ["Weights\ny\n1\n2\n", "Source,Lab\ny\n1\n2\n", "Who,What\ng,y\na,1\nb,2\n", ",y,ill\n0,1,y\n1,2,n\n"]
)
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
        ("2024. 2. 1.", "2023年12月31日"),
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
assert not {{"pandas", "polars", "scipy", "pyarrow", "python_calamine"}} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


ODD_CELLS = ["", " ", "NA", "nan", "inf", "1e999", "007", "1.10", "1.1", "2.50", "1_0", "５", "5๘", " 3", "3 ", "1,234"]
ODD_CELLS += [
    '"4"',
    '""',
    '"a,b"',
    '"a""b"',
    '"a"b',
    'a"b',
    '"a',
    '"a\nb"',
    "#3",
    "\0",
    "3\0",
    "Total",
    "0x1",
    "1d3",
    "y",
]
ODD_ROWS = ["", "  ", "{0}{0}", "g{0}k{0}y", "a{0}1", "a{0}1{0}2{0}", "a{0}1{0}2{0}3", "{0}21{0}24"]


def outcome(program, path):
    try:
        return repr(lists(program, path))
    except DataError as error:
        return str(error)


@pytest.mark.parametrize("delimiter", ",;")
def test_numpy_splits_a_long_file_as_csv_does(save, monkeypatch, delimiter):
    rows = [["g", "k", "y"], *([f'"s{n % 2}"', str(n), f"{n}.5"] for n in range(1, 7))]
    lines = [delimiter.join(row) for row in rows]
    texts = [[*lines, odd.format(delimiter), *after] for odd in ODD_ROWS for after in ([], lines[1:2])]
    for cell, column in product(ODD_CELLS, range(3)):
        texts.append([*lines, delimiter.join([*rows[1][:column], cell, *rows[1][column + 1 :]])])
    monkeypatch.setattr(delimited, "SAMPLE", 6)
    for text, program in product(texts, ["g: G[N]; k: int[N]; ~y: real[N]", "k: K[N]; y: Y[N]"]):
        found = outcome(program, path := save("\r\n".join(["Title", *text])))
        with monkeypatch.context() as patch:
            patch.setattr(delimited, "regular_table", lambda *_: None)
            assert found == outcome(program, path), text
    monkeypatch.delattr(delimited, "collect")
    assert lists("k: int[N]", save("\n".join(lines) + "\n\n")) == {"k": [1, 2, 3, 4, 5, 6]}
