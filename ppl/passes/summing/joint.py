"""Exact joint probabilities and expected log-densities, for a model whose unknowns are all finite."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from ppl.errors import Unsuitable
from ppl.ir.expressions import INFINITY, ZERO, Expr, Read, as_expr, equal, select
from ppl.ir.faults import validity, without_faults
from ppl.ir.model import Equations
from ppl.ir.names import called
from ppl.ir.statements import Draw, Equation, Factor, Routine
from ppl.library.functions import is_finite
from ppl.library.laws import distribution, log_density_or_impossible, with_valid_arguments
from ppl.passes.afterwards import leaving_out, predictions
from ppl.passes.masks import Conditioned, draws
from ppl.passes.routines import posterior
from ppl.passes.structure import why_no_density
from ppl.passes.summing.queries import weighed_evidence
from ppl.passes.summing.states import States, finite_unknowns

Element = tuple[str, tuple[int, ...]]


def finite_part(model: Equations, names: Collection[str]) -> tuple[Conditioned, dict[str, States]]:
    """All that these arrays and the data depend on. Raises `Unsuitable` unless it is all finite."""
    if obstacle := why_no_density(model):
        raise Unsuitable(obstacle.reason, obstacle.place)
    given = posterior(model)
    given = leaving_out(given, predictions(given, names))
    states = finite_unknowns(given.draft)
    for equation, draw in draws(given.draft):
        if draw.target.array not in {each.unknown for each in states.values()}:
            raise Unsuitable(f"{called(draw.target.array)} is not finite", equation.place)
    return given, states


def clamped(model: Equations, elements: Sequence[Element]) -> Routine:
    """A value for each element, or NaN for any -> the log-probability of those values and the data."""
    given, states = finite_part(model, [name for name, _ in elements])
    values, factors = given.draft.temporary("values", (len(elements),)), []
    for position, (name, index) in enumerate(elements):
        value, element = Read(values, (as_expr(position),)), Read(name, tuple(map(as_expr, index)))
        term = select(equal(element, value) | ~equal(value, value), ZERO, -INFINITY)
        factors.append(Equation((), Factor(term), model.variables[name].place))
    return weighed_evidence(given, states, factors, [values])


def tempered(model: Equations, names: Collection[str]) -> Routine:
    """The log evidence. Its gradient at zero is the posterior mean of the log prior, then of the log-likelihood."""
    given, states = finite_part(model, names)
    prior, data = (Read(given.draft.temporary("weight", ()), ()) for _ in range(2))
    factors = []
    for equation in (*given.draft.equations, *given.observations):
        match equation.action:
            case Draw(target, law):
                weight = data if equation in given.observations else prior
                term = with_valid_arguments(law, log_density_or_impossible(distribution(law), target))
                factors.append(replace(equation, action=Factor(weight * _where_finite(term))))
            case Factor(value):
                factors.append(replace(equation, action=Factor(data * _where_finite(value))))
    return weighed_evidence(given, states, factors, [prior.array, data.array])


def _where_finite(term: Expr) -> Expr:
    value = without_faults(term)
    return select(validity([term]), select(is_finite(value), value, ZERO), ZERO)
