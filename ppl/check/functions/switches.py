"""Where the right-hand side of a differential equation switches with time, so that no solver steps over a dose.

Two sums over its comparisons and roundings tell a solver all that it needs. The *phase* changes whenever one of them
does. The *level* is, at a switch, a smooth function that crosses zero there, so its slopes say how the switch moves.
Each term has an irrational weight of its own, so that two changes do not cancel.
"""

import math
from collections.abc import Sequence
from itertools import count

from ppl.ir.dependence import dependents
from ppl.ir.expressions import ZERO, Apply, Expr, Read, Reduce, Require, Select, at_most, fresh, less, select
from ppl.ir.rewriting import subexpressions, substitute
from ppl.ir.statements import Equation, For, When
from ppl.library import functions as f

NEAR = 1e-9  # of a level to zero, as a share of the numbers that make it


def phase_and_level(equations: Sequence[Equation], time: Read, state: str) -> tuple[Expr, Expr] | None:
    """None if nothing switches. A comparison that reads the state is left to the solver's control of its error."""
    timed, stateful = dependents(equations, [time.array]), dependents(equations, [state])
    wholes = [_as_one(each) for each in equations]
    weights = (math.sqrt(math.pi + n) for n in count())
    phases: dict[Expr, Expr] = {}
    levels: dict[Expr, Expr] = {}
    for node in subexpressions(*wholes):
        if node.arrays & timed and not node.arrays & stateful and (switch := _switch(node)):
            (phase, a, b), weight = switch, next(weights)
            is_near = f.absolute(a - b) <= NEAR * (f.absolute(a) + f.absolute(b) + f.absolute(time))
            phases[node], levels[node] = weight * phase, select(is_near, weight * (a - b), 0)
    return (_summed(phases, wholes), _summed(levels, wholes)) if phases else None


def _switch(node: Expr) -> tuple[Expr, Expr, Expr] | None:
    """What changes, and two values that meet where it does. A kink counts, for the sake of `abs(t - 12) < 0.1`."""
    match node:
        case Apply(primitive, (a, b)) if primitive in (less, at_most):
            return node, a, b
        case Apply(primitive, (a, b)) if primitive in (f.minimum, f.maximum):
            return a < b, a, b
        case Apply(primitive, (a,)) if primitive is f.absolute:
            return a < 0, a, ZERO
        case Apply(primitive, (a,)) if primitive in (f.floor, f.ceil):
            return node, a, f.nearest(a)
        case Apply(primitive, (a,)) if primitive is f.nearest:
            return node, a, f.floor(a) + 0.5
        case Apply(primitive, (a, b)) if primitive is f.fmod:
            return f.nearest((a - node) / b), a, b * f.nearest(a / b)
    return None


def _as_one(equation: Equation) -> Expr:
    """Its value, with its loops as sums and its conditions as choices."""
    value = equation.action.value
    for scope in reversed(equation.scopes):
        match scope:
            case For(symbol, start, stop):
                own = fresh(symbol.name)
                value = Reduce("sum", own, start, stop, substitute(value, {symbol: own}))
            case When(condition):
                value = select(condition, value, 0)
            case _:
                value = ZERO
    return value


def _summed(terms: dict[Expr, Expr], roots: Sequence[Expr]) -> Expr:
    """Each term stays under the loops and the choices that its node is under."""
    sums: dict[Expr, Expr] = {}
    for node in subexpressions(*roots):
        match node:
            case Select(condition, then, otherwise):
                is_plain = sums[then] is sums[otherwise] is ZERO
                sums[node] = sums[condition] + (ZERO if is_plain else select(condition, sums[then], sums[otherwise]))
            case Reduce(_, symbol, start, stop, body) if sums[body] is not ZERO:
                sums[node] = Reduce("sum", symbol, start, stop, sums[body] / (symbol + math.pi))
            case Require(value=value):
                sums[node] = sums[value]
            case _:
                sums[node] = sum((sums[child] for child in node.children), terms.get(node, ZERO))
    return sum((sums[root] for root in roots), ZERO)
