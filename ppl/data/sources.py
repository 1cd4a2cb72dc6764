"""Paths, mappings and data frames become tables, and what they hold becomes entries."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ppl.arrays import AnyArray
from ppl.data.delimited import read_delimited
from ppl.data.table import Entry, Table
from ppl.errors import DataError

NOT_YET = {
    "Excel": (".xlsx", ".xlsm", ".xls", ".ods"),
    "Parquet and Arrow": (".parquet", ".pq", ".feather", ".arrow"),
    "NumPy": (".npy", ".npz"),
    "compressed": (".gz", ".zip", ".bz2", ".xz"),
}
REPEATED = object()  # stands for the values of a key that one JSON object has twice


def open_source(source: object, number: int, wanted: Callable[[str], bool]) -> Table:
    """The table of the `number`th source. `wanted` tells whether the program names a header."""
    if isinstance(source, str | os.PathLike):
        return _open_file(Path(source), wanted)
    if is_frame(source):
        return frame_table(f"data frame {number}", source)
    if _is_series(source) and (name := getattr(source, "name", None)):
        return mapping_table(f"series {number}", {name: source})
    if isinstance(source, Mapping):
        return mapping_table(f"mapping {number}", source)
    if _is_records(source):
        return _records_table(f"list of records {number}", source)
    hint = "give a path, a mapping or a data frame, or name the value, as in `y=...`"
    raise DataError("unreadable-data", f"data source {number} is a {type(source).__name__}, with no names", hint=hint)


def mapping_table(title: str, mapping: Mapping[Any, object]) -> Table:
    keys = list(mapping)
    return Table(title, [str(key) for key in keys], lambda position: mapping[keys[position]])


def is_frame(value: object) -> bool:
    kind = type(value)
    return hasattr(kind, "columns") and (hasattr(kind, "iloc") or hasattr(kind, "get_column"))


def frame_table(title: str, frame: Any) -> Table:
    """A pandas or Polars frame. The named levels of an index are columns too."""
    columns = list(frame.columns)
    names = [str(column) for column in columns]
    if not hasattr(type(frame), "iloc"):
        return Table(title, names, lambda position: frame.get_column(columns[position]), range(len(frame)))
    levels = [level for level in frame.index.names if level is not None and level not in columns]

    def fetch(position: int) -> object:
        if position < len(columns):
            return frame.iloc[:, position]
        return frame.index.get_level_values(levels[position - len(columns)]).to_series(index=frame.index)

    return Table(title, names + [str(level) for level in levels], fetch, range(len(frame)))


def make_entry(table: Table, name: str, value: Any) -> Entry:
    """The value as an array, with the labels that its rows came with."""
    if isinstance(value, Mapping):
        keys = _cells(table, name, list(value))
        parts = list(keys.reshape(len(keys), -1).T) if keys.size else []  # tuples are keys of several axes
        labels = tuple(Entry(table, f"{name}.keys()", part) for part in parts)
        return Entry(table, name, _cells(table, name, list(value.values())), labels)
    cells = _cells(table, name, value)
    if not (_is_series(value) and hasattr(type(value), "iloc")):
        return Entry(table, name, cells)
    index = value.index
    levels = (index.get_level_values(level) for level in range(index.nlevels))
    keys_of_rows = tuple(Entry(table, str(level.name or "index"), _cells(table, name, level)) for level in levels)
    numbered = index.nlevels == 1 and index.name is None and index.dtype.kind in "iu"
    return Entry(table, name, cells, keys_of_rows, numbered)


def _cells(table: Table, name: str, value: Any) -> AnyArray:
    if hasattr(value, "filled") and isinstance(value, np.ma.MaskedArray):  # `np.ma` is slow to import
        value = np.ma.filled(value.astype(np.float64 if value.dtype.kind in "biuf" else object), np.nan)
    if hasattr(value, "to_numpy"):
        value = value.to_numpy()
    # NumPy would pad text to its longest cell, and turn any numbers beside it into text.
    is_text = isinstance(value, list) and value and isinstance(value[0], str)
    try:
        cells = np.asarray(value, dtype=object if is_text else None)
    except ValueError:
        message = f"`{name}` in {table.title} is not rectangular: its rows differ in length"
        raise DataError("data-shape", message, hint="fill the short rows with null, or use a long table") from None
    if cells.dtype.kind in "biuf":
        return cells
    if cells.dtype.kind == "M":
        return cells.astype("datetime64[us]").astype(object)
    if cells.dtype.kind == "m":
        return cells.astype(str).astype(object)  # as objects, some durations would pass for plain integers
    cells = np.asarray(value, dtype=object)
    if any(cell is REPEATED for cell in cells.flat):
        raise DataError("ambiguous-data", f"{table.title} has a key twice, at `{name}`", hint="delete one of them")
    return cells


def _open_file(path: Path, wanted: Callable[[str], bool]) -> Table:
    suffix = path.suffix.lower()
    for family, suffixes in NOT_YET.items():
        if suffix in suffixes:
            hint = "save it as CSV, or load it in Python and give the data frame or the arrays"
            raise DataError("unreadable-data", f"{path}: {family} files cannot be read yet", hint=hint)
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise DataError("unreadable-data", f"{path} is not UTF-8 text", hint="save it as UTF-8 (CSV UTF-8)") from None
    except (OSError, ValueError) as error:
        raise DataError("unreadable-data", f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    return _json_table(str(path), text) if suffix == ".json" else read_delimited(str(path), text, wanted)


def _json_table(title: str, text: str) -> Table:
    try:
        content = json.loads(text, object_pairs_hook=_mark_repeats)
    except (ValueError, RecursionError) as error:
        raise DataError("unreadable-data", f"{title} is not valid JSON: {error}") from None
    if isinstance(content, dict):
        return mapping_table(title, content)
    if _is_records(content):
        return _records_table(title, content)
    hint = 'name the values, as in {"y": [1, 2]}'
    raise DataError("unreadable-data", f"{title} holds neither an object nor a list of records", hint=hint)


def _mark_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    content: dict[str, object] = {}
    for key, value in pairs:
        content[key] = REPEATED if key in content else value
    return content


def _records_table(title: str, records: Any) -> Table:
    keys = list({key: None for record in records for key in record})
    names, rows = [str(key) for key in keys], range(1, len(records) + 1)
    return Table(title, names, lambda position: [record.get(keys[position]) for record in records], rows)


def _is_records(value: object) -> bool:
    return isinstance(value, Sequence) and len(value) > 0 and all(isinstance(item, Mapping) for item in value)


def _is_series(value: object) -> bool:
    return hasattr(type(value), "to_numpy") and len(getattr(value, "shape", ())) == 1
