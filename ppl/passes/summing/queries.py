"""Exact answers from a model whose unknowns are all finite.

Adding `weight * f` to the log-joint makes the derivative of the log evidence, at weight 0, the posterior mean of `f`.
So one gradient gives every marginal, through the same elimination that gives the evidence.
"""

from collections.abc import Mapping
from dataclasses import replace

from ppl.errors import Place
from ppl.ir.expressions import Read, select
from ppl.ir.statements import Equation, Factor, Routine
from ppl.passes import density
from ppl.passes.finishing.pipeline import finish
from ppl.passes.layout import Layout
from ppl.passes.masks import Conditioned, always_defined
from ppl.passes.summing.elimination import summed_out
from ppl.passes.summing.states import States, as_states


def with_probabilities(
    model: Conditioned, states: Mapping[str, States], given: Layout | None = None
) -> tuple[Routine, list[States]]:
    """The log evidence, with a weight (outcome, *shape) for each of the unknowns that are listed.

    The unconstrained vector of any other unknowns comes before the weights.
    """
    draft, factors, inputs, listed = model.draft, [], [], []
    for each in states.values():
        if always_defined([eq for eq in draft.equations if eq.defines == each.unknown], draft).all():
            loops, element = draft.whole(each.unknown)
            inputs.append(draft.temporary("weight", (each.count, *draft.shapes[each.unknown])))
            outcome = element - each.first
            weight = select((outcome >= 0) & (outcome < each.count), Read(inputs[-1], (outcome, *element.index)), 0)
            factors.append(Equation(loops, Factor(weight), each.place))
            listed.append(each)
    return weighed_evidence(model, states, factors, inputs, given), listed


def with_mean(model: Conditioned, states: Mapping[str, States], name: str, place: Place) -> Routine:
    """The log evidence, with a weight for each element of one array."""
    loops, element = model.draft.whole(name)
    weights = model.draft.temporary("weight", model.draft.shapes[name])
    return weighed_evidence(
        model, states, [Equation(loops, Factor(Read(weights, element.index) * element), place)], [weights]
    )


def up_to(model: Conditioned, states: Mapping[str, States], place: Place) -> Routine:
    """The log evidence of what is observed at that place or above it."""

    def counts(equation: Equation) -> bool:
        return (equation.place.line, equation.place.column) <= (place.line, place.column)

    draft = model.draft.with_equations(each for each in model.draft.equations if each.defines or counts(each))
    return weighed_evidence(Conditioned(draft, tuple(filter(counts, model.observations))), states, [], [])


def weighed_evidence(
    model: Conditioned,
    states: Mapping[str, States],
    factors: list[Equation],
    inputs: list[str],
    given: Layout | None = None,
) -> Routine:
    weighed = as_states(replace(model, draft=model.draft.with_equations([*model.draft.equations, *factors])), states)
    draft = summed_out(density.density(weighed, given or Layout({}), unconstrained=True), states).draft
    return finish(replace(draft, inputs=(*draft.inputs, *inputs)), totals=draft.outputs)
