"""Mappings, data frames and xarray objects become tables, and what tables hold becomes entries."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ppl.arrays import AnyArray
from ppl.data.table import Axis, Entry, Table
from ppl.errors import DataError

REPEATED = object()  # stands for the values of a key that one JSON object has twice


def table_of(source: Any, number: int) -> Table:
    """The table of the `number`th source, which is not a file."""
    if is_frame(source):
        return frame_table(f"data frame {number}", source)
    if _is_xarray(source) and (isinstance(source, Mapping) or source.name is not None):
        dataset: Any = source if isinstance(source, Mapping) else source.to_dataset(name=source.name)
        keys = list(dataset.variables)
        return Table(f"dataset {number}", [str(key) for key in keys], lambda position: dataset[keys[position]])
    if _is_series(source) and (name := getattr(source, "name", None)):
        return mapping_table(f"series {number}", {name: source})
    if isinstance(source, Mapping):
        return mapping_table(f"mapping {number}", source)
    if isinstance(source, np.ndarray) and source.dtype.names:
        return fields_table(f"array {number}", source)
    if is_records(source):
        return records_table(f"list of records {number}", source)
    hint = "give a path, a mapping or a data frame, or name the value, as in `y=...`"
    raise DataError("unreadable-data", f"data source {number} is a {type(source).__name__}, with no names", hint=hint)


def mapping_table(title: str, mapping: Mapping[Any, object]) -> Table:
    keys = list(mapping)
    return Table(title, [str(key) for key in keys], lambda position: mapping[keys[position]])


def fields_table(title: str, array: AnyArray) -> Table:
    names, rows = array.dtype.names or (), range(len(array)) if array.ndim == 1 else None
    return Table(title, names, lambda position: array[names[position]], rows)


def records_table(title: str, records: Any) -> Table:
    keys = list({key: None for record in records for key in record})
    names, rows = [str(key) for key in keys], range(1, len(records) + 1)
    return Table(title, names, lambda position: [record.get(keys[position]) for record in records], rows)


def is_records(value: object) -> bool:
    return isinstance(value, Sequence) and len(value) > 0 and all(isinstance(item, Mapping) for item in value)


def is_frame(value: object) -> bool:
    kind = type(value)
    return hasattr(kind, "columns") and any(hasattr(kind, mark) for mark in ("iloc", "collect_schema", "column_names"))


def frame_table(title: str, frame: Any) -> Table:
    """A pandas, Polars or Arrow frame. The named levels of an index are columns too."""
    if hasattr(type(frame), "column_names"):
        return Table(title, frame.column_names, lambda position: frame.column(position).to_pandas(), range(len(frame)))
    if hasattr(type(frame), "collect_schema"):
        frame = frame.lazy().collect()
        return Table(title, frame.columns, frame.to_series, range(len(frame)))
    columns = list(frame.columns)
    names = [str(column) for column in columns]
    levels = [level for level in frame.index.names if level is not None and level not in columns]

    def fetch(position: int) -> object:
        if position < len(columns):
            return frame.iloc[:, position]
        return frame.index.get_level_values(levels[position - len(columns)]).to_series(index=frame.index)

    return Table(title, names + [str(level) for level in levels], fetch, range(len(frame)))


def make_entry(table: Table, name: str, value: Any) -> Entry:
    """The value as an array, with the labels that its rows came with."""
    if _is_xarray(value) and not isinstance(value, Mapping):
        axes = tuple(Axis(str(axis), _coordinate(table, value, axis)) for axis in value.dims)
        return Entry(table, name, _cells(table, name, value), axes=axes)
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


def _coordinate(table: Table, array: Any, axis: object) -> Entry | None:
    if axis not in array.indexes or array.indexes[axis].nlevels > 1:
        return None
    return Entry(table, str(axis), _cells(table, str(axis), array.indexes[axis]))


def _cells(table: Table, name: str, value: Any) -> AnyArray:
    if hasattr(value, "filled") and isinstance(value, np.ma.MaskedArray):  # `np.ma` is slow to import
        value = np.ma.filled(value.astype(np.float64 if value.dtype.kind in "biuf" else object), np.nan)
    if hasattr(type(value), "null_count") and hasattr(value, "to_pylist"):  # Arrow's own `to_numpy` refuses to copy
        value = value.to_pandas()
    if hasattr(value, "to_numpy"):
        value = value.to_numpy()
    # NumPy would pad text to its longest cell, and turn any numbers beside it into text.
    is_text = isinstance(value, list) and value and isinstance(value[0], str)
    try:
        cells = np.asarray(value, dtype=object if is_text else None)
    except ValueError:
        message = f"`{name}` in {table.title} is not rectangular: its rows differ in length"
        raise DataError("data-shape", message, hint="fill the short rows with null, or use a long table") from None
    if cells.dtype.kind in "biufT":
        return cells
    if cells.dtype.kind == "V" or (cells.dtype.kind == "U" and _code_points(cells).max(initial=0) > sys.maxunicode):
        raise DataError("bad-value", f"`{name}` in {table.title} holds raw bytes, and not numbers, dates or text")
    if cells.dtype.kind == "S":
        return np.strings.decode(cells, "utf-8", "replace").astype(object)
    if cells.dtype.kind == "M":
        return cells.astype("datetime64[us]").astype(object)
    if cells.dtype.kind == "m":
        return cells.astype(str).astype(object)  # as objects, some durations would pass for plain integers
    cells = np.asarray(value, dtype=object)
    if cells.ndim == 1 and cells.size and all(isinstance(cell, np.ndarray) for cell in cells):  # a column of lists
        return _cells(table, name, [cell.tolist() for cell in cells])
    if any(cell is REPEATED for cell in cells.ravel()):
        raise DataError("ambiguous-data", f"{table.title} has a key twice, at `{name}`", hint="delete one of them")
    return cells


def _code_points(text: AnyArray) -> AnyArray:
    return np.frombuffer(text.tobytes(), f"{text.dtype.byteorder}u4")


def _is_xarray(value: object) -> bool:
    return hasattr(type(value), "dims") and hasattr(type(value), "coords")


def _is_series(value: object) -> bool:
    return hasattr(type(value), "to_numpy") and len(getattr(value, "shape", ())) == 1
