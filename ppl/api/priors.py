"""Draws of a few variables from their priors, without the cost or the faults of the rest of the model."""

from collections.abc import Collection
from dataclasses import replace

from ppl.api.model import Model
from ppl.api.simulate import simulate
from ppl.arrays import AnyArray
from ppl.errors import ModelError
from ppl.ir.cost import cost
from ppl.ir.dependence import ancestors
from ppl.ir.model import Equations
from ppl.ir.statements import nest
from ppl.passes.draft import draft_of

MOST_DRAWS, FEWEST_DRAWS = 10_000, 200
WORK = 1e9  # in the units of `cost`: about a second


def prior_draws(model: Model, names: Collection[str], seed: int) -> dict[str, AnyArray]:
    """As many as are quick to make, each (draw, *shape). They take no account of any `observe` or `factor`."""
    equations = _ancestry(model.equations, names)
    count = min(MOST_DRAWS, int(WORK / _cost(equations)))
    if count < FEWEST_DRAWS:
        raise ModelError("cannot-simulate", "it would take too long to draw")
    return simulate(equations, count, seed, {}, "native")


def quick_simulations(model: Model) -> int:
    """How many of the whole model take about a second."""
    return int(WORK / _cost(model.equations))


def _cost(model: Equations) -> float:
    return 1 + cost(nest(draft_of(model).equations))


def _ancestry(model: Equations, names: Collection[str]) -> Equations:
    needed = ancestors(model.equations, names)
    variables = {
        name: each if name in names or each.role in ("input", "observed") else replace(each, role="hidden")
        for name, each in model.variables.items()
        if name in needed or each.role == "input"
    }
    equations = tuple(each for each in model.equations if each.defines in needed)
    given = {name: values for name, values in model.given.items() if name in variables or name not in model.variables}
    return Equations(variables, equations, given)
