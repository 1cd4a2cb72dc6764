"""A file's suffix chooses its reader."""

import os
from dataclasses import replace

from ppl.data.files.address import Address, address_of, reading
from ppl.data.files.delimited import read_delimited
from ppl.data.files.grid import Wanted
from ppl.data.files.structured import read_json, read_json_lines, read_numpy, read_parquet
from ppl.data.table import Table
from ppl.errors import DataError
from ppl.memory import reserve

CURES = {
    "save it as .xlsx or CSV": (".xls", ".xlsb", ".ods", ".numbers"),
    "unpack it first": (".gz", ".zip", ".bz2", ".xz", ".zst", ".7z"),
    "save it as CSV, or load it in Python and give the frame or the arrays": (
        *(".feather", ".arrow", ".nc", ".h5", ".hdf5", ".mat", ".pkl", ".pickle"),
        *(".rds", ".rda", ".rdata", ".sav", ".dta", ".sas7bdat"),
    ),
}


def open_file(source: str | os.PathLike[str], wanted: Wanted) -> list[Table]:
    """One table, or one for each sheet. `wanted` tells whether the program names a header."""
    address = address_of(source)
    tables = [replace(table, file=address.text) for table in _read(address, wanted)]
    if decimal := address.settings.get("decimal"):
        tables = [replace(table, decimal_mark="," if decimal == "comma" else ".", grouped=True) for table in tables]
    if dates := address.settings.get("dates"):
        tables = [replace(table, day_first=dates == "dmy") for table in tables]
    return tables


def _read(address: Address, wanted: Wanted) -> list[Table]:
    suffix = address.path.suffix.lower()
    for cure, suffixes in CURES.items():
        if suffix in suffixes:
            raise DataError("unreadable-data", f"{address.path}: {suffix} files cannot be read", hint=cure)
    with reading(address, "a file"):
        reserve(4 * address.path.stat().st_size, f"reading {address.path}")
        content = address.path.read_bytes()
    match suffix:
        case ".xlsx" | ".xlsm":
            from ppl.data.files.workbook import read_workbook

            return read_workbook(address, content, wanted)
        case ".json":
            return [read_json(address, content)]
        case ".jsonl" | ".ndjson":
            return [read_json_lines(address, content)]
        case ".npy" | ".npz":
            return [read_numpy(address, content)]
        case ".parquet" | ".pq":
            return [read_parquet(address, content)]
    return [read_delimited(address, content, wanted)]
