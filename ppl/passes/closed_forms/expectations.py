"""The means that follow from those of the unknowns, since the mean of a sum is the sum of the means."""

import math
from collections.abc import Callable, Collection, Set
from dataclasses import replace

from ppl.ir.expressions import Expr
from ppl.ir.statements import Draw, Equation, Let, Routine
from ppl.library.discrete import Bernoulli, Binomial, Poisson
from ppl.library.laws import with_valid_arguments
from ppl.library.real import Normal
from ppl.passes.affine import NotAffine, affine, has_fixed_reach
from ppl.passes.draft import Draft
from ppl.passes.finishing.pipeline import finish
from ppl.passes.masks import draws

LARGEST = 2**22  # the elements of an array whose mean is worked out before anyone asks
MEANS: dict[type, Callable[..., Expr]] = {
    Normal: lambda mu, _: mu,
    Bernoulli: lambda p: p,
    Binomial: lambda n, p: n * p,
    Poisson: lambda rate: rate,
}


def expectations(
    draft: Draft, solved: Collection[str], wanted: Collection[str], certain: Collection[str] = ()
) -> Routine:
    """The means of the solved arrays -> those of the wanted ones that are affine in them, or predicted from them.

    Those that are `certain`, as a point estimate is, may enter in any way.
    """
    random = draft.dependents(draw.target.array for _, draw in draws(draft) if draw.target.array not in certain)
    others = [each for each in draft.equations if each.defines and each.defines not in solved]
    means = [_mean(each, random) if each.defines in random else each for each in others]
    beyond = {each.defines for each, mean in zip(others, means, strict=True) if each.defines and mean is None}
    beyond |= {name for name, shape in draft.shapes.items() if math.prod(shape) > LARGEST and name not in solved}
    draft = draft.with_equations(filter(None, means))
    beyond = draft.dependents(beyond)
    outputs = [name for name in wanted if name in random and name not in beyond and name not in solved]
    return finish(replace(draft.giving(outputs), inputs=tuple(solved)))


def _mean(equation: Equation, random: Set[str]) -> Equation | None:
    match equation.action:
        case Let(target, value):
            checked = value
        case Draw(target, law) if law.family in MEANS:
            value = MEANS[law.family](*law.arguments)
            checked = with_valid_arguments(law, value)
            if any(each is not value and each not in value.children and each.arrays & random for each in law.arguments):
                return None
        case _:
            return None
    try:
        affine(value, random)
    except NotAffine:
        return None
    return replace(equation, action=Let(target, checked)) if has_fixed_reach(equation, target.index, random) else None
