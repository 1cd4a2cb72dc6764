"""The terms that read one array of states, and whether its elements can be summed out side by side or as chains."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from ppl.arrays import Ints
from ppl.evaluate.footprints import footprint
from ppl.ir.expressions import ONE, ZERO, Expr, Read, as_expr
from ppl.ir.rewriting import collected
from ppl.passes.draft import Draft
from ppl.passes.summing.states import States
from ppl.passes.summing.terms import Term

UNREAD = -1
T = TypeVar("T")


@dataclass(frozen=True)
class Neighbour:
    """An element of another array of states for each group: each element of a plate, or each whole chain."""

    array: str
    offsets: Ints

    def index(self, group: Sequence[Expr], group_shape: tuple[int, ...], draft: Draft) -> tuple[Expr, ...]:
        is_read = (self.offsets != UNREAD).reshape(group_shape)
        positions = (
            np.unravel_index(np.maximum(self.offsets, 0), draft.shapes[self.array]) if draft.shapes[self.array] else ()
        )
        grids = [np.zeros(group_shape, dtype=int), *np.indices(group_shape)]

        def formula(table: Ints) -> Expr:
            # A shift is kept as one, so that a chain is still seen to be one.
            for symbol, grid in zip((ZERO, *group), grids, strict=True):
                if len(shifts := np.unique((table - grid)[is_read])) == 1:
                    return symbol + as_expr(shifts[0])
            return Read(draft.known.add("neighbour", table), tuple(group))

        return tuple(formula(each.reshape(group_shape)) for each in positions)


@dataclass(frozen=True)
class Member:
    term: Term
    own: Read
    previous: Read | None  # the element before it on the chain
    neighbours: Mapping[Read, int]


@dataclass(frozen=True)
class Bucket:
    array: str
    time_axis: int | None  # along which it forms chains
    members: tuple[Member, ...]
    neighbours: tuple[Neighbour, ...]
    cells: float  # for each element


def bucket(array: str, terms: Sequence[Term], states: Mapping[str, States], draft: Draft) -> Bucket | None:
    """None if its elements are tied in any other way."""
    links = [_link([read for read in term.reads(states) if read.array == array]) for term in terms]
    axes = {link[2] for link in links if link and link[1] is not None}
    if not all(links) or len(axes) > 1:
        return None
    time_axis, shape = next(iter(axes), None), draft.shapes[array]
    group_shape = without(shape, time_axis)
    members: list[Member] = []
    neighbours: list[Neighbour] = []
    for term, link in zip(terms, links, strict=True):
        assert link
        reads = term.reads(states)
        if not all(draft.known.locates(read, term.scopes) for read in reads):
            return None
        own, previous, _ = link
        slots = {}
        for read in reads:
            if read.array == array:
                continue
            group = Read(array, without(own.index, time_axis))
            groups = footprint(group, term.scopes, group_shape, draft.known, every_pass=True)[0]
            elements = footprint(read, term.scopes, draft.shapes[read.array], draft.known, every_pass=True)[0]
            offsets = np.full(math.prod(group_shape), UNREAD)
            offsets[groups] = elements
            if (offsets[groups] != elements).any():
                return None
            slots[read] = _slot(Neighbour(read.array, offsets), neighbours)
        members.append(Member(term, own, previous, slots))
    counts = [states[each].count for each in (array, *[array] * len(axes), *(n.array for n in neighbours))]
    return Bucket(array, time_axis, tuple(members), tuple(neighbours), math.prod(map(float, counts)))


def without(index: Sequence[T], axis: int | None) -> tuple[T, ...]:
    return tuple(each for position, each in enumerate(index) if position != axis)


def _link(reads: Sequence[Read]) -> tuple[Read, Read | None, int | None] | None:
    """One element, or an element, the one before it, and the axis along which it is before."""
    if len(reads) != 2:
        return (reads[0], None, None) if len(reads) == 1 else None
    for later, earlier in reads, reads[::-1]:
        steps = [collected(a - b) for a, b in zip(later.index, earlier.index, strict=True)]
        if [step for step in steps if step is not ZERO] == [ONE]:
            return later, earlier, steps.index(ONE)
    return None


def _slot(new: Neighbour, neighbours: list[Neighbour]) -> int:
    """Two reads share a slot if they agree wherever both are made."""
    for slot, old in enumerate(neighbours):
        if (
            old.array == new.array
            and ((old.offsets == new.offsets) | (np.minimum(old.offsets, new.offsets) == UNREAD)).all()
        ):
            neighbours[slot] = Neighbour(new.array, np.maximum(old.offsets, new.offsets))
            return slot
    neighbours.append(new)
    return len(neighbours) - 1
