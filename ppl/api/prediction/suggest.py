"""`fit.suggest`: which of some candidate rows to measure next."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ppl.api.fit import Fit
from ppl.api.prediction.consistency import extend
from ppl.api.prediction.extended import Extended, joined_with, refuse_differing
from ppl.api.prediction.forward import Forward
from ppl.api.prediction.sources import Draws, Elements, Patched
from ppl.api.prediction.steps import affordable, refusing, streams, totals_by
from ppl.arrays import Bools, Floats, Ints
from ppl.data.dataset import Dimension
from ppl.errors import OptionError, Unsuitable
from ppl.inference.options import check_names, seed_or_fresh
from ppl.ir.names import DENSITY, owner, part_name
from ppl.passes.prediction.influence import Influence
from ppl.results.figures import Rows, Tidy, cell_text
from ppl.results.quantities import Quantity
from ppl.results.table import Table

MOST_DRAWS = 2000
CONTRASTS = 32, 128  # the fewest and the most other draws that each outcome is set against
SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class Suggestion(Tidy):
    """Positions count the candidates from 0, in the order of `predict`."""

    criterion: str
    along: str
    scores: Floats
    errors: Floats  # of Monte Carlo
    given: Mapping[str, np.ndarray]  # what each candidate was given, where that is one value
    dimensions: Mapping[str, Dimension]
    seed: int
    problems: Sequence[str]

    @property
    def order(self) -> Ints:
        """The best first."""
        return np.argsort(-self.scores, kind="stable")

    @property
    def best(self) -> int:
        return int(self.order[0])

    def figures(self) -> Iterator[Rows]:
        quantity = Quantity("candidate", "real", self.scores.shape, (self.along,), "derived")
        own = {"score": self.scores, "error": self.errors}
        figures = {name + "_" * (name in (*own, "variable")): each for name, each in self.given.items()} | own
        yield Rows(quantity, self.order, {name: each[self.order] for name, each in figures.items()})

    def table(self) -> Table:
        labels, rows = self.dimensions[self.along].labels or range(len(self.scores)), []
        for at in self.order[:SHOWN].tolist():
            inputs = (cell_text(each[at]) for each in self.given.values())
            rows.append([f"{self.along} {labels[at]}", *inputs, f"{self.scores[at]:.3g}", f"{self.errors[at]:.1g}"])
        rows += [[f"... and {len(self.scores) - SHOWN:,} more"]] * (len(self.scores) > SHOWN)
        title = [f"what to measure next, by {self.criterion}", f"{len(self.scores):,} candidates, seed {self.seed}"]
        return Table(title, [*self.given, "score", "error"], rows, [], self.problems)


def suggest(
    fit: Fit,
    sources: Sequence[object],
    values: Mapping[str, object],
    seed: int | None,
    maximise: str | None,
    minimise: str | None,
) -> Suggestion:
    joined, seed = joined_with(fit, sources, values), seed_or_fresh(seed)
    refuse_differing(fit, joined)
    if len(joined.rows) != 1 or joined.longer:
        hint = "give the inputs of each measurement that could be made, as for `predict`"
        raise OptionError("cannot-predict", "the candidates must be new rows along one dimension", hint=hint)
    if maximise is not None and minimise is not None:
        raise OptionError("bad-option", "give `maximise` or `minimise`, and not both")
    [(along, rows)], extended = joined.rows.items(), extend(fit, joined)
    draws = Draws(fit, MOST_DRAWS if math.prod(fit.posterior.shape) > MOST_DRAWS else None)
    with refusing("`maximise` and `minimise` need only predictions"):
        if (goal := minimise if maximise is None else maximise) is None:
            criterion, gains = "expected information, in nats", _information(extended, along, draws, seed)
        else:
            sign, option = (-1, "minimise") if maximise is None else (1, "maximise")
            over_rows = [name for name in extended.fitted if extended.model.variables[name].dimensions == (along,)]
            check_names(option, [str(goal)], sorted(over_rows), f"an array over `{along}` alone")
            criterion = f"expected {'fall' if sign < 0 else 'rise'} of {goal} past its best so far"
            gains = _improvement(extended, goal, sign, rows, draws, seed)
    inputs = {name: np.array(each.cells, dtype=object) for name, each in extended.inputs.items()}
    errors = gains.std(axis=0) / math.sqrt(len(gains))
    return Suggestion(
        criterion, along, gains.mean(axis=0), errors, inputs, extended.dimensions, seed, extended.problems
    )


def _held(extended: Extended, graph: Influence) -> Bools:
    """Any outcomes that come with the candidates play no part."""
    return extended.held(graph) & ~extended.evidence(graph)


def _improvement(extended: Extended, name: str, sign: int, rows: Ints, draws: Draws, seed: int) -> Floats:
    """(draw, candidate). The best so far is that of the same draw, so it may be uncertain (Letham et al. 2019)."""
    graph = extended.graph()
    forward = Forward(extended, graph, _held(extended, graph), graph.whole([name]), draws, seed)
    values = sign * forward(0)(name, np.arange(len(extended.fitted[name])), draws.rows)
    best = np.nanmax(values[:, extended.fitted[name]], axis=1, keepdims=True)
    return np.asarray(np.maximum(values[:, rows] - best, 0))


def _information(extended: Extended, along: str, draws: Draws, seed: int) -> Floats:
    """(draw, candidate), whose mean is a contrastive lower bound on the mutual information (Foster et al. 2020)."""
    variables, rows = extended.model.variables, extended.joined.rows[along]
    names = [name for name in extended.observed if along in variables[name].dimensions]
    graph = extended.graph(names)
    held = _held(extended, graph)
    outcomes = graph.whole(names) & graph.defined & ~held
    if not outcomes.any():
        raise OptionError("cannot-predict", f"nothing is observed along `{along}`, so there is nothing to measure")
    forward = Forward(extended, graph, held, outcomes, draws, seed)
    if draws.is_point and not forward.has_lasting:
        raise Unsuitable("a point estimate has no uncertainty for a measurement to remove", None)
    masks = {name: graph.part(outcomes, name) for name in names}
    position = {name: np.nonzero(mask)[variables[name].dimensions.index(along)] for name, mask in masks.items()}
    _refuse_linked(graph, forward.links(), outcomes, position)
    terms = graph.nodes({part_name(name, DENSITY): mask for name, mask in masks.items()}) & graph.defined
    step, source = extended.step(graph, forward.held | outcomes, terms, len(draws.rows)), forward(0)
    drawn = {name: Elements(at := np.flatnonzero(mask), source(name, at, draws.rows)) for name, mask in masks.items()}
    random, size = streams(seed, 2)(0), extended.model.dataset.dimensions[along].size

    def log_likelihood(shift: int) -> Floats:
        """Of each draw's outcomes under the unknowns of another, (draw, candidate)."""
        moved = {name: Elements(each.offsets, np.roll(each.values, shift, axis=0)) for name, each in drawn.items()}
        totals = np.zeros((len(draws.rows), size))
        for probe, each in step(Patched(forward.source, moved), draws.rows, random).patches.items():
            variable = variables[owner(probe)]
            at = np.unravel_index(each.offsets, variable.shape)[variable.dimensions.index(along)]
            totals += totals_by(at, each.values, size)
        return np.roll(totals[:, rows], -shift, axis=0)

    count = min(affordable(step.cost + 100 * len(rows), len(draws.rows), *CONTRASTS), len(draws.rows) - 1)
    own = log_likelihood(0)
    if step.is_random:  # each row has unknowns of its own, which are averaged over
        own = _log_mean(own, (log_likelihood(0) for _ in range(count)))
    shifts = 1 + random.choice(len(draws.rows) - 1, count, replace=False)
    with np.errstate(invalid="ignore"):
        return np.where(own > -np.inf, own - _log_mean(own, map(log_likelihood, shifts.tolist())), 0)


def _log_mean(first: Floats, rest: Iterator[Floats]) -> Floats:
    count = 1
    for each in rest:
        first, count = np.logaddexp(first, each), count + 1
    return first - math.log(count)


def _refuse_linked(graph: Influence, components: Ints, outcomes: Bools, position: Mapping[str, Ints]) -> None:
    """Each candidate is judged as if it alone were measured."""
    own = np.concatenate([graph.part(components, name)[graph.part(outcomes, name)] for name in position])
    if np.unique([own, np.concatenate(list(position.values()))], axis=1).shape[1] > len(np.unique(own)):
        equation = graph.first(graph.above(outcomes))
        reason = (
            "each candidate's outcome depends on those before it, so they cannot be judged one by one; "
            "for a Gaussian process, draw the function and the noise in two statements"
        )
        raise Unsuitable(reason, equation.place if equation else None)
