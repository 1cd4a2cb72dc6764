"""`data` and `dim`: where a program meets its data."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ppl.arrays import Floats
from ppl.check.builder import axis_of
from ppl.check.context import Context
from ppl.check.expressions import evaluate, range_of
from ppl.check.tensors import KINDS, Axis, Tensor, build, of_kind, placeholders
from ppl.data.dataset import Dimension, Label, Nested, Request, Supply
from ppl.data.numerals import EXACT_INTEGERS
from ppl.errors import DataError, ModelError, Place
from ppl.ir.expressions import Read, as_expr
from ppl.ir.model import Kind, Variable
from ppl.ir.rewriting import subexpressions, unchecked
from ppl.memory import reserve
from ppl.syntax import nodes

FOREIGN_TYPES = {"float": "real", "double": "real", "vector": "real", "matrix": "real", "integer": "int"}
TEXT_TYPES = ("string", "str", "text", "char", "character", "factor", "category")


def request_of(node: nodes.Data, observed: Collection[str], optional: Collection[str]) -> Request:
    element = node.type.element
    if meant := FOREIGN_TYPES.get(element.name):
        raise ModelError("wrong-type", f"there is no type `{element.name}`", element.place, f"write `{meant}`")
    if element.name in TEXT_TYPES:
        hint = (
            f"text is a column of labels, whose type is a dimension of your naming: `data {node.name.name}: Group[N]`"
        )
        raise ModelError("wrong-type", f"there is no type `{element.name}`", element.place, hint)
    kind = next((each for each in KINDS if each == element.name), None)
    axes = tuple(axis.name if isinstance(axis, nodes.Name) else int(axis.value) for axis in node.type.axes)
    name, labels_of = node.name.name, None if kind else element.name
    roles = name in observed, name in optional
    return Request(name, node.name.place, kind or "int", axes, labels_of, node.columns, node.keys, *roles)


@dataclass
class Declarations:
    supply: Supply
    observed: Collection[str]
    limits: Mapping[str, float]  # the inputs that may have empty cells, and what those mean
    inputs: dict[str, Floats] = field(default_factory=dict)  # as the supply gave them
    absent: list[Request] = field(default_factory=list)
    constants: dict[str, Variable] = field(default_factory=dict)

    def dim(self, node: nodes.Dim, context: Context) -> None:
        name, place = node.name.name, node.name.place
        context.refuse_second_definition(node.name)
        if node.value is None:
            dimension = self.supply.dimension(name, place)
        else:
            dimension = self.supply.declare(_declared_dimension(node.name, node.value, context), place)
        self._bind(node.name, dimension, context)

    def data(self, node: nodes.Data, context: Context) -> None:
        request = request_of(node, self.observed, self.limits)
        context.refuse_second_definition(node.name)
        names = [axis for axis in node.type.axes if isinstance(axis, nodes.Name)]
        names += [node.type.element] if request.labels_of else []
        for name in names:
            if name.name == request.name:
                other = name.name.lower() if name.name != name.name.lower() else f"{name.name}_id"
                message = f"`{name.name}` names both the data and a dimension"
                hint = f'name them apart, as in `data {other}: {node.type.place.text} from "{name.name}"`'
                raise ModelError("defined-twice", message, node.name.place, hint)
            if name.name in context.names and not isinstance(context.find(name.name), Dimension):
                hint = f"declare it as `dim {name.name}`, which takes its size from the data"
                raise ModelError("wrong-type", f"`{name.name}` is a value, not a dimension", name.place, hint)
        values = self.supply.read(request, _default(node.default, context) if node.default else None)
        for name in names:
            self._bind(name, self.supply.dimension(name.name, name.place), context)
        dimensions = context.builder.dimensions
        sizes = [dimensions[axis].size if isinstance(axis, str) else axis for axis in request.axes]
        if values is None:
            self.absent.append(request)
            reserve(8.0 * math.prod(sizes), f"`{request.name}`", request.place)
            values = np.full(sizes, np.nan)
        else:
            self.inputs[request.name] = values
        axes = [axis_of(dimensions[each]) if isinstance(each, str) else Axis(as_expr(each)) for each in request.axes]
        self._define(node.name, Tensor(as_expr(0), request.kind, tuple(axes), request.labels_of), values, context)

    def derived_data(self, node: nodes.DerivedData, context: Context) -> None:
        """Here alone, observed data stand for their given values and not for their draws."""
        builder, name = context.builder, node.name.name
        builder.known.constants |= builder.observed
        value = evaluate(node.value, context)
        for source in sorted(value.element.arrays & builder.arrays.keys()):
            if builder.arrays[source].role == "unknown":
                message = f"`{name}` is declared as data, but depends on `{source}`, which is random"
                raise ModelError("not-known", message, node.value.place, f"drop `data`, and write `{name} = ...`")
        values = np.array(builder.values(value, node.value.place, f"`{name}`, as derived data,"))
        gaps = np.zeros(values.shape, dtype=bool)
        if builder.extension:
            gaps |= builder.extension.gaps(value, node.value.place)
        for source in value.element.arrays & builder.observed.keys():
            empty = np.isnan(builder.observed[source]) & (builder.extension is None)
            keeps_gaps = empty.shape == values.shape and name in self.observed and _is_elementwise(value, source)
            if empty.any() and not keeps_gaps:
                absent = [self.supply.absence(request) for request in self.absent if request.name == source]
                message = f"`{name}` is derived from `{source}`, which has missing values"
                raise absent[0] if absent else DataError("missing-value", message, node.name.place)
            gaps |= empty if empty.any() else False
            builder.copied.add(source)
        if (np.isnan(values) & ~gaps).any():
            at = "".join(f"[{position}]" for position in np.argwhere(np.isnan(values) & ~gaps)[0])
            raise DataError("missing-value", f"`{name}{at}` comes out as not a number", node.value.place)
        values[gaps] = np.nan
        for source in builder.observed:
            del builder.known.constants[source]
        self._define(node.name, value, values, context)

    def _bind(self, name: nodes.Name, dimension: Dimension, context: Context) -> None:
        context.builder.dimensions[name.name] = dimension
        if not isinstance(context.find(name.name), Dimension):
            context.define(name, dimension)

    def _define(self, name: nodes.Name, like: Tensor, values: Floats, context: Context) -> None:
        builder, place = context.builder, name.place
        if name.name in self.observed:
            array = builder.array(name.name, like.kind, "observed", place, [builder.side(a, place) for a in like.axes])
            array.by_index, array.labels_of = True, like.labels_of
            builder.observed[name.name] = values
            context.define(name, array)
            return
        if name.name in self.limits:
            values = np.where(np.isnan(values), self.limits[name.name], values)
        builder.known.constants[name.name] = values
        dimensions = tuple(axis.dimension for axis in like.axes)
        self.constants[name.name] = Variable(
            name.name, like.kind, values.shape, dimensions, "input", place, labels_of=like.labels_of
        )
        value = build(like.kind, like.axes, lambda *at: Read(name.name, at) if at else float(values))
        context.define(name, replace(value, labels_of=like.labels_of))


def _is_elementwise(value: Tensor, source: str) -> bool:
    """Whether each element reads the source at its own position alone."""
    reads = (each for each in subexpressions(unchecked(value.element)) if isinstance(each, Read))
    return all(each.index == placeholders(value.rank) for each in reads if each.array == source)


def _declared_dimension(name: nodes.Name, value: nodes.Expression, context: Context) -> Dimension:
    builder, labels = context.builder, list[Label]()
    if isinstance(value, nodes.Call) and value.function.name == "range":
        over = range_of(name, value, context)
        builder.size(over.axis, value.place)
        labels += map(int, builder.known.values(over.variable.element, [over.loop]))
    elif (text := _text(value)) is not None:
        labels += [label for label in text if isinstance(label, str)] if isinstance(text, list) else []
        if not isinstance(value, nodes.List) or len(labels) != len(value.items):
            raise ModelError("wrong-type", "labels must be a list of text, or one of numbers", value.place)
    else:
        tensor = evaluate(value, context)
        numbers = builder.values(tensor, value.place, "a dimension")
        if tensor.rank != 1:
            if of_kind("int", tensor, value.place, "a size").axes or not 0 <= numbers < EXACT_INTEGERS:
                raise ModelError("outside-domain", "a size must be one int, zero or more", value.place)
            return Dimension(name.name, int(numbers))
        labels += _plain(numbers, tensor.kind, value.place)  # type: ignore[arg-type]
    if len(set(labels)) < len(labels):
        raise ModelError("defined-twice", f"`{name.name}` has a label twice", value.place)
    return Dimension(name.name, len(labels), tuple(labels))


def _text(node: nodes.Expression) -> Nested | None:
    """A literal that holds labels."""
    if isinstance(node, nodes.List):
        items = [text for text in map(_text, node.items) if text is not None]
        return items or None
    return node.value if isinstance(node, nodes.Literal) and isinstance(node.value, str) else None


def _default(node: nodes.Expression, context: Context) -> Nested:
    if _text(node) is not None:
        return [_default(each, context) for each in node.items] if isinstance(node, nodes.List) else _text(node) or ""
    value = evaluate(node, context)
    return _plain(context.builder.values(value, node.place, "a default"), value.kind, node.place)


def _plain(values: Floats, kind: Kind, place: Place) -> Nested:
    if kind == "int" and len(inexact := values[~(abs(values) <= EXACT_INTEGERS)]):
        raise ModelError("outside-domain", f"an int must be at most 2^53 in size, and this is {inexact[0]:g}", place)
    nested: Nested = values.astype({"real": float, "int": int, "bool": bool}[kind]).tolist()
    return nested
