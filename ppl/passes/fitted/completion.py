"""The rest of a model's variables, from the arrays that a fit holds.

First the states that were summed out are drawn, then the predictions, and then any derived array follows.
"""

from collections.abc import Collection
from dataclasses import replace

from ppl.ir.dependence import components
from ppl.ir.model import Equations
from ppl.ir.names import owner
from ppl.ir.statements import Routine
from ppl.passes import density, simulation
from ppl.passes.afterwards import leaving_out, predictions
from ppl.passes.draft import Draft
from ppl.passes.finishing.pipeline import finish
from ppl.passes.finishing.prune import prune
from ppl.passes.layout import Layout
from ppl.passes.masks import draws
from ppl.passes.routines import posterior
from ppl.passes.summing.states import as_states, finite_unknowns


def derived(model: Equations, name: str, at_hand: Collection[str]) -> Routine | None:
    """Those of the arrays at hand that it needs -> one array. None if it rests on a draw that is not at hand."""
    draft = prune(posterior(model, at_hand=at_hand).draft.giving([name]))
    return None if any(draws(draft)) else taking(draft, at_hand)


def states(model: Equations, at_hand: Collection[str], maximise: bool = False) -> Routine:
    """Draws the finite unknowns that the data depend on. Or, with the predictions, picks their best values."""
    given = posterior(model, at_hand=at_hand)
    given = given if maximise else leaving_out(given, predictions(given))
    if not (finite := finite_unknowns(given.draft)):
        return finish(given.draft.with_equations(()))
    from ppl.passes.summing.elimination import summed_out

    draft = density.density(as_states(given, finite), Layout({}), unconstrained=False)
    result = summed_out(draft, finite, maximise=maximise)
    draft = result.draft.with_equations([*result.draft.equations, *result.recovery])
    return taking(simulation.simulation(draft.giving(finite)), at_hand)


class Undrawn:
    """Every other unknown, given the arrays at hand and some states.

    They fall into groups that are independent, so that a fault in one does not keep the rest from being drawn.
    """

    def __init__(self, model: Equations, at_hand: Collection[str], known_states: Collection[str]) -> None:
        given = posterior(model, at_hand=at_hand)
        names = list(dict.fromkeys(owner(draw.target.array) for _, draw in draws(given.draft)))
        finite = {name: each for name, each in finite_unknowns(given.draft).items() if name in known_states}
        self._draft, self._inputs = as_states(given, finite).draft, [*at_hand, *known_states]
        self._dependents = {name: self._draft.dependents([name]) for name in names}
        drawn = {draw.target.array for _, draw in draws(self._draft)}
        for part in drawn.difference(names):
            self._dependents[owner(part)] |= self._draft.dependents([part])
        random = {owner(array) for array in drawn}

        def are_linked(a: str, b: str) -> bool:
            if random.isdisjoint((a, b)):  # both are copied from their states, so one routine serves them all
                return True
            return (a in random and b in self._dependents[a]) or (b in random and a in self._dependents[b])

        self.groups = list(components({a: [b for b in names if are_linked(a, b)] for a in names}))

    def needed_by(self, name: str) -> list[int]:
        return [n for n, group in enumerate(self.groups) if any(name in self._dependents[each] for each in group)]

    def routine(self, group: int) -> Routine:
        """It is one routine, so that the members share one draw."""
        return taking(simulation.simulation(prune(self._draft.copy().giving(self.groups[group]))), self._inputs)


def taking(draft: Draft, at_hand: Collection[str], more: Collection[str] = (), are_totals: bool = False) -> Routine:
    """Its inputs are those of the arrays at hand that it needs, and then `more`."""
    read = {array for equation in prune(draft).equations for array in equation.reads}
    inputs = (*(name for name in at_hand if name in read), *more)
    return finish(replace(draft, inputs=inputs), totals=draft.outputs if are_totals else ())
