"""The data that the checker asks for: from the user's sources, or again from a dataset."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache

import numpy as np

from ppl.arrays import Floats
from ppl.data.arrange import declared_shape, index_keys, order_columns, place_rows
from ppl.data.blocks import Block
from ppl.data.catalogue import Catalogue, column_names
from ppl.data.coordinates import differ
from ppl.data.dataset import Dataset, Dimension, Nested, Request
from ppl.data.dates import direction
from ppl.data.dimensions import Dimensions
from ppl.data.labels import Coded, as_read, positions, read_labels
from ppl.data.numerals import read_numbers
from ppl.data.sources import make_entry
from ppl.data.table import Axis, Entry, Table, blaming, fold
from ppl.errors import DataError, Place


class Inputs:
    """A `Supply` over paths, mappings and data frames. `values` override them. Call `finish` last."""

    def __init__(
        self,
        requests: Sequence[Request],
        sources: Sequence[object],
        values: Mapping[str, object],
        checks_sizes: bool = True,
    ) -> None:
        self._requests = tuple(requests)
        self.catalogue = Catalogue(self._requests, sources, values)
        self._labels = cache(read_labels)
        self._dimensions = Dimensions(self._requests, self.catalogue, self._labels, checks_sizes)
        self._numbered: dict[str, Entry] = {}  # the first series of each dimension whose rows are taken in order
        self._named: dict[str, tuple[Entry, Axis]] = {}  # the first xarray axis of each dimension

    def declare(self, dimension: Dimension, place: Place) -> Dimension:
        return self._dimensions.declare(dimension, place)

    def dimension(self, name: str, place: Place) -> Dimension:
        return self._dimensions.resolve(name, place)

    def read(self, request: Request, default: Nested | None) -> Floats | None:
        with blaming(request.place):
            if (block := self.catalogue.find(request, default)) is not None:
                return self._array(request, block)
            if request.may_be_empty:
                return None
            raise self.absence(request)

    def absence(self, request: Request) -> DataError:
        return self.catalogue.absence(request)

    def finish(self, stepped: Mapping[str, Place] | None = None) -> None:
        """Refuse what was given in vain: a keyword that nothing took, or a misspelt entry that lost to a default."""
        for name, place in (stepped or {}).items():
            self._refuse_newest_first(name, place)
        axes = (axis for request in self._requests for axis in (*request.axes, request.labels_of))
        dimensions = list(dict.fromkeys([*self._dimensions.known, *(axis for axis in axes if isinstance(axis, str))]))
        self.catalogue.refuse_unknown_keywords(dimensions)
        for request in self.catalogue.defaulted:
            self.catalogue.refuse_near_miss(request, dimensions)

    def _array(self, request: Request, block: Block) -> Floats:
        shape = declared_shape(request, block)
        axes = [
            self.dimension(axis, request.place) if isinstance(axis, str) else Dimension("", axis)
            for axis in request.axes
        ]
        keys = block.keys or self._index(request, block, axes)
        for position in range(len(keys), len(axes)):
            if all(self._coordinate(entry, position, axes) for entry in block.entries):
                continue
            self._check_size(request, block, axes[position], shape[position])
            if axes[position].sorted_from_data and not (block.stacked and position == len(axes) - 1):
                self._refuse_luck(request, block, axes[position])
        if axes and not keys and not self._coordinate(block.first, 0, axes):
            self._refuse_other_order(request, block, axes[0])
            self._refuse_shuffled(block, axes[0])
        entries = order_columns(request, block, axes[-1]) if block.stacked else [block.first]
        parts = [self._by_coordinates(request, entry, axes, len(keys)) for entry in entries]
        values = np.stack(parts, -1) if block.stacked else parts[0]
        if keys:
            return place_rows(request, values, [self._labels(key) for key in keys], axes[: len(keys)])
        return values.reshape([axis.size for axis in axes])

    def _coordinate(self, entry: Entry, position: int, axes: Sequence[Dimension]) -> Coded | None:
        """An xarray coordinate, where its dimension has labels for it to be a key to."""
        if axes[position].labels is None or (coordinate := entry.coordinate(position)) is None:
            return None
        return self._labels(coordinate)

    def _by_coordinates(self, request: Request, entry: Entry, axes: Sequence[Dimension], keyed: int) -> Floats:
        """The values, with each axis of an xarray object in the order of its dimension."""
        values = self._values(request, entry)
        for position, (given, axis) in enumerate(zip(entry.axes, axes, strict=False)):
            if position >= keyed and axis.name and request.axes.count(axis.name) == 1:
                first, other = self._named.setdefault(axis.name, (entry, given))
                if differ(given, other):
                    message = f"`{axis.name}` is the axis `{given.name}` of {entry}, but `{other.name}` of {first}"
                    raise DataError("unlabelled-data", message, hint="give both axes one name, or both coordinates")
            if position >= keyed and (coordinate := self._coordinate(entry, position, axes)):
                placed = place_rows(request, np.moveaxis(values, position, 0), [coordinate], [axis])
                values = np.ascontiguousarray(np.moveaxis(placed, 0, position))
        return values

    def _values(self, request: Request, entry: Entry) -> Floats:
        if request.labels_of is None:
            values = read_numbers(entry, request.kind)
        else:
            values = positions(self._labels(entry), self.dimension(request.labels_of, request.place))
        if not request.may_be_empty and (empty := np.isnan(values)).any():
            hint = f"fill it in, drop the row, or draw `{request.name}` with `~` so that it is inferred"
            first = int(empty.argmax())
            message = f"{entry.where(first)}: the value is missing"
            raise DataError("missing-value", message, hint=entry.or_units(first, hint))
        return values

    def _index(self, request: Request, block: Block, axes: Sequence[Dimension]) -> tuple[Entry, ...]:
        """The index, where it is a key. Unnamed integers are one only if they are the very labels of the axis."""
        if not block.first.index or not axes or axes[0].labels is None:
            return ()
        origin = self._dimensions.origins[axes[0].name]
        same_frame = isinstance(origin, Entry) and origin.table is block.first.table and origin.table.rows is not None
        if same_frame and not axes[0].sorted_from_data:
            return ()  # this very index gave the labels, so the rows are in order
        if block.first.numbered and len(block.shape) == len(axes):
            labels = self._labels(block.first.index[0]).in_rows()
            in_order = labels == list(range(len(block.first.cells)))
            return block.first.index if not in_order and set(labels or ()) == set(axes[0].labels) else ()
        return index_keys(request, block)

    def _check_size(self, request: Request, block: Block, axis: Dimension, size: int | None) -> None:
        if size is None:
            raise DataError("data-shape", f"the index of {block.first} needs a dimension for each of its levels")
        if size != axis.size:
            if axis.name:
                origin = self._dimensions.origins[axis.name]
                expected = f"along `{axis.name}`, but {origin} gives `{axis.name}` size {axis.size}"
            else:
                expected = f"where `{request.name}` is declared with {axis.size}"
            hint = 'to place rows by their labels, add `by "column"`' if axis.sorted_from_data else None
            raise DataError("data-shape", f"{block.first} has size {size} {expected}", hint=hint)

    def _refuse_luck(self, request: Request, block: Block, axis: Dimension) -> None:
        """Only a bare array may lean on sorted labels, and only on codes that count its elements, as in Stan."""
        table = block.first.table
        owners = [other for other in self._requests if other.labels_of == axis.name]
        key = column_names(owners[0])[0] if owners else axis.name.lower()
        counting = any(axis.labels == tuple(range(start, start + axis.size)) for start in (0, 1))
        owns_codes = any((found := self.catalogue.find(other)) and found.first.table is table for other in owners)
        if table.rows is not None or block.first.index or not counting or (key in table.names and not owns_codes):
            message = f"nothing says which label of `{axis.name}` each value of {block.first} belongs to"
            hint = f'add `by "{key}"`, give it a labelled index, or fix the order with `dim {axis.name} = [...]`'
            raise DataError("unlabelled-data", message, hint=hint)

    def _refuse_other_order(self, request: Request, block: Block, axis: Dimension) -> None:
        """Rows are taken in the order of declared labels, unless a column named for the dimension says otherwise."""
        table = block.first.table
        for column, name in enumerate(table.names if axis.labels and not axis.sorted_from_data else ()):
            if fold(name) == fold(axis.name) and request.labels_of != axis.name:
                found = self._labels(make_entry(table, name, table.fetch(column))).in_rows() or []
                declared = as_read(axis.labels or ())
                if found != declared and set(found) == set(declared):
                    message = f"`{name}` in {table.title} has the labels of `{axis.name}` in another order"
                    raise DataError("unlabelled-data", message, hint=f'add `by "{name}"`')

    def _refuse_newest_first(self, name: str, place: Place) -> None:
        """Many downloads start with the latest day, and a model that steps down their rows would run time backwards."""
        origin = self._dimensions.origins.get(name)
        if not isinstance(origin, Entry) or any(each.cells.ndim for each in self.catalogue.sizes(name)):
            return  # the program or a keyword lists the labels
        dimension, hint = self._dimensions.known[name], "sort the rows with the oldest first"
        if dimension.sorted_from_data:
            return
        if dimension.labels:
            ways, hint = {direction(np.array(dimension.labels)): origin}, "put the oldest first: `.sort_index()`"
        else:
            ways = {direction(each.cells): each for each in reversed(list(_text_columns(origin.table)))}
        if (
            dates := ways.get(-1)
        ) and 1 not in ways:  # beside dates that rise, such as a birth's, they are not the time
            if not dimension.labels and len(set(dates.cells.tolist())) == dimension.size:
                hint += f', or add `by "{dates.name}"` to the data over `{name}`'
            hint += f"; if this order is meant, write `dim {name} = {dimension.size}`"
            message = f"this steps along `{name}`, but {dates} runs from newest to oldest"
            raise DataError("unlabelled-data", message, place, hint)

    def _refuse_shuffled(self, block: Block, axis: Dimension) -> None:
        """Where two series have one index in two orders, pandas would pair them by it, and NumPy by position."""
        for entry in block.entries if axis.name else ():
            if entry.numbered:
                other = self._numbered.setdefault(axis.name, entry)
                ours, theirs = entry.index[0].cells, other.index[0].cells
                if not np.array_equal(ours, theirs) and np.array_equal(np.sort(ours), np.sort(theirs)):
                    message = f"{entry} has the index of {other}, but in another order"
                    hint = "give both `.sort_index()` to pair them by index, or `.reset_index(drop=True)` by position"
                    raise DataError("ambiguous-data", message, hint=hint)


def _text_columns(table: Table) -> Iterator[Entry]:
    for column, header in enumerate(table.names if table.rows is not None else ()):
        with suppress(DataError):  # a column that the program does not read may hold anything
            entry = make_entry(table, header, table.fetch(column))
            if entry.cells.ndim == 1 and entry.cells.dtype.kind not in "biuf":
                yield entry


class Replay:
    """A `Supply` that serves a dataset which was read before, such as that of a saved fit."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset

    def declare(self, dimension: Dimension, place: Place) -> Dimension:
        saved = self.dataset.dimensions.get(dimension.name, dimension)
        if saved.size != dimension.size:
            message = f"`{saved.name}` has size {dimension.size}, but size {saved.size} in the saved data"
            raise DataError("data-shape", message, place)
        return dimension if dimension.labels is not None else saved

    def dimension(self, name: str, place: Place) -> Dimension:
        if name not in self.dataset.dimensions:
            raise DataError("data-not-given", f"the saved data has no dimension `{name}`", place)
        return self.dataset.dimensions[name]

    def read(self, request: Request, default: Nested | None) -> Floats | None:
        if request.name not in self.dataset.arrays:
            if request.may_be_empty:
                return None
            raise self.absence(request)
        values = np.array(self.dataset.arrays[request.name], dtype=np.float64, order="C")
        shape = [self.dimension(axis, request.place).size if isinstance(axis, str) else axis for axis in request.axes]
        if list(values.shape) != shape:
            message = f"`{request.name}` has shape {shape}, but {list(values.shape)} in the saved data"
            raise DataError("data-shape", message, request.place)
        return values

    def absence(self, request: Request) -> DataError:
        return DataError("data-not-given", f"the saved data has no `{request.name}`", request.place)

    def finish(self, stepped: Mapping[str, Place] | None = None) -> None:
        """Nothing is given in vain here."""
