"""The log-density of some rows of a plate, scaled up to stand for them all (Hoffman and others 2013).

Each loop over the rows becomes a loop over the batch. Data stay whole, and are read at the chosen rows. An array that
is computed or unknown row by row keeps the batch's rows alone, along its last axis, which is the one that vectorises.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from ppl.arrays import Ints
from ppl.errors import Place, Unsuitable
from ppl.ir.expressions import Const, Expr, Read, Reduce, Symbol, as_expr
from ppl.ir.mapping import map_action, map_scope
from ppl.ir.model import Equations
from ppl.ir.names import called, owner
from ppl.ir.procedures import copying
from ppl.ir.rewriting import linear_terms, rewrite, subexpressions, substitute
from ppl.ir.statements import (
    Add,
    Block,
    Call,
    Equation,
    For,
    Let,
    Routine,
    Statement,
    When,
    loop_to,
    operands,
    parts,
    target_of,
    under,
)
from ppl.passes.density import LOG_DENSITY
from ppl.passes.finishing.pipeline import finish
from ppl.passes.layout import Free, Layout
from ppl.passes.plan import Plan
from ppl.passes.subsampling.plates import Rows, entries

ROWS = ":rows"
LEAST_SHARE = 0.9  # of the rows, in a loop over them: an autoregression leaves out the first few

Position = TypeVar("Position")


@dataclass(frozen=True)
class Subsampled:
    """The inputs are the shared entries of the vector, then the rows' own as (entry, row), then the rows' numbers."""

    routine: Routine
    shared: Ints  # positions in the vector
    own: Ints  # (row, entry), with -1 where a row lacks that entry


def subsampled(plan: Plan, rows: Rows, batch: int) -> Subsampled:
    """Raises `Unsuitable` unless the rows are independent, given the unknowns that they share."""
    along = {name: rows.axis_of(plan.model.variables[owner(name)]) for name in plan.layout.arrays}
    axes = {name: axis for name, axis in along.items() if axis is not None}
    dense = {name: _filled(free) if name in axes else free for name, free in plan.layout.arrays.items()}
    draft = replace(plan, layout=Layout(dense)).draft()
    inputs = dict(zip(dense, draft.inputs, strict=True))
    places = {each.defines: each.place for each in reversed(draft.equations) if each.defines}
    draft = draft.with_equations(piece for each in draft.equations for piece in _opened(each))
    whole = finish(draft, totals=draft.outputs, row_by_row=True)
    batching = _Batching(whole, plan.model, rows, batch, places, {inputs[name]: axis for name, axis in axes.items()})
    order = (*(inputs[name] for name in dense if name not in axes), *(inputs[name] for name in axes), ROWS)
    return Subsampled(replace(batching.routine(), inputs=order), *entries(plan, rows))


def _opened(equation: Equation) -> Iterator[Equation]:
    """A sum that is added to the density, as in `factor sum(...)`, is a loop of terms like any other."""
    terms, constant = linear_terms(equation.action.value) if equation.defines == LOG_DENSITY.array else ({}, 0.0)
    sums = [term for term in terms if isinstance(term, Reduce) and term.operation == "sum"]
    sums = [term for term in sums if isinstance(term.start, Const) and isinstance(term.stop, Const)]
    for each in sums:
        scopes = (*equation.scopes, For(each.symbol, each.start, each.stop))
        yield Equation(scopes, Add(LOG_DENSITY, terms.pop(each) * each.body), equation.place)
    rest = sum((weight * term for term, weight in terms.items()), as_expr(constant))
    yield replace(equation, action=Add(LOG_DENSITY, rest)) if sums else equation


def _filled(free: Free) -> Free:
    """With an entry for every element, so that each row has the same."""
    return Free(np.ones_like(free.mask), np.zeros(free.mask.size, dtype=bool))


class _Batching:
    def __init__(
        self,
        whole: Routine,
        model: Equations,
        rows: Rows,
        batch: int,
        places: Mapping[str, Place],
        own: Mapping[str, int],
    ) -> None:
        self._whole, self._model, self._rows, self._batch, self._places = whole, model, rows, batch, places
        # For each array that is kept by row: the axis, and the position along it less the number of the row.
        self._kept = {name: (axis, 0.0) for name, axis in own.items()}
        calls = [each for each in _blocks(whole.body) if isinstance(each.scope, Call)]
        self._results = {copying(each)[1].array for each in calls}  # whose last axis a procedure fills

    def routine(self) -> Routine:
        loops = list(self._row_loops(self._whole.body))
        for loop in loops:
            self._keep_writes(loop)
        if not any(part.target is LOG_DENSITY for loop in loops for part in parts([loop]) if isinstance(part, Add)):
            raise self._refusal(self._rows.data, "the rows of {} have one joint density, and not one each")
        body = self._statements(self._whole.body, loops)
        shapes = {
            name: tuple(self._moved(name, list(shape), self._batch)) if name in self._kept else shape
            for name, shape in self._whole.shapes.items()
        }
        return replace(self._whole, body=body, shapes={**shapes, ROWS: (self._batch,)})

    def _row_loops(self, body: Iterable[Statement]) -> Iterator[Block]:
        for block in body:
            if not isinstance(block, Block):
                continue
            if isinstance(block.scope, For) and self._spans_rows(block.scope, _accesses(block.body), LEAST_SHARE):
                yield block
            else:
                yield from self._row_loops(block.body)

    def _spans_rows(self, loop: For | Reduce, accesses: Iterable[Expr], share: float) -> bool:
        """Another dimension may have as many elements as there are rows."""
        start, stop, count = loop.start, loop.stop, self._rows.count
        if not (isinstance(start, Const) and isinstance(stop, Const) and start.value >= 0 and stop.value <= count):
            return False
        if stop.value - start.value < share * count:
            return False
        names = {
            dimension
            for read in accesses
            if isinstance(read, Read) and (variable := self._model.variables.get(owner(read.array)))
            for dimension, position in zip(variable.dimensions, read.index, strict=False)
            if position is loop.symbol
        }
        return self._rows.dimension in names or names <= {None}

    def _keep_writes(self, loop: Block) -> None:
        assert isinstance(loop.scope, For)
        for target in map(target_of, parts(loop.body)):
            if target is None or target is LOG_DENSITY:
                continue
            shifts = [(axis, _shift(position, loop.scope.symbol)) for axis, position in enumerate(target.index)]
            if not (found := [(axis, shift) for axis, shift in shifts if shift is not None]):
                reason = "the rows of {} share a discrete unknown that is summed out, or are added up"
                raise self._refusal(self._rows.data, reason)
            self._kept.setdefault(target.array, found[0])

    def _statements(self, body: Iterable[Statement], loops: list[Block]) -> tuple[Statement, ...]:
        result: list[Statement] = []
        for statement in body:
            if isinstance(statement, Block) and statement in loops:
                result += self._batched(statement)
            elif isinstance(statement, Block):
                self._check(subexpressions(*operands(statement.scope)), None)
                result.append(Block(statement.scope, self._statements(statement.body, loops)))
            else:
                self._check(_accesses([statement]), None)
                result.append(statement)
        return tuple(result)

    def _batched(self, block: Block) -> tuple[Statement, ...]:
        loop = block.scope
        assert isinstance(loop, For)
        self._check(_accesses(block.body), loop.symbol)
        each = loop_to(self._batch, "b")
        row = Read(ROWS, (each.symbol,))

        def in_batch(node: Expr) -> Expr:
            if isinstance(node, Read) and node.array in self._kept:
                return Read(node.array, tuple(self._moved(node.array, list(node.index), each.symbol)))
            return node

        def changed(expression: Expr) -> Expr:
            return substitute(rewrite(expression, in_batch), {loop.symbol: row})

        def finished(statement: Statement) -> Statement:
            if isinstance(statement, Block):
                return Block(map_scope(statement.scope, changed), tuple(map(finished, statement.body)))
            if not isinstance(statement, Let | Add):
                return map_action(statement, changed)
            target, weight = changed(statement.target), self._rows.count / self._batch
            assert isinstance(target, Read)
            return type(statement)(target, changed(statement.value) * (weight if target is LOG_DENSITY else 1.0))

        guards = [When((row >= loop.start) & (row < loop.stop))] * (loop.passes != self._rows.count)
        return under([each, *guards], *map(finished, block.body))

    def _moved(self, array: str, axes: list[Position], row: Position) -> list[Position]:
        axis = self._kept[array][0]
        axes.pop(axis)
        axes.insert(axis if array in self._results else len(axes), row)
        return axes

    def _check(self, nodes: Iterable[Expr], row: Symbol | None) -> None:
        """What is kept by row may be used in that row alone."""
        for node in nodes:
            if isinstance(node, Read) and node.array in self._kept:
                axis, shift = self._kept[node.array]
                if row is None or _shift(node.index[axis], row) != shift:
                    raise self._refusal(node.array, "the rows of {} depend on each other")
            elif isinstance(node, Reduce) and self._spans_rows(node, subexpressions(node.body), 1.0):
                raise self._refusal(self._rows.data, "the density has a sum over all the rows of {} inside it")

    def _refusal(self, array: str, reason: str) -> Unsuitable:
        name = owner(array) if owner(array) in self._model.variables else self._rows.data
        return Unsuitable(reason.format(called(name)), self._places.get(name, self._model.variables[name].place))


def _shift(position: Expr, row: Symbol) -> float | None:
    terms, constant = linear_terms(position)
    return constant if terms == {row: 1} else None


def _blocks(body: Iterable[Statement]) -> Iterator[Block]:
    for statement in body:
        if isinstance(statement, Block):
            yield statement
            yield from _blocks(statement.body)


def _accesses(body: Iterable[Statement]) -> Iterator[Expr]:
    """Every node, with the elements that are written."""
    inside = list(parts(body))
    targets = [target for target in map(target_of, inside) if target is not None]
    return subexpressions(*targets, *(each for part in inside for each in operands(part)))
