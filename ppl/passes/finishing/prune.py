"""Drops the equations that no output needs."""

from ppl.ir.dependence import ancestors, tested
from ppl.passes.draft import Draft


def prune(draft: Draft) -> Draft:
    needed = {None, *ancestors(draft.equations, [*draft.outputs, *tested(draft.equations)])}
    return draft.with_equations(equation for equation in draft.equations if equation.defines in needed)
