"""Computes whatever depends on data alone, and settles each `Require` that data alone decide."""

from collections import defaultdict

import numpy as np

from ppl.errors import Error
from ppl.evaluate.known import Known
from ppl.evaluate.machine import Machine
from ppl.ir.accesses import scoped_children
from ppl.ir.expressions import ONE, Apply, Const, Expr, Law, Reduce, Require, Select, Table, multiply
from ppl.ir.mapping import map_equations
from ppl.ir.rewriting import subexpressions
from ppl.ir.statements import Add, Check, Equation, Let, Scope, under
from ppl.passes.draft import Draft

Scopes = tuple[Scope, ...]


def fold(draft: Draft) -> Draft:
    defining: dict[str | None, list[Equation]] = defaultdict(list)
    for equation in draft.equations:
        defining[equation.defines].append(equation)
    folder, constants = _Folder(draft.known), draft.known.constants
    for name, equations in defining.items():
        is_known = all(isinstance(each.action, Let | Add) and each.reads <= constants.keys() for each in equations)
        if name and is_known and name not in {*draft.mutable, *draft.outputs}:
            _compute(name, map_equations(equations, folder.fold), draft)
    folded = map_equations((each for each in draft.equations if each.defines not in constants), folder.fold)
    return draft.with_equations(each for each in folded if not _is_settled(each))


def _is_settled(equation: Equation) -> bool:
    return isinstance(equation.action, Check) and isinstance(equation.action.value, Const)


def _compute(name: str, equations: list[Equation], draft: Draft) -> None:
    if not all(draft.known.is_fixed(each.scopes) for each in equations):
        return
    body = [statement for each in equations for statement in under(each.scopes, each.action)]
    machine = Machine(draft.known.constants)
    machine.allocate({name: draft.shapes[name]}, [name] if isinstance(equations[0].action, Add) else [])
    with np.errstate(all="ignore"):
        machine.run(body, machine.lanes)
    # Whether its fault matters depends on whether anything reads it, which is settled when it runs.
    if not machine.failures:
        draft.known.constants[name] = machine.memory[name].reshape(draft.shapes.pop(name))


class _Folder:
    def __init__(self, known: Known) -> None:
        self._known = known
        self._done: dict[tuple[Expr, Scopes, bool], Expr] = {}

    def fold(self, node: Expr, scopes: Scopes, inside_known: bool = False) -> Expr:
        if not node.children and not node.arrays:
            return node
        for depth in range(len(scopes) + 1):
            if (key := (node, scopes[:depth], inside_known)) in self._done:
                return self._done[key]
        self._done[key] = self._fold(node, scopes, inside_known)
        return self._done[key]

    def _fold(self, node: Expr, scopes: Scopes, inside_known: bool) -> Expr:
        is_known = self._known.knows(node, scopes) and not isinstance(node, Law | Table)
        if isinstance(node, Require) and self._always_holds(node, scopes):
            return self.fold(node.value, scopes, inside_known)
        if isinstance(node, Select) and (taken := self._always_taken(node, scopes)) is not None:
            return self.fold(taken, scopes, inside_known)
        children = [
            self.fold(child, (*scopes, scope) if scope else scopes, is_known) for child, scope in scoped_children(node)
        ]
        node = node.with_children(*children)
        # Of nested known expressions the outermost makes the table, but a reduction is never left to be repeated.
        if is_known and (
            isinstance(node, Reduce) or not node.symbols or (not inside_known and _is_worth_a_table(node))
        ):
            return self._attempt(node, scopes)
        return node

    def _always_taken(self, node: Select, scopes: Scopes) -> Expr | None:
        if not self._known.knows(node.condition, scopes):
            return None
        condition = self.fold(node.condition, scopes, inside_known=True)
        if _has_open_check(condition):
            return None
        holds = self._known.values(condition, scopes) != 0
        return node.then if holds.all() else None if holds.any() else node.otherwise

    def _always_holds(self, node: Require, scopes: Scopes) -> bool:
        if not self._known.knows(node.condition, scopes):
            return False
        condition = self.fold(node.condition, scopes, inside_known=True)
        shown = tuple(each if self._known.knows(each, scopes) else Const(np.nan) for each in node.shown)
        try:
            self._known.values(Require(node.fault, condition, ONE, shown), scopes)
        except Error:
            if self._known.is_certain(scopes):
                raise
            return False
        return True

    def _attempt(self, node: Expr, scopes: Scopes) -> Expr:
        return node if _has_open_check(node) or isinstance(node, Const) else self._known.tabulate(node, scopes)


def _has_open_check(root: Expr) -> bool:
    return any(isinstance(node, Require) for node in subexpressions(root))


def _is_worth_a_table(root: Expr) -> bool:
    """All but exact arithmetic is. So the targets cannot round a condition or an index in two different ways."""

    def may_round(node: Expr) -> bool:
        return bool(node.arrays) or any(isinstance(each, Const) and each.value % 1 for each in subexpressions(node))

    applied = [node for node in subexpressions(root) if isinstance(node, Apply)]
    return any(node.primitive.cost > 1 or (node.primitive is multiply and may_round(node)) for node in applied)
