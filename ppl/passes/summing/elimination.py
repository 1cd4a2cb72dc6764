"""Variable elimination, a whole array of states at a time, and the way back to the states."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

from ppl.ir.expressions import ONE, ZERO, Expr, Law, Primitive, Read, Symbol, as_expr, equal, select
from ppl.ir.rewriting import substitute, table
from ppl.ir.statements import Add, Draw, Equation, For, Let
from ppl.library.categorical import CategoricalByLogit
from ppl.library.functions import LIBM, absolute, argmax, log_sum_exp, maximum, minimum, sigmoid, softplus
from ppl.passes.density import LOG_DENSITY
from ppl.passes.draft import Draft
from ppl.passes.summing.buckets import Bucket, bucket, without
from ppl.passes.summing.contributions import Grid, Tables, contribution, loop_to, symbols
from ppl.passes.summing.splitting import split
from ppl.passes.summing.states import States
from ppl.passes.summing.terms import Term, in_range, separate

MOST_CELLS = 2**24  # in the table of one element
MOST_WORK = 2**28  # and in those of a whole array
MOST_UNROLLED = 3
MOST_ARRAYS = 256


def _gap(a: Expr, b: Expr) -> Expr:
    return select(equal(a, b), 0, a - b)  # two impossible states are equally so


log_add_exp = Primitive(
    "log_add_exp",
    partials=lambda _, a, b: (sigmoid(_gap(a, b)), sigmoid(-_gap(a, b))),
    formula=lambda a, b: maximum(a, b) + softplus(-absolute(_gap(a, b))),
    cost=2 * LIBM,
)


@dataclass(frozen=True)
class Eliminated:
    draft: Draft  # the log-density with the states summed out, or at their best
    recovery: tuple[Equation, ...]  # given that draft's arrays, these draw the states, or pick the best


def summed_out(
    draft: Draft,
    states: Mapping[str, States],
    *,
    kept: Collection[str] = (),
    most_arrays: int = MOST_ARRAYS,
    maximise: bool = False,
) -> Eliminated:
    """The cheapest array goes first. When none can, one is split along an axis. The `kept` arrays stay defined."""
    draft, terms = separate(draft, states, kept)
    tables, states = Tables(draft, list(draft.equations)), dict(states)
    recovery: list[Equation] = []
    buckets: dict[str, Bucket | None] = {}
    while states:
        for name in states.keys() - buckets.keys():
            buckets[name] = bucket(name, [term for term in terms if name in term.value.arrays], states, draft)
        options = [each for name in states if (each := buckets[name]) and _is_affordable(each, draft)]
        if not options:
            terms, states, joining = split(terms, states, draft, most_arrays)
            recovery, buckets = [*joining, *recovery], {}
            continue
        best = min(options, key=lambda each: each.cells)
        step = _Step(best, states, tables, maximise)
        summed, choices = step.plate() if best.time_axis is None else step.chain(best.time_axis)
        del states[best.array]
        terms = [term for term in terms if best.array not in term.value.arrays] + list(in_range(summed, draft, states))
        recovery = [*choices, *recovery]
        for name in {best.array, *(neighbour.array for neighbour in best.neighbours)}:
            del buckets[name]
    sums = [Equation(term.scopes, Add(LOG_DENSITY, term.value), term.place) for term in terms]
    return Eliminated(draft.with_equations([*tables.equations, *sums]), tuple(recovery))


def _is_affordable(option: Bucket, draft: Draft) -> bool:
    return option.cells <= MOST_CELLS and option.cells * math.prod(draft.shapes[option.array]) <= MOST_WORK


class _Step:
    def __init__(self, chosen: Bucket, states: Mapping[str, States], tables: Tables, maximise: bool) -> None:
        draft, own = tables.draft, states[chosen.array]
        self._tables, self._maximise, self._count, self._place = tables, maximise, own.count, own.place
        elements, self._element = draft.whole(chosen.array)
        neighbours = tuple(loop_to(states[each.array].count, "o") for each in chosen.neighbours)
        self._grid = grid = Grid(neighbours, loop_to(own.count, "j"), loop_to(own.count, "k"), elements)
        self._groups = without(elements, chosen.time_axis)
        group_shape = without(draft.shapes[chosen.array], chosen.time_axis)
        self._neighbours: dict[Symbol, Expr] = {
            loop.symbol: Read(each.array, each.index(symbols(self._groups), group_shape, draft))
            for loop, each in zip(neighbours, chosen.neighbours, strict=True)
        }
        self._single, self._pair = (
            sum((contribution(m, grid, tables) for m in chosen.members if (m.previous is not None) == is_pair), ZERO)
            for is_pair in (False, True)
        )

    def plate(self) -> tuple[Term, list[Equation]]:
        grid, state = self._grid, self._grid.state.symbol
        weights = self._filled("weights", [*grid.neighbours, grid.state, *grid.elements], self._single)
        # With a few states written out, the value and the gradient share one pass over the data.
        source = self._single if self._count <= MOST_UNROLLED else weights
        summed = self._summed(self._over_states(lambda k: substitute(source, {state: k})))
        return summed, [self._choice(grid.elements, self._element, lambda k: substitute(weights, {state: k}))]

    def chain(self, axis: int) -> tuple[Term, list[Equation]]:
        """The forward algorithm, in logs, and then backward sampling (Chib 1996) or Viterbi's traceback."""
        grid, time = self._grid, self._grid.elements[axis]
        now, state, previous, last = time.symbol, grid.state.symbol, grid.previous.symbol, time.stop - 1
        outer = [*grid.neighbours, *self._groups]
        single = self._filled("weights", [*outer, grid.state, time], self._single)
        forward = self._tables.new("forward", [*outer, time, grid.state])

        def at(step: Expr, k: Expr) -> Expr:
            return substitute(forward, {now: step, state: k})

        arriving = self._over_states(lambda j: at(now - 1, j) + substitute(self._pair, {previous: j}))
        first = Read(forward.array, (*symbols(outer), ZERO, state))
        self._tables.emit([*outer, grid.state], Let(first, substitute(single, {now: ZERO})), self._place)
        self._tables.emit([*outer, replace(time, start=ONE), grid.state], Let(forward, single + arriving), self._place)

        def weight(j: Expr) -> Expr:
            following = substitute(self._element, {now: now + 1})
            onward = substitute(self._pair, {now: now + 1, previous: j, state: following})
            return substitute(at(now, j) + select(now < last, onward, ZERO), {now: last - now})

        target = substitute(self._element, {now: last - now})
        assert isinstance(target, Read)
        return self._summed(self._over_states(lambda k: at(last, k))), [
            self._choice([*self._groups, time], target, weight)
        ]

    def _filled(self, stem: str, loops: list[For], value: Expr) -> Read:
        return self._tables.filled(stem, loops, value, self._place)

    def _over_states(self, weight: Callable[[Expr], Expr]) -> Expr:
        if self._count <= MOST_UNROLLED:
            return reduce(maximum if self._maximise else log_add_exp, (weight(as_expr(k)) for k in range(self._count)))
        return weight(argmax(self._count, weight)) if self._maximise else log_sum_exp(self._count, weight)

    def _summed(self, value: Expr) -> Term:
        message = self._filled("summed", [*self._grid.neighbours, *self._groups], value)
        return Term(self._groups, substitute(message, self._neighbours), self._place)

    def _choice(self, loops: Sequence[For], target: Read, weight: Callable[[Expr], Expr]) -> Equation:
        known = {symbol: _clamped(read, self._tables.draft) for symbol, read in self._neighbours.items()}

        def given_neighbours(k: Expr) -> Expr:
            return substitute(weight(k), known)

        if self._maximise:
            return Equation(tuple(loops), Let(target, argmax(self._count, given_neighbours)), self._place)
        law = Law(CategoricalByLogit, (table(self._count, given_neighbours),), (self._place, self._place))
        return Equation(tuple(loops), Draw(target, law), self._place)


def _clamped(read: Expr, draft: Draft) -> Expr:
    """Where a neighbour would be out of range, the weights do not depend on it."""
    assert isinstance(read, Read)
    sizes = draft.shapes[read.array]
    return Read(
        read.array, tuple(minimum(maximum(at, 0), size - 1) for at, size in zip(read.index, sizes, strict=True))
    )
