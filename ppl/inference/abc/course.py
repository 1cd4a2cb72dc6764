"""Takes a fit through its generations, in such a way that it can stop between any two batches and go on later."""

import copy
import math
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from ppl.inference import states
from ppl.inference.abc import search, verdict
from ppl.inference.abc.kernel import Mixture
from ppl.inference.abc.particles import Generation
from ppl.inference.abc.sampler import Mark, Sampler
from ppl.inference.abc.schedule import Step
from ppl.inference.abc.workers import Stopped, Workers
from ppl.inference.protocols import Run, Simulator
from ppl.results.posterior import Posterior

GRACE_SECONDS = 0.5


@dataclass(frozen=True)
class Position:
    """All that one generation hands to the next."""

    step: Step | None  # None once there is no next
    latest: Generation | None = None
    tolerances: tuple[float, ...] = ()
    mixture: Mixture | None = None
    log_width: float = math.inf  # of the mixture round the last pilot

    def then(self, latest: Generation, step: Step | None) -> "Position":
        return replace(self, step=step, latest=latest, tolerances=(*self.tolerances, latest.tolerance))


@dataclass(frozen=True)
class Checkpoint:
    position: Position
    mark: Mark


@dataclass(frozen=True)
class Course:
    """All that tells one method of ABC from another."""

    first: Step
    advance: Callable[[Sampler, Step, Position], Position]
    may_adjust: bool

    def follow(
        self, simulator: Simulator, run: Run, draws: int | None, tolerance: float | None, budget: int
    ) -> Posterior:
        """From the first step, or else from the state that the run is to resume."""
        with Workers(run) as workers:
            sampler = Sampler(simulator, run, workers, budget, tolerance)
            sampler.reserve(draws or 0)
            return _follow(self, sampler, draws)


def _follow(course: Course, sampler: Sampler, draws: int | None) -> Posterior:
    run, position = sampler.run, Position(course.first)
    if run.resume is not None:
        saved = states.restored(Checkpoint, run.resume)
        position = saved.position
        sampler.go_on_from(saved.mark)
    if checkpoint := run.checkpoint:
        sampler.on_mark = lambda: checkpoint(lambda: _unfinished(sampler, position, draws))
    with suppress(Stopped):
        while position.step:
            # As if through a file, since the order of an array in memory can change how a product is rounded.
            position = states.restored(Position, states.plain(course.advance(sampler, position.step, position)))
            sampler.set_mark(None)
        posterior = verdict.conclude(sampler, position.latest, position.tolerances, draws, may_adjust=course.may_adjust)
        if not posterior.interrupted:
            return posterior
    return _unfinished(sampler, position, draws) or verdict.conclude(sampler, None, (), draws, may_adjust=False)


def _unfinished(sampler: Sampler, position: Position, draws: int | None) -> Posterior | None:
    """The answer if the run stopped at its last mark, with the state from which it can go on."""
    if position.latest is None and position.step:
        try:
            with sampler.workers.allowing(GRACE_SECONDS):
                provisional = search.so_far(sampler, position.step.count)
        except Stopped:  # one draw is enough to carry the state
            with sampler.workers.allowing(math.inf):
                provisional = search.so_far(sampler, 1)
        return _as_stopped(sampler, position, position.then(provisional, None), draws) if provisional else None
    return _as_stopped(sampler, position, position, draws)


def _as_stopped(sampler: Sampler, position: Position, shown: Position, draws: int | None) -> Posterior:
    stopped = copy.copy(sampler)
    stopped.run, stopped.simulations = replace(sampler.run, stop=threading.Event()), sampler.mark.counts.simulations
    stopped.run.stop.set()  # so the verdict simulates nothing
    posterior = verdict.conclude(stopped, shown.latest, shown.tolerances, draws, may_adjust=False)
    return replace(posterior, state=states.plain(Checkpoint(position, sampler.mark)))
