"""The axes of an xarray object line up with a declaration's by name."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ppl.data.dataset import Request
from ppl.data.table import Axis, Entry, fold, listing
from ppl.errors import DataError

UNNAMED = re.compile(r"dim_\d+")  # what xarray calls an axis that nobody named


def in_declared_order(request: Request, entry: Entry, stacked: bool) -> Entry:
    """Transposed so that each axis is the one that `by` names, or has its dimension's name, or is the one left."""
    declared = request.axes[: len(request.axes) - stacked]
    if len(entry.axes) != len(declared) or len(declared) < 2:
        return entry
    free = {fold(axis.name): at for at, axis in enumerate(entry.axes)}
    names = [*request.keys, *map(str, declared[len(request.keys) :])][: len(declared)]
    # One name cannot say which of two axes over the same dimension it is.
    found = [free.pop(fold(name), None) if names.count(name) == 1 else None for name in names]
    rest = [at for at in range(len(declared)) if at not in found]
    open_axes = {axis for axis, at in zip(declared, found, strict=True) if at is None}
    if len(open_axes) > 1 and not all(UNNAMED.fullmatch(entry.axes[at].name) for at in rest):
        given = [axis.name for axis in entry.axes]
        message = f"nothing says which of the axes {listing(given)} of {entry} is which of {listing(declared)}"
        quoted = ", ".join(f'"{name}"' for name in given)
        hint = f"rename them as the program does, or list them in its order, as in `by {quoted}`"
        raise DataError("unlabelled-data", message, hint=hint)
    order = [rest.pop(0) if at is None else at for at in found]
    return replace(entry, cells=entry.cells.transpose(order), axes=tuple(entry.axes[at] for at in order))


def names_axes(keys: Sequence[str], entry: Entry) -> bool:
    """Whether the names after `by` are those of the entry's axes, and not of other columns."""
    return bool(keys) and [*map(fold, keys)] == [fold(axis.name) for axis in entry.axes[: len(keys)]]


def differ(one: Axis, other: Axis) -> bool:
    """Whether two axes have nothing in common but their length."""
    named = not UNNAMED.fullmatch(one.name) and not UNNAMED.fullmatch(other.name)
    return named and fold(one.name) != fold(other.name) and None in (one.labels, other.labels)
