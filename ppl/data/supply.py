"""The data that the checker asks for: from the user's sources, or again from a dataset."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache

import numpy as np

from ppl.arrays import Floats
from ppl.data.arrange import declared_shape, index_keys, order_columns, place_rows
from ppl.data.catalogue import Block, Catalogue, column_names
from ppl.data.dataset import Dataset, Dimension, Nested, Request
from ppl.data.labels import as_read, of_one_type, positions, read_labels, sort_labels
from ppl.data.numerals import read_numbers
from ppl.data.sources import make_entry, mapping_table
from ppl.data.table import Entry, blaming, fold, listing
from ppl.errors import DataError, Place


class Inputs:
    """A `Supply` over paths, mappings and data frames. `values` override them. Call `finish` last."""

    def __init__(self, requests: Sequence[Request], sources: Sequence[object], values: Mapping[str, object]) -> None:
        self._requests = tuple(requests)
        self._catalogue = Catalogue(self._requests, sources, values)
        self._labels = cache(read_labels)
        self._blocks: dict[str, Block | None] = {}
        self._defaulted: list[Request] = []
        self._dimensions: dict[str, Dimension] = {}
        self._origins: dict[str, str] = {}  # what gave each dimension its size

    def declare(self, dimension: Dimension, place: Place) -> Dimension:
        """As `Supply.declare`. A dimension declared by its size comes back with any labels that the data has for it."""
        name = dimension.name
        with blaming(place):
            found = self._dimensions.get(name)
            if found is None and dimension.labels is None:
                found = self._labelled(name)
            if found is not None and (found.size != dimension.size or dimension.labels not in (None, found.labels)):
                message = f"`{name}` is declared with size {dimension.size}, but {self._origins[name]} gives it "
                message += f"the {found.size} labels {listing(found.labels)}" if found.labels else f"size {found.size}"
                hint = f"declare its labels above their use, as in `dim {name} = [...]` or `dim {name} = range(1, 9)`"
                raise DataError("data-shape", message, hint=hint)
            self._origins[name] = "its declaration"
            return self._settle(found or dimension)

    def dimension(self, name: str, place: Place) -> Dimension:
        if name in self._dimensions:
            return self._dimensions[name]
        with blaming(place):
            return self._settle(self._labelled(name) or self._sized(name))

    def read(self, request: Request, default: Nested | None) -> Floats | None:
        with blaming(request.place):
            block = self._block(request)
            if block is None and default is not None:
                entry = make_entry(mapping_table("the program's defaults", {}), request.name, default)
                block = self._blocks[request.name] = Block((entry,))
                self._defaulted.append(request)
            if block is not None:
                return self._array(request, block)
            if request.observed:
                return None
            raise self.absence(request)

    def absence(self, request: Request) -> DataError:
        return self._catalogue.absence(request)

    def finish(self) -> None:
        """Refuse what was given in vain: a keyword that nothing took, or a misspelt entry that lost to a default."""
        axes = (axis for request in self._requests for axis in (*request.axes, request.labels_of))
        dimensions = list(dict.fromkeys([*self._dimensions, *(axis for axis in axes if isinstance(axis, str))]))
        self._catalogue.refuse_unknown_keywords(dimensions)
        for request in self._defaulted:
            self._catalogue.refuse_near_miss(request, dimensions)

    def _block(self, request: Request) -> Block | None:
        if request.name not in self._blocks:
            self._blocks[request.name] = self._catalogue.find(request)
        return self._blocks[request.name]

    # Dimensions look ahead, to every declaration that mentions them.

    def _uses(self, name: str) -> Iterator[tuple[Request, Block, tuple[int | None, ...]]]:
        for request in self._requests:
            if name in (*request.axes, request.labels_of):
                with blaming(request.place):
                    block = self._block(request)
                    use = block and (request, block, declared_shape(request, block))
                if use:
                    yield use

    def _labelled(self, name: str) -> Dimension | None:
        """The dimension with the labels of a keyword; else of its label columns and keys; else of an index or stack."""
        for entry in self._catalogue.sizes(name):
            if entry.cells.ndim == 1 and entry.table.rows is None:
                if (given := self._labels(entry).in_rows()) is None:
                    raise DataError("repeated-key", f"{entry} has a label that is repeated or empty")
                return self._from(entry, Dimension(name, len(given), of_one_type(given)))
        columns, indexes, stacks = [], [], []
        for request, block, shape in self._uses(name):
            own = list(block.entries) if request.labels_of == name else []
            keys = block.keys or index_keys(request, block)
            along = [key for key, axis in zip(keys, request.axes, strict=False) if axis == name]
            with blaming(request.place):
                if None in shape:
                    columns += [self._labels(entry) for entry in own + along]
                else:
                    columns += [self._labels(entry) for entry in own]
                    indexes += along
            if block.stacked and request.axes[-1] == name:
                stacks.append(block)
        if columns:
            everything = [*columns, *map(self._labels, indexes)]
            labels = sort_labels(label for coded in everything for label in coded.distinct())
            return self._from(columns[0].entry, Dimension(name, len(labels), labels, sorted_from_data=True))
        if stacks:
            names = tuple(entry.name for entry in stacks[0].entries)
            return self._from(f"the stack of columns from {stacks[0].first}", Dimension(name, len(names), names))
        if indexes and (in_rows := self._labels(indexes[0]).in_rows()):
            return self._from(indexes[0], Dimension(name, len(in_rows), of_one_type(in_rows)))
        return None

    def _sized(self, name: str) -> Dimension:
        for request, block, shape in self._uses(name):
            for axis, size in zip(request.axes, shape, strict=True):
                if axis == name and size is not None:
                    return self._from(block.first, Dimension(name, size))
        for entry in self._catalogue.sizes(name):
            return self._from(entry, Dimension(name, _size(entry)))
        for request in self._requests:
            if name in (*request.axes, request.labels_of):
                advice = f"to simulate without it, give the size of `{name}`, as in `{name}=10`"
                raise self._catalogue.absence(request, advice if request.observed else None)
        message = f"no size was given for the dimension `{name}`"
        raise DataError("data-not-given", message, hint=f"give one, as in `{name}=3`, or write `dim {name} = 3`")

    def _from(self, origin: object, dimension: Dimension) -> Dimension:
        self._origins[dimension.name] = str(origin)
        return dimension

    def _settle(self, dimension: Dimension) -> Dimension:
        """Keep the dimension, if every entry of its name agrees with it."""
        name = dimension.name
        for entry in self._catalogue.sizes(name):
            if entry.cells.ndim and entry.table.rows is None:
                agrees = self._labels(entry).in_rows() == as_read(dimension.labels or ())
                claim = f"lists the labels {listing(entry.cells.tolist())}"
            else:
                agrees, claim = _size(entry) == dimension.size, f"is {_size(entry)}"
            if not agrees:
                has = f"the {dimension.size} labels {listing(dimension.labels)}" if dimension.labels else ""
                message = f"{entry} {claim}, but {self._origins[name]} gives `{name}` {has or f'size {dimension.size}'}"
                raise DataError("data-shape", message, hint="an entry with a dimension's name must agree with it")
        self._dimensions[name] = dimension
        return dimension

    # Arrays.

    def _array(self, request: Request, block: Block) -> Floats:
        shape = declared_shape(request, block)
        axes = [
            self.dimension(axis, request.place) if isinstance(axis, str) else Dimension("", axis)
            for axis in request.axes
        ]
        keys = block.keys or self._index(request, block, axes)
        for position in range(len(keys), len(axes)):
            self._check_size(request, block, axes[position], shape[position])
            if axes[position].sorted_from_data and not (block.stacked and position == len(axes) - 1):
                self._refuse_luck(request, block, axes[position])
        if axes and not keys:
            self._refuse_other_order(request, block, axes[0])
        if block.stacked:
            values = np.stack([self._values(request, entry) for entry in order_columns(request, block, axes[-1])], -1)
        else:
            values = self._values(request, block.first)
        if keys:
            return place_rows(request, values, [self._labels(key) for key in keys], axes[: len(keys)])
        return values.reshape([axis.size for axis in axes])

    def _values(self, request: Request, entry: Entry) -> Floats:
        if request.labels_of is None:
            values = read_numbers(entry, request.kind)
        else:
            values = positions(self._labels(entry), self.dimension(request.labels_of, request.place))
        if not request.observed and (empty := np.isnan(values)).any():
            hint = f"fill it in, drop the row, or draw `{request.name}` with `~` so that it is inferred"
            raise DataError("missing-value", f"{entry.where(int(empty.argmax()))}: the value is missing", hint=hint)
        return values

    def _index(self, request: Request, block: Block, axes: Sequence[Dimension]) -> tuple[Entry, ...]:
        """The index, where it is a key. Unnamed integers are one only if they are the very labels of the axis."""
        if not block.first.index or not axes or axes[0].labels is None:
            return ()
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
                expected = f"along `{axis.name}`, but {self._origins[axis.name]} gives `{axis.name}` size {axis.size}"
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
        owns_codes = any((found := self._block(other)) and found.first.table is table for other in owners)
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


class Replay:
    """A `Supply` that serves a dataset which was read before, such as that of a saved fit."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset

    def declare(self, dimension: Dimension, place: Place) -> Dimension:
        saved = self._dataset.dimensions.get(dimension.name, dimension)
        if saved.size != dimension.size:
            message = f"`{saved.name}` has size {dimension.size}, but size {saved.size} in the saved data"
            raise DataError("data-shape", message, place)
        return dimension if dimension.labels is not None else saved

    def dimension(self, name: str, place: Place) -> Dimension:
        if name not in self._dataset.dimensions:
            raise DataError("data-not-given", f"the saved data has no dimension `{name}`", place)
        return self._dataset.dimensions[name]

    def read(self, request: Request, default: Nested | None) -> Floats | None:
        if request.name not in self._dataset.arrays:
            if request.observed:
                return None
            raise self.absence(request)
        values = np.array(self._dataset.arrays[request.name], dtype=np.float64, order="C")
        shape = [self.dimension(axis, request.place).size if isinstance(axis, str) else axis for axis in request.axes]
        if list(values.shape) != shape:
            message = f"`{request.name}` has shape {shape}, but {list(values.shape)} in the saved data"
            raise DataError("data-shape", message, request.place)
        return values

    def absence(self, request: Request) -> DataError:
        return DataError("data-not-given", f"the saved data has no `{request.name}`", request.place)

    def finish(self) -> None:
        """Nothing is given in vain here."""


def _size(entry: Entry) -> int:
    size = read_numbers(entry, "real").item()
    if not (0 <= size < 2**53 and size.is_integer()):
        raise entry.fault("bad-value", 0, "cannot be the size of a dimension", "give a whole number, 0 or more")
    return int(size)
