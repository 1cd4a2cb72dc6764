"""Climbs from several starts, with more of them while they disagree."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Literal

import numpy as np

from ppl.arrays import Floats
from ppl.blas import OneThread
from ppl.inference.point.climb import Climb, climb
from ppl.inference.point.protocols import Objective
from ppl.inference.point.summit import NoPeak, Peak, summit
from ppl.inference.point.surface import Surface
from ppl.inference.protocols import Run
from ppl.inference.start import valid_guesses
from ppl.memory import reserve
from ppl.threads import mapped

Kind = Literal["near", "data", "prior", "far"]  # the first and the last are about the origin
KINDS: tuple[Kind, ...] = ("near", "data", "prior", "far")
ROUNDS = (0, 2, 4, 8, 16, 24, 32)  # the starts so far, each time that it asks whether to go on
ENOUGH_ALIKE = 8
# Work is in the units of `Objective.cost`, of which a core does about 2e10 in a second.
EACH_CALL, EACH_ENTRY = 2e6, 1e3
WORK_IF_ALIKE, MOST_WORK = 1e10, 3e10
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

    @property
    def work(self) -> float:
        return self.gradients * (self.objective.cost + EACH_CALL + EACH_ENTRY * self.objective.size)

    def explore(self, starts: int | None) -> None:
        reserve(64.0 * (starts or ROUNDS[-1]) * self.objective.size, "the starts")
        # Threads that mostly run Python would only wait for each other.
        each = partial(mapped, self.threads) if self.objective.cost > 4 * EACH_CALL else map
        kinds, heights = list[Kind](), np.empty(0)
        for first, last in pairwise([*(count for count in ROUNDS if count < starts), starts] if starts else ROUNDS):
            # Once each kind has been tried, half of the starts are of the kind that has done best.
            best = kinds[int(np.nan_to_num(heights, nan=-np.inf).argmax())] if first >= ENOUGH_ALIKE else None
            kinds += [best if best and n % 2 else KINDS[(n // 2 if best else n) % 4] for n in range(first, last)]
            guesses = _guesses(self.objective, self.run, kinds[first:], first)
            has_end = np.isfinite(self.objective.limits(guesses[0]))
            self.surfaces += [Surface(self.objective, self.run, number, has_end) for number in range(first, last)]
            if not first:  # so that Ctrl-C in a long first climb keeps its best point
                self.surfaces[0].at(guesses[0])
                self.run.progress("choosing starts", last, None)
            for ended in each(self._climbed, range(first, last), guesses):
                self.climbs.append(ended)
                self.run.progress("climbing", len(self.climbs), starts)
            heights = np.array([ended.here.value if ended.runaway is None else np.nan for ended in self.climbs])
            if not starts and _is_enough(heights, self.work):
                break

    def summits(self, every: bool) -> Iterator[Peak | NoPeak]:
        """The highest first, each when it is asked for. Once many have failed, it skips those that are unfinished."""
        before, has_end = self.work, self.surfaces[0].has_end[0]
        # A tie goes to the one furthest from an edge, where a ridge would pass for a maximum on the boundary.
        depths = np.array([min(30, np.abs(each.here.position * has_end).max()) for each in self.climbs])
        for number in np.argsort(ROUGH * depths - [each.here.value for each in self.climbs], kind="stable"):
            if self.work - before > MOST_WORK and self.climbs[number].gain > ALIKE and not every:
                continue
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


def _is_enough(heights: Floats, work: float) -> bool:
    """A height is NaN where the climb ran away."""
    if np.isnan(heights).all():
        return len(heights) >= 2 * ENOUGH_ALIKE or work > 2 * MOST_WORK
    return work > MOST_WORK or (
        float(np.ptp(heights)) < ALIKE and (len(heights) >= ENOUGH_ALIKE or work > WORK_IF_ALIKE)
    )


def _guesses(objective: Objective, run: Run, kinds: Sequence[Kind], first: int) -> Floats:
    generator, wanted = np.random.default_rng([run.seed, first, 1]), np.array(kinds)
    guesses = generator.uniform(-1, 1, (len(kinds), objective.size)) * np.where(wanted == "near", 0.3, 2)[:, None]
    if count := int((wanted == "prior").sum()):
        prior = objective.from_prior(count, int(generator.integers(2**63)))
        if prior is None:
            wanted[wanted == "prior"] = "data"
        else:
            guesses[wanted == "prior"] = np.where(np.isfinite(prior), prior, guesses[wanted == "prior"])
    if (count := int((wanted == "data").sum())) and objective.size <= MOST_DATA_LIKE:
        guesses[wanted == "data"] = objective.near_data(count, generator)
    is_invalid = np.isinf(Surface(objective, run, 0, np.empty(0, dtype=bool))(guesses)[0])
    if count := int(is_invalid.sum()):
        guesses[is_invalid] = valid_guesses(objective, run, 2 * count, generator)[0][:count]
    return guesses
