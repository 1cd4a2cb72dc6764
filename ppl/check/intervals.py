"""`t ~ Censored(D, at_least=a, at_most=b)`: the limits are the data, and they make `t` observed."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ppl.arrays import Floats
from ppl.check.builder import Builder
from ppl.errors import ModelError
from ppl.evaluate.footprints import footprint
from ppl.ir.model import Variable
from ppl.ir.names import called, is_inner
from ppl.ir.statements import Draw, Equation
from ppl.library.composite import CensoredToInterval
from ppl.library.laws import distribution, element_name
from ppl.syntax import nodes
from ppl.syntax.walk import walk

NO_LIMIT = {"at_least": -math.inf, "at_most": math.inf}


def limit_columns(main: nodes.Module) -> dict[str, float]:
    """What an empty cell means, for each name whose every use is as one of the limits, with no arithmetic on it."""
    found = [node for each in main.body if not isinstance(each, nodes.Function) for node in walk(each)]
    uses = Counter(node.name for node in found if isinstance(node, nodes.Name))
    uses -= Counter(
        node.name.name for node in found if isinstance(node, nodes.Data | nodes.DerivedData | nodes.Keyword)
    )
    uses -= Counter(node.function.name for node in found if isinstance(node, nodes.Call))
    return {name: value for (name, value), count in Counter(_plain_limits(found)).items() if count == uses[name]}


def _plain_limits(found: Sequence[nodes.Node]) -> Iterator[tuple[str, float]]:
    for call in (each for each in found if isinstance(each, nodes.Call) and each.function.name == "Censored"):
        for keyword in call.keywords:
            source = keyword.value.array if isinstance(keyword.value, nodes.Subscript) else keyword.value
            if isinstance(source, nodes.Name) and keyword.name.name in NO_LIMIT:
                yield source.name, NO_LIMIT[keyword.name.name]


def observe_intervals(equations: Sequence[Equation], variables: dict[str, Variable], builder: Builder) -> None:
    """Each element is given a value that stands for its interval. With neither limit, it is an empty cell."""
    known, values = builder.known, dict[str, Floats]()
    for equation in equations:
        if not (isinstance(draw := equation.action, Draw) and draw.value.family is CensoredToInterval):
            continue
        variable, scopes, law = variables[draw.target.array], equation.scopes, distribution(draw.value)
        assert isinstance(law, CensoredToInterval)
        _refuse_misuse(equation, variable, equations)
        if not (known.is_certain(scopes) and known.knows(law.at_least + law.at_most, scopes)):
            message = "`at_least` and `at_most`, and any branch round them, must be known before anything is drawn"
            raise ModelError("not-known", message, equation.place, "give them as data that have no `~`")
        offsets, points = footprint(draw.target, scopes, variable.shape, known, every_pass=True)
        array = values.setdefault(variable.name, np.full(variable.shape, np.nan))
        if len(offsets):
            lower, upper = known.at(law.at_least, points), known.at(law.at_most, points)
            for row in np.flatnonzero(lower > upper)[:1]:
                element = element_name(variable.name, [*map(float, np.unravel_index(offsets[row], variable.shape))])
                message = f"`{element}` cannot be at least {lower[row]:.10g} and at most {upper[row]:.10g}"
                raise ModelError("outside-domain", message, equation.place)
            middle = _middle(lower, upper)
            array.flat[offsets] = middle if law.kind == "real" else np.floor(middle)
    builder.observed |= values
    variables |= {name: replace(variables[name], role="observed") for name in values}


def _middle(lower: Floats, upper: Floats) -> Floats:
    """Or the only limit."""
    lower, upper = np.where(lower == -np.inf, np.nan, lower), np.where(upper == np.inf, np.nan, upper)
    return np.fmin(lower, upper) / 2 + np.fmax(lower, upper) / 2


def _refuse_misuse(equation: Equation, variable: Variable, equations: Sequence[Equation]) -> None:
    name = called(variable.name)
    if variable.role != "unknown" or is_inner(variable.name):
        message = f"`at_least` and `at_most` are the data, so {name} must be a new name, outside any simulator"
        raise ModelError("misplaced", message, equation.place, "where the value is exact, give it as both limits")
    for reader in (each for each in equations if variable.name in each.reads):
        hint = "to use its true value, draw it from the distribution itself, and `observe` that it is within the limits"
        raise ModelError("misplaced", f"{name} is known only by its limits, so nothing can read it", reader.place, hint)
