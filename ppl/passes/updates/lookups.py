"""A sweep tries the same few counts again and again, so what is dear and rests on nothing else is looked up."""

from ppl.evaluate.known import Known
from ppl.ir.cost import cost
from ppl.ir.expressions import Apply, Const, Expr, Read, Select, Symbol, select
from ppl.ir.rewriting import replaced, subexpressions, substitute
from ppl.ir.statements import Check, Scope, loop_symbols, loop_to
from ppl.library.functions import maximum, minimum
from ppl.library.special import lgamma

FEWEST_VALUES, MOST_VALUES, MOST_CELLS = 16, 256, 2**17


def with_lookups(root: Expr, count: Symbol, scopes: tuple[Scope, ...], passes: int, known: Known) -> Expr:
    """The same value. A count beyond the tables is computed as before."""
    values, loops = min(MOST_VALUES, MOST_CELLS // max(passes, 1)), set(loop_symbols(scopes))
    if values < FEWEST_VALUES:
        return root
    safe: set[Expr] = {count, *loops}  # to compute in every pass and at every count, whatever guards them
    for node in subexpressions(root):
        is_datum = isinstance(node, Read) and node.array in known.constants and loops.issuperset(node.index)
        if is_datum or (isinstance(node, Const | Apply | Select) and safe.issuperset(node.children)):
            safe.add(node)
    largest = [child for node in subexpressions(root) if node not in safe for child in node.children if child in safe]
    each, lookups = loop_to(values, "k"), {}
    for node in dict.fromkeys([root] if root in safe else largest):
        if count in node.symbols and cost([Check(node)]) >= lgamma.cost:
            entry = known.tabulate(substitute(node, {count: each.symbol}), (*scopes, each))
            entry = substitute(entry, {each.symbol: minimum(maximum(count, 0), values - 1)})
            lookups[node] = select((count >= 0) & (count < values), entry, node)
    return replaced(root, lookups)
