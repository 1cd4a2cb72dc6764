"""A block's values go to their places in the declared array, by label wherever order would be luck."""

import math
from collections.abc import Sequence

import numpy as np

from ppl.arrays import Floats, Ints
from ppl.data.blocks import Block
from ppl.data.dataset import Dimension, Label, Request
from ppl.data.labels import Coded, as_read, positions
from ppl.data.table import Entry, fold, listing
from ppl.errors import DataError

MOST_FOLDED_CELLS = 2**28  # 2 GB: a short table with two keys can ask for any amount


def declared_shape(request: Request, block: Block) -> tuple[int | None, ...]:
    """The block's size along each declared axis, or None where keys place its rows."""
    shape: tuple[int | None, ...] = block.shape
    keys = len(block.keys) or len(index_keys(request, block))
    in_file = block.first.table.file is not None and not request.axes
    if block.keys or keys > 1:
        shape = (None,) * keys + shape[1:]
    elif (block.first.table.rows is not None or in_file) and shape[:1] == (1,) and len(shape) == len(request.axes) + 1:
        shape = shape[1:]  # a table of one row holds single values, and R writes 5 to JSON as [5]
    if len(shape) != len(request.axes):
        declared = f"has the axes [{', '.join(map(str, request.axes))}]" if request.axes else "is a single value"
        given = f"has shape {list(block.shape)}" if block.shape else "is a single value"
        name = f"the stack of columns from {block.first.table.title}" if block.stacked else block.first
        hint = None
        if len(shape) == 1 < len(request.axes):
            hint = 'stack columns with `from ["a", "b"]`, or fold a long table with `by "row", "column"`'
        elif len(shape) > len(request.axes):
            hint = "declare a dimension for each axis" + ", with one for each key" * bool(block.keys)
        raise DataError("data-shape", f"`{request.name}` {declared}, but {name} {given}", hint=hint)
    return shape


def index_keys(request: Request, block: Block) -> tuple[Entry, ...]:
    """The labels that came with the rows, where they can stand for the leading axes."""
    index = block.first.index
    fits = len(index) + len(block.shape) - 1 == len(request.axes)
    return index if fits and not block.keys and not block.first.numbered else ()


def place_rows(request: Request, values: Floats, keys: Sequence[Coded], axes: Sequence[Dimension]) -> Floats:
    """Each row goes to the cell that its keys name. Cells that no row names are empty.

    Rows may repeat an input, as a long table repeats each patient's dose, but not an observation or a row's name.
    """
    sizes = tuple(axis.size for axis in axes)
    table = keys[0].entry.table
    if math.prod(sizes + values.shape[1:]) > max(MOST_FOLDED_CELLS, values.size):
        message = f"`{request.name}` would have shape {list(sizes)}, over the limit of {MOST_FOLDED_CELLS:,} cells"
        raise DataError("data-shape", message, hint="keep the table long, with a label column for each key")
    cells = np.ravel_multi_index([_key_positions(key, axis) for key, axis in zip(keys, axes, strict=True)], sizes)
    rows_in_cell = np.bincount(cells, minlength=math.prod(sizes))

    def name(cell: int) -> str:
        at = np.unravel_index(cell, sizes)
        return listing([(axis.labels or ())[position] for axis, position in zip(axes, at, strict=True)])

    _, firsts, key_of_row = np.unique(cells, return_index=True, return_inverse=True)
    earliest = firsts[key_of_row]
    differs = (values != values[earliest]).any(axis=tuple(range(1, values.ndim)))
    if (
        clashes := (earliest != np.arange(len(cells)))
        & (differs | request.observed | (request.labels_of in request.axes))
    ).any():
        row = int(clashes.argmax())
        first, second = keys[0].entry.where(int(earliest[row])), keys[0].entry.where(row)
        message = f"the key {name(int(cells[row]))} of `{request.name}` is repeated: {first}, and {second}"
        column = f"data {fold(axes[0].name)}: {axes[0].name}[Row]"
        hint = f"keep one row for each key, or give the rows a dimension of their own, with `{column}` and no `by`"
        raise DataError("repeated-key", message, hint=hint)
    if not request.may_be_empty and not rows_in_cell.all():
        message = f"`{request.name}` is missing for {name(int(rows_in_cell.argmin()))}: {table.title} has no such row"
        raise DataError("missing-value", message, hint="add the row, or check how its label is spelt in each table")
    placed = np.full((len(rows_in_cell), *values.shape[1:]), np.nan)
    placed[cells] = values
    return placed.reshape(sizes + values.shape[1:])


def order_columns(request: Request, block: Block, axis: Dimension) -> list[Entry]:
    """Stacked columns in the order of the axis: by their names where those are its labels, else as they came."""
    names = [entry.name for entry in block.entries]
    if len(set(names)) < len(names):
        raise DataError("repeated-key", f"`{request.name}` stacks a column twice: {listing(names)}")
    if axis.labels is None:
        return list(block.entries)
    labels = [str(label) for label in axis.labels]
    for spell in (list, _folded, _stems):
        ours, theirs = spell(names), spell(labels)
        if set(ours) == set(theirs) and len(set(ours)) == len(names):
            by_name = dict(zip(ours, block.entries, strict=True))
            return [by_name[label] for label in theirs]
    shared = set(names) & set(labels)
    if axis.sorted_from_data or any(
        name in shared and name != label for name, label in zip(names, labels, strict=True)
    ):
        message = f"the columns {listing(names)} of `{request.name}` are not the labels of `{axis.name}`"
        raise DataError("unknown-label", message, hint=f"name the columns {listing(labels)}")
    return list(block.entries)


def _key_positions(key: Coded, axis: Dimension) -> Ints:
    if axis.labels is None:
        message = f"{key.entry} has labels, but the axis of size {axis.size} that it is a key for has none"
        raise DataError("unknown-label", message, hint="give that axis a dimension with labels")
    found = positions(key, axis)
    if (empty := np.isnan(found)).any():
        message = f"{key.entry.where(int(empty.argmax()))}: the key is missing"
        raise DataError("missing-value", message, hint="fill it in, or delete the row")
    return found.astype(np.int64)


def _folded(names: Sequence[str]) -> list[Label | None]:
    return as_read([fold(name) for name in names])


def _stems(names: Sequence[str]) -> list[str]:
    """What tells the names apart: `a` and `b`, for `mean_a` and `mean_b`."""
    words = [fold(name).replace(".", "_").split("_") for name in names]
    shared = {word for word in words[0] if all(word in name for name in words)}
    return ["_".join(word for word in name if word not in shared) for name in words]
