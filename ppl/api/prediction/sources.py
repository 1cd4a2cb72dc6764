"""Where held elements get their values: from a fit's draws, or from an earlier step of the same prediction."""

import math
from collections.abc import Callable, Iterable, Mapping
from copy import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, cast

import numpy as np

from ppl.api.fit import Fit
from ppl.api.holdings import MODEST_VALUES
from ppl.api.model import Model
from ppl.arrays import Floats, Ints
from ppl.data.joining import corner
from ppl.errors import OptionError
from ppl.inference.methods import METHODS, answer_of
from ppl.results.posterior import Posterior

if TYPE_CHECKING:
    from ppl.api.views.density import DensityView
    from ppl.api.views.objective import ObjectiveView
    from ppl.api.views.point import PointView

Scatter = Callable[[Iterable[np.random.Generator]], dict[str, Floats]]
FEWEST_DRAWS, REPEATED_DRAWS = 100, 1000  # a point estimate or a small ensemble is used again and again


class Source(Protocol):
    def __call__(self, name: str, offsets: Ints, rows: Ints) -> Floats:
        """(row, element), for these flat offsets in an array and these draws."""


@dataclass(frozen=True)
class Elements:
    offsets: Ints  # in rising order
    values: Floats  # (draw, element)


@dataclass(frozen=True)
class Patched:
    base: Source
    patches: Mapping[str, Elements]

    def __call__(self, name: str, offsets: Ints, rows: Ints) -> Floats:
        if not (patch := self.patches.get(name)):
            return self.base(name, offsets, rows)
        if len(rows) == len(patch.values) and np.array_equal(offsets, patch.offsets):
            return patch.values
        values, is_own = np.empty((len(rows), len(offsets))), np.isin(offsets, patch.offsets)
        values[:, is_own] = patch.values[np.ix_(rows, patch.offsets.searchsorted(offsets[is_own]))]
        if not is_own.all():
            values[:, ~is_own] = self.base(name, offsets[~is_own], rows)
        return values


