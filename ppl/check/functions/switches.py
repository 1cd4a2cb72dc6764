"""Where the right-hand side of a differential equation switches with time, so that no solver steps over a dose.

Two sums over its comparisons and roundings tell a solver all that it needs. The *phase* changes whenever one of them
does. The *level* is, at a switch, a smooth function that crosses zero there, so its slopes say how the switch moves.
Each term has an irrational weight of its own, so that two changes do not cancel.

A smooth pulse hides from the control of the error only between flat stretches, which sums, products and waves never
make. So the phase also changes at the *landmarks* of what goes into any other function, such as a Gaussian's centre.
"""

import math
from collections.abc import Sequence
from itertools import count

from ppl.ir.dependence import ancestors, dependents
from ppl.ir.expressions import (
    ONE,
    ZERO,
    Apply,
    Expr,
    Read,
    Reduce,
    Require,
    Select,
    add,
    at_most,
    divide,
    fresh,
    less,
    multiply,
    negate,
    select,
    subtract,
)
from ppl.ir.rewriting import subexpressions, substitute
from ppl.ir.statements import Equation, For, When
from ppl.library import functions as f

NEAR = 1e-9  # of a level to zero, as a share of the numbers that make it
NEVER_FLAT = (add, subtract, negate, multiply, f.sin, f.cos)
DECAYS = (1, 16)  # one of these values of `t` is in sight of the peak of `t ^ n * exp(-t)`, for any `n` up to about 40


def phase_and_level(equations: Sequence[Equation], time: Read, state: str) -> tuple[Expr, Expr] | None:
    """None if nothing switches. A comparison that reads the state is left to the solver's control of its error."""
    timed, stateful = dependents(equations, [time.array]), dependents(equations, [state])
    wholes = [_as_one(each) for each in equations]
    weights = (math.sqrt(math.pi + n) for n in count())
    phases: dict[Expr, Expr] = {}
    levels: dict[Expr, Expr] = {}
    flattened, inputs = _flattened(equations, wholes)
    for node in (each for each in subexpressions(*wholes) if each.arrays & timed and not each.arrays & stateful):
        if switch := _switch(node):
            (phase, a, b), weight = switch, next(weights)
            is_near = f.absolute(a - b) <= NEAR * (f.absolute(a) + f.absolute(b) + f.absolute(time))
            phases[node], levels[node] = weight * phase, select(is_near, weight * (a - b), 0)
        elif node in flattened:
            turn = [_slope(node, time) > 0] if node in inputs else []
            phases[node] = sum((next(weights) * each for each in (*turn, *_landmarks(node, time))), ZERO)
    return (_summed(phases, wholes), _summed(levels, wholes)) if phases else None


def _flattened(equations: Sequence[Equation], wholes: Sequence[Expr]) -> tuple[set[Expr], set[Expr]]:
    """The functions that can be flat, with all that goes into them; and their own inputs, which turn at a peak.

    A quotient is flat where its divisor is large.
    """
    calls = [each for each in subexpressions(*wholes) if isinstance(each, Apply) and each.primitive not in NEVER_FLAT]
    inputs = {argument for each in calls for argument in each.arguments[each.primitive is divide :]}
    read = ancestors(equations, (name for each in inputs for name in each.arrays))
    inputs.update(whole for each, whole in zip(equations, wholes, strict=True) if each.defines in read)
    return {*subexpressions(*inputs, *(each for each in calls if each.primitive is not divide))}, inputs


def _landmarks(node: Expr, time: Read) -> list[Expr]:
    """What changes where a sum passes zero or its other term takes over, a wave turns or an exponential fades."""
    match node:
        case Apply(primitive, (a, b)) if primitive in (add, subtract):
            return [a < b, a < -b]
        case Apply(primitive, (a,)) if primitive in (f.sin, f.cos):
            return [f.floor(a * (2 / math.pi))]
        case Apply(primitive, (a,)) if primitive is f.log:
            return [a < 1]
        case Apply(primitive, (a,)) if primitive is f.exp:
            return [a < -decay for decay in DECAYS]
    return [time < 0] if node is time else []


def _slope(root: Expr, time: Read) -> Expr:
    """It does not look into loops or other arrays, and so may add a needless landmark, which does no harm."""
    slopes: dict[Expr, Expr] = {time: ONE}
    for node in subexpressions(root):
        match node:
            case Apply(primitive, arguments) if primitive.partials:
                pairs = zip(primitive.partials(node, *arguments), arguments, strict=True)
                slopes[node] = sum((each * slopes[of] for each, of in pairs if slopes.get(of, ZERO) is not ZERO), ZERO)
            case Select(condition, then, otherwise) if time.array in node.arrays:
                slopes[node] = select(condition, slopes.get(then, ZERO), slopes.get(otherwise, ZERO))
            case Require(value=value):
                slopes[node] = slopes.get(value, ZERO)
    return slopes.get(root, ZERO)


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
                sums[node] = sum((sums[child] for child in node.children), ZERO)
        sums[node] += terms.get(node, ZERO)
    return sum((sums[root] for root in roots), ZERO)
