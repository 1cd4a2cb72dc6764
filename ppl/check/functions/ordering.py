"""The functions that put elements in order. Each reads them through an argsort, so it needs no derivative."""

import math
from collections.abc import Callable, Sequence

from ppl.check.functions.reductions import axis_number, complete, mean
from ppl.check.functions.sites import Site, builtin
from ppl.check.tensors import Axis, Tensor, build, of_rank
from ppl.errors import ModelError
from ppl.ir.expressions import Expr, Fault, as_expr, equal, select
from ppl.ir.procedures import flat_position
from ppl.library import functions as f
from ppl.library.sorting import argsort


def _unravelled(position: Expr, shape: Sequence[int]) -> list[Expr]:
    index = []
    for size in reversed(shape[1:]):
        index.append(position - size * (above := f.floor(position / size)))
        position = above
    return [position, *index[::-1]][: len(shape)]


def _ranked(site: Site, x: Tensor, along: range) -> tuple[list[Axis], int, Callable[[Sequence[Expr], Expr], Expr]]:
    """The other axes, how many elements these hold, and (an index of the others, a rank) -> the element."""
    others = [*x.axes[: along.start], *x.axes[along.stop :]]
    outer, inner = site.shape(others), site.shape(x.axes[along.start : along.stop])

    def at(index: Sequence[Expr], position: Expr) -> Expr:
        return x.at(*index[: along.start], *_unravelled(position, inner), *index[along.start :])

    axes = [Axis(as_expr(math.prod(each))) for each in (outer, inner)]
    rows = build(x.kind, axes, lambda row, position: at(_unravelled(row, outer), position))
    order = site.invoke(argsort, [rows], axes, kind="int")
    return others, math.prod(inner), lambda index, rank: at(index, order.at(flat_position(outer, index), rank))


def _sorted(site: Site, x: Tensor, position: int) -> Tensor:
    ranked = _ranked(site, x, range(position, position + 1))[2]
    # The labels of the axis no longer belong to its positions.
    axes = [Axis(each.size) if n == position else each for n, each in enumerate(x.axes)]
    return build(x.kind, axes, lambda *index: ranked([*index[:position], *index[position + 1 :]], index[position]))


@builtin
def sort(site: Site, x: Tensor, axis: Tensor | None = None) -> Tensor:
    return _sorted(site, complete(site, x), x.rank - 1 if axis is None else axis_number(site, x, axis))


@builtin
def quantile(site: Site, x: Tensor, q: Tensor, axis: Tensor | None = None) -> Tensor:
    """Definition 7 of Hyndman and Fan (1996), which is NumPy's and R's."""
    first = 0 if axis is None else axis_number(site, x, axis)
    others, count, ranked = _ranked(site, complete(site, x), range(first, x.rank if axis is None else first + 1))
    if not count:
        raise ModelError("index-out-of-range", f"`{site.name}` of an empty array", site.place)
    fault = Fault("outside-domain", lambda found: f"`q` must be from 0 to 1, and is {found:g}", site.place)

    def element(*index: Expr) -> Expr:
        share, rest = q.at(*index[: q.rank]), index[q.rank :]
        position = site.builder.require(fault, (share >= 0) & (share <= 1), share, share) * (count - 1)
        below = f.floor(position)
        low, high, last = (ranked(rest, rank) for rank in (below, f.ceil(position), as_expr(count - 1)))
        between = (below + 1 - position) * low + (position - below) * high
        return select(equal(last, last), select(equal(position, below), low, between), last)

    return site.builder.folded(build("real", [*q.axes, *others], element))


@builtin
def median(site: Site, x: Tensor, axis: Tensor | None = None) -> Tensor:
    return quantile(site, x, Tensor(as_expr(0.5), "real"), axis)


def wasserstein(site: Site, a: Tensor, b: Tensor) -> Tensor:
    """The distance of order 1 between two samples of one size."""
    a, b = (_sorted(site, of_rank(1, each, site.place, "what `wasserstein` compares"), 0) for each in (a, b))
    return mean(site, Tensor(f.absolute(a.element - b.element), "real", a.axes))
