"""The functions that make and rearrange arrays."""

from dataclasses import replace
from functools import partial

import numpy as np

from ppl.check.functions.sites import BUILTINS, Site, builtin
from ppl.check.indexing import at_least_zero
from ppl.check.stepping import note_difference, step_along
from ppl.check.tensors import Axis, Tensor, build, common_axes, of_kind, of_rank, widest
from ppl.errors import ModelError
from ppl.ir.expressions import ONE, ZERO, Const, Expr, Fault, Read, equal, select
from ppl.ir.model import Kind
from ppl.ir.rewriting import collected


@builtin
def len_(site: Site, x: Tensor) -> Tensor:
    first = site.array(x).axes[0]
    return Tensor(first.size, "int", size_of=first.dimension)


def _axis_of_size(site: Site, size: Tensor) -> Axis:
    of_rank(0, of_kind("int", size, site.place, "a size"), site.place, "a size")
    fault = Fault("outside-domain", lambda found: f"a size cannot be {found:.0f}", site.place, fatal=True)
    if isinstance(size.element, Const) and size.element.value < 0:
        raise fault.error([size.element.value])
    checked = site.builder.require(fault, size.element >= 0, size.element, size.element)
    return replace(site.builder.axis(checked, size.size_of), is_uniform=True)


def _filled(site: Site, size: Tensor, columns: Tensor | None = None, *, value: Expr) -> Tensor:
    return Tensor(value, "int", tuple(_axis_of_size(site, each) for each in (size, columns) if each))


BUILTINS |= {"zeros": partial(_filled, value=ZERO), "ones": partial(_filled, value=ONE)}


@builtin
def eye(site: Site, size: Tensor) -> Tensor:
    return build("int", [_axis_of_size(site, size)] * 2, equal)


@builtin
def diag(site: Site, x: Tensor) -> Tensor:
    if x.rank == 1:
        return x.view(x.axes * 2, lambda i, j: select(equal(i, j), x.at(i), 0))
    rows, columns = of_rank(2, x, site.place, "unless it is a vector, the argument of `diag`").axes
    return x.view(common_axes([[rows], [columns]], site.place), lambda i: x.at(i, i))


@builtin
def outer(site: Site, a: Tensor, b: Tensor) -> Tensor:
    axes = [of_rank(1, each, site.place, "each argument of `outer`").axes[0] for each in (a, b)]
    return build(widest("int", a.kind, b.kind), axes, lambda i, j: a.at(i) * b.at(j))


@builtin
def transpose(site: Site, x: Tensor) -> Tensor:
    return of_rank(2, x, site.place, "the argument of `transpose`").view(x.axes[::-1], lambda i, j: x.at(j, i))


@builtin
def diff(site: Site, x: Tensor) -> Tensor:
    step_along(site.array(x).axes[-1], site.place, site.builder)
    note_difference(x.element, x.element, site.builder)
    axes = [*x.axes[:-1], Axis(at_least_zero(collected(site.array(x).axes[-1].size - 1), site.builder))]
    return build(widest("int", x.kind), axes, lambda *index: x.at(*index[:-1], index[-1] + 1) - x.at(*index))


@builtin
def concat(site: Site, a: Tensor, b: Tensor) -> Tensor:
    """Along the first axis. An operand with one axis fewer is a single row."""
    rank = max(a.rank, b.rank, 1)
    if min(a.rank, b.rank) < rank - 1:
        raise ModelError("wrong-shape", f"`concat` cannot join {a.describe()} and {b.describe()}", site.place)
    first, second = (each.axes[0].size if each.rank == rank else ONE for each in (a, b))
    rest = common_axes([each.axes[each.rank == rank :] for each in (a, b)], site.place)

    def element(row: Expr, *index: Expr) -> Expr:
        return select(row < first, a.at(row, *index), b.at(row - first, *index))

    return build(widest(a.kind, b.kind), [Axis(collected(first + second)), *rest], element)


@builtin
def labels(site: Site, dimension: Tensor) -> Tensor:
    if not dimension.size_of:
        raise ModelError("wrong-type", "`labels` takes the name of a dimension", site.place)
    found = site.builder.dimensions[dimension.size_of]
    site.builder.measured.add(found.name)
    values = found.labels or range(found.size)
    if any(isinstance(label, str) for label in values):
        raise ModelError("label-as-number", f"the labels of `{found.name}` are text, not numbers", site.place)
    name = site.builder.known.add("labels", np.array(values, dtype=float))
    kind: Kind = "int" if all(isinstance(label, int) for label in values) else "real"
    return build(kind, [Axis(dimension.element, found.name)], lambda i: Read(name, (i,)))
