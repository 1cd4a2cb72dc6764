"""A fit as ArviZ's groups of labelled arrays, under names that NetCDF and xarray accept."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from typing import TYPE_CHECKING

import numpy as np

from ppl.arrays import AnyArray, Floats
from ppl.data.dataset import Label
from ppl.errors import printable
from ppl.results.quantities import Quantity, element_name, in_own_type
from ppl.results.record import Record

if TYPE_CHECKING:
    import xarray

SAMPLE_AXES = ("chain", "draw")
Terms = Mapping[str, tuple[Sequence[int], Floats]]  # the axes that tell observations apart, and their log-likelihoods


@dataclass(frozen=True)
class Group:
    coordinates: dict[str, AnyArray] = field(default_factory=dict)
    variables: dict[str, tuple[tuple[str, ...], AnyArray]] = field(default_factory=dict)

    def add(self, name: str, axes: Mapping[str, Sequence[Label]], values: AnyArray) -> None:
        self.coordinates.update({axis: _coordinate(axes[axis]) for axis in axes if axis not in self.coordinates})
        self.variables[name] = tuple(axes), values


@dataclass(frozen=True)
class Layout:
    groups: Mapping[str, Group]
    names: Mapping[str, str]  # what each quantity is called in the groups
    attributes: Mapping[str, str]


def for_arviz(tree: "xarray.DataTree") -> object:
    """ArviZ takes a tree from its release 1. Before that, it wants a class of its own."""
    with suppress(PackageNotFoundError):
        if version("arviz").startswith("0."):
            return import_module("arviz").InferenceData.from_datatree(tree)
    return tree


def lay_out(record: Record) -> Layout:
    names = _Names(record)
    groups = {name: Group() for name in ("posterior", "sample_stats", "observed_data", "constant_data")}
    picks = slice(None) if record.picks is None else record.picks

    def add(group: str, name: str, values: Floats) -> None:
        quantity = record.quantities[name]
        leading = _sample_axes(values) if values.ndim > len(quantity.shape) else {}
        axes = dict(zip(names.axes(quantity), quantity.labels(record.dataset.dimensions), strict=True))
        typed = values if quantity.kind == "real" else in_own_type(values, quantity.kind)
        groups[group].add(names.variable(name), leading | axes, typed)

    for name, values in record.values.items():
        add("posterior", name, values[:, picks])
    for name, statistic in record.posterior.statistics.items():
        groups["sample_stats"].add(name, _sample_axes(statistic), statistic[:, picks])
    for name, values in record.given.items():
        if name in record.quantities:
            add("constant_data" if record.quantities[name].role == "input" else "observed_data", name, values)
    if (weights := record.posterior.weights) is not None:
        groups["weighted_posterior"] = Group()
        groups["weighted_posterior"].add(names.claim("weights", "weight"), _sample_axes(weights[None]), weights[None])
        for name, values in record.values.items():
            add("weighted_posterior", name, values)
    attributes = {"inference_library": "PML", "method": record.method, "seed": str(record.seed)}
    if problems := record.posterior.problems:
        attributes["problems"] = "\n".join(map(printable, problems))
    return Layout(
        {name: group for name, group in groups.items() if group.variables},
        {name: names.variable(name) for name in record.quantities},
        attributes,
    )


def _log_likelihood(record: Record, terms: Terms) -> Group:
    """An array with empty cells becomes a list of its observations, since ArviZ would count every cell."""
    names, group = _Names(record), Group()
    for name, (kept, values) in terms.items():
        quantity = record.quantities[name]
        labels, axis_names = quantity.labels(record.dataset.dimensions), names.axes(quantity)
        axes = {axis_names[at]: labels[at] for at in kept}
        if not (is_observed := ~np.isnan(values[0, 0])).all():
            elements = [element_name(name, [*axes.values()], at) for at in np.flatnonzero(is_observed).tolist()]
            axes, values = (
                {names.claim(("observations", name), f"{name}_observed"): elements},
                values[:, :, is_observed],
            )
        group.add(names.variable(name), _sample_axes(values) | axes, values)
    return group


def to_tree(record: Record, terms: Terms) -> "xarray.DataTree":
    import xarray

    layout = lay_out(record)
    groups = {**layout.groups, **({"log_likelihood": _log_likelihood(record, terms)} if terms else {})}
    datasets = {name: xarray.Dataset(group.variables, group.coordinates) for name, group in groups.items()}
    return xarray.DataTree.from_dict({"/": xarray.Dataset(attrs=layout.attributes), **datasets}).copy(deep=True)


class _Names:
    """Variables and dimensions share one namespace. Whichever comes second gains an underscore."""

    def __init__(self, record: Record) -> None:
        self._claimed: dict[object, str] = {axis: axis for axis in SAMPLE_AXES}
        self._taken = set(SAMPLE_AXES)
        dimensions = (name for each in record.quantities.values() for name in each.dimensions if name)
        wishes = [*_keyed("variable", record.values), *_keyed("dimension", dimensions)]
        wishes += _keyed("variable", record.quantities)
        for key, name in wishes:
            if name not in self._taken:  # so that no made-up name displaces a user's own
                self.claim(key, name)
        for key, name in wishes:
            self.claim(key, name)

    def claim(self, key: object, name: str) -> str:
        if key not in self._claimed:
            while name in self._taken:
                name += "_"
            self._claimed[key] = name
            self._taken.add(name)
        return self._claimed[key]

    def variable(self, name: str) -> str:
        return self.claim(("variable", name), name)

    def axes(self, quantity: Quantity) -> list[str]:
        axes = []
        for position, name in enumerate(quantity.dimensions):
            if not name:
                axes.append(self.claim(("unnamed", quantity.name, position), f"{quantity.name}_dim_{position}"))
            elif repeats := quantity.dimensions[:position].count(name):
                axes.append(self.claim(("repeat", name, repeats), f"{name}_{repeats + 1}"))
            else:
                axes.append(self.claim(("dimension", name), name))
        return axes


def _keyed(sort: str, names: Iterable[str]) -> list[tuple[tuple[str, str], str]]:
    return [((sort, name), name) for name in names]


def _sample_axes(values: AnyArray) -> dict[str, Sequence[Label]]:
    return {axis: range(size) for axis, size in zip(SAMPLE_AXES, values.shape, strict=False)}


def _coordinate(labels: Sequence[Label]) -> AnyArray:
    if isinstance(labels, range):
        return np.arange(len(labels))
    if not any(isinstance(label, str) for label in labels):
        numbers = np.array(labels)
        if numbers.dtype.kind in "if" and numbers.tolist() == list(labels):
            return numbers
    # NetCDF's text can hold neither a NUL nor half of a surrogate pair.
    texts = (str(label).replace("\0", "\\x00").encode(errors="backslashreplace").decode() for label in labels)
    return np.array(list(texts), dtype=object)
