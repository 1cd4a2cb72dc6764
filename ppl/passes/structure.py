"""What stands between a model and each thing that a method may need of it."""

from ppl.errors import Obstacle, Place
from ppl.ir.model import Equations
from ppl.ir.procedures import PYTHON_SIMULATOR
from ppl.ir.statements import Call, Procedure


def python_simulators(model: Equations) -> list[tuple[Procedure, Place]]:
    calls = [(scope, each.place) for each in model.equations for scope in each.scopes if isinstance(scope, Call)]
    return [(call.procedure, place) for call, place in calls if call.procedure.name == PYTHON_SIMULATOR]


def why_no_density(model: Equations) -> Obstacle | None:
    for comparison in model.comparisons:
        return Obstacle(f"`{comparison.data}` comes from a simulator, so it has no likelihood", comparison.place)
    for _, place in python_simulators(model):
        return Obstacle("an `extern simulator` has no density", place)
    for variable in model.variables.values():
        if variable.mutable:
            return Obstacle("a simulator with `var`, `while` or a loop of random length has no density", variable.place)
    return None
