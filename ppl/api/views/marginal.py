"""The objective of a point estimate whose other unknowns are normal, and are integrated out."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

import numpy as np

from ppl.api.compiled import Compiled
from ppl.api.views.density import DensityView
from ppl.api.views.objective import ObjectiveView
from ppl.arrays import Floats
from ppl.errors import Error, ModelError
from ppl.inference.point.marginal import Marginal
from ppl.ir.cost import cost
from ppl.ir.names import owner, stem_of
from ppl.passes.estimation.aims import Aim
from ppl.passes.estimation.normal import couplings, probed

MOST_DENSE = 1000


class MarginalView(ObjectiveView):
    noise = 1e-6  # where a scale nears zero, the determinant cancels

    def __init__(self, aim: Aim, density: DensityView, compiled: Compiled) -> None:
        """Raises `Unsuitable` if the integral would cost too much."""
        super().__init__(aim, density, compiled)
        self._marginal = compiled.kept("marginal", lambda: Marginal(couplings(aim.plan, aim.integrated)))
        make = partial(probed, aim.plan, aim.integrated, self._marginal.probes)
        self._function = compiled.function("probed", make, gradient=True)
        self._arrays = {name: free for name, free in aim.plan.layout.arrays.items() if owner(name) in aim.integrated}
        self._cuts = np.cumsum([len(free.discrete) for free in self._arrays.values()])[:-1]
        self._cost = 9 * cost(self._function.source.body) + self._marginal.elimination.operations

    @property
    def cost(self) -> float:
        return self._cost

    def value_and_gradient(self, points: Floats) -> tuple[Floats, Floats]:
        values, gradients = np.empty(len(points)), np.empty_like(points)
        for row, point in enumerate(points):
            values[row], gradients[row] = self._marginal.value_and_gradient(self._probed, point)
        return values, gradients

    def why_zero(self, points: Floats) -> Error:
        if not np.isfinite(self._density.log_density(self._padded(points))).any():
            return super().why_zero(points)
        names = [name for name in self._plan.sampled if name in self._aim.integrated]
        message = f"the data do not pin down {' and '.join(f'`{name}`' for name in names)}, so the integral is infinite"
        hint = "give a proper prior to each that is `Flat`, or drop a term that repeats the others"
        return ModelError("improper-posterior", message, self._plan.model.variables[names[0]].place, hint)

    def variances(self, point: Floats) -> Mapping[str, Floats]:
        found, [centre] = self._marginal.conditional(self._probed, point), self._completed(point[None])
        assert found
        if self._marginal.size <= MOST_DENSE:
            moves = np.zeros((self._marginal.size, len(centre)))
            moves[:, ~self._is_own] = 1e-3 * np.linalg.inv(np.linalg.cholesky(found.precision.toarray()))
            above, below = self._derived(centre + moves), self._derived(centre - moves)
            return {name: np.square((above[name] - below[name]) / 2e-3).sum(axis=0) for name in above}
        moved = self._derived(np.array([centre, centre + ~self._is_own * np.linspace(1, 2, len(centre))]))
        variances = {name: np.where(before == after, 0, np.nan) for name, (before, after) in moved.items()}
        for (name, free), own in zip(self._arrays.items(), np.split(found.variances, self._cuts), strict=True):
            if not stem_of(name):
                variances[name][free.mask] = own
        return variances

    def scatter(self, point: Floats) -> Callable[[Iterable[np.random.Generator]], dict[str, Floats]]:
        found, centre = self._marginal.conditional(self._probed, point), self._padded(point[None])
        assert found

        def draw(generators: Iterable[np.random.Generator]) -> dict[str, Floats]:
            moves = [found.factored.colour(each.standard_normal(self._marginal.size)) for each in generators]
            whole = centre.repeat(len(moves), axis=0)
            whole[:, ~self._is_own] = found.mean + moves
            return {name: each for name, each in self._density.constrain(whole).items() if name in self.integrated}

        return draw

    def _completed(self, points: Floats) -> Floats:
        whole = self._padded(points)
        for row, point in zip(whole, points, strict=True):
            found = self._marginal.conditional(self._probed, point)
            row[~self._is_own] = found.mean if found else np.nan
        return whole

    def _probed(self, point: Floats, weights: Floats, probes: Floats) -> tuple[Floats, Floats, Floats]:
        row = np.concatenate([point, weights, *(each.ravel() for each in np.split(probes, self._cuts, axis=1))])
        [result] = self._function(row[None], self._density.faults)
        slope, values, rest = np.split(result[1:], [len(point), len(point) + len(weights)])
        arrays = np.split(rest, len(weights) * self._cuts)
        return slope, values, np.hstack([each.reshape(len(weights), -1) for each in arrays])
