"""Whether two definitions of one element, each under a random `if`, can both run."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ppl.arrays import Bools, Floats
from ppl.check.tensors import placeholders
from ppl.evaluate.footprints import footprint
from ppl.evaluate.known import Known
from ppl.ir.expressions import Apply, Const, Expr, at_most, equal, negation
from ppl.ir.rewriting import substitute, unchecked
from ppl.ir.statements import Draw, Equation, For, Let, When


@dataclass(frozen=True)
class _Turn:
    """One side of a condition, in a form that is the same in whichever loop it was written."""

    condition: Expr
    holds: bool
    passes: Floats  # for each element defined, the values of the loop variables that the condition reads


def open_conditions(equation: Equation, depth: int, known: Known) -> list[Expr]:
    """Those past that depth of scopes which the known arrays do not settle."""
    settled = known.scopes(equation.scopes)
    return [each.condition for each in equation.scopes[depth:] if isinstance(each, When) and each not in settled]


def overlaps(
    equations: Sequence[Equation], depth: int, shape: tuple[int, ...], known: Known
) -> Iterator[tuple[Equation, Bools]]:
    """Equations under open conditions, with the elements that another of them, or another pass, may define too."""
    earlier: list[tuple[Bools, list[_Turn]]] = []
    for equation in equations:
        if not (conditions := open_conditions(equation, depth, known)):
            continue
        assert isinstance(equation.action, Let | Draw)
        offsets, points = footprint(equation.action.target, equation.scopes, shape, known, every_pass=True)
        counts = np.bincount(offsets, minlength=math.prod(shape))
        turns = []
        for condition in conditions:
            loops = [each.symbol for each in equation.scopes if isinstance(each, For)]
            symbols = [each for each in loops if each in condition.symbols and each in points]
            passes = np.zeros((len(symbols), len(counts)))
            for row, symbol in zip(passes, symbols, strict=True):
                row[offsets] = points[symbol]
            renamed = substitute(unchecked(condition), dict(zip(symbols, placeholders(len(symbols)), strict=True)))
            turns.append(_Turn(*_signed(renamed), passes))
        twice = counts > 1
        for reached, others in earlier:
            shared = reached & (counts > 0)
            for a, b in itertools.product(turns, others):
                if _are_opposed(a, b):
                    shared &= (a.passes != b.passes).any(axis=0)
            twice |= shared
        if twice.any():
            yield equation, twice.reshape(shape)
        earlier.append((counts > 0, turns))


def _signed(condition: Expr, holds: bool = True) -> tuple[Expr, bool]:
    match condition:
        case Apply(primitive, (operand,)) if primitive is negation:
            return _signed(operand, not holds)
        case Apply(primitive, (a, b)) if primitive is at_most:
            return b < a, not holds
    return condition, holds


def _are_opposed(a: _Turn, b: _Turn) -> bool:
    match a.condition, b.condition:
        case Apply(p, (x, Const(one))), Apply(q, (y, Const(other))) if p is q is equal and x is y and one != other:
            return a.holds and b.holds
    return a.condition is b.condition and a.holds != b.holds
