"""Drops the equations that no output needs."""

from collections import defaultdict

from ppl.ir.statements import Equation
from ppl.passes.draft import Draft


def prune(draft: Draft) -> Draft:
    defining: dict[str | None, list[Equation]] = defaultdict(list)
    for equation in draft.equations:
        defining[equation.defines].append(equation)
    needed: set[str | None] = set()
    pending: list[str | None] = [None, *draft.outputs]  # a check defines nothing, and stays
    while pending:
        if (array := pending.pop()) not in needed:
            needed.add(array)
            pending += [read for equation in defining[array] for read in equation.reads]
    return draft.with_equations(equation for equation in draft.equations if equation.defines in needed)
