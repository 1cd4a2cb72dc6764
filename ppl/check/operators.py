"""Arithmetic, comparison, matrix products and lists, with their types and shapes."""

from collections.abc import Callable, Sequence

from ppl.check.builder import Builder
from ppl.check.functions.sites import Site
from ppl.check.stepping import note_difference
from ppl.check.tensors import Axis, Tensor, build, common_axes, elementwise, number, same_axis, widest
from ppl.errors import ModelError, Place
from ppl.ir.expressions import (
    Const,
    Expr,
    Fault,
    Read,
    add,
    as_expr,
    divide,
    equal,
    multiply,
    require,
    select,
    subtract,
)
from ppl.ir.model import Kind
from ppl.library.functions import floor, floored_division, power, total
from ppl.library.linear_algebra import product
from ppl.syntax import nodes

SMALLEST_FOR_BLAS = 100  # below this on any side, loops are about as quick
COMPARISONS: dict[str, Callable[[Expr, Expr], Expr]] = {
    "<": lambda a, b: a < b,
    "<=": lambda a, b: a <= b,
    ">": lambda a, b: a > b,
    ">=": lambda a, b: a >= b,
    "==": equal,
    "!=": lambda a, b: ~equal(a, b),
}


def binary(builder: Builder, operator: str, a: Tensor, b: Tensor, place: Place) -> Tensor:
    kind = widest("int", a.kind, b.kind)
    if operator in COMPARISONS:
        return elementwise(COMPARISONS[operator], "bool", (a, b), place)
    if operator == "-":
        note_difference(a.element, b.element, builder)
    match operator:
        case "+" | "-" | "*":
            return elementwise({"+": add, "-": subtract, "*": multiply}[operator], kind, (a, b), place)
        case "/":
            return elementwise(divide, "real", (a, b), place)
        case "//" | "%":
            return elementwise(lambda x, y: _divided(x, y, kind, place)[operator == "%"], kind, (a, b), place)
        case "**":
            stays_whole = isinstance(b.element, Const) and b.element.value >= 0
            return elementwise(power, kind if stays_whole else "real", (a, b), place)
    return _matrix_product(builder, a, b, place)


def _divided(a: Expr, b: Expr, kind: Kind, place: Place) -> tuple[Expr, Expr]:
    """The quotient and the remainder. For ints, the quick way is exact."""
    divisor = require(Fault("outside-domain", lambda: "division by zero", place), ~equal(b, 0), b)
    return floored_division(a, divisor) if kind == "real" else (floor(a / divisor), a - b * floor(a / divisor))


def _matrix_product(builder: Builder, a: Tensor, b: Tensor, place: Place) -> Tensor:
    if not (a.axes and b.rank in (1, 2)):
        message = f"`@` takes vectors and matrices, and these are {a.describe()} and {b.describe()}"
        raise ModelError("wrong-shape", message, place, "`*` multiplies element by element")
    inner = same_axis(a.axes[-1], b.axes[0], place, f", in the product of {a.describe()} and {b.describe()}")
    split, kind, axes = a.rank - 1, widest("int", a.kind, b.kind), [*a.axes[:-1], *b.axes[1:]]
    sizes = [each.size for each in (*a.axes, *b.axes)]
    if a.rank == b.rank == 2 and all(isinstance(each, Const) and each.value >= SMALLEST_FOR_BLAS for each in sizes):
        return Site(builder, "product", place).invoke(product, [a, b], axes, kind=kind)

    def element(*index: Expr) -> Expr:
        return total(inner.size, lambda k: a.at(*index[:split], k) * b.at(k, *index[split:]))

    return builder.folded(build(kind, axes, element))


def listed(builder: Builder, values: Sequence[Tensor], node: nodes.List) -> Tensor:
    items = [number(value, each.place) for value, each in zip(values, node.items, strict=True)]
    for each, written in zip(items, node.items, strict=True):
        if each.rank != items[0].rank:
            message = f"this item is {each.describe()}, and the first is {items[0].describe()}"
            raise ModelError("wrong-shape", message, written.place)
    along = Axis(as_expr(len(items)), is_uniform=len({each.element for each in items}) == 1)
    axes = (along, *common_axes([each.axes for each in items], node.place))
    kind = widest("bool", *(each.kind for each in items))
    if all(isinstance(each.element, Const) for each in items):
        numbers = [builder.values(each, node.place, "a list") for each in items]
        name = builder.known.add("list", numbers)
        return build(kind, axes, lambda *at: Read(name, at))

    def pick(position: Expr, first: int, stop: int) -> Expr:
        middle = (first + stop) // 2
        if stop - first == 1:
            return items[first].element
        return select(position < middle, pick(position, first, middle), pick(position, middle, stop))

    return build(kind, axes, lambda position, *_: pick(position, 0, len(items)))
