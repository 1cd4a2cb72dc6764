"""Puts the definition of a derived array where it is read, if that repeats no work.

Then one loop computes a plate's value and gradient together, and stable forms are found across names.
"""

from collections import Counter, defaultdict
from collections.abc import Collection

from ppl.ir.expressions import Const, Expr, Read, Symbol
from ppl.ir.mapping import map_equations
from ppl.ir.rewriting import depth, linear_terms, rewrite, subexpressions, substitute, unchecked
from ppl.ir.statements import Equation, For, Let
from ppl.passes.draft import Draft

DEEPEST = 40  # so that a long chain of definitions does not become one expression


def inline(draft: Draft, always: Collection[str] = ()) -> Draft:
    """The arrays named in `always` go wherever they are read, whatever it costs."""
    reads: dict[str, list[Read]] = defaultdict(list)
    for equation in draft.equations:
        for node in subexpressions(*equation.operands):
            if isinstance(node, Read):
                # A scan cannot be vectorised, so nothing costly should move into one.
                reads[node.array] += [node] * (2 if equation.defines in equation.reads else 1)
    definitions = Counter(equation.defines for equation in draft.equations)
    formulas: dict[str, Let] = {}

    def expand(node: Expr) -> Expr:
        if not isinstance(node, Read) or node.array not in formulas:
            return node
        formula = formulas[node.array]
        positions = zip(formula.target.index, node.index, strict=True)
        value = substitute(formula.value, {symbol: at for symbol, at in positions if isinstance(symbol, Symbol)})
        return value if _keeps_checks(node, value) else node

    def expanded(expression: Expr) -> Expr:
        return expression if expression.arrays.isdisjoint(formulas) else rewrite(expression, expand)

    for equation in draft.equations:
        action = equation.action
        if isinstance(action, Let) and definitions[name := action.target.array] == 1 and _is_formula(equation, draft):
            value = expanded(action.value)
            if name in always or (depth(value) < DEEPEST and _repeats_nothing(value, reads[name])):
                formulas[name] = Let(action.target, value)
    return draft.with_equations(map_equations(draft.equations, lambda expression, _: expanded(expression)))


def _is_formula(equation: Equation, draft: Draft) -> bool:
    """Whether it gives every element as one function of the index."""
    assert isinstance(equation.action, Let)
    symbols = tuple(scope.symbol if isinstance(scope, For) else None for scope in equation.scopes)
    touched = equation.reads | {equation.action.target.array}
    is_plain = equation.action.target.index == symbols and equation.defines not in equation.reads
    return is_plain and touched.isdisjoint(draft.mutable)


def _repeats_nothing(value: Expr, reads: list[Read]) -> bool:
    if isinstance(value, Const) or (isinstance(value, Read) and all(not each.arrays for each in value.index)):
        return True
    terms = [list(linear_terms(unchecked(position))[0]) for read in reads for position in read.index]
    return len(reads) == 1 and all(len(each) <= 1 and all(isinstance(term, Symbol) for term in each) for each in terms)


def _keeps_checks(read: Read, value: Expr) -> bool:
    """A formula may ignore its index, but an index out of range is an error all the same."""
    checked = {position for position in read.index if unchecked(position) is not position}
    return not checked or checked <= set(subexpressions(value))
