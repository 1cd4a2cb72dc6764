"""Which elements rest on which, as one graph. Each run of an equation is a node between its reads and its target."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csgraph, csr_array

from ppl.arrays import Bools, Ints
from ppl.evaluate.footprints import footprint
from ppl.ir.accesses import reads_of
from ppl.ir.expressions import Apply, Const, Expr, Read, Require, equal, multiply, select
from ppl.ir.mapping import map_equations
from ppl.ir.numbering import Numbering
from ppl.ir.rewriting import rewrite
from ppl.ir.statements import Call, Draw, Equation, For, Scope, target_of
from ppl.library.laws import distribution
from ppl.passes.draft import Draft

Masks = Mapping[str, Bools]


@dataclass(frozen=True)
class Runs:
    """The runs of one equation. One run is a whole call, or one value of a distribution over vectors."""

    equation: Equation
    depth: int  # how many of its scopes lie round one run
    index: tuple[Expr, ...]
    shape: tuple[int, ...]
    name: str


class Influence(Numbering):
    """A set of nodes is one vector of bools."""

    def __init__(self, draft: Draft, skipping_zeros: bool = False) -> None:
        """With `skipping_zeros`, `1 - cut * (t >= 6)` rests on `cut` only from 6 on, though a run always reads it."""
        self.draft, self._skipping_zeros = draft, skipping_zeros
        self.runs = [_runs_of(each, f"#{number}", draft) for number, each in enumerate(draft.equations)]
        super().__init__({**draft.shapes, **{each.name: each.shape for each in self.runs}})
        plain = map_equations(draft.equations, lambda each, _: rewrite(each, self._plain))
        edges = [pair for runs, each in zip(self.runs, plain, strict=True) for pair in self._edges(runs, each)]
        self._from, self._to = np.concatenate([np.empty((2, 0), dtype=int), *map(np.array, edges)], axis=1)
        self.defined = self.below(self.runs_of(lambda _: True))  # the elements that some equation may write

    def nodes(self, masks: Masks) -> Bools:
        found = np.zeros(self.size, dtype=bool)
        for name in masks.keys() & self.shapes.keys():
            self.part(found, name)[...] = masks[name]
        return found

    def whole(self, names: Iterable[str]) -> Bools:
        return self.nodes(dict.fromkeys(names, np.ones((), dtype=bool)))

    def masks(self, nodes: Bools) -> dict[str, Bools]:
        return {name: self.part(nodes, name) for name in self.draft.shapes}

    def runs_of(self, wanted: Callable[[Equation], bool]) -> Bools:
        return self.whole(each.name for each in self.runs if wanted(each.equation))

    def first(self, nodes: Bools) -> Equation | None:
        return next((each.equation for each in self.runs if self.part(nodes, each.name).any()), None)

    def above(self, nodes: Bools) -> Bools:
        """One step up: the runs that define these elements."""
        return np.bincount(self._from[nodes[self._to]], minlength=self.size) > 0

    def below(self, nodes: Bools) -> Bools:
        return np.bincount(self._to[nodes[self._from]], minlength=self.size) > 0

    def ancestors(self, nodes: Bools, held: Bools) -> Bools:
        """These and all that they rest on. What is held rests on nothing."""
        live = ~held[self._to]
        return _reached(nodes, self._to[live], self._from[live])

    def descendants(self, nodes: Bools, held: Bools) -> Bools:
        live = ~held[self._to]
        return _reached(nodes, self._from[live], self._to[live])

    def components(self, nodes: Bools) -> Ints:
        """A number for each node, shared by those of these that are linked."""
        live = nodes[self._from] & nodes[self._to]
        graph = _graph(self._from[live], self._to[live], self.size)
        return np.asarray(csgraph.connected_components(graph, directed=False)[1])

    def _plain(self, node: Expr) -> Expr:
        """It reads what the node does, and cannot fail."""
        if isinstance(node, Require):
            is_known = node.condition.arrays <= self.draft.known.constants.keys()
            return node.value if is_known else node.value + node.condition
        if self._skipping_zeros and isinstance(node, Apply) and node.primitive is multiply:
            known = [each for each in node.arguments if each.arrays <= self.draft.known.constants.keys()]
            if len(known) == 1 and not isinstance(known[0], Const):
                return select(equal(known[0], 0), 0, node)
        return node

    def _edges(self, runs: Runs, equation: Equation) -> Iterator[tuple[Ints, Ints]]:
        for read, scopes in reads_of(equation, self.draft.shapes.keys(), runs.depth):
            yield self._pairs(runs, read, scopes)[::-1]
        if (target := target_of(equation.action)) is not None:
            yield self._pairs(runs, target, equation.scopes)

    def _pairs(self, runs: Runs, element: Read, scopes: Sequence[Scope]) -> tuple[Ints, Ints]:
        """Each run, with each element that it touches."""
        shape, both = self.shapes[element.array], Read(element.array, (*runs.index, *element.index))
        offsets = footprint(both, scopes, (*runs.shape, *shape), self.draft.known).offsets
        run, offset = np.divmod(offsets, max(1, math.prod(shape)))
        return self.starts[runs.name] + run, self.starts[element.array] + offset


def event_rank(equation: Equation) -> int:
    """How many of its last loops run over one value of a distribution."""
    return distribution(equation.action.value).rank if isinstance(equation.action, Draw) else 0


def _runs_of(equation: Equation, name: str, draft: Draft) -> Runs:
    scopes = equation.scopes
    depth = next((n for n, each in enumerate(scopes) if isinstance(each, Call)), len(scopes) - event_rank(equation))
    loops = [each for each in draft.known.scopes(scopes[:depth]) if isinstance(each, For)]
    shape = tuple(draft.known.most_passes(loop, scopes[: scopes.index(loop)]) for loop in loops)
    return Runs(equation, depth, tuple(loop.symbol - loop.start for loop in loops), shape, name)


def _graph(sources: Ints, targets: Ints, size: int) -> csr_array:
    return csr_array((np.ones(len(sources)), (sources, targets)), shape=(size, size))


def _reached(nodes: Bools, sources: Ints, targets: Ints) -> Bools:
    root, starts = len(nodes), np.flatnonzero(nodes)
    graph = _graph(np.append(sources, np.full(len(starts), root)), np.append(targets, starts), root + 1)
    found = np.zeros(root + 1, dtype=bool)
    found[csgraph.breadth_first_order(graph, root, return_predecessors=False)] = True
    return found[:-1]
