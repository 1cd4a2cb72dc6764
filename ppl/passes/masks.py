"""Which elements of each array are given, and which are free.

That one distinction serves observed data, empty cells, fixed values and the draws that a fit holds.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ppl.arrays import Bools, Floats
from ppl.errors import Place
from ppl.evaluate.footprints import footprint
from ppl.ir.expressions import Expr, Read, equal
from ppl.ir.statements import Draw, Equation, Let, When, target_of
from ppl.passes.draft import Draft


@dataclass(frozen=True)
class Conditioned:
    draft: Draft  # which defines what is not given, and copies in what is
    observations: tuple[Equation, ...]  # the draws of given elements, whose targets nothing defines


def condition(
    draft: Draft, given: Mapping[str, Floats], places: Mapping[str, Place], at_hand: Collection[str] = ()
) -> Conditioned:
    """NaN marks an element that is not given. The arrays at hand are given whole, but only when the routine runs."""
    constants = draft.known.constants
    gaps = {name: np.isnan(values) for name, values in given.items()}
    whole = {name for name in given if not gaps[name].any() and name not in draft.outputs}
    constants |= {name: given[name] for name in whole}
    partly = {name: draft.known.add(name, given[name]) for name in given if name not in whole and not gaps[name].all()}
    whole.update(at_hand)
    equations, observations = [], []
    for name, source in partly.items():
        loops, element = draft.whole(name)
        value = Read(source, element.index)
        equations.append(Equation((*loops, When(equal(value, value))), Let(element, value), places[name]))
    for equation in draft.equations:
        action, target = equation.action, target_of(equation.action)
        if target is None or (target.array not in whole and target.array not in partly):
            equations.append(equation)
        elif target.array in whole:
            observations += [equation] if isinstance(action, Draw) else []
        else:
            value = Read(partly[target.array], target.index)
            equations.append(guarded(equation, ~equal(value, value)))
            if isinstance(action, Draw):
                observations.append(guarded(replace(equation, action=Draw(value, action.value)), equal(value, value)))
    return Conditioned(draft.with_equations(equations), tuple(observations))


def guarded(equation: Equation, condition: Expr) -> Equation:
    return replace(equation, scopes=(*equation.scopes, When(condition)))


def reach(equation: Equation, draft: Draft) -> Bools:
    """The elements that an equation may define."""
    target = target_of(equation.action)
    assert target is not None
    shape = draft.shapes[target.array]
    reached = np.zeros(math.prod(shape), dtype=bool)
    reached[footprint(target, equation.scopes, shape, draft.known).offsets] = True
    return reached.reshape(shape)


def always_defined(equations: Sequence[Equation], draft: Draft) -> Bools:
    """The elements that these equations define whichever way the random branches go."""

    def share(equation: Equation) -> float:
        certain = draft.known.scopes(equation.scopes)
        return 0.5 ** sum(isinstance(scope, When) and scope not in certain for scope in equation.scopes)

    return np.asarray(sum(reach(equation, draft) * share(equation) for equation in equations) == 1)


def draws(draft: Draft, arrays: Collection[str] | None = None) -> Iterator[tuple[Equation, Draw]]:
    for equation in draft.equations:
        if isinstance(equation.action, Draw) and (arrays is None or equation.defines in arrays):
            yield equation, equation.action
