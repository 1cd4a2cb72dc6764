"""A model as a particle method sees it."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from ppl.api.compiled import Compiled, compile_for, quickest_target, split
from ppl.api.views.vector import View, or_impossible
from ppl.arrays import Floats, Ints
from ppl.data.dataset import Dimension
from ppl.errors import Error, InferenceError, ModelError, Place
from ppl.evaluate.faults import FaultLog
from ppl.evaluate.target import Streams
from ppl.inference.particle.protocols import Estimates
from ppl.ir.model import Equations
from ppl.ir.statements import Routine
from ppl.memory import reserve
from ppl.passes.markov.chain import Chain, starts
from ppl.passes.markov.filtering import FIGURES, bootstrap_filter, cost_of_a_particle

# A routine has room for so many particles, times a power of the next, so that tuning seldom compiles another.
LEAST_ROOM, ROOM_GROWTH = 256, 4
COLLAPSE_HINT = "check that the chain can produce these data, or allow for more noise in them, or set more `particles`"


class FilterView(View):
    def __init__(self, model: Equations, chain: Chain, dimensions: Mapping[str, Dimension], compiled: Compiled) -> None:
        super().__init__(model, chain.layout, dimensions, compiled)
        self._chain, self.cost = chain, cost_of_a_particle(chain)
        self._names, self._shapes = chain.draft.outputs[1:], chain.draft.shapes
        self.width = sum(int(np.prod(self._shapes[name])) for name in self._names)
        self.filters = int(chain.times.ends_filter.sum())

    def run(self, points: Floats, particles: int, seed: int, numbers: Ints) -> Estimates:
        room = _room_for(particles)
        function = self._compiled.function(room, partial(self._routine, room))
        rows = function(_inputs(points, particles), self.faults, Streams(seed, numbers))
        return Estimates(or_impossible(rows[:, 0]), rows[:, 1], rows[:, 2], rows[:, 3], rows[:, len(FIGURES) :])

    def arrays(self, draws: Floats) -> dict[str, Floats]:
        return split(draws, self._names, self._shapes)

    def constrain(self, points: Floats) -> dict[str, Floats]:
        routine = self._chain.constrained()
        values = compile_for(quickest_target(routine, len(points)), routine)(points, FaultLog())
        return split(values, routine.outputs, routine.shapes)

    def from_prior(self, count: int, seed: int) -> Floats | None:
        return self._starts(partial(starts, self._model, self._layout), count, seed)

    def stage(self, number: int) -> tuple[str, Place | None]:
        filter_of = self._chain.times.filter_of
        own = np.flatnonzero(filter_of == filter_of[number])
        series = f" of series {filter_of[number] + 1:,}" * (self.filters > 1)
        return f"step {number - own[0] + 1:,} of {len(own):,}{series}", self._chain.place_of(number)

    def why_zero(self, points: Floats, particles: int, seed: int) -> Error:
        numbers, room = np.arange(len(points)), _room_for(particles)
        stages = np.nan_to_num(self.run(points, particles, seed, numbers).hardest, nan=-1)
        furthest, faults = np.array([stages.argmax()]), FaultLog()
        explaining = self._compiled.function((room, "explaining"), partial(bootstrap_filter, self._chain, room, True))
        explaining(_inputs(points[furthest], particles), faults, Streams(seed, furthest))
        found = faults.commonest()
        if stages.max() < 0 and found:
            return ModelError(found.code, f"no valid start was found: {found.message}", found.place, found.hint)
        step, place = self.stage(max(0, int(stages.max())))
        message = f"none of {particles:,} particles got past {step}" + (f": {found.message}" if found else "")
        return InferenceError("filter-collapsed", message, found.place if found else place, COLLAPSE_HINT)

    def _routine(self, room: int) -> Routine:
        routine = bootstrap_filter(self._chain, room)
        reserve(8.0 * routine.size(routine.shapes), "the particles")
        return routine


def _room_for(particles: int) -> int:
    room = LEAST_ROOM
    while room < particles:
        room *= ROOM_GROWTH
    return room


def _inputs(points: Floats, particles: int) -> Floats:
    inputs = np.empty((len(points), points.shape[1] + 1))
    inputs[:, :-1], inputs[:, -1] = points, particles
    return inputs
