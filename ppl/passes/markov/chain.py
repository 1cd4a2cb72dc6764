"""A model as parameters, and a latent chain that is seen through noise."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ppl.arrays import Ints
from ppl.errors import Place, Unsuitable
from ppl.ir.model import Equations
from ppl.ir.names import owner
from ppl.ir.numbering import Numbering
from ppl.ir.statements import Draw, Equation, Routine, Statement, written
from ppl.passes import density, simulation
from ppl.passes.afterwards import leaving_out, predictions
from ppl.passes.draft import Draft
from ppl.passes.finishing.hoist import hoist
from ppl.passes.finishing.pipeline import finish, simplified
from ppl.passes.finishing.schedule import schedule
from ppl.passes.layout import Layout, layout_of
from ppl.passes.markov.latent import NO_CHAIN, latent_arrays
from ppl.passes.markov.tasks import Task, cut
from ppl.passes.markov.timetable import Timetable, timetable
from ppl.passes.masks import Conditioned, draws
from ppl.passes.routines import from_prior, posterior
from ppl.passes.structure import python_simulators

MOST_TERMS_AT_ONCE = 3  # with nothing resampled between them, as where only the end of a chain is seen
WIDEST = 30  # the particles that a stage needs grow exponentially with the unknowns that its data see


@dataclass(frozen=True)
class Chain:
    layout: Layout  # of the parameters
    draft: Draft  # which takes their unconstrained vector, and gives the log-density and then the arrays of a draw
    before: tuple[Statement, ...]  # all that particles have in common
    tasks: tuple[Task, ...]
    cloud: Numbering  # the arrays of which each particle has its own copy
    times: Timetable
    partial: frozenset[str]  # the arrays that may be read, or given, with an element undefined

    def place_of(self, stage: int) -> Place | None:
        """Of a term in that stage."""
        jobs = zip(self.tasks, self.times.ticks, strict=True)
        return next((task.term for task, ticks in jobs if task.term and stage in self.times.stage_of[ticks]), None)

    def constrained(self) -> Routine:
        """The unconstrained vector -> the user's arrays that hold it."""
        return finish(self.draft.giving(dict.fromkeys(map(owner, self.layout.arrays))))


def chain_of(model: Equations) -> Chain:
    """Of a model with no observed simulator. Raises `Unsuitable`."""
    for _, place in python_simulators(model):
        raise Unsuitable("an `extern simulator` cannot be run for each particle", place)
    given = _given(model)
    draft, latent = given.draft, latent_arrays(model, given.draft)
    layout = layout_of(draft, {draw.target.array for _, draw in draws(draft)} - latent)
    held = {owner(draw.target.array) for _, draw in draws(draft)}
    held |= {name for name, variable in model.variables.items() if variable.role in ("unknown", "simulated")}
    defined = {each.defines for each in draft.equations}
    kept = [name for name, each in model.variables.items() if name in held & defined and each.role != "hidden"]

    def drawn(equation: Equation) -> tuple[Equation, ...]:
        is_latent = isinstance(equation.action, Draw) and equation.defines in latent
        return simulation.simulation(draft.with_equations([equation])).equations if is_latent else (equation,)

    drawing = draft.with_equations([step for each in draft.equations for step in drawn(each)])
    draft = density.density(Conditioned(drawing, given.observations), layout, unconstrained=True, naming_zeros=True)
    draft = simplified(replace(draft, outputs=(*draft.outputs, *kept)))
    body, watched = schedule(draft)
    before, tasks, cloud = cut(body, latent, draft)
    if not any(task.term for task in tasks):
        raise Unsuitable(NO_CHAIN, None)
    sometimes = {each.defines for each in draft.equations if each.defines and not draft.known.is_certain(each.scopes)}
    partial = frozenset((watched | (sometimes & {*kept})) & written(body))
    chain = Chain(layout, draft, hoist(before, draft), tuple(tasks), cloud, timetable(tasks, cloud, draft), partial)
    _check_spread(chain)
    return chain


def starts(model: Equations, layout: Layout) -> Routine:
    """Draws the parameters' unconstrained vector from their prior."""
    return from_prior(_given(model).draft, layout)


def _given(model: Equations) -> Conditioned:
    given = posterior(model)
    # A fit holds no `var`, so what rests on one could not be drawn afterwards.
    return leaving_out(given, predictions(given, kept=given.draft.dependents(given.draft.mutable)))


def _check_spread(chain: Chain) -> None:
    """A filter does no better than drawing from the prior unless the data arrive bit by bit."""
    times = chain.times

    def in_each_stage(counts: Callable[[Task], object]) -> Ints:
        ticks = [own for task, own in zip(chain.tasks, times.ticks, strict=True) if counts(task)]
        return np.bincount(times.stage_of[np.concatenate(ticks)], minlength=len(times.ends_filter))

    terms = in_each_stage(lambda task: task.term)
    if np.bincount(times.filter_of[terms > 0]).max() == 1 and terms.max() > MOST_TERMS_AT_ONCE:
        reason = "these data depend on the whole of a chain at once, and not on its passes one after another"
        raise Unsuitable(reason, chain.place_of(int(terms.argmax())))
    widths = np.minimum(terms, in_each_stage(lambda task: task.term or task.draws) - terms)
    if widths.max() > WIDEST:
        reason = f"one step of the chain shows {widths.max():,} unknowns or more at once, too many for particles"
        raise Unsuitable(reason, chain.place_of(int(widths.argmax())))
