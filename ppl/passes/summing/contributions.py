"""What one term adds to each element of an array of states, for each value of that element."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ppl.errors import Place
from ppl.ir.expressions import ONE, ZERO, Apply, Expr, Read, at_most, less, select
from ppl.ir.rewriting import linear_terms, replaced, subexpressions, substitute
from ppl.ir.statements import Add, Equation, For, Let, Scope, When
from ppl.library.functions import ceil, floor, maximum, minimum
from ppl.passes.draft import Draft
from ppl.passes.inversion import invert
from ppl.passes.summing.buckets import Member
from ppl.passes.summing.terms import Term

FEWEST_FOR_PREFIX_SUMS = 8


@dataclass(frozen=True)
class Grid:
    """The loops of a table: over the neighbours' states, the last state, this state and the elements."""

    neighbours: tuple[For, ...]
    previous: For
    state: For
    elements: tuple[For, ...]


def symbols(loops: Sequence[For]) -> tuple[Expr, ...]:
    return tuple(loop.symbol for loop in loops)


@dataclass
class Tables:
    """Collects the equations that fill tables."""

    draft: Draft
    equations: list[Equation]

    def new(self, stem: str, loops: Sequence[For]) -> Read:
        return Read(self.draft.temporary(stem, [int(loop.passes or 0) for loop in loops]), symbols(loops))

    def emit(self, scopes: Sequence[Scope], action: Let | Add, place: Place) -> None:
        self.equations.append(Equation(tuple(scopes), action, place))

    def filled(self, stem: str, loops: Sequence[For], value: Expr, place: Place) -> Read:
        element = self.new(stem, loops)
        self.emit(loops, Let(element, value), place)
        return element


def contribution(member: Member, grid: Grid, tables: Tables) -> Expr:
    """In the symbols of the grid."""
    states: dict[Expr, Expr] = {read: grid.neighbours[slot].symbol for read, slot in member.neighbours.items()}
    loops = [grid.neighbours[slot] for slot in sorted(set(member.neighbours.values()))]
    if member.previous is not None:
        states[member.previous] = grid.previous.symbol
        loops.append(grid.previous)
    term = Term(member.term.scopes, member.term.given(states), member.term.place)
    value = term.given({member.own: grid.state.symbol})
    if inverse := invert(member.own.index, term.scopes, symbols(grid.elements)):
        return select(inverse[1], substitute(value, inverse[0]), ZERO)
    if (grid.state.passes or 0) >= FEWEST_FOR_PREFIX_SUMS:
        for threshold in _thresholds(term, member.own, tables.draft):
            return _prefix_sums(term, member.own, threshold, loops, grid, tables)
    total = tables.new("terms", [*loops, grid.state, *grid.elements])
    target = Read(total.array, (*symbols(loops), grid.state.symbol, *member.own.index))
    tables.emit([*loops, grid.state, *term.scopes], Add(target, value), term.place)
    return total


@dataclass(frozen=True)
class _Threshold:
    """A term that has one value below some state, and another from there on."""

    state: Expr
    below: Expr
    above: Expr


def _thresholds(term: Term, own: Read, draft: Draft) -> Iterator[_Threshold]:
    for node in subexpressions(term.value):
        if not isinstance(node, Apply) or node.primitive not in (less, at_most):
            continue
        difference = node.arguments[0] - node.arguments[1]
        slope, rest = linear_terms(difference)[0].get(own), replaced(difference, {own: ZERO})
        if slope not in (1, -1) or not draft.known.knows(rest, term.scopes):
            continue
        if any(own.array in part.arrays for part in linear_terms(difference)[0] if part is not own):
            continue
        holds, fails = term.given({node: ONE}), term.given({node: ZERO})
        if own.array not in holds.arrays | fails.arrays:
            crossing = -rest * slope
            first_above = ceil(crossing) if (slope > 0) == (node.primitive is less) else floor(crossing) + 1
            yield _Threshold(first_above, *((holds, fails) if slope > 0 else (fails, holds)))


def _prefix_sums(term: Term, own: Read, threshold: _Threshold, loops: list[For], grid: Grid, tables: Tables) -> Expr:
    """A change point costs one pass over the data, and not one for each of its states.

    The states below are summed from the far end, since a difference of sums would not survive -inf.
    """
    count, state, place = grid.state.stop, grid.state.symbol, term.place
    first_above = minimum(maximum(threshold.state, 0), count)
    total: Expr = ZERO
    for value, start, reached in (
        (threshold.above, first_above, state),
        (threshold.below, count - first_above, count - 1 - state),
    ):
        starting, running = (tables.new(stem, [*loops, *grid.elements, grid.state]) for stem in ("starting", "running"))
        target = Read(starting.array, (*symbols(loops), *own.index, start))
        tables.emit([*loops, *term.scopes, When(start < count)], Add(target, value), place)
        before = select(state > 0, substitute(running, {state: state - 1}), ZERO)
        tables.emit([*loops, *grid.elements, grid.state], Let(running, before + starting), place)
        total += substitute(running, {state: reached})
    return total
