"""Damaged data files of every format give a result or a `ppl.Error`.

`python -m tests.fuzz.campaign test_data_files NUMBER` shows one case.
"""

import io
import json
import re
import tempfile
import zipfile
from datetime import date, datetime
from functools import cache
from pathlib import Path

import numpy as np

from tests.data.reading import read
from tests.fuzz.campaign import campaign, case_count

COLUMNS = {
    "day": ["2024-01-05", "2024-01-13", "2024-02-01", "2023-12-31"],
    "site": ["Zürich", "007", "Bern, Stadt", "Zürich"],
    "ill": [True, False, True, False],
    "y": [1.5, -1234.25, 0.125, 3.0],
    "k": [3, 1200, 0, 15],
}
ROWS = [list(COLUMNS), *zip(*COLUMNS.values(), strict=True)]
PROGRAMS = [
    "day: Day[N]; site: Site[N]; ill: bool[N]; ~y: real[N]; k: int[N]",
    '~y: real[Day, Site] by "day", "site"',
    '~x: real[N, D] from ["y", "k"]',
    "k: K[N]; y: Y[N]",
    "~y: real[N]",
]
SETTINGS = [""] * 8 + ["#decimal=comma", "#dates=mdy", "#blanks=missing", "#sheet=Data", "#name=y"]
SETTINGS += ["#encoding=cp1252", "#hidden=skip"]
PIECES = [
    *(text.encode() for text in ("", "0", "-1", "1e999", "NaN", "null", "9" * 10, "9" * 400, "1,234", "1/2/24", "é")),
    *(b'"', b",", b";", b"\t", b"\n", b"\r", b"\0", b"\xff\xfe", b"\xff\xff\xff\x7f", b"sep=;\n", b"Total", b"y"),
    *(b"[]", b"{}", b"[[1]]", b'{"a": [1, 2]}', b"[" * 70 + b"]" * 70, b"[" * 5000, b"\\ud800"),
    *(b"XFD1048576", b"A0", b"ZZZZZZZ1", b"A1:XFD1048576", b"<c/>", b"<row>", b"<f>A1</f>", b"U0", b"V8", b"m8", b"O"),
]
TOKEN = re.compile(rb"[\w.]+")


def _text(delimiter, encoding):
    lines = [delimiter.join(f'"{cell}"' if "," in str(cell) else str(cell) for cell in row) for row in ROWS]
    text = "Ward survey\r\n\r\n" + "\r\n".join(lines)
    return (text.replace(".", ",") if delimiter == ";" else text).encode(encoding)


def _workbook(file):
    import xlsxwriter

    with xlsxwriter.Workbook(file, {"default_date_format": "yyyy-mm-dd", "in_memory": True}) as book:
        book.set_properties({"created": datetime(2024, 1, 1)})
        sheet = book.add_worksheet("Data")
        sheet.merge_range("A1:C1", "Ward survey")
        for number, (day, *rest) in enumerate(ROWS, 1):
            sheet.write_row(number, 0, [day if number == 1 else date.fromisoformat(day), *rest])
        sheet.write_formula("E6", "=3*5", value=15)
        book.add_worksheet("Notes").write("A1", "simulated")


def _parquet(file, compression):
    import pyarrow.parquet

    days = [date.fromisoformat(day) for day in COLUMNS["day"]]
    pyarrow.parquet.write_table(pyarrow.table(COLUMNS | {"day": days}), file, compression=compression)


RECORDS = [dict(zip(COLUMNS, row, strict=True)) for row in ROWS[1:]]
WRITERS = {
    "commas.csv": lambda file: file.write(_text(",", "utf-8")),
    "semicolons.csv": lambda file: file.write(_text(";", "cp1252")),
    "tabs.txt": lambda file: file.write(_text("\t", "utf-16")),
    "stan.json": lambda file: file.write(json.dumps(COLUMNS | {"N": 4}).encode()),
    "records.json": lambda file: file.write(json.dumps(RECORDS).encode()),
    "records.jsonl": lambda file: file.write("\n".join(map(json.dumps, RECORDS)).encode()),
    "y.npy": lambda file: np.save(file, COLUMNS["y"]),
    "fields.npy": lambda file: np.save(file, np.rec.fromarrays(list(COLUMNS.values()), names=list(COLUMNS))),
    "arrays.npz": lambda file: np.savez_compressed(file, **COLUMNS | {"day": np.array(COLUMNS["day"], "M8[D]")}),
    "book.xlsx": _workbook,
    "book.xlsm": _workbook,
    "plain.parquet": lambda file: _parquet(file, "none"),
    "packed.parquet": lambda file: _parquet(file, "snappy"),
}


@cache
def sound(name):
    WRITERS[name](file := io.BytesIO())
    return file.getvalue()


def damaged(content, random):
    for _ in range(random.choice([1, 1, 1, 2, 4])):
        start = random.randrange(len(content) + 1)
        stop, tokens = start + random.randrange(1, 20), list(TOKEN.finditer(content))
        match random.randrange(8):
            case 0:
                content = content[:start]
            case 1 | 2:
                flipped = bytes(byte ^ 1 << random.randrange(8) for byte in content[start : start + 1])
                content = content[:start] + flipped + content[start + 1 :]
            case 3:
                content = content[:start] + content[start:stop] * random.choice([0, 2, 50]) + content[stop:]
            case 4:
                piece = random.choice(PIECES)
                content = content[:start] + piece + content[start + random.choice([0, len(piece)]) :]
            case _ if tokens:
                token, piece = random.choice(tokens), random.choice([random.choice(PIECES), random.choice(tokens)[0]])
                content = content[: token.start()] + piece + content[token.end() :]
    return content


def damaged_within(content, random):
    """An archive with sound checksums round a damaged member, which gets further than a damaged archive."""
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(file := io.BytesIO(), "w") as new:
        victim = random.choice([*old.namelist(), *[name for name in old.namelist() if "sheet1" in name] * 12])
        for name in old.namelist():
            new.writestr(name, damaged(old.read(name), random) if name == victim else old.read(name))
    return file.getvalue()


def run_case(random, reach, show):
    name, program = random.choice(list(WRITERS)), random.choice(PROGRAMS)
    within = sound(name).startswith(b"PK") and random.random() < 0.8
    content = (damaged_within if within else damaged)(sound(name), random)
    show(f"{name}: {program}: {content!r}")
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, name)).write_bytes(content)
        read(program, f"{path}{random.choice(SETTINGS)}")
    reach(path.suffix)


def test_damaged_files_give_a_result_or_an_error():
    stages, faults = campaign("test_data_files", 0, count := case_count(500))
    assert not faults
    assert stages["tried"] == count
    assert count < 500 or all(stages[Path(name).suffix] for name in WRITERS), "some format is never read to its end"
