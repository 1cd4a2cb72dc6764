"""Cuts a scheduled body in two: what is computed once, and the tasks that each particle carries out."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ppl.arrays import Floats, Ints
from ppl.errors import Place
from ppl.evaluate.footprints import footprint
from ppl.evaluate.known import Known
from ppl.ir.expressions import ZERO, Expr, Read, Require, Symbol, as_expr, fresh
from ppl.ir.procedures import flat_position
from ppl.ir.rewriting import subexpressions, unchecked
from ppl.ir.statements import (
    Add,
    Block,
    Check,
    For,
    Noise,
    Scope,
    Statement,
    When,
    arrays_read,
    loop_symbols,
    parts,
    scoped_nodes,
    target_of,
    under,
    written,
)
from ppl.passes.density import LOG_DENSITY
from ppl.passes.draft import Draft


@dataclass(frozen=True, eq=False)
class Task:
    """A statement under loops and conditions that data alone decide. Each of its passes is a job."""

    statement: Statement
    scopes: tuple[Scope, ...]
    path: tuple[int, ...]  # its position in the body, and then in each of those scopes
    points: Mapping[Symbol, Floats]  # the index of each loop, for each job

    def __len__(self) -> int:
        return max(map(len, self.points.values()), default=1)

    @property
    def draws(self) -> bool:
        return any(isinstance(each, Noise) for each in parts([self.statement]))

    @cached_property
    def term(self) -> Place | None:
        """Where its term of the likelihood, or its `observe`, was written. None if it holds neither."""
        values = [each.value for each in parts([self.statement]) if isinstance(each, Add | Check)]
        faults = [each.fault for each in subexpressions(*values) if isinstance(each, Require)]
        return next((each.place for each in faults if each.code == "zero-probability"), None)


@dataclass(frozen=True)
class Cloud:
    """The arrays of which each particle has its own copy, laid end to end."""

    starts: Mapping[str, int]
    shapes: Mapping[str, tuple[int, ...]]
    size: int

    def elements(self, array: str) -> slice:
        return slice(self.starts[array], self.starts[array] + math.prod(self.shapes[array]))

    def position(self, element: Read) -> Expr:
        return flat_position(self.shapes[element.array], element.index) + self.starts[element.array]


def cut(body: Iterable[Statement], latent: Collection[str], draft: Draft) -> tuple[list[Statement], list[Task], Cloud]:
    body = tuple(body)
    leaves = list(_leaves(body, (), (), draft.known))
    uses = [(arrays_read([each]) | written([each]), written([each]) - {LOG_DENSITY.array}) for each, _, _ in leaves]
    own, size = {*latent, *draft.mutable} & written(body), -1
    while size < (size := len(own)):
        own = own.union(*(defined for used, defined in uses if used & own))
    tasks, paths = [], set()
    for (statement, scopes, path), (used, _) in zip(leaves, uses, strict=True):
        if used & own:
            paths.add(path)
            loops = loop_symbols(scopes)
            if (points := draft.known.points(scopes, loops)) is not None:
                tasks.append(Task(statement, scopes, path, {symbol: points[symbol] for symbol in loops}))
    shapes = {name: shape for name, shape in draft.shapes.items() if name in own}
    *starts, size = np.cumsum([0, *map(math.prod, shapes.values())]).tolist()
    return list(_without(body, paths, ())), tasks, Cloud(dict(zip(shapes, starts, strict=True)), shapes, size)


def touches(task: Task, cloud: Cloud, draft: Draft) -> Iterator[tuple[Ints, Ints, bool]]:
    """For each access: jobs, the element of the cloud that each may touch, and whether later jobs must wait for it."""
    known = draft.known
    for access, scopes, is_written in _accesses(task.statement, task.scopes, cloud):
        index, shape = list(access.index), cloud.shapes[access.array]
        for axis, size in enumerate(shape):
            if not known.knows(unchecked(index[axis]), scopes):
                index[axis] = anywhere = fresh("anywhere")
                scopes = (*scopes, For(anywhere, ZERO, as_expr(size)))
        offsets, points = footprint(Read(access.array, tuple(index)), scopes, shape, known, every_pass=True)
        own, found = np.zeros(len(task)), np.zeros(len(offsets))
        for symbol, values in task.points.items():
            own, found = (own * (np.ptp(values) + 1) + values, found * (np.ptp(values) + 1) + points[symbol])
        jobs = np.searchsorted(own, found)
        yield jobs, cloud.starts[access.array] + offsets, is_written or access.array in draft.mutable


def _leaves(
    body: Iterable[Statement], scopes: tuple[Scope, ...], path: tuple[int, ...], known: Known
) -> Iterator[tuple[Statement, tuple[Scope, ...], tuple[int, ...]]]:
    for position, each in enumerate(body):
        if isinstance(each, Block) and isinstance(each.scope, For | When) and known.is_fixed((*scopes, each.scope)):
            yield from _leaves(each.body, (*scopes, each.scope), (*path, position), known)
        else:
            yield each, scopes, (*path, position)


def _without(body: Iterable[Statement], paths: set[tuple[int, ...]], path: tuple[int, ...]) -> Iterator[Statement]:
    for position, each in enumerate(body):
        if (here := (*path, position)) not in paths:
            yield from under([each.scope], *_without(each.body, paths, here)) if isinstance(each, Block) else [each]


def _accesses(
    statement: Statement, scopes: tuple[Scope, ...], cloud: Cloud
) -> Iterator[tuple[Read, tuple[Scope, ...], bool]]:
    part = statement.scope if isinstance(statement, Block) else statement
    for node, inner in scoped_nodes(part, scopes, lambda each: not each.arrays.isdisjoint(cloud.starts)):
        if isinstance(node, Read) and node.array in cloud.starts:
            yield node, inner, False
    if (target := target_of(part)) is not None and target.array in cloud.starts:
        yield target, scopes, True
    if isinstance(statement, Block):
        for each in statement.body:
            yield from _accesses(each, (*scopes, statement.scope), cloud)
