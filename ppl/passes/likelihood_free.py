"""A model split as ABC needs it: parameters with a prior, and a simulation that takes them."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial

from ppl.arrays import Floats
from ppl.errors import Obstacle, Place
from ppl.ir.model import Equations
from ppl.ir.names import owner
from ppl.ir.statements import Draw, Factor, Routine
from ppl.library.laws import distribution
from ppl.passes import density, simulation
from ppl.passes.draft import Draft, draft_of
from ppl.passes.early_stop import MOST_SQUARES, SQUARES, stopping_early
from ppl.passes.finishing.pipeline import finish
from ppl.passes.finishing.prune import prune
from ppl.passes.layout import Layout, layout_of
from ppl.passes.masks import Conditioned, draws
from ppl.passes.routines import generative, observed


def why_not(model: Equations) -> Obstacle | None:
    return next((Obstacle(*each) for each in _obstacles(model)), None)


def _obstacles(model: Equations) -> Iterator[tuple[str, Place | None]]:
    weighed, compared = _weighed(model), {comparison.data for comparison in model.comparisons}
    for equation in model.equations:
        if isinstance(draw := equation.action, Draw) and (name := draw.target.array) not in weighed:
            if name in compared:
                yield f"`{name}` comes partly from a simulator and partly from a distribution", equation.place
            if not distribution(draw.value).draws_as_observed:
                yield (
                    "a value that is censored by a flag or to an interval cannot be simulated as it was observed",
                    equation.place,
                )
            if not distribution(draw.value).proper:
                yield f"`{name}` has an improper prior, which cannot be drawn from", equation.place
    if len({comparison.has_distance for comparison in model.comparisons}) > 1:
        yield "some observed simulators name a distance and others do not", model.comparisons[-1].place
    if not any(model.given[name].size for name in observed(model)):
        yield "no data are observed", None
    elif model.comparisons and not any(math.prod(model.variables[each.real].shape) for each in model.comparisons):
        yield "there is nothing to compare, since the data or their summaries are empty", model.comparisons[0].place
    if not parameters(model).size:
        yield "no unknown is drawn outside the simulators", None


def _weighed(model: Equations) -> list[str]:
    """Beside an observed simulator, other data count by their likelihood. Without one, they are simulated too."""
    compared = {comparison.data for comparison in model.comparisons}
    return [name for name in observed(model) if compared and name not in compared]


def has_likelihood(model: Equations) -> bool:
    return bool(_weighed(model)) or any(isinstance(each.action, Factor) for each in model.equations)


def parameters(model: Equations) -> Layout:
    """The unknowns that ABC proposes: those with a prior of their own. The rest are drawn in each simulation."""
    draft = draft_of(model)
    drawn = {draw.target.array for _, draw in draws(draft)}
    noise = {draw.target.array for each, draw in draws(draft) if not draft.known.is_certain(each.scopes)}
    noise |= {name for name in drawn if model.variables[owner(name)].role != "unknown"}
    return layout_of(draft, drawn - draft.dependents([*noise, *observed(model)]))


def prior_draws(model: Equations, layout: Layout) -> Routine:
    return finish(simulation.simulation(simulation.into_vector(_prior(model, layout), layout, unconstrained=False)))


def log_prior(model: Equations, layout: Layout) -> Routine:
    draft = density.density(Conditioned(_prior(model, layout), ()), layout, unconstrained=False)
    return finish(draft, totals=draft.outputs)


def named(model: Equations, layout: Layout, names: Collection[str]) -> Routine:
    """The vector of parameters -> these arrays, with no more of a simulation than they need."""
    return finish(simulation.simulation(prune(density.from_vector(draft_of(model), layout).giving(names))))


def _prior(model: Equations, layout: Layout) -> Draft:
    """The draws of the parameters alone. Conditions are left to the simulation, so that this stays normalised."""
    draft = draft_of(model)
    others = draft.dependents({*observed(model), *layout_of(draft).arrays, *draft.mutable} - {*layout.arrays})
    return draft.with_equations(each for each in draft.equations if each.defines and each.defines not in others)


def simulation_of(model: Equations, layout: Layout, real: Mapping[str, Floats], arrays: Collection[str]) -> Routine:
    """The parameters and a limit on the squared distance -> that distance so far, the log-likelihood, the features
    that are compared with `real`, and these arrays."""
    outputs = dict.fromkeys([*real, *arrays])
    given = generative(
        model,
        {name: model.given[name] for name in _weighed(model)},
        outputs,
        form="posterior" if _weighed(model) else "generative",
    )
    draft = density.from_vector(given.draft, layout)
    factors = [each for each in draft.equations if isinstance(each.action, Factor)]
    drawing = simulation.simulation(draft.with_equations(each for each in draft.equations if each not in factors))
    observations = tuple(each for each in given.observations if owner(each.defines or "") in _weighed(model))
    whole = Conditioned(drawing.with_equations([*drawing.equations, *factors]), observations)
    draft.shapes.update({SQUARES.array: (), MOST_SQUARES.array: ()})
    totals = SQUARES.array, density.LOG_DENSITY.array
    weighing = density.density(whole, Layout({}), unconstrained=False)
    draft = replace(weighing, inputs=(*draft.inputs, MOST_SQUARES.array), outputs=(*totals, *outputs))
    constants = {name: draft.known.add("real", values) for name, values in real.items()}
    return finish(draft, totals, once_ordered=partial(stopping_early, constants))
