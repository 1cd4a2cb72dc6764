"""Factorisations, triangular solves and products of dense matrices, in place.

Large ones go to LAPACK and BLAS. Small ones are loops, which beat the cost of a call and need no import of SciPy.
"""

import ctypes

from ppl.ir.expressions import ZERO, Expr, Read, equal, select
from ppl.library.functions import absolute, argmax, sqrt, square, total
from ppl.native.capsules import scipy_address
from ppl.native.procedures.assembly import Array, Assembly, Integers

LARGEST_IN_LOOPS = 80
_C_TYPES = {Array: "double *", float: "double *", Integers: "int *", int: "int *", str: "char *"}


def _fortran(code: Assembly, library: str, name: str, *arguments: Array | Integers | str | int | float) -> None:
    signature = f"void ({', '.join(_C_TYPES[type(each)] for each in arguments)})"
    code.foreign(ctypes.c_void_p(scipy_address(f"linalg.cython_{library}", name, signature)), *arguments)


def factor_cholesky(code: Assembly, a: Array) -> None:
    """The lower triangle becomes the factor. If there is none, the diagonal is not positive throughout."""
    size = a.shape[0]
    if size > LARGEST_IN_LOOPS:
        failed_at = code.array(1)
        _fortran(code, "lapack", "dpotrf", "U", size, a, size, Integers(failed_at))
        code.set(a(0, 0), select(equal(failed_at(0), 0), a(0, 0), 0))
        return
    with code.loop(0, size) as j:
        code.set(a(j, j), sqrt(a(j, j) - total(j, lambda k: square(a(j, k)))))
        inverse = code.variable(1 / a(j, j))
        with code.loop(j + 1, size) as i:
            code.set(a(i, j), (a(i, j) - total(j, lambda k: a(i, k) * a(j, k))) * inverse)


def invert_factored(code: Assembly, a: Array) -> None:
    """The Cholesky factor in the lower triangle becomes that triangle of the inverse of its matrix."""
    _fortran(code, "lapack", "dpotri", "U", a.shape[0], a, a.shape[0], Integers(code.array(1)))


def factor_lu(code: Assembly, a: Array) -> Array:
    """Of a matrix stored by columns. Returns the row with which each was swapped, in turn."""
    size = a.shape[0]
    pivots = code.array(size)
    if size > LARGEST_IN_LOOPS:
        _fortran(code, "lapack", "dgetrf", size, size, a, size, Integers(pivots), Integers(code.array(1)))
        return code.fill(pivots, lambda row: pivots(row) - 1)
    with code.loop(0, size) as k:
        code.set(pivots(k), k + argmax(size - k, lambda below: absolute(a(k + below, k))))
        _swap_rows(code, a, k, pivots(k))
        with code.loop(k + 1, size) as i:
            code.set(a(i, k), a(i, k) / a(k, k))
        with code.loop(k + 1, size) as j, code.loop(k + 1, size) as i:
            code.set(a(i, j), a(i, j) - a(i, k) * a(k, j))
    return pivots


def _swap_rows(code: Assembly, a: Array, first: Expr, second: Read) -> None:
    with code.when(~equal(first, second)), code.loop(0, a.shape[1]) as column:
        kept = code.variable(a(first, column))
        code.set(a(first, column), a(second, column))
        code.set(a(second, column), kept)


def solve_factored(code: Assembly, factors: Array, pivots: Array, b: Array) -> None:
    with code.loop(0, pivots.size) as row:
        _swap_rows(code, b, row, pivots(row))
    solve_triangular(code, factors, b, lower=True, unit=True)
    solve_triangular(code, factors, b, lower=False)


def solve_triangular(code: Assembly, a: Array, b: Array, lower: bool, unit: bool = False) -> None:
    """`b`, which is stored by rows, becomes the solution."""
    size, columns = b.shape
    if size > LARGEST_IN_LOOPS and (columns > 1 or (a.is_transposed and columns)):
        # To Fortran `b` is its transpose, so the system is solved from the right.
        flags = "R", "UL"[lower == a.is_transposed], "NT"[a.is_transposed], "NU"[unit]
        _fortran(code, "blas", "dtrsm", *flags, columns, size, 1.0, a, size, b, columns)
        return
    with code.loop(0, size) as done, code.loops([columns]) as (j,):
        i, first = (done, ZERO) if lower else (size - 1 - done, size - done)
        rest = b(i, j) - total(done, lambda k: a(i, first + k) * b(first + k, j))
        code.set(b(i, j), rest if unit else rest / a(i, i))


def product(code: Assembly, a: Array, b: Array) -> Array:
    (rows, inner), columns = a.shape, b.shape[1]
    result = code.array(rows, columns)
    if min(rows, columns) <= LARGEST_IN_LOOPS or inner <= 1:
        return code.fill(result, lambda i, j: total(inner, lambda k: a(i, k) * b(k, j)))
    flags = ["NT"[each.is_transposed] for each in (b, a)]
    b_stride, a_stride = (each.shape[not each.is_transposed] for each in (b, a))
    _fortran(code, "blas", "dgemm", *flags, columns, rows, inner, 1.0, b, b_stride, a, a_stride, 0.0, result, columns)
    return result
