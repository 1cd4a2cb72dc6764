"""The size and labels of each dimension, found by looking ahead to every declaration that mentions it."""

from collections.abc import Callable, Iterator, Sequence

from ppl.data.arrange import declared_shape, index_keys
from ppl.data.blocks import Block
from ppl.data.catalogue import Catalogue, column_names
from ppl.data.dataset import Dimension, Label, Request
from ppl.data.labels import (
    MAY_BE_MISSPELT,
    Coded,
    as_read,
    doubt_of_spelling,
    of_one_type,
    refuse_doubtful,
    sort_labels,
)
from ppl.data.numerals import read_numbers
from ppl.data.table import Entry, blaming, listing
from ppl.errors import DataError, Place
from ppl.memory import reserve

LABEL_BYTES = 200


class Dimensions:
    def __init__(
        self, requests: Sequence[Request], catalogue: Catalogue, labels: Callable[[Entry], Coded], checks_sizes: bool
    ) -> None:
        self._checks_sizes = checks_sizes
        self._requests, self._catalogue, self._labels = requests, catalogue, labels
        self.known: dict[str, Dimension] = {}
        self.origins: dict[str, Entry | str] = {}  # what gave each its size

    def declare(self, dimension: Dimension, place: Place) -> Dimension:
        """A dimension declared by its size comes back with any labels that the data has for it."""
        name = dimension.name
        with blaming(place):
            found = self.known.get(name)
            if found is None and dimension.labels is None:
                found = self._labelled(name)
            if found is not None and (found.size != dimension.size or dimension.labels not in (None, found.labels)):
                message = f"`{name}` is declared with size {dimension.size}, but {self.origins[name]} gives it "
                message += f"the {found.size} labels {listing(found.labels)}" if found.labels else f"size {found.size}"
                hint = f"declare its labels above their use, as in `dim {name} = [...]` or `dim {name} = range(1, 9)`"
                raise DataError("data-shape", message, hint=hint)
            self.origins[name] = "its declaration"
            return self._settle(found or dimension)

    def resolve(self, name: str, place: Place) -> Dimension:
        if name in self.known:
            return self.known[name]
        with blaming(place):
            return self._settle(self._labelled(name) or self._sized(name))

    def _uses(self, name: str) -> Iterator[tuple[Request, Block, tuple[int | None, ...]]]:
        for request in self._requests:
            if name in (*request.axes, request.labels_of):
                with blaming(request.place):
                    block = self._catalogue.find(request)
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
            for at in range(len(keys), len(request.axes)):
                if request.axes[at] == name and (coordinate := block.first.coordinate(at)):
                    indexes.append(coordinate)
            if block.stacked and request.axes[-1] == name:
                stacks.append(block)
                for entry in (each for each in block.entries if each.name not in column_names(request)):
                    if hint := doubt_of_spelling(entry.name, entry.table):
                        raise DataError("ambiguous-data", f"the name of {entry} {MAY_BE_MISSPELT}", request.place, hint)
        if columns:
            everything = [*columns, *map(self._labels, indexes)]
            refuse_doubtful(everything, name)
            labels = sort_labels(label for coded in everything for label in coded.distinct())
            labels = self._all_codes(name, labels) or labels
            return self._from(columns[0].entry, Dimension(name, len(labels), labels, sorted_from_data=True))
        if stacks:
            names = tuple(entry.name for entry in stacks[0].entries)
            return self._from(f"the stack of columns from {stacks[0].first}", Dimension(name, len(names), names))
        if indexes and (in_rows := self._labels(indexes[0]).in_rows()):
            return self._from(indexes[0], Dimension(name, len(in_rows), of_one_type(in_rows)))
        return None

    def _all_codes(self, name: str, labels: tuple[Label, ...]) -> tuple[Label, ...] | None:
        """Stan has a size `J` and codes up to it, not all of which need occur. A 0 or a `J` shows their start."""
        for entry in self._catalogue.sizes(name):
            size = size_given(entry)
            for start, end in ((0, 0), (1, size)):
                codes = range(start, start + size)
                if end in labels and all(isinstance(label, int) and label in codes for label in labels):
                    reserve(LABEL_BYTES * size, f"the labels of `{name}`")
                    return tuple(codes)
        return None

    def _sized(self, name: str) -> Dimension:
        for request, block, shape in self._uses(name):
            for axis, size in zip(request.axes, shape, strict=True):
                if axis == name and size is not None:
                    return self._from(block.first, Dimension(name, size))
        for entry in self._catalogue.sizes(name):
            return self._from(entry, Dimension(name, size_given(entry)))
        for request in self._requests:
            if name in (*request.axes, request.labels_of):
                advice = f"to simulate without it, give the size of `{name}`, as in `{name}=10`"
                raise self._catalogue.absence(request, advice if request.observed else None)
        message = f"no size was given for the dimension `{name}`"
        raise DataError("data-not-given", message, hint=f"give one, as in `{name}=3`, or write `dim {name} = 3`")

    def _from(self, origin: Entry | str, dimension: Dimension) -> Dimension:
        self.origins[dimension.name] = origin
        return dimension

    def _settle(self, dimension: Dimension) -> Dimension:
        """Keep the dimension, if every entry of its name agrees with it."""
        name = dimension.name
        for entry in self._catalogue.sizes(name) if self._checks_sizes else ():
            if entry.cells.ndim and entry.table.rows is None:
                agrees = self._labels(entry).in_rows() == as_read(dimension.labels or ())
                claim = f"lists the labels {listing(entry.cells.tolist())}"
            else:
                agrees, claim = size_given(entry) == dimension.size, f"is {size_given(entry)}"
            if not agrees:
                has = f"the {dimension.size} labels {listing(dimension.labels)}" if dimension.labels else ""
                message = f"{entry} {claim}, but {self.origins[name]} gives `{name}` {has or f'size {dimension.size}'}"
                hint = "an entry with a dimension's name must agree with it"
                if dimension.sorted_from_data and not entry.cells.ndim:
                    hint += f"; if the labels are codes from 1, write `dim {name} = range(1, {size_given(entry) + 1})`"
                raise DataError("data-shape", message, hint=hint)
        self.known[name] = dimension
        return dimension


def size_given(entry: Entry) -> int:
    if entry.cells.size != 1:
        raise DataError("data-shape", f"{entry} is named as a dimension, but is neither a size nor a list of labels")
    size = read_numbers(entry, "real").item()
    if not (0 <= size < 2**53 and size.is_integer()):
        raise entry.fault("bad-value", 0, "cannot be the size of a dimension", "give a whole number, 0 or more")
    return int(size)
