"""The vectors and matrices that a distribution takes."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from ppl.check.builder import Builder
from ppl.check.context import Context
from ppl.check.functions.matrices import cholesky, solve_lower
from ppl.check.functions.sites import Site
from ppl.check.tensors import Axis, Tensor, build, common_axes, loops_over, placeholders, same_axis
from ppl.errors import ModelError, Place
from ppl.ir.expressions import ONE, ZERO, Const, Expr, Law, Read, Table, as_expr, equal
from ppl.ir.rewriting import rewrite, subexpressions, substitute, unchecked
from ppl.ir.statements import For, Scope
from ppl.library.distribution import Distribution
from ppl.library.laws import tabulated

NUGGET = 1e-11  # as a share of the diagonal: more than a factorisation of some thousands of rows loses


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
    roots = _each_matrix(lambda *each: [cholesky(*each)], x, law.name, context, place) if len(event) == 2 else []
    return [_folded(each, event) for each in (x, *roots)]


def implied_matrices(written: Tensor, is_root: bool, name: str, context: Context, place: Place) -> dict[str, Tensor]:
    """`root` is the lower Cholesky factor of the matrix that was written, and `inverse` the inverse of that."""

    def factors(site: Site, matrix: Tensor) -> list[Tensor]:
        root = matrix if is_root else cholesky(site, matrix)
        return [root, solve_lower(site, root, build("real", root.axes, equal))]

    return dict(zip(("root", "inverse"), _each_matrix(factors, written, name, context, place), strict=True))


def with_nugget(covariance: Tensor) -> Tensor:
    """A smooth kernel is singular to within rounding, and would else seem to rule out its longer length scales."""
    return build("real", covariance.axes, lambda *at: covariance.at(*at) * (1 + NUGGET * equal(*at[-2:])))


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


def _each_matrix(
    function: Callable[[Site, Tensor], list[Tensor]], matrices: Tensor, name: str, context: Context, place: Place
) -> list[Tensor]:
    """Once for each matrix, outside the loops that it does not change in."""
    builder, batch, axes = context.builder, matrices.axes[:-2], matrices.axes[-2:]
    same_axis(axes[0], axes[1], place, f", in the matrix of `{name}`")
    if not context.calls and (choice := _chosen_from_a_stack(matrices, builder)):
        stack, position = choice
        results = _each_matrix(function, stack, name, context, place)
        return [Tensor(each.at(position, *placeholders(matrices.rank)), "real", matrices.axes) for each in results]
    used = matrices.element.symbols
    along = [
        axis if each in used else Axis(ONE) for axis, each in zip(batch, placeholders(matrices.rank), strict=False)
    ]
    loops, scopes = loops_over(along), builder.scopes
    at = [loop.symbol for loop in loops]
    builder.scopes = (*(scopes if context.calls else _needed(scopes, matrices)), *loops)
    try:
        results = function(Site(builder, name, place), matrices.view(axes, partial(matrices.at, *at)))
    finally:
        builder.scopes = scopes

    def element(result: Tensor, *index: Expr) -> Expr:
        positions = {symbol: each if each in used else ZERO for symbol, each in zip(at, index, strict=False)}
        return substitute(result.at(*index), positions)

    return [build("real", matrices.axes, partial(element, each)) for each in results]


def _chosen_from_a_stack(matrices: Tensor, builder: Builder) -> tuple[Tensor, Expr] | None:
    """`S[z[n]]` as all of `S` and `z[n]`, so that each matrix is factored once, and `z` can be summed out."""
    axis, *_ = placeholders(matrices.rank + 1)
    choices: dict[Expr, Axis | None] = {}
    for read in (each for each in subexpressions(matrices.element) if isinstance(each, Read)):
        for number, position in enumerate(read.index):
            if position.arrays:
                choices[position] = _finished_axis(read.array, number, builder)
    lengths = {each and each.size for each in choices.values()}
    if len(set(map(unchecked, choices))) != 1 or len(lengths) != 1 or None in lengths:
        return None
    (position, along), *_ = choices.items()
    stack = rewrite(matrices.element, lambda node: axis if node in choices else node)
    loops = {scope.symbol for scope in builder.scopes if isinstance(scope, For)} | {*placeholders(matrices.rank)[:-2]}
    if not along or not (unchecked(position).symbols <= loops) or stack.symbols & loops:
        return None
    return Tensor(stack, matrices.kind, (along, *matrices.axes)), position


def _finished_axis(name: str, number: int, builder: Builder) -> Axis | None:
    """If no more of the array is still to be defined along it."""
    if name not in builder.arrays:
        return Axis(as_expr(builder.known.constants[name].shape[number]))
    array = builder.arrays[name]
    in_this_block = (each for each in builder.equations if builder.scopes and each.scopes[:1] == builder.scopes[:1])
    if array.leading or array.mutable or any(each.defines == name for each in in_this_block):
        return None
    side = array.sides[number]
    return side.axis() if side.settled_at or side.axis().dimension else None


def _needed(scopes: tuple[Scope, ...], value: Tensor) -> tuple[Scope, ...]:
    used = value.element.symbols.union(*(axis.size.symbols for axis in value.axes))
    while scopes and isinstance(scopes[-1], For) and scopes[-1].symbol not in used:
        scopes = scopes[:-1]
    return scopes
