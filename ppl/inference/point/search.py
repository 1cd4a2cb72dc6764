"""Climbs from several starts, with more of them while they disagree."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from ppl.arrays import Bools, Floats
from ppl.blas import OneThread
from ppl.inference.point.climb import Climb, climb
from ppl.inference.point.protocols import Objective
from ppl.inference.point.summit import NoPeak, Peak, summit
from ppl.inference.point.surface import Surface
from ppl.inference.protocols import Run
from ppl.inference.start import valid_guesses
from ppl.memory import reserve

ROUNDS = (0, 2, 4, 8, 16, 24, 32)  # the starts so far, each time that it asks whether to go on
ENOUGH_ALIKE = 8
# Work is in the units of `Objective.cost`, of which a core does about 2e10 in a second.
EACH_CALL, EACH_ENTRY = 2e6, 1e3
WORK_IF_ALIKE, MOST_WORK = 1e10, 6e10
ROUGH, FIRST_STEPS = 1e-5, 1000  # nats and steps, of a climb that only has to be compared with the others
ALIKE = 1e-3  # nats
MOST_DATA_LIKE = 200  # entries. More are rarely locations among the data


@dataclass
class Search:
    objective: Objective
    run: Run
    threads: Executor
    surfaces: list[Surface] = field(default_factory=list)
    climbs: list[Climb] = field(default_factory=list)

    @property
    def gradients(self) -> int:
        return sum(each.gradients for each in self.surfaces)

    def explore(self, starts: int | None) -> None:
        guesses, has_end = _guesses(self.objective, self.run, starts or ROUNDS[-1])
        call = self.objective.cost + EACH_CALL + EACH_ENTRY * self.objective.size
        # Threads that mostly run Python would only wait for each other.
        each = self.threads.map if self.objective.cost > 4 * EACH_CALL else map
        for first, last in pairwise((0, starts) if starts else ROUNDS):
            self.surfaces += [Surface(self.objective, self.run, number, has_end) for number in range(first, last)]
            for ended in each(self._climbed, range(first, last), guesses[first:last]):
                self.climbs.append(ended)
                self.run.progress("climbing", len(self.climbs), starts)
            work, heights = call * self.gradients, [c.here.value if c.runaway is None else np.nan for c in self.climbs]
            if np.ptp(heights) < ALIKE and (last >= ENOUGH_ALIKE or work > WORK_IF_ALIKE):
                break
            if work > MOST_WORK * (1 + np.isnan(heights).all()):
                break

    def summits(self) -> Iterator[Peak | NoPeak]:
        """The highest first. Each is worked out when it is asked for."""
        for number in np.argsort([-each.here.value for each in self.climbs], kind="stable"):
            self.run.progress("refining", 0, None)
            self.surfaces[number].threads = self.threads
            yield summit(self.surfaces[number], self.climbs[number])

    def _climbed(self, number: int, guess: Floats) -> Climb:
        surface, widths = self.surfaces[number], np.full(len(guess), 0.1)
        here = surface.at(guess)
        if (guide := self.objective.guide) and number % 3 == 0:
            smooth = Surface(guide, self.run, number, surface.has_end)
            guided = surface.at(climb(smooth, smooth.at(guess), widths, ROUGH, FIRST_STEPS).here.position)
            here, surface.gradients = guided if guided.value > -np.inf else here, surface.gradients + smooth.gradients
        return climb(surface, here, widths, ROUGH, FIRST_STEPS)


@contextmanager
def searching(objective: Objective, run: Run) -> Iterator[Search]:
    with OneThread(), ThreadPoolExecutor(run.cores) as threads, np.errstate(all="ignore"):
        yield Search(objective, run, threads)


def _guesses(objective: Objective, run: Run, count: int) -> tuple[Floats, Bools]:
    """Near the origin, from the prior, among the data and further out, in turn. And which entries have ends."""
    reserve(8.0 * 8 * count * objective.size, "the starts")
    generator = np.random.default_rng(run.seed)
    guesses = generator.uniform(-1, 1, (count, objective.size)) * np.resize([0.3, 1, 1, 2], (count, 1))
    if (prior := objective.from_prior(len(guesses[1::4]), run.seed) if count > 1 else None) is not None:
        guesses[1::4] = np.where(np.isfinite(prior), prior, guesses[1::4])
    if objective.size <= MOST_DATA_LIKE and count > 2:
        guesses[2::4] = objective.near_data(len(guesses[2::4]), generator)
        if prior is None:
            guesses[1::4] = objective.near_data(len(guesses[1::4]), generator)
    is_invalid = np.isinf(Surface(objective, run, 0, np.empty(0, dtype=bool))(guesses)[0])
    if is_invalid.any():
        guesses[is_invalid] = valid_guesses(objective, run, int(is_invalid.sum()), generator)[0]
    return guesses, np.isfinite(objective.limits(guesses[0]))
