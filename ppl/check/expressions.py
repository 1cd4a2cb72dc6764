"""Expressions of the syntax tree become tensors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ppl.check import calls
from ppl.check.builder import Array
from ppl.check.context import Context
from ppl.check.indexing import Index, Span, at_least_zero, label_position, subscript
from ppl.check.operators import COMPARISONS, binary, listed
from ppl.check.tensors import Axis, Tensor, elementwise, number, of_kind, of_rank, widest
from ppl.data.dataset import Dimension
from ppl.errors import ModelError, Place
from ppl.ir.expressions import ONE, ZERO, Const, Expr, as_expr, fresh, select
from ppl.ir.model import Kind
from ppl.ir.rewriting import collected, substitute
from ppl.ir.statements import For, When
from ppl.library.functions import ceil, total
from ppl.syntax import nodes
from ppl.syntax.walk import walk

CONSTANTS = {"pi": math.pi, "inf": math.inf}
LONGEST_CHAIN = 32  # a longer sum is added in halves, to keep its expression shallow


def evaluate(node: nodes.Expression, context: Context) -> Tensor:
    if extension := context.builder.extension:
        return extension.value_of(node, lambda: _value(node, context))
    return _value(node, context)


def _value(node: nodes.Expression, context: Context) -> Tensor:
    match node:
        case nodes.Literal(value=str()):
            hint = 'text may be a label, as in `x["hare"]` or `site == "North"`'
            raise ModelError("wrong-type", "text is not a value", node.place, hint)
        case nodes.Literal(value=bool() | int() | float() as value):
            kind: Kind = "bool" if isinstance(value, bool) else "int" if isinstance(value, int) else "real"
            return Tensor(as_expr(value), kind)
        case nodes.Name():
            return _name(node, context)
        case nodes.Unary(operator="not"):
            condition = truth(node.operand, context)
            return Tensor(~condition.element, "bool", condition.axes)
        case nodes.Unary():
            operand = _number(node.operand, context)
            element = -operand.element if node.operator == "-" else operand.element
            return Tensor(element, widest("int", operand.kind), operand.axes)
        case nodes.Binary(operator="and" | "or"):
            return _logical(node, context)
        case nodes.Binary(operator="+" | "-"):
            return _sum(node, context)
        case nodes.Binary(operator="==" | "!="):
            return _equality(node, context)
        case nodes.Binary():
            operands = _number(node.left, context), _number(node.right, context)
            return binary(context.builder, node.operator, *operands, node.place)
        case nodes.Conditional():
            condition = truth(node.condition, context)
            then, otherwise = (
                _under(condition, True, node.then, context),
                _under(condition, False, node.otherwise, context),
            )
            return either_of(condition, then, otherwise, node.place)
        case nodes.List():
            return listed(context.builder, [evaluate(each, context) for each in node.items], node)
        case nodes.Comprehension():
            return _comprehension(node, context)
        case nodes.Subscript():
            binding = context.find(node.array.name) if isinstance(node.array, nodes.Name) else None
            indices = [index(each, context) for each in node.indices]
            source = binding if isinstance(binding, Array) else evaluate(node.array, context)
            return subscript(context.builder, source, indices, node.array.place.text, node.place)
        case nodes.Call():
            return calls.call(node, context, evaluate)
    raise AssertionError(node)


def truth(node: nodes.Expression, context: Context) -> Tensor:
    return of_kind("bool", evaluate(node, context), node.place, "a condition")


def whole_number(node: nodes.Expression, context: Context, what: str) -> Expr:
    return of_rank(0, of_kind("int", evaluate(node, context), node.place, what), node.place, what).element


def index(node: nodes.Expression | nodes.Slice, context: Context) -> Index:
    match node:
        case nodes.Slice(start=start, stop=stop):
            ends = [whole_number(end, context, "the end of a slice") if end else None for end in (start, stop)]
            return Index(Span(*ends), node.place)
        case nodes.Literal(value=str() as label):
            return Index(label, node.place)
    return Index(evaluate(node, context), node.place)


def either_of(condition: Tensor, then: Tensor, otherwise: Tensor, place: Place) -> Tensor:
    if then.labels_of != otherwise.labels_of:
        raise ModelError("label-as-number", "one branch gives labels that the other does not", place)
    chosen = elementwise(select, widest(then.kind, otherwise.kind), (condition, then, otherwise), place)
    return replace(chosen, labels_of=then.labels_of)


@dataclass(frozen=True)
class Range:
    loop: For
    variable: Tensor
    axis: Axis


def range_of(variable: nodes.Name, over: nodes.Expression, context: Context) -> Range:
    symbol, start, step, dimension = fresh(variable.name), as_expr(0), 1.0, None
    is_range = isinstance(over, nodes.Call) and over.function.name == "range"
    arguments = over.arguments if isinstance(over, nodes.Call) and is_range else (over,)
    if isinstance(over, nodes.Call) and is_range and (over.keywords or not 1 <= len(arguments) <= 3):
        raise ModelError("wrong-arguments", "`range` takes a stop, or a start, a stop and a step", over.place)
    values = [context.builder.snapshot(evaluate(each, context), each.place) for each in arguments]
    for value, argument in zip(values, arguments, strict=True):
        if value.axes:
            hint = "loop over its dimension and index it, as in `for n in N { ... x[n] ... }`"
            raise ModelError("wrong-shape", "a loop runs over a dimension or a `range`", argument.place, hint)
        of_kind("int", value, argument.place, "the end of a range")
    if len(values) == 3:
        if not isinstance(values[2].element, Const) or not values[2].element.value:
            raise ModelError("not-known", "a step must be a constant other than 0", arguments[2].place)
        step = values[2].element.value
    start, last = (values[0].element, values[1]) if values[1:] else (start, values[0])
    is_named = values[1:] and any(isinstance(each, nodes.Name) for each in walk(arguments[0]))
    if start.arrays or (is_named and not start.symbols):  # a single datum has by now become a constant
        context.builder.started_by_data.add(symbol)
    if start is ZERO and step == 1:
        dimension = last.size_of
    mentioned = {_sized_by(each.name, context) for each in walk(over) if isinstance(each, nodes.Name)} - {None}
    if name := last.size_of or (mentioned.pop() if len(mentioned) == 1 else None):
        context.builder.loop_dimensions[symbol] = context.builder.dimensions[name]
    count = collected(last.element - start) if step == 1 else ceil((last.element - start) / step)
    axis = context.builder.axis(at_least_zero(count, context.builder), dimension)
    if step == 1:
        return Range(For(symbol, start, last.element), Tensor(symbol, "int", runs_over=dimension), axis)
    return Range(For(symbol, ZERO, count), Tensor(start + step * symbol, "int"), axis)


def _sized_by(name: str, context: Context) -> str | None:
    binding = context.find(name)
    return binding.name if isinstance(binding, Dimension) else binding.size_of if isinstance(binding, Tensor) else None


def _number(node: nodes.Expression, context: Context) -> Tensor:
    return number(evaluate(node, context), node.place)


def _name(node: nodes.Name, context: Context) -> Tensor:
    match context.find(node.name):
        case Tensor() as value:
            return value
        case Dimension(name, size):
            return Tensor(as_expr(size), "int", size_of=name)
        case Array() as array:
            for side in array.sides:
                side.settled_at = side.settled_at or node.place
            return array.tensor()
    if node.name in CONSTANTS:
        return Tensor(as_expr(CONSTANTS[node.name]), "real")
    raise context.unknown(node)


def _under(condition: Tensor, holds: bool, node: nodes.Expression, context: Context) -> Tensor:
    """An expression that counts only where the condition has that value."""

    def anywhere(axes: Sequence[Axis], *at: Expr) -> Expr:
        if not axes:
            return condition.at(*at) if holds else ~condition.at(*at)
        return total(axes[0].size, lambda k: anywhere(axes[1:], *at, k)) > 0

    with context.builder.within(When(anywhere(condition.axes))):
        return evaluate(node, context)


def _logical(node: nodes.Binary, context: Context) -> Tensor:
    left, is_and = truth(node.left, context), node.operator == "and"
    right = of_kind("bool", _under(left, is_and, node.right, context), node.right.place, "a condition")
    branches = (right, Tensor(ZERO, "bool")) if is_and else (Tensor(ONE, "bool"), right)
    return either_of(left, *branches, node.place)


def _sum(node: nodes.Binary, context: Context) -> Tensor:
    chain = [node]
    while isinstance(left := chain[-1].left, nodes.Binary) and left.operator in "+-":
        chain.append(left)
    partial_sums = [_number(chain[-1].left, context)]
    for count, link in enumerate(reversed(chain), start=1):
        if count % LONGEST_CHAIN == 0:
            partial_sums.append(Tensor(ZERO, "int"))
        term = _number(link.right, context)
        partial_sums[-1] = binary(context.builder, link.operator, partial_sums[-1], term, link.place)
    while len(partial_sums) > 1:
        partial_sums.append(binary(context.builder, "+", partial_sums.pop(0), partial_sums.pop(0), node.place))
    return partial_sums[0]


def _equality(node: nodes.Binary, context: Context) -> Tensor:
    """A label column is compared with a label, never with the position that happens to stand for one."""
    first, second = (node.right, node.left) if isinstance(node.left, nodes.Literal) else (node.left, node.right)
    a = evaluate(first, context)
    if a.labels_of and isinstance(second, nodes.Literal):
        b = Tensor(label_position(context.builder.dimensions[a.labels_of], second.value, second.place), "int")
    else:
        b = evaluate(second, context)
        if (a.labels_of or b.labels_of) and (a.labels_of or a.runs_over) != (b.labels_of or b.runs_over):
            name = a.labels_of or b.labels_of
            hint = (
                f"compare it with one of its labels, another `{name}` column, or the variable of a loop over `{name}`"
            )
            raise ModelError(
                "label-as-number", f"labels of `{name}` are compared with something else", node.place, hint
            )
    return elementwise(COMPARISONS[node.operator], "bool", (a, b), node.place)


def _comprehension(node: nodes.Comprehension, context: Context) -> Tensor:
    builder, inner = context.builder, context.nested()
    over = range_of(node.variable, node.over, context)
    inner.define(node.variable, over.variable)
    emitted = len(builder.equations)
    with builder.within(over.loop):
        item = evaluate(node.item, inner)
        if len(builder.equations) > emitted and over.loop not in builder.known.scopes(builder.scopes):
            raise ModelError("not-known", "an item like this needs a range that is fixed by the data", node.over.place)
    if any(over.loop.symbol in axis.size.symbols for axis in item.axes):
        raise ModelError("wrong-shape", "the items of a list must all have one size", node.item.place)
    return item.view(
        (over.axis, *item.axes), lambda at, *_: substitute(item.element, {over.loop.symbol: over.loop.start + at})
    )
