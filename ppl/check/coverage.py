"""Every element of an array is defined exactly once."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ppl.arrays import Bools, Floats
from ppl.check.builder import Array
from ppl.errors import DataError, Error, ModelError
from ppl.evaluate.footprints import footprint
from ppl.evaluate.known import Known
from ppl.ir.expressions import Expr, negation, operand_of
from ppl.ir.model import Variable
from ppl.ir.statements import Draw, Equation, For, Let, Scope, When


def check_coverage(
    array: Array, variable: Variable, equations: Sequence[Equation], known: Known, observed: dict[str, Floats]
) -> None:
    """A definition under a random `if` covers half an element, and the other branch must cover the rest."""
    covered = np.zeros(variable.shape)
    by_condition: dict[Expr, Floats] = defaultdict(lambda: np.zeros(variable.shape))
    for equation in equations:
        certain = known.scopes(equation.scopes)
        random = [each for each in equation.scopes[len(array.home) :] if isinstance(each, When) and each not in certain]
        share = _count(equation, equation.scopes, variable, known) * 0.5 ** len(random)
        covered += share
        if (covered > 1).any():
            message = f"`{_element(array, covered > 1)}` is defined twice"
            raise ModelError("defined-twice", message, equation.place, _repeating(equation, array))
        if random and not all(each.condition.arrays <= known.constants.keys() | observed.keys() for each in random):
            negated = operand_of(negation, random[0].condition)
            by_condition[random[0].condition if negated is None else negated] += share
    halves = [(share > 0) & (share < 1) for share in by_condition.values()]
    for half in halves + ([] if array.role == "observed" else [(covered > 0) & (covered < 1)]):
        if half.any():
            message = f"`{_element(array, half)}` is defined in only one branch of a random `if`"
            raise ModelError("undefined-element", message, equations[-1].place, "define it in the other branch too")
    if array.role == "observed":
        _check_undrawn(array, variable, equations, known, observed[array.name])
        return
    own_axes = tuple(range(len(array.leading), len(variable.shape)))
    gaps = (covered == 0) & (covered > 0).any(axis=own_axes, keepdims=True)
    if gaps.any():
        raise _gap(array, gaps, "defined", equations[0])


def _repeating(equation: Equation, array: Array) -> str | None:
    """The cure, if a loop goes over the same elements again."""
    assert isinstance(equation.action, Let | Draw)
    loops = {scope.symbol for scope in equation.scopes if isinstance(scope, For)}
    if loops <= equation.action.target.symbols:
        return None
    local = "" if array.role == "observed" else ", or no index at all to make it local"
    return f"inside a loop, give it the loop's index{local}"


def _check_undrawn(
    array: Array, variable: Variable, equations: Sequence[Equation], known: Known, given: Floats
) -> None:
    """Data may be left undrawn by an `if`, or at its start, which the rest is then conditional on."""
    reached = np.zeros(variable.shape, dtype=bool)
    for equation in equations:
        reached |= (
            _count(equation, [each for each in equation.scopes if not isinstance(each, When)], variable, known) > 0
        )
    if reached.all() or not equations:
        return
    after_start = np.ones_like(reached)
    for axis, positions in enumerate(np.nonzero(reached) if reached.any() else ()):
        np.moveaxis(after_start, axis, 0)[: positions.min()] = False
    if (after_start & ~reached).any():
        raise _gap(array, after_start & ~reached, "drawn, so its value would be ignored", equations[-1])
    if (np.isnan(given) & ~reached).any():
        message = f"`{_element(array, np.isnan(given) & ~reached)}` is missing, and has no `~` to infer it from"
        raise DataError("missing-value", message, equations[0].place, "give its value, or a distribution")


def _count(equation: Equation, scopes: Sequence[Scope], variable: Variable, known: Known) -> Floats:
    assert isinstance(equation.action, Let | Draw)
    offsets, _ = footprint(equation.action.target, scopes, variable.shape, known, every_pass=True)
    return np.bincount(offsets, minlength=int(np.prod(variable.shape))).reshape(variable.shape).astype(float)


def _element(array: Array, where: Bools) -> str:
    index = np.argwhere(where)[0][len(array.leading) :]
    return array.place.text + (f"[{', '.join(map(str, index))}]" if len(index) else "")


def _gap(array: Array, gaps: Bools, verb: str, equation: Equation) -> Error:
    hint = "positions count from 0, and `range(a, b)` stops before `b`"
    for name in filter(None, (side.named_position for side in array.sides)):
        hint = f"`{name}` is a value, so it picks one element: for a whole axis, declare `dim {name}`"
    return ModelError("undefined-element", f"`{_element(array, gaps)}` is never {verb}", equation.place, hint)
