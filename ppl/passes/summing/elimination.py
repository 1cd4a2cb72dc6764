"""Variable elimination, a whole array of states at a time, and the way back to the states."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce

from ppl.ir.expressions import ZERO, Expr, Law, Primitive, Read, Symbol, as_expr, equal, select
from ppl.ir.rewriting import substitute, table
from ppl.ir.statements import Add, Draw, Equation, For, Let, loop_to
from ppl.library.categorical import CategoricalByLogit
from ppl.library.functions import LIBM, absolute, argmax, log_sum_exp, maximum, minimum, sigmoid, softplus
from ppl.passes.density import LOG_DENSITY
from ppl.passes.draft import Draft
from ppl.passes.summing.buckets import Bucket, bucket, without
from ppl.passes.summing.contributions import Grid, Tables, contribution, symbols
from ppl.passes.summing.forward import Chain
from ppl.passes.summing.ordering import cheapest_order
from ppl.passes.summing.splitting import split, too_large
from ppl.passes.summing.states import States
from ppl.passes.summing.terms import Term, in_range, separate

MOST_CELLS = 2**24  # in the table of one element
MOST_WORK = 2**28  # and in those of a whole array
MOST_GRAPH_WORK = 2**25  # and in all those of a graph of single unknowns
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
    """The `kept` arrays stay defined."""
    draft, terms = separate(draft, states, kept)
    elimination = _Elimination(Tables(draft, list(draft.equations)), terms, dict(states), maximise)
    while any(draft.shapes[name] for name in elimination.states):
        elimination.advance(most_arrays)
    elimination.finish()
    sums = [Equation(term.scopes, Add(LOG_DENSITY, term.value), term.place) for term in elimination.terms]
    return Eliminated(draft.with_equations([*elimination.tables.equations, *sums]), tuple(elimination.recovery))


@dataclass
class _Elimination:
    tables: Tables
    terms: list[Term]
    states: dict[str, States]
    maximise: bool
    recovery: list[Equation] = field(default_factory=list)

    def advance(self, most_arrays: int) -> None:
        """Sums out the cheapest array. If none can be, one is split along an axis."""
        draft = self.tables.draft
        arrays = [name for name in self.states if draft.shapes[name]]
        options = [each for name in arrays if (each := self._bucket(name)) and _is_affordable(each, draft)]
        if options:
            self._sum_out(min(options, key=lambda each: each.cells))
        else:
            self.terms, self.states, joining = split(self.terms, self.states, draft, most_arrays)
            self.recovery[:0] = joining

    def finish(self) -> None:
        """Sums out the single unknowns that are left."""
        cliques = [term.value.arrays & self.states.keys() for term in self.terms]
        order = cheapest_order(cliques, {name: each.count for name, each in self.states.items()})
        for name, cells in order:
            if cells > MOST_CELLS or sum(size for _, size in order) > MOST_GRAPH_WORK:
                raise too_large(self.states[name])
        for name, _ in order:
            chosen = self._bucket(name)
            assert chosen
            self._sum_out(chosen)

    def _bucket(self, name: str) -> Bucket | None:
        return bucket(name, [term for term in self.terms if name in term.value.arrays], self.states, self.tables.draft)

    def _sum_out(self, chosen: Bucket) -> None:
        step = _Step(chosen, self.states, self.tables, self.maximise)
        summed, choices = step.plate() if chosen.time_axis is None else step.chain(chosen.time_axis)
        del self.states[chosen.array]
        self.terms = [term for term in self.terms if chosen.array not in term.value.arrays]
        self.terms += in_range(summed, self.tables.draft, self.states)
        self.recovery[:0] = choices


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
        """The forward algorithm, and then backward sampling (Chib 1996) or Viterbi's traceback."""
        grid, time = self._grid, self._grid.elements[axis]
        now, state, previous, last = time.symbol, grid.state.symbol, grid.previous.symbol, time.stop - 1
        outer = [*grid.neighbours, *self._groups]
        single = self._filled("weights", [*outer, grid.state, time], self._single)
        chain = Chain(self._tables, outer, time, grid.previous, grid.state, single, self._pair, self._place)
        forward = chain.in_logs(self._over_states)

        def weight(j: Expr) -> Expr:
            following = substitute(self._element, {now: now + 1})
            onward = substitute(self._pair, {now: now + 1, previous: j, state: following})
            return substitute(chain.at(forward, now, j) + select(now < last, onward, ZERO), {now: last - now})

        target = substitute(self._element, {now: last - now})
        assert isinstance(target, Read)
        summed = self._over_states(partial(chain.at, forward, last)) if self._maximise else chain.log_total()
        return self._summed(summed), [self._choice([*self._groups, time], target, weight)]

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
