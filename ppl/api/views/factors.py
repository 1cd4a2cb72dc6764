"""A model whose unknowns are all finite, as belief propagation sees it."""

from collections.abc import Mapping

import numpy as np

from ppl.api.compiled import Compiled, run_once
from ppl.api.views.vector import View, or_impossible
from ppl.arrays import Floats, Ints
from ppl.data.dataset import Dimension
from ppl.errors import Error, ModelError, Unsuitable
from ppl.inference.bp.graph import Batch
from ppl.ir.model import Equations
from ppl.passes.plan import sampling_everything
from ppl.passes.routines import posterior
from ppl.passes.summing.factors import Factors, factors
from ppl.passes.summing.states import finite_unknowns
from ppl.results.posterior import Outcomes


class FactorView(View):
    def __init__(self, model: Equations, factors: Factors, dimensions: Mapping[str, Dimension]) -> None:
        super().__init__(model, factors.layout, dimensions, Compiled("numpy"))
        self._factors = factors
        arrays = factors.arrays
        self.counts = np.repeat([each.states.count for each in arrays], [each.nodes.size for each in arrays])

    def batches(self) -> list[Batch]:
        terms = run_once(self._factors.routine, {}, "numpy")
        rest, *tables = map(or_impossible, terms.values())
        return [Batch(np.empty((0, 1), dtype=int), rest[None]), *map(Batch, self._factors.scopes, tables)]

    def outcomes(self, marginals: Floats, starts: Ints) -> dict[str, Outcomes]:
        found = {}
        for array in self._factors.arrays:
            if array.fixed is None:
                continue
            first, count, is_drawn = array.states.first, array.states.count, np.isnan(array.fixed)
            fixed = array.fixed[~is_drawn].astype(int)
            lowest, highest = fixed.min(initial=first), fixed.max(initial=first + count - 1)
            table = (np.arange(lowest, highest + 1)[:, None] == array.fixed.ravel()).astype(float)
            drawn = marginals[starts[array.nodes[is_drawn]] + np.arange(count)[:, None]]
            table[first - lowest : first - lowest + count, is_drawn.ravel()] = drawn
            found[array.states.unknown] = Outcomes(int(lowest), table.reshape(-1, *array.fixed.shape))
        return found

    def contradiction(self, node: int | None) -> Error:
        if node is None:
            return ModelError("zero-probability", "the data have probability zero, whatever the unknowns are")
        at = self.coordinate(node)
        return ModelError("zero-probability", f"the data leave `{at.element}` with no possible value", at.place)


def factor_view(model: Equations, dimensions: Mapping[str, Dimension]) -> FactorView:
    """Finite predictions are nodes like the rest, for the sake of their probabilities, unless that is too much."""
    finite = [each.unknown for each in finite_unknowns(posterior(model).draft).values()]
    try:
        found = factors(sampling_everything(model, finite).conditioned())
    except Unsuitable:
        found = factors(sampling_everything(model).conditioned())
    return FactorView(model, found, dimensions)
