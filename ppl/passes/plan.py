"""What becomes of each unknown in a fit: it is sampled, or summed out, or drawn afterwards as a prediction."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from ppl.errors import Obstacle, Unsuitable
from ppl.ir.model import Equations, Terms
from ppl.ir.names import owner
from ppl.ir.statements import Routine
from ppl.passes import density
from ppl.passes.afterwards import leaving_out, predictions
from ppl.passes.bounds import with_bounds
from ppl.passes.draft import Draft
from ppl.passes.finishing.pipeline import finish
from ppl.passes.layout import Layout, layout_of
from ppl.passes.masks import Conditioned, draws
from ppl.passes.routines import from_prior, posterior
from ppl.passes.summing.states import States, as_states, finite_unknowns

# Each array that is summed out is a nest of loops to compile, and there is one for each unknown of an irregular graph.
MOST_ARRAYS = 64


@dataclass(frozen=True)
class Plan:
    model: Equations
    layout: Layout  # of what is sampled
    predicted: frozenset[str]
    summed: Mapping[str, States]
    why_not_summed: Obstacle | None = None
    maximised: bool = False  # the states are at their best, in place of the sum over them
    recovery: "Plan | None" = None  # gives what was integrated out, from this vector followed by standard normals

    def conditioned(self) -> Conditioned:
        """A fresh draft, with no predictions. Its finite unknowns are still drawn."""
        return leaving_out(posterior(self.model), self.predicted)

    def with_terms(self, terms: Terms) -> "Plan":
        """The vector is the same, but that an unknown with no Jacobian loses any auxiliary part."""
        model = replace(self.model, terms=terms)
        drawn = {draw.target.array for _, draw in draws(posterior(model).draft)}
        layout = Layout({name: free for name, free in self.layout.arrays.items() if name in drawn})
        summed = {name: each for name, each in self.summed.items() if each.unknown in drawn}
        return replace(self, model=model, layout=layout, summed=summed)

    def log_density(self, naming_zeros: bool = False) -> Routine:
        """Of the unconstrained vector."""
        draft = self.draft(naming_zeros)
        return finish(draft, totals=draft.outputs)

    def constrained(self) -> Routine:
        """The unconstrained vector -> the user's arrays that hold it."""
        return self.recovery.constrained() if self.recovery else finish(self.draft().giving(self.sampled))

    def starts(self) -> Routine:
        """Draws the unconstrained vector from the prior."""
        return from_prior(self.conditioned().draft, self.layout)

    @property
    def sampled(self) -> list[str]:
        return list(dict.fromkeys(map(owner, self.layout.arrays)))

    def draft(self, naming_zeros: bool = False) -> Draft:
        given = as_states(self.conditioned(), self.summed) if self.summed else self.conditioned()
        draft = density.density(given, self.layout, unconstrained=True, naming_zeros=naming_zeros)
        if not self.summed:
            return draft
        from ppl.passes.summing.elimination import summed_out

        draft = summed_out(
            draft, self.summed, kept=self.sampled, most_arrays=MOST_ARRAYS, maximise=self.maximised
        ).draft
        return density.with_named_zeros(draft) if naming_zeros else draft


def sampling_everything(model: Equations, kept: Collection[str] = ()) -> Plan:
    """All but the predictions. A model with no data is all predictions, and there nothing is left out."""
    model = with_bounds(model)
    given = posterior(model)
    everything = layout_of(given.draft).arrays
    predicted = predictions(given, kept)
    if predicted >= everything.keys():
        continuous = [name for name, free in everything.items() if not free.discrete.any()]
        predicted = predictions(given, continuous or everything)
    layout = Layout({name: free for name, free in everything.items() if name not in predicted})
    return Plan(model, layout, predicted, {})


def summing_out(plain: Plan) -> Plan:
    """The same, with its finite unknowns summed out if they all can be."""
    if not plain.layout.discrete.any() or not (states := finite_unknowns(plain.conditioned().draft)):
        return plain
    summed = {each.unknown for each in states.values()}
    layout = Layout({name: free for name, free in plain.layout.arrays.items() if name not in summed})
    plan = replace(plain, layout=layout, summed=states)
    try:
        plan.draft()
    except Unsuitable as unsuitable:
        return replace(plain, why_not_summed=unsuitable.obstacle)
    return plan
