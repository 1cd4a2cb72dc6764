"""The part of a log-density that depends on one element of an array of states."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ppl.arrays import Floats
from ppl.errors import Unsuitable
from ppl.evaluate.footprints import footprint, widened
from ppl.ir.accesses import reads_in
from ppl.ir.cost import cost
from ppl.ir.expressions import ZERO, Expr, Read, Reduce, Require, Symbol, fresh, select
from ppl.ir.names import called
from ppl.ir.rewriting import subexpressions, substitute
from ppl.ir.statements import Check, For, Scope, When, loop_symbols, under
from ppl.library.functions import is_finite
from ppl.passes.draft import Draft
from ppl.passes.inversion import invert
from ppl.passes.summing.terms import Term
from ppl.passes.updates.lookups import with_lookups

# What an impossible term counts for. It is finite, so that from an invalid start the fewest of them wins.
PENALTY = 2.0**330
MOST_READS = 64  # of elements by one term, beyond which it is not local
SMALL_WORK = 2**22  # though it is let pass if a sweep costs no more than this


@dataclass(frozen=True)
class Neighbourhood:
    log_density: Expr  # up to a constant, in the symbols of the element and its candidate value
    reads_element: bool  # so the candidate must be stored in the array as well
    work: float  # to compute it once for every element


def neighbourhood(element: Read, candidate: Symbol, terms: Sequence[Term], draft: Draft) -> Neighbourhood:
    pieces: list[Expr] = []
    reads_element, work = False, 0.0
    for term in terms:
        if element.array not in term.value.arrays:
            continue
        term = Term(term.scopes, select(is_finite(term.value), term.value, -PENALTY), term.place)
        reads, price = term.reads([element.array]), cost([Check(term.value)])
        if (passes := _passes_if_apart(reads, term, draft)) is not None:
            for read in reads:
                value = with_lookups(term.given({read: candidate}), candidate, term.scopes, passes, draft.known)
                pieces.append(_through(read, element, term, value, draft))
            work += price * passes * len(reads)
        else:
            rows = np.unique(np.hstack(list(_possible_reads(element.array, term, price, draft))), axis=1)
            pieces.append(_listed(rows, element, term, term.value, draft))
            reads_element, work = True, work + price * rows.shape[1]
    return Neighbourhood(_total(pieces), reads_element, work)


def _total(pieces: Sequence[Expr]) -> Expr:
    """A value that is already ruled out must not reach a term in which it would be an index out of range."""
    risky = [any(isinstance(node, Require) for node in subexpressions(piece)) for piece in pieces]
    total = sum((piece for piece, is_risky in zip(pieces, risky, strict=True) if not is_risky), ZERO)
    for piece in (piece for piece, is_risky in zip(pieces, risky, strict=True) if is_risky):
        total += select(total > -PENALTY / 2, piece, -PENALTY * 2**32)
    return total


def _rows(read: Read, scopes: Sequence[Scope], term: Term, draft: Draft) -> Floats:
    """A column for each time that an element is read: its offset, and the pass of each of the term's loops."""
    offsets, points = footprint(read, scopes, draft.shapes[read.array], draft.known, every_pass=True)
    return np.array([offsets, *(points[symbol] for symbol in loop_symbols(term.scopes))], dtype=float)


def _passes_if_apart(reads: Sequence[Read], term: Term, draft: Draft) -> int | None:
    """The term's passes, if data alone say which element each read finds, and no two ever find the same."""
    if not all(draft.known.locates(read, term.scopes) for read in reads):
        return None
    offsets = np.sort([_rows(read, term.scopes, term, draft)[0] for read in reads], axis=0)
    return None if (offsets[1:] == offsets[:-1]).any() else int(offsets.shape[1])


def _through(read: Read, element: Read, term: Term, value: Expr, draft: Draft) -> Expr:
    """The sum of the value over the passes in which this read finds the element."""
    for depth in range(len(term.scopes), -1, -1):
        outer, inner = term.scopes[:depth], term.scopes[depth:]
        is_settled = read.symbols <= set(loop_symbols(outer))
        if is_settled and (inverse := invert(read.index, outer, element.index)):
            for scope in reversed(inner):
                if isinstance(scope, For):
                    value = Reduce("sum", scope.symbol, scope.start, scope.stop, value)
                elif isinstance(scope, When):
                    value = select(scope.condition, value, ZERO)
            return select(inverse[1], substitute(value, inverse[0]), ZERO)
    rows = _rows(read, term.scopes, term, draft)
    return _listed(rows[:, np.argsort(rows[0], kind="stable")], element, term, value, draft)


def _possible_reads(array: str, term: Term, price: float, draft: Draft) -> Iterator[Floats]:
    """A read inside a sum counts in every pass of it, and one at a random position counts at all of them."""
    passes = cost(under(term.scopes, Check(ZERO)))
    for access in reads_in(Check(term.value), term.scopes, {array}):
        read, scopes = widened(*access, draft.shapes[array], draft.known)
        reach = cost(under(scopes[len(term.scopes) :], Check(ZERO)))
        if reach > MOST_READS and passes * reach * price > SMALL_WORK:
            reason = f"this ties about {reach:,.0f} elements of {called(array)} together"
            raise Unsuitable(f"{reason}, so none can be redrawn cheaply", term.place)
        yield _rows(read, draft.known.scopes(scopes), term, draft)


def _listed(rows: Floats, element: Read, term: Term, value: Expr, draft: Draft) -> Expr:
    """The sum of the value over the passes that are listed for the element. The list is in order of offset."""
    shape, known, entry = draft.shapes[element.array], draft.known, fresh("entry")
    ends = np.searchsorted(rows[0], np.arange(math.prod(shape) + 1))
    start, stop = (Read(known.add("ends", each.reshape(shape)), element.index) for each in (ends[:-1], ends[1:]))
    passes: dict[Symbol, Expr] = {
        symbol: Read(known.add("passes", row), (entry,))
        for symbol, row in zip(loop_symbols(term.scopes), rows[1:], strict=True)
    }
    return Reduce("sum", entry, start, stop, substitute(value, passes))
