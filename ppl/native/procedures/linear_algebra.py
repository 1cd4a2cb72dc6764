"""The native twins of the library's linear algebra. Each may overwrite its arguments, which are copies."""

from collections.abc import Callable

from ppl.ir.expressions import Expr, Read, equal, select
from ppl.library.functions import absolute, every, is_finite, is_whole, log, maximum, minimum, square, total
from ppl.library.linear_algebra import ASYMMETRY, NOT_POSITIVE, NOT_SYMMETRIC
from ppl.library.special import LOG_ROOT_TWO_PI
from ppl.native.procedures import dense
from ppl.native.procedures.assembly import Array, Assembly


def cholesky(code: Assembly, status: Read, a: Array) -> list[Array]:
    _factor_checked(code, status, a)
    return [code.fill(a, lambda i, j: select(j <= i, a(i, j), 0))]


def _factor_checked(code: Assembly, status: Read, a: Array) -> None:
    def differs(i: Expr, j: Expr) -> Expr:
        return absolute(a(i, j) - a(j, i)) > ASYMMETRY * (absolute(a(i, i)) + absolute(a(j, j)))

    size = a.shape[0]
    with code.loop(0, size) as i, code.when(total(i, lambda j: differs(i, j)) > 0):
        code.set(status, NOT_SYMMETRIC)
    dense.factor_cholesky(code, a)
    with code.when(equal(status, 0) & ~every(size, lambda k: (a(k, k) > 0) & is_finite(a(k, k)))):
        code.set(status, NOT_POSITIVE)


def cholesky_pullback(code: Assembly, status: Read, adjoint: Array, result: Array, a: Array) -> list[Array]:
    upper = code.reshaped(result, a.shape).transposed
    lower = code.filled(a.shape, lambda i, j: select(j <= i, adjoint(i * a.shape[0] + j), 0))
    inner = dense.product(code, upper, lower)
    half = code.fill(lower, lambda i, j: 0.5 * inner(maximum(i, j), minimum(i, j)))
    dense.solve_triangular(code, upper, half, lower=False)
    whole = code.fill(inner, half.transposed)
    dense.solve_triangular(code, upper, whole, lower=False)
    return [whole]


def normal_density(code: Assembly, status: Read, a: Array, deviation: Array) -> list[Array]:
    _factor_checked(code, status, a)
    dense.solve_triangular(code, a, deviation, lower=True)
    size = a.shape[0]
    return [
        code.filled((), lambda: -total(size, lambda k: 0.5 * square(deviation(k, 0)) + log(a(k, k)) + LOG_ROOT_TWO_PI))
    ]


def normal_density_taped(code: Assembly, status: Read, a: Array, deviation: Array) -> list[Array]:
    """The tape is the lower triangle of the precision, and the precision times the deviation."""
    [density] = normal_density(code, status, a, deviation)
    dense.solve_triangular(code, a.transposed, deviation, lower=False)
    dense.invert_factored(code, a)
    return [density, a, deviation]


def normal_density_pullback(
    code: Assembly, status: Read, adjoint: Array, tape: Array, a: Array, deviation: Array
) -> list[Array]:
    def pull(i: Expr) -> Expr:
        return tape(1 + a.size + i)

    def slope(i: Expr, j: Expr) -> Expr:
        precision = tape(1 + i * a.shape[0] + j)
        return select(j <= i, select(j < i, 1, 0.5) * adjoint(0) * (pull(i) * pull(j) - precision), 0)

    return [code.filled(a.shape, slope), code.filled(deviation.shape, lambda i, _: -adjoint(0) * pull(i))]


def _factored(code: Assembly, status: Read, a: Array) -> tuple[Array, Array]:
    size = a.shape[0]
    factors = code.filled(a.shape, a.transposed).transposed
    is_sound = code.variable(every(size, lambda i: every(size, lambda j: is_finite(factors(j, i)))))
    pivots = dense.factor_lu(code, factors)
    code.set(status, ~(is_sound & every(size, lambda k: absolute(factors(k, k)) > 0)))
    return factors, pivots


def solve(code: Assembly, status: Read, a: Array, b: Array) -> list[Array]:
    dense.solve_factored(code, *_factored(code, status, a), b)
    return [b]


def solve_pullback(code: Assembly, status: Read, adjoint: Array, result: Array, a: Array, b: Array) -> list[Array]:
    [of_b] = solve(code, status, a.transposed, code.reshaped(adjoint, b.shape))
    return [_of_matrix(code, of_b, result, lambda i, j, value: value), of_b]


def solve_lower(code: Assembly, status: Read, lower: Array, b: Array) -> list[Array]:
    dense.solve_triangular(code, lower, b, lower=True)
    return [b]


def solve_lower_pullback(
    code: Assembly, status: Read, adjoint: Array, result: Array, lower: Array, b: Array
) -> list[Array]:
    of_b = code.reshaped(adjoint, b.shape)
    dense.solve_triangular(code, lower.transposed, of_b, lower=False)
    return [_of_matrix(code, of_b, result, lambda i, j, value: select(j <= i, value, 0)), of_b]


def _of_matrix(code: Assembly, of_b: Array, result: Array, kept: Callable[[Expr, Expr, Expr], Expr]) -> Array:
    outer = dense.product(code, of_b, code.reshaped(result, of_b.shape).transposed)
    return code.fill(outer, lambda i, j: kept(i, j, -outer(i, j)))


def product(code: Assembly, status: Read, a: Array, b: Array) -> list[Array]:
    return [dense.product(code, a, b)]


def product_pullback(code: Assembly, status: Read, adjoint: Array, result: Array, a: Array, b: Array) -> list[Array]:
    matrix = code.reshaped(adjoint, (a.shape[0], b.shape[1]))
    return [dense.product(code, matrix, b.transposed), dense.product(code, a.transposed, matrix)]


def logdet(code: Assembly, status: Read, a: Array) -> list[Array]:
    size = a.shape[0]
    factors, pivots = _factored(code, status, a)
    flips = total(size, lambda k: (factors(k, k) < 0) + ~equal(pivots(k), k))
    result = code.filled((), lambda: total(size, lambda k: log(absolute(factors(k, k)))))
    code.set(status, status | ~(is_whole(flips / 2) & is_finite(result())))
    return [result]


def logdet_pullback(code: Assembly, status: Read, adjoint: Array, result: Array, a: Array) -> list[Array]:
    return solve(code, status, a.transposed, code.filled(a.shape, lambda i, j: select(equal(i, j), adjoint(0), 0)))
