"""Linear algebra, and the covariance matrices of Gaussian processes (Rasmussen and Williams 2006, chapter 4)."""

import math
from collections.abc import Callable

from ppl.check.functions.sites import Site, builtin
from ppl.check.tensors import Axis, Tensor, build, of_rank, same_axis
from ppl.errors import ModelError
from ppl.ir.expressions import ONE, Expr, Fault
from ppl.ir.statements import Procedure
from ppl.library import functions as f
from ppl.library import kernels, linear_algebra


def _square(site: Site, a: Tensor) -> Axis:
    rows, columns = of_rank(2, a, site.place, f"the matrix of `{site.name}`").axes
    if len(set(site.shape(a.axes))) > 1:
        raise ModelError("size-mismatch", f"`{site.name}` needs a square matrix, not {a.describe()}", site.place)
    return rows if rows.dimension else columns


@builtin
def cholesky(site: Site, a: Tensor) -> Tensor:
    def describe(status: float) -> str:
        return f"the matrix of `{site.name}` is not {linear_algebra.lacking(status)}"

    _square(site, a)
    a = site.builder.extension.steadied(a) if site.builder.extension else a
    fault = Fault("bad-matrix", describe, site.place, linear_algebra.ADD_TO_DIAGONAL)
    return site.invoke(linear_algebra.cholesky, [a], a.axes, fault)


@builtin
def logdet(site: Site, a: Tensor) -> Tensor:
    _square(site, a)
    fault = Fault("bad-matrix", lambda _: f"the determinant in `{site.name}` is not positive", site.place)
    return site.invoke(linear_algebra.logdet, [a], [], fault)


def _solved(site: Site, procedure: Procedure, a: Tensor, b: Tensor, fault: Fault | None) -> Tensor:
    _square(site, a)
    if b.rank != 1:
        of_rank(2, b, site.place, f"unless it is a vector, the right side of `{site.name}`")
    rows = same_axis(a.axes[0], b.axes[0], site.place)
    columns = b if b.rank == 2 else build(b.kind, [rows, Axis(ONE)], lambda i, _: b.at(i))
    return site.invoke(procedure, [a, columns], [a.axes[1] if a.axes[0].dimension else rows, *b.axes[1:]], fault)


@builtin
def solve(site: Site, a: Tensor, b: Tensor) -> Tensor:
    fault = Fault("bad-matrix", lambda _: f"the matrix of `{site.name}` is singular, or not finite", site.place)
    return _solved(site, linear_algebra.solve, a, b, fault)


def solve_lower(site: Site, lower: Tensor, b: Tensor) -> Tensor:
    """For a Cholesky factor: it reads the lower triangle alone, and takes the diagonal to be free of zeros."""
    return _solved(site, linear_algebra.solve_lower, lower, b, None)


def _positive(site: Site, name: str, element: Expr) -> Expr:
    fault = Fault("outside-domain", lambda x: f"`{name}` of `{site.name}` must be positive, and is {x:g}", site.place)
    return site.builder.require(fault, element > 0, element, element)


def _kernel(
    site: Site,
    x: Tensor,
    amplitude: Tensor,
    length: Tensor,
    other: Tensor | None,
    correlation: Callable[[Expr], Expr],
    separation: Callable[[Expr], Expr] = lambda difference: difference,
) -> Tensor:
    """`correlation` takes the squared distance, in units of `length`."""
    other = other or x
    if x.rank != 1:
        of_rank(2, x, site.place, f"unless it is a vector, `x` of `{site.name}`")
    of_rank(x.rank, other, site.place, "like `x`, `other`")
    of_rank(0, amplitude, site.place, "`amplitude`")
    if x.rank == 1 or length.rank > 1:
        of_rank(0, length, site.place, "unless it has an entry for each column of `x`, `length`")
    for axis in (*other.axes[1:], *length.axes):
        same_axis(x.axes[1], axis, site.place)

    def element(i: Expr, j: Expr) -> Expr:
        def term(*column: Expr) -> Expr:
            inverse = 1 / _positive(site, "length", length.at(*column))
            return f.square(separation(x.at(i, *column) - other.at(j, *column)) * inverse)

        return f.square(amplitude.element) * correlation(term() if x.rank == 1 else f.total(x.axes[1].size, term))

    return build("real", [x.axes[0], other.axes[0]], element)


@builtin
def rbf(site: Site, x: Tensor, amplitude: Tensor, length: Tensor, other: Tensor | None = None) -> Tensor:
    return _kernel(site, x, amplitude, length, other, kernels.rbf)


@builtin
def matern32(site: Site, x: Tensor, amplitude: Tensor, length: Tensor, other: Tensor | None = None) -> Tensor:
    return _kernel(site, x, amplitude, length, other, kernels.matern32)


@builtin
def matern52(site: Site, x: Tensor, amplitude: Tensor, length: Tensor, other: Tensor | None = None) -> Tensor:
    return _kernel(site, x, amplitude, length, other, kernels.matern52)


@builtin
def periodic(
    site: Site, x: Tensor, amplitude: Tensor, length: Tensor, period: Tensor, other: Tensor | None = None
) -> Tensor:
    frequency = math.pi / _positive(site, "period", of_rank(0, period, site.place, "`period`").element)
    return _kernel(site, x, amplitude, length, other, kernels.periodic, lambda d: f.sin(d * frequency))
