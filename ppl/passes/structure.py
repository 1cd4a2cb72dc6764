"""What stands between a model and each thing that a method may need of it."""

from collections.abc import Iterator
from dataclasses import dataclass

from ppl.errors import Place
from ppl.ir.model import Equations, owner
from ppl.ir.statements import Draw, Factor
from ppl.library.laws import distribution
from ppl.passes.draft import draft_of
from ppl.passes.masks import draws

TEMPORARY = "'"  # what the checker puts after the name of a temporary


@dataclass(frozen=True)
class Obstacle:
    reason: str
    place: Place | None


class Unsuitable(Exception):
    """A model is not of the kind that a pass looks for."""

    def __init__(self, reason: str, place: Place | None) -> None:
        self.obstacle = Obstacle(reason, place)


def called(array: str) -> str:
    """An array as a reason names it, without the serial number that a pass or the checker gave it."""
    return f"`{owner(array).partition(TEMPORARY)[0]}`"


def why_no_density(model: Equations) -> Obstacle | None:
    for comparison in model.comparisons:
        return Obstacle(f"`{comparison.data}` comes from a simulator, so it has no likelihood", comparison.place)
    for variable in model.variables.values():
        if variable.mutable:
            return Obstacle("a simulator with `var`, `while` or a loop of random length has no density", variable.place)
    return None


def why_no_simulator(model: Equations) -> Obstacle | None:
    return next((Obstacle(*each) for each in _against_simulation(model)), None)


def _against_simulation(model: Equations) -> Iterator[tuple[str, Place | None]]:
    variables = model.variables
    for equation in model.equations:
        if isinstance(equation.action, Factor):
            yield "a `factor` cannot be simulated", equation.place
        if isinstance(draw := equation.action, Draw):
            if not distribution(draw.value).draws_as_observed:
                yield (
                    "a value that is censored by a flag cannot be simulated as it was observed",
                    equation.place,
                )
            if not distribution(draw.value).proper:
                yield (
                    f"`{draw.target.array}` has an improper prior, which cannot be drawn from",
                    equation.place,
                )
            if model.comparisons and variables[draw.target.array].role == "observed":
                yield "an observed simulator beside a likelihood is not implemented yet", equation.place
    if len({comparison.has_distance for comparison in model.comparisons}) > 1:
        yield "some observed simulators name a distance and others do not", model.comparisons[-1].place
    if not any(variable.role == "observed" for variable in variables.values()):
        yield "no data are observed", None
    if not parameters(model):
        yield "no unknown is drawn outside the simulators", None


def parameters(model: Equations) -> set[str]:
    """The unknowns that ABC proposes: those with a prior of their own. The rest are drawn in each simulation."""
    draft = draft_of(model)
    drawn = {draw.target.array for _, draw in draws(draft)}
    irregular = {draw.target.array for each, draw in draws(draft) if not draft.known.is_certain(each.scopes)}
    roles = {name: model.variables[owner(name)].role for name in {*model.variables, *drawn}}
    noise = irregular | {
        name for name in roles if roles[name] == "observed" or (name in drawn and roles[name] != "unknown")
    }
    return drawn - draft.dependents(noise)
