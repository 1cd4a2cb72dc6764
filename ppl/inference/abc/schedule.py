"""How many particles and simulations each generation gets, and when to stop.

A generation keeps the nearest of its simulations, so its tolerance follows from their number. That needs no care
over ties or over a distance that changes, and no generation overruns the budget. Small pilot generations find the
posterior, and only the last has all the particles.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ppl.errors import OptionError
from ppl.inference.abc import summaries
from ppl.inference.abc.particles import Generation
from ppl.inference.protocols import Simulator

BUDGET, BUDGET_FOR_TOLERANCE, BUDGET_PER_DRAW = 1_000_000, 10_000_000, 100
# One call of Python takes from a millisecond to a second, so these take from half a minute to a working day.
PYTHON_BUDGET, PYTHON_BUDGET_FOR_TOLERANCE, BATCHED_GAIN = 30_000, 100_000, 10
FIRST_RATIO = 8  # simulations to a particle, in the first generation
SETTLED_RATIO = 200  # fewer, and an answer that holds still may be on a plateau
SETTLED_DRIFT = 0.02
NEAR_ENOUGH = 0.4  # the share of a pilot within a given tolerance that makes it a good proposal
AIMED_ESS, ENOUGH_ESS = 2000, 1000
ENOUGH_PARTICLES, MOST_PARTICLES = 750, 20_000
POOL, POOL_FOR_DISTANCE = 8000, 20_000
POOLED_RATIO = 20  # simulations to a particle of the pool, at least
FEWEST = 100  # particles within the tolerance that are a better answer than more beyond it


@dataclass(frozen=True)
class Step:
    count: int
    simulations: int
    is_pilot: bool


def budget_for(simulator: Simulator, draws: int | None, tolerance: float | None, simulations: int | None) -> int:
    if simulations is None:
        usual = BUDGET if tolerance is None else BUDGET_FOR_TOLERANCE
        if external := simulator.external:
            usual = PYTHON_BUDGET if tolerance is None else PYTHON_BUDGET_FOR_TOLERANCE
            usual *= BATCHED_GAIN if external.block > 1 else 1
        return max(usual, BUDGET_PER_DRAW * (draws or 0))
    if draws is not None and draws > simulations:
        raise OptionError(
            "too-few-simulations",
            f"{draws:,} draws cannot come from {simulations:,} simulations",
            hint="raise `simulations` to at least a hundred times `draws`",
        )
    return simulations


def count_for(usual: int, draws: int | None, tolerance: float | None, budget: int) -> int:
    """The particles to return. A small budget buys fewer, so that they are still near the data."""
    return draws or min(usual, budget, usual if tolerance is not None else max(budget // 100, 2 * FEWEST))


def pool_for(simulator: Simulator, step: Step) -> int:
    """A regression on many features needs more rows than the answer has, above all if no summaries were learned."""
    if simulator.reduced.any() or not summaries.are_wanted(simulator):
        return 0
    return min(step.simulations // POOLED_RATIO, POOL_FOR_DISTANCE if simulator.has_distance else POOL)


@dataclass(frozen=True)
class Schedule:
    size: int  # of the vector of unknowns
    draws: int | None
    tolerance: float | None
    budget: int

    def first(self) -> Step:
        count = max(256, 64 * self.size) if self.tolerance is not None else max(500, 100 * self.size)
        count = min(count, 2000, max(self.budget // 200, 64))
        return self._pilot_or_last(count, FIRST_RATIO * count, self._count(1), self.budget)

    def after_pilot(self, step: Step, pilot: Generation, shrinkage: float, left: int) -> Step:
        """`shrinkage` is the pilot's spread against the one before. While that falls fast, few simulations do."""
        count = self._count(pilot.ess / len(pilot.weights))
        if pilot.power < 1:
            return self._pilot_or_last(step.count, step.simulations, count, left)
        if np.mean(pilot.distances <= (self.tolerance or 0)) >= NEAR_ENOUGH:
            return Step(count, left, is_pilot=False)
        simulations = int(step.simulations * (1.1 if shrinkage < 0.8 else 2))
        if self.tolerance is None and shrinkage > 0.9 and simulations >= SETTLED_RATIO * step.count:
            return _whole(count, simulations * count // step.count, left)
        return self._pilot_or_last(step.count, simulations, count, left)

    def after_whole(self, step: Step, whole: Generation, drift: Callable[[], float], left: int) -> Step | None:
        """None to stop."""
        if left < 2 * whole.simulations or (self.tolerance is not None and whole.tolerance > self.tolerance):
            return None
        if self.draws is None and whole.ess < ENOUGH_ESS and step.count < MOST_PARTICLES:
            simulations = left if self.tolerance is not None else 2 * step.simulations
            return _whole(2 * step.count, simulations, left)
        is_settled = self.tolerance is not None or drift() <= SETTLED_DRIFT
        return None if is_settled else _whole(step.count, 3 * step.simulations, left)

    def _count(self, efficiency: float) -> int:
        count = count_for(int(np.clip(AIMED_ESS / efficiency, 2000, 5000)), self.draws, self.tolerance, self.budget)
        return self.draws or max(count, min(self.budget // 40, ENOUGH_PARTICLES))

    def _pilot_or_last(self, pilot_count: int, simulations: int, count: int, left: int) -> Step:
        """Pilots may take a third of the budget."""
        if left - simulations >= max(count, 2 * self.budget // 3):
            return Step(pilot_count, simulations, is_pilot=True)
        return Step(count, left, is_pilot=False)


def _whole(count: int, simulations: int, left: int) -> Step:
    """All that is left, unless enough would remain for a better generation after this one."""
    return Step(count, simulations if left >= 3 * simulations else left, is_pilot=False)
