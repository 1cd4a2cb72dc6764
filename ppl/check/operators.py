"""Arithmetic, comparison and matrix products, with their types and shapes."""

from collections.abc import Callable

from ppl.check.builder import Builder
from ppl.check.functions.sites import Site
from ppl.check.tensors import Tensor, build, elementwise, same_axis, widest
from ppl.errors import ModelError, Place
from ppl.ir.expressions import Const, Expr, Fault, add, divide, equal, multiply, require, subtract
from ppl.ir.model import Kind
from ppl.library.functions import floor, floored_division, power, total
from ppl.library.linear_algebra import product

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
