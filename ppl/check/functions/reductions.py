"""The functions that combine the elements along an axis."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ppl.check.functions.groups import Groups
from ppl.check.functions.sites import BUILTINS, Site, Term, builtin
from ppl.check.stepping import step_along
from ppl.check.tensors import Tensor, build, elementwise, loops_over, of_kind, of_rank, widest
from ppl.errors import ModelError
from ppl.ir.expressions import ONE, ZERO, Expr, Fault, Read, add, as_expr, multiply, require
from ppl.ir.model import Kind
from ppl.ir.names import temporary_name
from ppl.ir.statements import For, Let
from ppl.library import functions as f


def axis_number(site: Site, x: Tensor, axis: Tensor) -> int:
    if axis.size_of:
        found = [position for position, each in enumerate(x.axes) if each.dimension == axis.size_of]
    else:
        wanted = site.builder.values(of_rank(0, axis, site.place, "`axis`"), site.place, "`axis`")
        found = [position for position in range(x.rank) if position == wanted]
    if len(found) != 1:
        hint = "name one of its dimensions, or count its axes from 0"
        raise ModelError("wrong-shape", f"`axis` does not pick out one axis of {x.describe()}", site.place, hint)
    return found[0]


def complete(site: Site, x: Tensor) -> Tensor:
    constants = site.builder.known.constants
    for name in site.array(x).element.arrays & site.builder.observed.keys() & constants.keys():
        if np.isnan(constants[name]).any():
            raise ModelError("missing-value", f"`{site.name}` meets missing values in `{name}`", site.place)
    return x


def _reduce(site: Site, x: Tensor, axis: Tensor | None, kind: Kind, along: Callable[[Expr, Term], Expr]) -> Tensor:
    """Along one axis, or else along each in turn."""
    complete(site, x)
    for position in reversed(range(x.rank)) if axis is None else [axis_number(site, x, axis)]:
        x = site.builder.folded(_reduce_axis(x, position, kind, along))
    return x


def _reduce_axis(x: Tensor, position: int, kind: Kind, along: Callable[[Expr, Term], Expr]) -> Tensor:
    def element(*index: Expr) -> Expr:
        return along(x.axes[position].size, lambda k: x.at(*index[:position], k, *index[position:]))

    return build(kind, x.axes[:position] + x.axes[position + 1 :], element)


def _by_group(site: Site, x: Tensor, by: Tensor) -> Tensor:
    groups = Groups(site, site.array(x), by)

    def element(group: Expr, *rest: Expr) -> Expr:
        return f.total(groups.size(group), lambda k: x.at(groups.row(group, k), *rest))

    return site.builder.folded(build(widest("int", x.kind), [groups.axis, *x.axes[1:]], element))


@builtin
def sum_(site: Site, x: Tensor, axis: Tensor | None = None, by: Tensor | None = None) -> Tensor:
    if by and axis:
        raise ModelError("wrong-arguments", "`by` works along the first axis, so it takes no `axis`", site.place)
    return _by_group(site, x, by) if by else _reduce(site, x, axis, widest("int", x.kind), f.total)


@builtin
def mean(site: Site, x: Tensor, axis: Tensor | None = None, by: Tensor | None = None) -> Tensor:
    totals = sum_(site, x, axis, by)
    count = sum_(site, Tensor(ONE, "int", x.axes), by=by).element if by else _count(site, x, axis)
    return Tensor(totals.element / count, "real", totals.axes)


def _count(site: Site, x: Tensor, axis: Tensor | None) -> Expr:
    count: Expr = ONE
    for each in x.axes if axis is None else [x.axes[axis_number(site, x, axis)]]:
        count = count * each.size
    return count


def _spread_back(site: Site, reduced: Tensor, x: Tensor, axis: Tensor | None) -> Expr:
    """A reduction of `x`, as an element that lines up with the elements of `x`."""
    position = 0 if axis is None else axis_number(site, x, axis)
    return build("real", x.axes, lambda *index: reduced.at(*index[:position], *index[position + 1 :])).element


@builtin
def var(site: Site, x: Tensor, axis: Tensor | None = None) -> Tensor:
    deviation = x.element - _spread_back(site, mean(site, x, axis), x, axis)
    squares = sum_(site, Tensor(f.square(deviation), "real", x.axes), axis)
    return replace(squares, element=squares.element / f.maximum(_count(site, x, axis) - 1, 0))


@builtin
def sd(site: Site, x: Tensor, axis: Tensor | None = None) -> Tensor:
    variance = var(site, x, axis)
    return replace(variance, element=f.sqrt(variance.element))


@builtin
def any_(site: Site, x: Tensor, axis: Tensor | None = None) -> Tensor:
    of_kind("bool", x, site.place, "the argument of `any`")
    return _reduce(site, x, axis, "bool", lambda size, term: f.total(size, term) > 0)


@builtin
def all_(site: Site, x: Tensor, axis: Tensor | None = None) -> Tensor:
    return _reduce(site, of_kind("bool", x, site.place, "the argument of `all`"), axis, "bool", f.every)


@builtin
def logsumexp(site: Site, x: Tensor, axis: Tensor | None = None) -> Tensor:
    return _reduce(site, x, axis, "real", f.log_sum_exp)


@builtin
def softmax(site: Site, x: Tensor, axis: Tensor | None = None) -> Tensor:
    axis = axis or Tensor(as_expr(site.array(x).rank - 1), "int")
    return Tensor(f.exp(x.element - _spread_back(site, logsumexp(site, x, axis), x, axis)), "real", x.axes)


def _first_best(site: Site, size: Expr, term: Term) -> Expr:
    fault = Fault("index-out-of-range", lambda: f"`{site.name}` of an empty array", site.place, fatal=True)
    return require(fault, size > 0, f.argmax(size, term))


@builtin
def argmax(site: Site, x: Tensor, axis: Tensor | None = None) -> Tensor:
    if axis is None:
        of_rank(1, x, site.place, "without `axis`, the argument of `argmax`")
    position = _reduce(site, x, axis, "int", partial(_first_best, site))
    along = x.axes[0 if axis is None else axis_number(site, x, axis)]
    # A position among labels that are only in alphabetical order means nothing.
    return replace(position, labels_of=along.dimension) if along.is_alphabetical else position


def _extreme(site: Site, x: Tensor, other: Tensor | None = None, axis: Tensor | None = None, *, sign: int) -> Tensor:
    if other is None:
        return _reduce(site, x, axis, x.kind, lambda n, term: term(_first_best(site, n, lambda k: sign * term(k))))
    if axis:
        raise ModelError("wrong-arguments", f"`{site.name}` of two values takes no `axis`", site.place)
    return elementwise(f.maximum if sign > 0 else f.minimum, widest(x.kind, other.kind), [x, other], site.place)


BUILTINS |= {"max": partial(_extreme, sign=1), "min": partial(_extreme, sign=-1)}


def _running(site: Site, x: Tensor, position: int, combine: Callable[[Expr, Expr], Expr], first: Expr) -> Tensor:
    """A scan along one axis, which starts with `first` and so is one longer."""
    builder, sides = site.builder, [site.builder.side(axis, site.place) for axis in x.axes]
    sides[position].size += 1
    array = builder.array(temporary_name("running"), widest("int", x.kind), "hidden", site.place, sides)
    loops = loops_over(x.axes)
    others: Sequence[For] = loops[:position] + loops[position + 1 :]

    def at(step: Expr) -> Read:
        return array.element(*(step if loop is loops[position] else loop.symbol for loop in loops))

    step = loops[position].symbol
    builder.emit(Let(at(ZERO), first), site.place, others)
    builder.emit(Let(at(step + 1), combine(at(step), x.at(*(loop.symbol for loop in loops)))), site.place, loops)
    return array.tensor()


@builtin
def cumsum(site: Site, x: Tensor, axis: Tensor | None = None) -> Tensor:
    position = site.array(x).rank - 1 if axis is None else axis_number(site, x, axis)
    step_along(x.axes[position], site.place, site.builder)
    totals = _running(site, x, position, add, ZERO)
    axes = [replace(each, is_uniform=False) for each in x.axes]
    return totals.view(axes, lambda *index: totals.at(*(each + (n == position) for n, each in enumerate(index))))


@builtin
def prod(site: Site, x: Tensor, axis: Tensor | None = None) -> Tensor:
    # A scan, since its derivative is right even where a factor is zero.
    for position in reversed(range(site.array(x).rank)) if axis is None else [axis_number(site, x, axis)]:
        products = _running(site, x, position, multiply, ONE)
        x = _reduce_axis(products, position, products.kind, lambda size, term: term(size - 1))
    return x
