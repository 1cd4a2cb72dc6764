"""The dimensions of a model whose components might be interchangeable. Only the density can say that they are."""

from collections.abc import Iterator

from ppl.inference.symmetry import Block, Symmetry
from ppl.ir.expressions import INFINITY, as_expr
from ppl.ir.names import CUT, WHITE, owner, stem_of
from ppl.library.laws import distribution, kind_of
from ppl.passes.masks import draws
from ppl.passes.plan import Plan


def candidates(plan: Plan, sizes: dict[str, int]) -> Iterator[Symmetry]:
    laws = {draw.target.array: draw.value for _, draw in draws(plan.conditioned().draft)}
    for dimension, size in sizes.items():
        blocks = []
        for name, free in plan.layout.arrays.items():
            axes = tuple(n for n, each in enumerate(plan.model.variables[owner(name)].dimensions) if each == dimension)
            span, is_real = distribution(laws[name]).span(), kind_of(laws[name]) == "real"
            is_signed = is_real and span.lower is -INFINITY and span.upper is INFINITY and stem_of(name) in ("", WHITE)
            names_one = not is_real and span.upper is as_expr(size - 1)
            if axes or names_one:
                is_stick = stem_of(name) == CUT and free.mask.ndim - 1 in axes
                blocks.append(Block(plan.layout.positions(name), axes, is_signed, is_stick, names_one))
        if any(block.axes and not block.names_one for block in blocks):
            yield Symmetry(dimension, size, tuple(blocks))
