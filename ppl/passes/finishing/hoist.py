"""Computes a costly subexpression before the loops that it does not depend on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache

from ppl.ir.accesses import scoped_children
from ppl.ir.expressions import ONE, ZERO, Apply, Const, Expr, Read, Reduce, Require, Symbol, Table, select
from ppl.ir.faults import may_be_fatal
from ppl.ir.mapping import map_action, map_scope
from ppl.ir.rewriting import subexpressions
from ppl.ir.statements import (
    Bind,
    Block,
    Check,
    For,
    Let,
    Noise,
    Scope,
    Statement,
    When,
    While,
    operands,
    parts,
    under,
    written,
)
from ppl.passes.draft import Draft

WORTH_HOISTING = 4  # LLVM moves what is cheaper than a division well enough


@dataclass(eq=False)
class _Position:
    """Just before a statement."""

    scopes: tuple[Scope, ...]
    changing: set[str]  # what that statement writes
    has_check: bool  # which may end the run before an index goes out of range
    before: list[Statement] = field(default_factory=list)
    hoisted: dict[Expr, Expr] = field(default_factory=dict)  # those that need no guard
    stored: dict[tuple[Expr, ...], Read] = field(default_factory=dict)


def hoist(body: Iterable[Statement], draft: Draft, may_search: bool = True) -> tuple[Statement, ...]:
    """If it `may_search`, a loop may be run once more, to see whether any pass needs a value."""
    return _Hoister(draft, may_search).statements(body, (), ())


class _Hoister:
    def __init__(self, draft: Draft, may_search: bool) -> None:
        self._draft, self._may_search = draft, may_search
        self._is_costly = cache(_is_costly)
        self._done: dict[tuple[Expr, _Position, tuple[Scope, ...]], Expr] = {}
        self._conditions: dict[Expr, Expr] = {}  # of each stored guard, which further out is not yet computed

    def statements(
        self, body: Iterable[Statement], scopes: tuple[Scope, ...], outer: tuple[_Position, ...]
    ) -> tuple[Statement, ...]:
        result: list[Statement] = []
        for statement in body:
            has_check = any(isinstance(part, Check) for part in parts([statement]))
            positions = (*outer, _Position(scopes, written([statement]), has_check))
            changed = self._statement(statement, scopes, positions)
            result += [*positions[-1].before, changed]
        return tuple(result)

    def _statement(
        self, statement: Statement, scopes: tuple[Scope, ...], positions: tuple[_Position, ...]
    ) -> Statement:
        def change(node: Expr) -> Expr:
            return self._expression(node, scopes, positions)

        if not isinstance(statement, Block):
            return map_action(statement, change)
        scope = statement.scope if isinstance(statement.scope, While) else map_scope(statement.scope, change)
        return Block(scope, self.statements(statement.body, (*scopes, statement.scope), positions))

    def _expression(self, node: Expr, scopes: tuple[Scope, ...], positions: tuple[_Position, ...]) -> Expr:
        if not self._is_costly(node):
            return node
        for depth in range(len(positions) - 1, len(scopes) + 1):
            if (key := (node, positions[-1], scopes[:depth])) in self._done:
                return self._done[key]
        moved = None if isinstance(node, Table) else self._move(node, scopes, positions)
        if moved is None:
            children = [(child, (*scopes, scope) if scope else scopes) for child, scope in scoped_children(node)]
            # What a fault shows is computed only when it happens.
            count = 2 if isinstance(node, Require) else len(children)
            changed = [self._expression(child, inner, positions) for child, inner in children[:count]]
            moved = node.with_children(*changed, *node.children[count:])
        self._done[key] = moved
        return moved

    def _move(self, node: Expr, scopes: tuple[Scope, ...], positions: tuple[_Position, ...]) -> Expr | None:
        """A read of a temporary, filled before the outermost loop that can be left out."""
        for depth, scope in enumerate(scopes):
            if not isinstance(scope, For) or scope.symbol in node.symbols or scope.passes in (0, 1):
                continue
            reached = positions[: depth + 1]
            position, crossed = reached[-1], scopes[len(reached) - 1 :]
            if node in position.hoisted and not any(isinstance(each, When) for each in crossed):
                return position.hoisted[node]
            kept = [each for each in crossed if isinstance(each, For) and each.symbol in node.symbols]
            guard = self._guard(node, position, crossed, kept)
            if guard is None or (node.arrays | guard.arrays) & position.changing:
                continue
            if position.has_check and may_be_fatal([node]):
                continue
            if _has(Reduce, guard):  # many nodes may lie behind one condition, and each would run its loops again
                condition, guard = guard, self._stored(guard, ONE, kept, reached)
                self._conditions[guard] = condition
            target = self._stored(node, guard, kept, reached)
            if guard is ONE:
                position.hoisted[node] = target
            return target
        return None

    def _stored(self, node: Expr, guard: Expr, kept: list[For], positions: tuple[_Position, ...]) -> Read:
        """What is hoisted from it goes to the same position, or each copy of a guard would bring copies of others."""
        position = positions[-1]
        key = node, guard, *(each for loop in kept for each in (loop.symbol, loop.start, loop.stop))
        if key not in position.stored:
            target = self._temporary((*position.scopes, *kept))
            [definition] = under([*kept, *([] if guard is ONE else [When(guard)])], Let(target, node))
            position.before.append(self._statement(definition, position.scopes, positions))
            position.stored[key] = target
        return position.stored[key]

    def _guard(self, node: Expr, position: _Position, crossed: Sequence[Scope], kept: list[For]) -> Expr | None:
        """When any pass would have computed the node. None if it cannot, or should not, cross these scopes."""
        known, outer = self._draft.known, (*position.scopes, *kept)
        named = {each.symbol for each in crossed if isinstance(each, For | Bind | Noise)}
        left_behind: set[Symbol] = named - {loop.symbol for loop in kept}
        bounds = [each for loop in kept for each in operands(loop)]
        if any(isinstance(each, While) for each in crossed) or any(e.symbols & left_behind for e in (node, *bounds)):
            return None
        if not set(kept) <= set(known.scopes(outer)):
            return None
        guard: Expr = ONE
        searches = False
        for scope in reversed(crossed):
            if isinstance(scope, When):
                condition = self._conditions.get(scope.condition, scope.condition)
                guard = condition if guard is ONE else select(condition, guard, ZERO)
            elif isinstance(scope, For) and scope not in kept:
                if scope.symbol in guard.symbols:
                    guard, searches = Reduce("sum", scope.symbol, scope.start, scope.stop, guard) > 0, True
                elif not scope.passes:
                    guard = select(scope.start < scope.stop, guard, ZERO)
        if guard.symbols & left_behind:
            return None
        if known.knows(guard, outer) and not _has(Require, guard):
            return guard if isinstance(guard, Const) else known.tabulate(guard, outer)
        return guard if (self._may_search and _has(Reduce, node)) or not searches else None

    def _temporary(self, scopes: Sequence[Scope]) -> Read:
        """It has an element for each pass of the loops round it, so that the gradient finds every value again."""
        known = self._draft.known
        loops = [scope for scope in known.scopes(scopes) if isinstance(scope, For)]
        shape = [known.most_passes(loop, scopes[: scopes.index(loop)]) for loop in loops]
        return Read(self._draft.temporary("invariant", shape), tuple(loop.symbol - loop.start for loop in loops))


def _has(kind: type[Expr], root: Expr) -> bool:
    return any(isinstance(node, kind) for node in subexpressions(root))


def _is_costly(root: Expr) -> bool:
    return any(
        isinstance(node, Reduce) or (isinstance(node, Apply) and node.primitive.cost >= WORTH_HOISTING)
        for node in subexpressions(root)
    )
