"""More data go after those of a fit: rows are appended, and labels keep their places."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import pairwise

import numpy as np

from ppl.arrays import Floats, Ints
from ppl.data.dataset import Dataset, Dimension, Label, Nested, Request
from ppl.data.dimensions import size_given
from ppl.data.labels import as_read, likeness, of_one_type, sort_labels
from ppl.data.supply import Inputs, Replay
from ppl.errors import DataError, Place
from ppl.memory import reserve


@dataclass(frozen=True)
class Joined:
    dataset: Dataset
    rows: Mapping[str, Ints]  # for each dimension along which rows were given, where they went
    longer: Collection[str]  # the dimensions that were asked for whole, at a larger size
    given: Mapping[str, Floats]  # what came, in its place, and NaN elsewhere
    differing: Mapping[str, Floats]  # what was given in the place of a fitted value, and NaN elsewhere
    absence: Callable[[Request], DataError]


@dataclass(frozen=True)
class Roles:
    """What the program does with its dimensions."""

    declared: Collection[str]  # it fixes their sizes or labels
    observed: Collection[str]  # observed data run along them
    place: Place


class Grown(Replay):
    """Serves joined data. A size that the program declares gives way to a larger one that was asked for."""

    def __init__(self, joined: Joined, fitted: Dataset) -> None:
        super().__init__(joined.dataset)
        self._fitted = fitted

    def declare(self, dimension: Dimension, place: Place) -> Dimension:
        joined, fitted = (each.dimensions[dimension.name] for each in (self.dataset, self._fitted))
        return joined if dimension.size in (joined.size, fitted.size) else dimension

    def read(self, request: Request, default: Nested | None) -> Floats | None:
        """Rows that took their default go on taking it."""
        values, fitted = super().read(request, default), self._fitted.arrays.get(request.name)
        if values is None or fitted is None or request.labels_of or np.shape(default or ()) != values.shape:
            return values
        usual = np.array(default, dtype=float)
        return np.where(np.isnan(values), usual, values) if (usual[corner(fitted.shape)] == fitted).all() else values


def corner(shape: Sequence[int]) -> tuple[slice, ...]:
    """Where the fitted elements lie in an array that has grown."""
    return tuple(slice(size) for size in shape)


def join(
    fitted: Dataset, requests: Sequence[Request], roles: Roles, sources: Sequence[object], values: Mapping[str, object]
) -> Joined:
    optional = [replace(each, is_optional=True) for each in requests]
    values = _spread(optional, roles.place, sources, values)
    more = Inputs(optional, sources, values, checks_sizes=False)  # a size beside the rows may be that of the whole axis
    more.catalogue.refuse_unknown_keywords(list(fitted.dimensions))
    entries = {name: more.catalogue.sizes(name) for name in fitted.dimensions}
    listed = {name for name, own in entries.items() if any(each.cells.ndim and each.table.rows is None for each in own)}
    sizes = {name: size_given(own[0]) for name, own in entries.items() if own and name not in listed}
    for name, own in fitted.dimensions.items():
        is_plain_rows = name in _leading(requests) - {each.labels_of for each in requests} - {*roles.declared}
        if own.labels and not (own.sorted_from_data or is_plain_rows or name in listed):
            more.declare(own, roles.place)
    arrays = {each.name: array for each in optional if (array := more.read(each, None)) is not None}
    given = [each for each in requests if each.name in arrays]
    found = {
        name: more.dimension(name, roles.place)
        for name in fitted.dimensions
        if name in listed or any(name in (*each.axes, each.labels_of) for each in given)
    }
    if sources and not (arrays or sizes or found):
        hint = f"it takes {', '.join([*(each.name for each in requests), *fitted.dimensions]) or 'no data'}"
        raise DataError("data-not-given", "nothing in the new data has a name that the program reads", hint=hint)

    for name in (name for name, new in found.items() if name in _leading(given) and not new.size):
        raise DataError("data-shape", f"the new data have no rows along `{name}`")

    dimensions, places = dict(fitted.dimensions), {}
    for name, new in found.items():
        if new.labels is not None and dimensions[name].labels is not None:
            dimensions[name], places[name] = _by_label(dimensions[name], new)
    arrays |= {each.name: _moved(arrays[each.name], places[each.labels_of]) for each in given if each.labels_of}
    unlabelled = [name for name in found if name not in places]
    repeated = {name for name in unlabelled if _starts_as_fitted(name, given, arrays, fitted)}
    fills_gaps = any(np.isnan(fitted.arrays[each]).any() for each in arrays)
    for name in unlabelled:
        old, count = dimensions[name].size, found[name].size
        is_rows = name in _leading(requests) and name in roles.observed
        is_again = name in repeated and any(other not in repeated for other in _leading(given))
        is_whole = name in repeated and sizes.get(name) == count and count + fills_gaps > old
        stays = is_whole or (count == old and (is_again or not is_rows) and sizes.get(name, old) <= old)
        if dimensions[name].is_alphabetical and count == old and not stays and name not in sizes:
            message = f"the new data have as many rows as `{name}` has labels, and nothing says whether they are those"
            hint = 'give each value its label, as in `{"label": value}` or in a table with that column'
            raise DataError("unlabelled-data", message, hint=hint)
        places[name] = np.arange(count) + (0 if stays else old)
        if sizes.get(name, count) == count and not is_whole:
            sizes.pop(name, None)  # it only counts the rows, as Stan's files do
        elif sizes[name] != count + (0 if stays else old):
            message = f"`{name}` is given as {sizes[name]}, but {old} are fitted and the new data have {count}"
            raise DataError("data-shape", message, hint="give the new rows alone, or all rows with the fitted first")
        dimensions[name] = _longer(dimensions[name], max(old, count + (0 if stays else old)))
    for name, size in sizes.items():
        if size < dimensions[name].size and name not in found:
            message = f"`{name}` is given as {size}, which is below its fitted size, {dimensions[name].size}"
            raise DataError("data-shape", message, hint="a size counts the whole axis, fitted part included")
        dimensions[name] = _longer(dimensions[name], size)

    grown = {name for name, each in dimensions.items() if each.size > fitted.dimensions[name].size}
    joined, placed, differing = {}, {}, {}
    for each in (each for each in requests if each.name in fitted.arrays):
        _refuse_two_ways(each, [name for name in grown if name in unlabelled and name not in sizes], arrays)
        before, after = _placed(each, fitted.arrays[each.name], arrays.get(each.name), dimensions, places)
        joined[each.name] = np.where(np.isnan(before), after, before)
        if each.name in arrays:
            placed[each.name] = after
        if (differs := (before != after) & ~np.isnan(before) & ~np.isnan(after)).any():
            differing[each.name] = np.where(differs, after, np.nan)
    groups = {each.labels_of for each in given if each.axes != (each.labels_of,)}
    along = {axis for each in given for axis in each.axes} - groups
    longer = {name for name in grown if name in sizes or (name not in along and name in listed)}
    rows = {name: places[name] for name in grown - longer if name in along}
    return Joined(Dataset(joined, dimensions), rows, longer, placed, differing, more.absence)


def _spread(
    requests: Sequence[Request], place: Place, sources: Sequence[object], values: Mapping[str, object]
) -> Mapping[str, object]:
    """A single value for a column holds for each new row, or for each group that the new rows name."""
    columns = (each for each in requests if len(each.axes) == 1 and isinstance(each.axes[0], str))
    singles = [each for each in columns if np.isscalar(values.get(each.name))]
    spread = {name: value for name, value in values.items() if all(name != each.name for each in singles)}
    for each in sorted(singles, key=lambda each: not each.labels_of):  # labels first, since they name the groups
        value = values[each.name]
        known = [other for other in requests if other.name in spread or other not in singles]
        rest, axis = Inputs(known, sources, spread, checks_sizes=False), str(each.axes[0])
        if any(axis in (*other.axes, other.labels_of) and rest.catalogue.find(other) for other in known):
            found = rest.dimension(axis, place)
            value = dict.fromkeys(found.labels, value) if found.labels else [value] * found.size
        spread[each.name] = value
    return spread


def in_order(dataset: Dataset, requests: Sequence[Request]) -> Dataset:
    """With the labels sorted, as they would be had all the data come at once."""
    arrays, dimensions = dict(dataset.arrays), dict(dataset.dimensions)
    for name, old in dataset.dimensions.items():
        if old.sorted_from_data and old.labels:
            dimensions[name] = new = Dimension(name, old.size, sort_labels(old.labels), sorted_from_data=True)
            places = _by_label(new, old)[1]
            for each in (each for each in requests if each.name in arrays):
                for axis in (axis for axis, along in enumerate(each.axes) if along == name):
                    arrays[each.name] = np.take(arrays[each.name], np.argsort(places), axis)
                if each.labels_of == name:
                    arrays[each.name] = _moved(arrays[each.name], places)
    return Dataset(arrays, dimensions)


def _leading(requests: Sequence[Request]) -> set[str | int]:
    """The dimensions that are only ever a first axis."""
    return {axis for each in requests for axis in each.axes[:1]} - {axis for each in requests for axis in each.axes[1:]}


def _by_label(old: Dimension, new: Dimension) -> tuple[Dimension, Ints]:
    labels = list(old.labels or ())
    lookup = {str(label): at for spelt in (as_read(labels), labels) for at, label in enumerate(spelt)}
    alike = {likeness(str(label)): label for label in labels}
    for label in (label for label in new.labels or () if str(label) not in lookup):
        if (near := alike.get(likeness(str(label)))) is not None:
            message = f"the new label `{label}` of `{old.name}` is nearly the fitted one, `{near}`"
            raise DataError("ambiguous-data", message, hint="spell them alike, or further apart if they do differ")
        lookup[str(label)] = len(labels)
        labels.append(label)
    return _labelled(old, labels), np.array([lookup[str(label)] for label in new.labels or ()], dtype=int)


def _labelled(old: Dimension, labels: Sequence[Label]) -> Dimension:
    labels = of_one_type(labels)
    is_unsorted = old.sorted_from_data and labels != sort_labels(labels)
    return Dimension(old.name, len(labels), labels, old.sorted_from_data, is_unsorted)


def _longer(old: Dimension, size: int) -> Dimension:
    """Numbers and dates at equal steps go on. Any other labels are followed by `+1`, `+2` and so on."""
    if size <= old.size or not old.labels:
        return old if size <= old.size else replace(old, size=size)
    reserve(100.0 * size, f"the labels of `{old.name}`")
    counts, last = range(1, size - old.size + 1), old.labels[-1]
    try:
        numbers = [date.fromisoformat(each).toordinal() if isinstance(each, str) else each for each in old.labels]
    except ValueError:
        numbers = []
    if len(steps := {round(later - earlier, 9) for earlier, later in pairwise(numbers)}) != 1:
        return Dimension(old.name, size, of_one_type([*old.labels, *(f"+{count}" for count in counts)]))
    [step] = steps
    following = [round(numbers[-1] + count * step, 9) for count in counts]
    dates = (date.fromordinal(int(each)).isoformat() for each in following)
    return _labelled(old, [*old.labels, *(dates if isinstance(last, str) else following)])


def _moved(column: Floats, places: Ints) -> Floats:
    return np.asarray(np.append(places, np.nan)[np.where(np.isnan(column), -1, column).astype(int)])


def _starts_as_fitted(name: str, given: Sequence[Request], arrays: Mapping[str, Floats], fitted: Dataset) -> bool:
    def repeats(request: Request) -> bool:
        old = fitted.arrays[request.name]
        new = arrays[request.name][corner(old.shape)]
        return new.shape == old.shape and bool(((new == old) | np.isnan(new) | np.isnan(old)).all())

    return all(repeats(each) for each in given if name in each.axes)


def _refuse_two_ways(request: Request, appended: Collection[str], given: Collection[str]) -> None:
    if request.name in given and len(both := [axis for axis in request.axes if axis in appended]) > 1:
        message = f"the new `{request.name}` matches the fitted one along neither `{both[0]}` nor `{both[1]}`"
        hint = f"keep one of them as it was, or give the whole array and its size, as in `{both[0]}=...`"
        raise DataError("data-shape", message, request.place, hint)


def _placed(
    request: Request, old: Floats, new: Floats | None, dimensions: Mapping[str, Dimension], places: Mapping[str, Ints]
) -> tuple[Floats, Floats]:
    """The fitted values and the new ones, each in the joined shape."""
    shape = [dimensions[axis].size if isinstance(axis, str) else axis for axis in request.axes]
    reserve(32.0 * np.prod(shape, dtype=float), f"`{request.name}`", request.place)
    fitted, placed = np.full(shape, np.nan), np.full(shape, np.nan)
    fitted[corner(old.shape)] = old
    if new is not None:
        placed[np.ix_(*(places[axis] if isinstance(axis, str) else np.arange(axis) for axis in request.axes))] = new
    return fitted, placed
