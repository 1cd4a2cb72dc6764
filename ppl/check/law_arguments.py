"""The vectors and matrices that a distribution takes."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from ppl.check.builder import Builder
from ppl.check.context import Context
from ppl.check.matrices import cholesky, solve_lower
from ppl.check.sites import Site
from ppl.check.tensors import Axis, Tensor, build, common_axes, loops_over, placeholders, same_axis
from ppl.errors import ModelError, Place
from ppl.ir.expressions import ZERO, Const, Expr, Law, Table, as_expr, equal
from ppl.ir.rewriting import substitute
from ppl.ir.statements import For, Scope
from ppl.library.distribution import Distribution, Parameter
from ppl.library.laws import tabulated


def folded_axes(
    family: type[Distribution], values: Mapping[str, Tensor], place: Place
) -> tuple[list[Tensor], Axis | None]:
    """Each argument with its own axes folded into a Table, and the one axis that all of those run along."""
    along: Axis | None = None
    for parameter in family.parameters:
        for axis in values[parameter.name].axes[::-1][: parameter.domain.rank]:
            along = same_axis(along or axis, axis, place, f", in the arguments of `{family.name}`")
    return [
        _folded(values[each.name], [along] * each.domain.rank if along else []) for each in family.parameters
    ], along


def value_of(law: Distribution, event: Sequence[Axis], x: Tensor, context: Context, place: Place) -> list[Tensor]:
    """What `log_density` takes: the value, and the Cholesky factor of a matrix."""
    if x.rank < len(event):
        message = f"a value of this `{law.name}` is {Tensor(ZERO, law.kind, tuple(event)).describe()}"
        raise ModelError("wrong-shape", f"{message}, and this is {x.describe()}", place)
    common_axes([x.axes, event], place)
    roots = [_each_matrix(cholesky, x, law.name, context, place)] if len(event) == 2 else []
    return [_folded(each, event) for each in (x, *roots)]


def implied_matrix(
    parameter: Parameter, earlier: Mapping[str, Tensor], name: str, context: Context, place: Place
) -> Tensor:
    """`root` is the lower Cholesky factor of the matrix that was written, and `inverse` the inverse of that."""
    assert parameter.domain.source
    written = earlier[parameter.domain.source]
    if parameter.name == "root":
        return _each_matrix(cholesky, written, name, context, place)
    return _each_matrix(_inverse, earlier.get("root", written), name, context, place)


def alike_if_equal(law: Law, axes: Sequence[Axis], builder: Builder) -> Law:
    """Components whose arguments are equal become one law, so that `[0, 0]` means what `zeros(2)` does."""
    (components,) = law.arguments
    assert isinstance(components, Table)
    batch = [For(symbol, ZERO, axis.size) for symbol, axis in zip(placeholders(len(axes)), axes, strict=True)]
    scopes = (*builder.scopes, *batch, For(components.symbol, ZERO, components.size))

    def first_if_equal(node: Expr) -> Expr:
        if isinstance(node, Law | Table):
            return node.with_children(*map(first_if_equal, node.children))
        first = substitute(node, {components.symbol: ZERO})
        if builder.known.knows(node, scopes):
            return first if builder.known.values(equal(node, first), scopes).all() else node
        if not isinstance(components.size, Const):
            return node
        others = (substitute(node, {components.symbol: as_expr(k)}) for k in range(1, int(components.size.value)))
        return first if all(each is first for each in others) else node

    return law.with_children(first_if_equal(components))


def _folded(value: Tensor, axes: Sequence[Axis]) -> Tensor:
    if not axes:
        return value
    sizes = [axis.size for axis in axes]
    return build(value.kind, value.axes[: -len(axes)], lambda *index: tabulated(partial(value.at, *index), sizes))


def _inverse(site: Site, root: Tensor) -> Tensor:
    return solve_lower(site, root, build("real", root.axes, equal))


def _each_matrix(
    function: Callable[[Site, Tensor], Tensor], matrices: Tensor, name: str, context: Context, place: Place
) -> Tensor:
    """Once for each matrix, outside the loops that it does not change in."""
    builder, batch, axes = context.builder, matrices.axes[:-2], matrices.axes[-2:]
    same_axis(axes[0], axes[1], place, f", in the matrix of `{name}`")
    loops, scopes = loops_over(batch), builder.scopes
    at = [loop.symbol for loop in loops]
    builder.scopes = (*(scopes if context.calls else _needed(scopes, matrices)), *loops)
    try:
        result = function(Site(builder, name, place), matrices.view(axes, partial(matrices.at, *at)))
    finally:
        builder.scopes = scopes
    return build(
        "real", matrices.axes, lambda *index: substitute(result.at(*index), dict(zip(at, index, strict=False)))
    )


def _needed(scopes: tuple[Scope, ...], value: Tensor) -> tuple[Scope, ...]:
    used = value.element.symbols.union(*(axis.size.symbols for axis in value.axes))
    while scopes and isinstance(scopes[-1], For) and scopes[-1].symbol not in used:
        scopes = scopes[:-1]
    return scopes
