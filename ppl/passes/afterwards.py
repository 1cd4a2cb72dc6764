"""Unknowns on which nothing observed depends. They say nothing about the rest, so they are drawn afterwards."""

from collections.abc import Collection

from ppl.ir.dependence import ancestors, tested
from ppl.library.laws import distribution
from ppl.passes.masks import Conditioned, draws


def predictions(model: Conditioned, kept: Collection[str] = ()) -> frozenset[str]:
    """The drawn arrays that can be left out, if those in `kept` stay."""
    draft = model.draft
    needed = {*kept, *(draw.target.array for _, draw in draws(draft) if not distribution(draw.value).normalised)}
    for equation in model.observations:
        needed |= equation.reads | {equation.defines or ""}
    needed = ancestors(draft.equations, needed | tested(draft.equations))
    return frozenset(draw.target.array for _, draw in draws(draft)) - needed


def leaving_out(model: Conditioned, predicted: Collection[str]) -> Conditioned:
    gone = model.draft.dependents(predicted)
    kept = (each for each in model.draft.equations if each.defines not in gone and each.reads.isdisjoint(gone))
    return Conditioned(model.draft.with_equations(kept), model.observations)
