"""Splits an array of states along an axis. Split far enough, any small model is a graph of single unknowns."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from ppl.errors import Unsuitable
from ppl.ir.expressions import ZERO, Const, Expr, Read, Reduce, Symbol, as_expr, equal, select
from ppl.ir.mapping import map_scope
from ppl.ir.names import called
from ppl.ir.rewriting import rewrite, substitute
from ppl.ir.statements import Equation, For, Let, When
from ppl.passes.draft import Draft
from ppl.passes.summing.buckets import without
from ppl.passes.summing.states import States
from ppl.passes.summing.terms import Term, in_range

MOST_PASSES = 64  # of a loop that is written out
TERMS_FOR_EACH_ARRAY = 16


def split(
    terms: Sequence[Term], states: Mapping[str, States], draft: Draft, most_arrays: int
) -> tuple[list[Term], dict[str, States], list[Equation]]:
    """The new terms and states, and the equations that join the pieces again."""
    axes = [(size, name, axis) for name in states for axis, size in enumerate(draft.shapes[name])]
    if len(states) - 1 + min(axes)[0] > most_arrays:
        raise too_large(states[min(axes)[1]])
    size, array, axis = min(axes)
    whole = draft.shapes[states[array].unknown]
    if draft.shapes[array] != whole and math.prod(whole) > most_arrays:  # a grid, of which every cell would be a piece
        raise too_large(states[array])
    pieces = [f"{array}:{position:03}" for position in range(size)]
    draft.shapes.update(dict.fromkeys(pieces, without(draft.shapes[array], axis)))
    states = {name: each for name, each in states.items() if name != array} | dict.fromkeys(pieces, states[array])

    def from_pieces(node: Expr) -> Expr:
        if not isinstance(node, Read) or node.array != array:
            return node
        result: Expr = ZERO
        for position, piece in enumerate(pieces):
            result = select(equal(node.index[axis], position), Read(piece, without(node.index, axis)), result)
        return result

    changed = [term for term in terms if array not in term.value.arrays]
    for term in (term for term in terms if array in term.value.arrays):
        for case in _cases(term, array, axis, draft):
            changed += in_range(replace(case, value=rewrite(case.value, from_pieces)), draft, states)
            if len(changed) > TERMS_FOR_EACH_ARRAY * most_arrays:
                raise too_large(states[pieces[0]])
    loops, element = draft.whole(array)
    joining = Equation(loops, Let(element, from_pieces(element)), states[pieces[0]].place)
    return changed, states, [joining]


def too_large(states: States) -> Unsuitable:
    return Unsuitable(f"summing out {called(states.unknown)} would take too large a table", states.place)


def _cases(term: Term, array: str, axis: int, draft: Draft) -> Iterator[Term]:
    """Terms that add up to this one, in each of which that axis is read at fixed positions, where they can be."""
    known = draft.known
    if known.points(term.scopes, ()) is None:
        return
    for position in (read.index[axis] for read in term.reads([array])):
        if isinstance(position, Const):
            continue
        loops = [each for each in term.scopes if isinstance(each, For) and each.symbol in position.symbols]
        if not known.knows(position, term.scopes):
            cases = [replace(term, value=rewrite(term.value, partial(written_out, symbols=position.symbols)))]
            if cases[0].value is term.value:
                continue
        elif loops and (values := _few_values(loops[0].start, loops[0].stop)) is not None:
            cases = [_one_pass(term, loops[0], value) for value in values]
        else:
            cases = [
                Term((*term.scopes, When(equal(position, value))), term.given({position: as_expr(value)}), term.place)
                for value in sorted(set(known.values(position, term.scopes).tolist()))
            ]
        for case in cases:
            yield from _cases(case, array, axis, draft)
        return
    yield term


def _few_values(start: Expr, stop: Expr, most_passes: int = MOST_PASSES) -> list[Expr] | None:
    if isinstance(start, Const) and isinstance(stop, Const) and stop.value - start.value <= most_passes:
        return [as_expr(value) for value in range(int(start.value), int(stop.value))]
    return None


def _one_pass(term: Term, loop: For, value: Expr) -> Term:
    def fix(expression: Expr) -> Expr:
        return substitute(expression, {loop.symbol: value})

    return Term(tuple(map_scope(each, fix) for each in term.scopes if each is not loop), fix(term.value), term.place)


def written_out(node: Expr, symbols: Collection[Symbol], most_passes: int = MOST_PASSES) -> Expr:
    """A short sum over one of these symbols, as its terms. Any other node is left as it is."""
    if not isinstance(node, Reduce) or node.operation != "sum" or node.symbol not in symbols:
        return node
    values = _few_values(node.start, node.stop, most_passes)
    return node if values is None else sum((substitute(node.body, {node.symbol: value}) for value in values), ZERO)
