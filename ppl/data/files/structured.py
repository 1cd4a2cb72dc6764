"""JSON, NumPy and Parquet files, which name and type their own contents."""

import io
import json
import math
import warnings

import numpy as np

from ppl.arrays import AnyArray
from ppl.data.files.address import Address, reading
from ppl.data.sources import REPEATED, fields_table, is_records, mapping_table, records_table
from ppl.data.table import Table
from ppl.errors import DataError
from ppl.extras import extra
from ppl.memory import reserve

CELL_BYTES = 32  # an element as it is stored, as an object, and as the float that it becomes


def read_json(address: Address, content: bytes) -> Table:
    with reading(address, "JSON"):
        value = json.loads(content, object_pairs_hook=_mark_repeats)
    if name := address.settings.get("name"):
        value = {name: value}
    if isinstance(value, dict):
        return mapping_table(str(address.path), value)
    if is_records(value):
        return records_table(str(address.path), value)
    hint = f'name the values, as in {{"y": [1, 2]}}, or give the file as `{address.text}#name=y`'
    raise DataError("unreadable-data", f"{address.path} holds neither an object nor a list of records", hint=hint)


def read_json_lines(address: Address, content: bytes) -> Table:
    records = []
    for number, line in enumerate(content.splitlines(), 1):
        if line.strip():
            with reading(address, f"JSON, at line {number}"):
                records.append(json.loads(line, object_pairs_hook=_mark_repeats))
    if not is_records(records):
        raise DataError("unreadable-data", f"{address.path} does not hold one record on each line")
    return records_table(str(address.path), records)


def read_numpy(address: Address, content: bytes) -> Table:
    """The arrays of an archive, the fields of a structured array, or one array under the name of its file."""
    import zipfile

    title, hint = str(address.path), "pickled objects are never loaded: save numbers, dates or text of fixed width"

    def load(packed: bytes) -> AnyArray:
        with reading(address, "NumPy arrays", hint), warnings.catch_warnings(action="ignore"):
            array: AnyArray = np.lib.format.read_array(io.BytesIO(packed), allow_pickle=False)
        reserve(CELL_BYTES * math.prod(size or 1 for size in array.shape), f"reading {title}")
        return array

    def unpack(position: int) -> AnyArray:
        member = archive.infolist()[position]
        reserve(2 * member.file_size, f"unpacking {title}")
        with reading(address, "NumPy arrays"):
            return load(archive.open(member).read(member.file_size))

    if address.path.suffix.lower() == ".npz":
        with reading(address, "NumPy arrays"):
            archive = zipfile.ZipFile(io.BytesIO(content))
        return Table(title, [name.removesuffix(".npy") for name in archive.namelist()], unpack)
    if (array := load(content)).dtype.names:
        return fields_table(title, array)
    advice = f"to read its array under another name, give it as `{address.path}#name=...`"
    return Table(title, [address.settings.get("name", address.path.stem)], lambda _: array, advice=advice)


def read_parquet(address: Address, content: bytes) -> Table:
    with extra("parquet", "reading a Parquet file"):
        import pyarrow.parquet

    with reading(address, "Parquet"):
        source = pyarrow.BufferReader(content)
        metadata = pyarrow.parquet.read_metadata(source)
        # As a dictionary, a text that many rows share is held once.
        options = {"read_dictionary": range(metadata.num_columns), "page_checksum_verification": True}
        file = pyarrow.parquet.ParquetFile(source, metadata=metadata, **options)
        names, size = file.schema_arrow.names, metadata.num_rows
    reserve(CELL_BYTES * size, f"a column of {address.path}")

    def fetch(position: int) -> object:
        with reading(address, "Parquet"):
            column = file.read([names[position]], use_threads=False).column(names[position])
            column.validate(full=True)
            if len(column) != size:
                raise ValueError(f"`{names[position]}` has {len(column)} of its {size} rows")
            return column.to_pandas()

    return Table(str(address.path), names, fetch, range(size))


def _mark_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    content: dict[str, object] = {}
    for key, value in pairs:
        content[key] = REPEATED if key in content else value
    return content
