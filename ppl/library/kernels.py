"""The kernels of Gaussian processes, and matrices whose very form shows that they are covariances."""

from ppl.ir.expressions import ZERO, Apply, Const, Expr, Reduce, Symbol, add, equal, multiply, select, subtract
from ppl.ir.rewriting import subexpressions, substitute
from ppl.library.functions import exp, sin, sqrt


# Each takes a squared distance, and gives a correlation that is valid in any number of dimensions.
def rbf(squared: Expr) -> Expr:
    return exp(-0.5 * squared)


def matern32(squared: Expr) -> Expr:
    return (1 + _root(3 * squared)) * exp(-_root(3 * squared))


def matern52(squared: Expr) -> Expr:
    return (1 + _root(5 * squared) + 5 / 3 * squared) * exp(-_root(5 * squared))


def periodic(squared: Expr) -> Expr:
    """Its distance is half of a chord of a circle."""
    return exp(-2 * squared)


def _root(squared: Expr) -> Expr:
    """The kernels are flat at distance 0, where the root alone has no slope."""
    return select(squared <= 0, ZERO, sqrt(squared))


def is_semidefinite(element: Expr, i: Symbol, j: Symbol) -> bool:
    """Of the matrix with this unchecked element. Kernels are, and so are their sums and products (Schur 1911)."""

    def is_shared(node: Expr) -> bool:
        return node.symbols.isdisjoint({i, j})

    def is_gap(node: Expr) -> bool:
        match node:
            case Apply(primitive, (a, b)) if primitive is subtract:
                return j not in a.symbols and substitute(a, {i: j}) is b
            case Apply(primitive, (a, b)) if primitive is multiply:
                return is_gap(a) and is_shared(b)
        return False

    def is_distance(node: Expr) -> bool:
        match node:
            case Apply(primitive, (a, b)) if primitive is multiply and is_shared(b):
                return is_distance(a)
            case Apply(primitive, (a,)) if primitive is sin:
                return is_gap(a)
        return is_gap(node)

    def is_squared_distance(node: Expr) -> bool:
        match node:
            case Reduce("sum", _, start, stop, body):
                return is_shared(start) and is_shared(stop) and is_squared_distance(body)
            case Apply(primitive, (a, b)) if primitive is multiply:
                return a is b and is_distance(a)
        return False

    def holds(node: Expr) -> bool:
        match node:
            case Const(value):
                return value >= 0
            case Apply(primitive, (a, b)) if primitive is multiply and a is b and is_shared(a):
                return True
            case Apply(primitive, (a, b)) if primitive in (add, multiply) and holds(a) and holds(b):
                return True
        distances = filter(is_squared_distance, subexpressions(node))
        return node is equal(i, j) or any(
            node is correlation(each) for each in distances for correlation in (rbf, matern32, matern52, periodic)
        )

    return holds(element)