class Draws:
    """The equally weighted draws of a fit that a prediction uses, in one row.

    Each use of a point estimate draws afresh what it summed or integrated out, or left for afterwards.
    """

    def __init__(self, fit: Fit, count: int | None = None) -> None:
        self.fit, posterior = fit, fit.posterior
        chains, length = posterior.shape
        numbers = np.arange(chains * length) if posterior.weights is None else fit.holdings.picks
        self._scatters = _scatters(fit)
        self.is_point = len(numbers) == 1 and not self._scatters
        if count is None and len(numbers) < FEWEST_DRAWS:
            count = len(numbers) * math.ceil(REPEATED_DRAWS / len(numbers))
        self.shape = (1, count) if count else (chains, length)
        self._numbers = numbers[np.arange(count) * len(numbers) // count] if count else numbers
        self.rows = np.arange(len(self._numbers))
        self._streams = self.rows if answer_of(fit.method) == "point" else self._numbers
        self._kept: dict[str, Floats] = {}

    def among(self, rows: Ints, shape: tuple[int, int]) -> "Draws":
        """These rows alone, spread evenly over that shape."""
        other, count = copy(self), math.prod(shape)
        other.shape, other.rows, other._kept = shape, np.arange(count), {}
        chosen = rows[other.rows * len(rows) // count]
        other._numbers, other._streams = self._numbers[chosen], self._streams[chosen]
        return other

    def within(self, model: Model, with_data: bool = True) -> Source:
        """As the fitted corner of a larger model's arrays, beside that model's data."""
        given = model.given_values if with_data else {}

        def source(name: str, offsets: Ints, rows: Ints) -> Floats:
            data = given[name].ravel()[offsets] if name in given else np.nan + offsets
            values, is_drawn = np.tile(data, (len(rows), 1)), np.isnan(data)
            if is_drawn.any():
                shape, fitted = model.variables[name].shape, self.fit.model.variables[name].shape
                index = np.unravel_index(offsets[is_drawn], shape) if shape else ()
                values[:, is_drawn] = self._elements(
                    name, np.ravel_multi_index(index, fitted) if shape else offsets, rows
                )
            return values

        return source

    def _elements(self, name: str, offsets: Ints, rows: Ints) -> Floats:
        size = math.prod(self.fit.model.variables[name].shape)
        if name not in self._kept and len(self.rows) * size <= MODEST_VALUES:
            self._kept[name] = self._derived(name, self.rows)
        if name in self._kept:
            return self._kept[name][np.ix_(rows, offsets)]
        blocks = np.array_split(rows, min(len(rows), math.ceil(len(rows) * size / MODEST_VALUES)))
        return np.vstack([self._derived(name, block)[:, offsets] for block in blocks])

    def _derived(self, name: str, rows: Ints) -> Floats:
        fit, numbers, streams = self.fit, self._numbers[rows], self._streams[rows]
        at, held = np.divmod(numbers[None], fit.posterior.shape[1]), fit.posterior.draws
        draws = {key: held[key][at] for key in ([name] if name in held else held)}
        for number, scatter in enumerate(self._scatters):
            if (own := numbers == number).any():
                drawn = scatter(np.random.default_rng([fit.seed, each]) for each in streams[own])
                for key in drawn.keys() & draws.keys():
                    draws[key][0, own] = drawn[key]
        return fit.model.derive(name, draws, seed=fit.seed, numbers=streams[None]).reshape(len(rows), -1)


def at_same_estimate(fit: Fit, model: Model) -> Fit | None:
    """A fit of the larger model, if all that it adds is integrated out. Another search might rotate the factors."""
    try:
        old, new = _marginal(fit, fit.model), _marginal(fit, model)
    except OptionError:
        return None
    if not old or not new or new.size != old.size:
        return None
    room = {name: np.zeros((*fit.posterior.shape, *model.variables[name].shape)) for name in new.integrated}
    posterior = Posterior({**fit.posterior.draws, **room}, {}, points=fit.posterior.points)
    return Fit.of(model, posterior, method=fit.method, reason=fit.reason, seed=fit.seed, options=fit.options)


def on_same_axes(fit: Fit, larger: Fit) -> Fit:
    """Chains of the larger model, with their factors and labels turned to mean what they do in the fit."""
    before, points = fit.posterior.points, larger.posterior.points
    if before is None or points is None or not all(each.diagnostics.get("aligned") for each in (fit, larger)):
        return larger
    old, new = (
        cast("DensityView", each.model.views.view(METHODS[each.method].view, "native")) for each in (fit, larger)
    )
    centre, rows = np.zeros(new.size), points.reshape(-1, new.size)
    for name in old.plan.layout.arrays.keys() & new.plan.layout.arrays.keys():
        was = old.plan.layout.positions(name)
        now = new.plan.layout.positions(name)[corner(was.shape)]
        both = (was >= 0) & (now >= 0)
        centre[now[both]] = before[..., was[both]].mean(axis=(0, 1))
    for symmetry in new.symmetries(points[:, -1]):
        rows = symmetry.all_towards(rows, centre)
    posterior = Posterior(new.constrain(rows.reshape(points.shape)), {}, larger.posterior.problems)
    return Fit.of(larger.model, posterior, method=larger.method, reason="", seed=larger.seed, options=larger.options)


def _scatters(fit: Fit) -> list[Scatter]:
    """One for each estimate, if the fit holds only the means of some normal unknowns."""
    points, objective = fit.posterior.points, _marginal(fit, fit.model)
    return [objective.scatter(each) for each in points[0]] if objective and points is not None else []


def _marginal(fit: Fit, model: Model) -> "ObjectiveView | None":
    if answer_of(fit.method) != "point" or fit.posterior.points is None:
        return None
    view = cast("PointView", model.views.view("mode", "native"))
    objective = view.objective("mle" if fit.method == "mle" else "map", fit.options["point"])
    return objective if objective.integrated else None
