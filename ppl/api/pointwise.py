"""The log-likelihood of each observation at each draw."""

from collections.abc import Collection, Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from ppl.api.compiled import compile_for, quickest_target, split
from ppl.arrays import Bools, Floats
from ppl.data.dataset import Dimension
from ppl.evaluate.faults import FaultLog
from ppl.ir.model import Equations
from ppl.memory import reserve
from ppl.passes.fitted import pointwise
from ppl.results.quantities import Quantity, element_name

if TYPE_CHECKING:
    from ppl.api.compiled import Function
    from ppl.api.model import Model

BLOCK_VALUES = 2**21
# A floor tells a log-probability that lies between these distances above it: a nearer one is changed by the floor,
# and for a further one the gradient underflows.
NEAREST, FURTHEST = 30.0, 690.0
FIRST_FLOOR, LOWEST_FLOOR = -400.0, -1e15


class Pointwise:
    """Of a model's observations, as a function of the arrays at hand."""

    def __init__(self, model: Equations, at_hand: Collection[str]) -> None:
        self._model, self.observed = model, pointwise.observations(model)
        self._terms = pointwise.terms(model, self.observed, list(at_hand))
        self.count = sum(int(each.mask.sum()) for each in self.observed.values())

    def blocks(self, draws: Mapping[str, Floats], length: int) -> Iterator[tuple[slice, Floats]]:
        """Draws, each (length, *shape) -> some rows of (length, observations) at a time."""
        routines = [each.routine for each in self._terms]
        runs = length if any(name in draws for each in routines for name in each.inputs) else 1
        functions = [
            compile_for(quickest_target(each.routine, runs), each.routine, gradient=each.is_summed)
            for each in self._terms
        ]
        step = max(1, BLOCK_VALUES // sum(each.size(each.shapes) for each in routines))
        block = None
        for start in range(0, length, step):
            rows, count = slice(start, min(start + step, length)), min(step, length - start)
            if block is None or runs > 1:
                block = self._block(functions, {name: each[rows] for name, each in draws.items()}, min(runs, count))
            yield rows, np.broadcast_to(block, (count, self.count))

    def names(self, dimensions: Mapping[str, Dimension]) -> list[str]:
        """Of the columns, as in `y[Choate]`."""
        found = []
        for name, each in self.observed.items():
            labels = Quantity.of(self._model.variables[name]).labels(dimensions)
            along = [labels[axis] for axis in each.axes]
            found += [element_name(name, along, position) for position in np.flatnonzero(each.mask).tolist()]
        return found

    def scatter(self, columns: Floats) -> dict[str, Floats]:
        """(..., observations) -> an array for each name, with NaN where there is no observation."""
        arrays, start = {}, 0
        for name, each in self.observed.items():
            flat = np.full((*columns.shape[:-1], each.mask.size), np.nan)
            flat[..., each.mask.ravel()] = columns[..., start : (start := start + int(each.mask.sum()))]
            arrays[name] = flat.reshape((*columns.shape[:-1], *each.mask.shape))
        return arrays

    def _block(self, functions: list["Function"], draws: Mapping[str, Floats], runs: int) -> Floats:
        found: dict[str, Floats] = {}
        for terms, function in zip(self._terms, functions, strict=True):
            routine = terms.routine
            columns = [draws[name].reshape(runs, routine.size([name])) for name in routine.inputs if name in draws]
            inputs = np.hstack([np.empty((runs, 0)), *columns])
            if terms.is_summed:
                wanted = np.concatenate([self.observed[name].mask.ravel() for name in terms.arrays])
                values = _given_the_others(function, inputs, wanted)
            else:
                values = function(inputs, FaultLog())
            arrays = split(values, list(terms.arrays.values()), routine.shapes)
            found |= {name: arrays[array].reshape(runs, -1) for name, array in terms.arrays.items()}
        block = np.hstack([found[name][:, each.mask.ravel()] for name, each in self.observed.items()])
        return np.where(np.isnan(block), -np.inf, block)


def log_likelihood(model: "Model", draws: Mapping[str, Floats], shape: tuple[int, ...] = (1, 1)) -> dict[str, Floats]:
    """Draws, each (chain, draw, *shape) -> the same for each observed name. `shape` serves where there are none."""
    shape = next((values.shape[:2] for values in draws.values()), shape)
    model.program.need_functions("open_fit")
    length, function = shape[0] * shape[1], Pointwise(model.equations, draws)
    reserve(8.0 * length * sum(2 * each.mask.size for each in function.observed.values()), "the log-likelihoods")
    columns = np.empty((length, function.count))
    for rows, block in function.blocks(flattened(draws), length):
        columns[rows] = block
    return function.scatter(columns.reshape(*shape, function.count))


def observation_axes(model: "Model") -> dict[str, tuple[int, ...]]:
    """The axes of each observed array that its log-likelihood keeps."""
    return {name: each.axes for name, each in pointwise.observations(model.equations).items()}


def flattened(draws: Mapping[str, Floats]) -> dict[str, Floats]:
    """With the chains end to end."""
    return {name: each.reshape(each.shape[0] * each.shape[1], *each.shape[2:]) for name, each in draws.items()}


def _given_the_others(function: "Function", inputs: Floats, wanted: Bools) -> Floats:
    """The gradient in a floor is `sigmoid(floor - answer)`. Where it is too near 0 or 1 to tell, the floor moves."""
    floors = np.tile(np.where(wanted, FIRST_FLOOR, LOWEST_FLOOR), (len(inputs), 1))
    low, high = np.full(floors.shape, -np.inf), np.full(floors.shape, np.inf)
    answers, rows = np.empty(floors.shape), np.arange(len(inputs))
    while len(rows):
        results = function(np.hstack([inputs[rows], floors[rows]]), FaultLog())
        with np.errstate(divide="ignore", invalid="ignore"):
            now, gaps = floors[rows], -np.log(results[:, -len(wanted) :])
        answers[rows] = np.where(gaps >= NEAREST, now + gaps, -np.inf)
        is_live = wanted & np.isfinite(results[:, :1])
        too_high = is_live & (gaps < NEAREST) & (now > LOWEST_FLOOR)
        too_low = is_live & (gaps > FURTHEST) & (now < np.minimum(high[rows] - 1, 0))
        high[rows], low[rows] = np.where(too_high, now, high[rows]), np.where(too_low, now, low[rows])
        with np.errstate(invalid="ignore"):
            halfway = (low[rows] + high[rows]) / 2
        onward = np.where(too_high, 2 * now, now - FIRST_FLOOR)
        floors[rows] = np.where(too_high | too_low, np.where(np.isfinite(halfway), halfway, onward), now)
        rows = rows[(too_high | too_low).any(axis=1)]
    return answers
