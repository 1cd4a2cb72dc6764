"""Cuts a scheduled body in two: what is computed once, and the tasks that each particle carries out."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from ppl.arrays import Floats, Ints
from ppl.errors import Place
from ppl.evaluate.footprints import footprint
from ppl.evaluate.known import Known
from ppl.ir.accesses import reads_in
from ppl.ir.dependence import reached
from ppl.ir.expressions import Read, Require, Symbol
from ppl.ir.numbering import Numbering
from ppl.ir.rewriting import subexpressions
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


def cut(
    body: Iterable[Statement], latent: Collection[str], draft: Draft
) -> tuple[list[Statement], list[Task], Numbering]:
    """With the cloud: the arrays of which each particle has its own copy."""
    body = tuple(body)
    leaves = list(_leaves(body, (), (), draft.known))
    uses = [(arrays_read([each]) | written([each]), written([each]) - {LOG_DENSITY.array}) for each, _, _ in leaves]
    edges = ((source, target) for used, defined in uses for source in used for target in defined)
    own = reached({*latent, *draft.mutable} & written(body), edges)
    tasks, paths = [], set()
    for (statement, scopes, path), (used, _) in zip(leaves, uses, strict=True):
        if used & own:
            paths.add(path)
            loops = loop_symbols(scopes)
            if (points := draft.known.points(scopes, loops)) is not None:
                tasks.append(Task(statement, scopes, path, {symbol: points[symbol] for symbol in loops}))
    shapes = {name: shape for name, shape in draft.shapes.items() if name in own}
    return list(_without(body, paths, ())), tasks, Numbering(shapes)


def touches(task: Task, cloud: Numbering, draft: Draft) -> Iterator[tuple[Ints, Ints, bool]]:
    """For each access: jobs, the element of the cloud that each may touch, and whether later jobs must wait for it."""
    for access, scopes, is_written in _accesses(task.statement, task.scopes, cloud):
        found = footprint(access, scopes, cloud.shapes[access.array], draft.known, every_pass=True)
        elements = cloud.starts[access.array] + found.offsets
        yield found.among(task.points), elements, is_written or access.array in draft.mutable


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
    statement: Statement, scopes: tuple[Scope, ...], cloud: Numbering
) -> Iterator[tuple[Read, tuple[Scope, ...], bool]]:
    part = statement.scope if isinstance(statement, Block) else statement
    yield from ((*each, False) for each in reads_in(part, scopes, cloud.starts.keys()))
    if (target := target_of(part)) is not None and target.array in cloud.starts:
        yield target, scopes, True
    if isinstance(statement, Block):
        for each in statement.body:
            yield from _accesses(each, (*scopes, statement.scope), cloud)
