"""From an element of an array back to the pass of the loops that writes it."""

from collections.abc import Sequence

from ppl.ir.expressions import ONE, ZERO, Expr, Symbol, equal, select
from ppl.ir.rewriting import linear_terms, substitute
from ppl.ir.statements import For, Scope, When, loop_symbols


def invert(
    index: Sequence[Expr], scopes: Sequence[Scope], at: Sequence[Expr]
) -> tuple[dict[Symbol, Expr], Expr] | None:
    """The pass in which `index` is `at`, and whether there is one. None unless each loop just shifts one axis."""
    loops = set(loop_symbols(scopes))
    values: dict[Symbol, Expr] = {}
    fixed: list[tuple[Expr, Expr]] = []
    for position, wanted in zip(index, at, strict=True):
        terms, shift = linear_terms(position)
        match list(terms.items()):
            case [(Symbol() as symbol, 1)] if symbol in loops and symbol not in values:
                values[symbol] = wanted - shift
            case _:
                fixed.append((position, wanted))
    if values.keys() != loops or not all(isinstance(scope, For | When) for scope in scopes):
        return None
    exists: Expr = ONE
    for position, wanted in fixed:
        exists &= equal(substitute(position, values), wanted)
    for scope in reversed(scopes):
        if isinstance(scope, For):
            entered = (scope.symbol >= scope.start) & (scope.symbol < scope.stop)
        else:
            assert isinstance(scope, When)
            entered = scope.condition
        entered = substitute(entered, values)
        exists = entered if exists is ONE else select(entered, exists, ZERO)
    return values, exists
