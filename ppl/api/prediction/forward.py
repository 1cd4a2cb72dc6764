"""Draws what a fit does not hold. What more data could pin down is drawn once, and the rest as often as is asked."""

from collections.abc import Iterator

import numpy as np

from ppl.api.prediction.extended import Extended
from ppl.api.prediction.sources import Draws, Source
from ppl.api.prediction.steps import streams
from ppl.arrays import Bools, Ints
from ppl.ir.expressions import Read
from ppl.ir.rewriting import subexpressions
from ppl.ir.statements import loop_symbols
from ppl.passes.prediction.continuation import is_draw
from ppl.passes.prediction.forms import is_elliptical
from ppl.passes.prediction.influence import Influence

LASTING, PASSING = range(2)


class Forward:
    def __init__(
        self, extended: Extended, graph: Influence, held: Bools, wanted: Bools, draws: Draws, seed: int
    ) -> None:
        self._graph, self._wanted = graph, wanted
        self._rows, self._streams = draws.rows, streams(seed, PASSING)
        self.source = draws.within(extended.model)
        lasting = lasting_unknowns(extended, graph, held) & graph.ancestors(wanted, held)
        self.has_lasting, self.held = bool(lasting.any()), held | lasting
        if self.has_lasting:
            step = extended.step(graph, held, lasting, len(self._rows))
            self.source = step(self.source, self._rows, streams(seed, LASTING)(0))
        drawn = wanted & ~self.held
        self._step = extended.step(graph, self.held, drawn, len(self._rows)) if drawn.any() else None
        self.cost = self._step.cost if self._step else 0.0

    def __call__(self, repeat: int) -> Source:
        return self._step(self.source, self._rows, self._streams(repeat)) if self._step else self.source

    def links(self, also: Bools | np.bool_ = np.False_) -> Ints:
        """A number for each node, shared by those that rest on one passing draw, or on one of `also`."""
        graph, needed = self._graph, self._graph.ancestors(self._wanted, self.held)
        return graph.components(graph.descendants((needed & graph.runs_of(is_draw)) | also, self.held) & needed)


def lasting_unknowns(extended: Extended, graph: Influence, held: Bools) -> Bools:
    """New unknowns that other rows could share: a new group's effect, or a smooth function at a new point."""
    variables = extended.model.variables
    groups = {each.labels_of for each in variables.values() if each.labels_of and each.dimensions != (each.labels_of,)}
    names = {name for name in extended.holdable if not groups.isdisjoint(variables[name].dimensions)}
    names = {name for name in (*names, *_smooth(extended)) if name in variables and variables[name].role == "unknown"}
    nodes = graph.whole(names) & graph.nodes({name: ~extended.fitted[name] for name in names})
    return graph.ancestors(nodes & ~held, held) & graph.whole(extended.holdable) & graph.defined & ~held


def _smooth(extended: Extended) -> Iterator[str]:
    """Vectors over a longer axis that are drawn whole, or that each row mixes, as in `cholesky(K) @ white`."""
    old, new, draft = extended.fit.model.equations.variables, extended.model.equations.variables, extended.draft
    for equation in draft.equations:
        if (name := equation.defines or "") not in old or old[name].shape[-1:] == new[name].shape[-1:]:
            continue
        if is_elliptical(equation):
            yield name
        elif not extended.joined.longer:
            loops = set(loop_symbols(equation.scopes))
            inside = subexpressions(*equation.operands)
            for read in (each for each in inside if isinstance(each, Read) and each.array in extended.fitted):
                grown = np.flatnonzero(np.subtract(new[read.array].shape, old[read.array].shape))
                is_mixed = any(read.index[axis].symbols - loops for axis in grown)
                if is_mixed and read.array not in draft.dependents([name]):
                    yield read.array
