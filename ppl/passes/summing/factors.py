"""A model whose unknowns are all finite, as tables over the elements that each term reads."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ppl.arrays import Floats, Ints
from ppl.errors import Unsuitable
from ppl.evaluate.footprints import footprint
from ppl.ir.expressions import Expr, Read, Symbol
from ppl.ir.names import called, owner
from ppl.ir.numbering import Numbering
from ppl.ir.rewriting import rewrite, substitute
from ppl.ir.statements import Let, Routine, loop_symbols, loop_to
from ppl.passes.density import LOG_DENSITY, density
from ppl.passes.draft import Draft
from ppl.passes.finishing.pipeline import finish
from ppl.passes.layout import Free, Layout, layout_of
from ppl.passes.masks import Conditioned, always_defined, draws
from ppl.passes.summing.contributions import Tables
from ppl.passes.summing.splitting import written_out
from ppl.passes.summing.states import States, as_states, finite_unknowns
from ppl.passes.summing.terms import Term, in_range, separate

MOST_CELLS = 2**24  # in all the tables
LONGEST_SUM = 24  # of states, that is written out


@dataclass(frozen=True)
class Nodes:
    """The states of one unknown, as nodes of a graph."""

    states: States
    nodes: Ints  # in its shape
    fixed: Floats | None  # its elements, with NaN for those that are their states. None if any is neither


@dataclass(frozen=True)
class Factors:
    arrays: Sequence[Nodes]
    scopes: Sequence[Ints]  # for each table, (slot, pass): the nodes that it is over
    draft: Draft  # gives the rest of the log-density, and then each table: (*states of each slot, pass)

    @property
    def layout(self) -> Layout:
        """Its positions are the nodes."""
        masks = {each.states.unknown: np.ones(each.nodes.shape, dtype=bool) for each in self.arrays}
        return Layout({name: Free(mask, mask.ravel()) for name, mask in masks.items()})

    @cached_property
    def routine(self) -> Routine:
        return finish(self.draft, totals=(LOG_DENSITY.array,))


def factors(model: Conditioned) -> Factors:
    """Raises `Unsuitable`."""
    states = finite_unknowns(model.draft)
    for name in layout_of(model.draft).arrays:
        if name not in {each.unknown for each in states.values()}:
            raise Unsuitable(f"{called(name)} is not finite", next(draws(model.draft, [name]))[0].place)
    fixed = {name: _fixed(each.unknown, model.draft) for name, each in states.items()}
    draft, terms = separate(density(as_states(model, states), Layout({}), unconstrained=False), states, ())

    numbering = Numbering({name: draft.shapes[name] for name in states})
    nodes = {name: numbering.part(np.arange(numbering.size), name) for name in states}
    tables, scopes, cells = Tables(draft, list(draft.equations)), {}, 0
    for term in (each for whole in terms for each in _by_element(whole, states, draft)):
        reads, symbols = term.reads(states), loop_symbols(term.scopes)
        points = draft.known.points(term.scopes, symbols) or {}
        passes = max(map(len, points.values()), default=1)
        if (cells := cells + passes * math.prod(states[read.array].count for read in reads)) > MOST_CELLS:
            raise Unsuitable(f"the tables of its factors would have over {MOST_CELLS:,} cells", term.place)
        row, slots = loop_to(passes, "pass"), {read: loop_to(states[read.array].count, "k") for read in reads}
        at: dict[Symbol, Expr] = {
            each: Read(draft.known.add("passes", points[each]), (row.symbol,)) for each in symbols
        }
        value = substitute(term.given({read: loop.symbol for read, loop in slots.items()}), at)
        table = tables.filled("factor", [*slots.values(), row], value, term.place).array
        offsets = (footprint(read, term.scopes, draft.shapes[read.array], draft.known, True)[0] for read in reads)
        found = [nodes[read.array].ravel()[each] for read, each in zip(reads, offsets, strict=True)]
        scopes[table] = np.array(found, dtype=int).reshape(len(reads), passes)
    draft = replace(draft.with_equations(tables.equations), inputs=(), outputs=(LOG_DENSITY.array, *scopes))
    return Factors([Nodes(each, nodes[name], fixed[name]) for name, each in states.items()], [*scopes.values()], draft)


def _fixed(name: str, draft: Draft) -> Floats | None:
    drawing, known, shape = [equation for equation, _ in draws(draft, [name])], draft.known, draft.shapes[name]
    values = np.full(math.prod(shape), np.nan)
    for equation in draft.equations:
        if equation.defines == name and isinstance(let := equation.action, Let):
            if not known.is_fixed(equation.scopes) or not known.knows(let.value, equation.scopes):
                return None
            offsets, points = footprint(let.target, equation.scopes, shape, known, every_pass=True)
            values[offsets] = known.at(let.value, points) if len(offsets) else 0
    is_covered = (values % 1 == 0) | always_defined(drawing, draft).ravel()
    return values.reshape(shape) if name == owner(name) and is_covered.all() else None


def _by_element(term: Term, states: Mapping[str, States], draft: Draft) -> Iterator[Term]:
    """So that each read of a state is of one element, which the data choose."""
    symbols = {symbol for read in term.reads(states) for symbol in read.symbols}
    term = replace(term, value=rewrite(term.value, lambda node: written_out(node, symbols, LONGEST_SUM)))
    for read in term.reads(states):
        if not all(draft.known.knows(position, term.scopes) for position in read.index):
            what = called(states[read.array].unknown)
            raise Unsuitable(f"this reads {what} at a random position, or reads too much of it at once", term.place)
    return in_range(term, draft, states)
