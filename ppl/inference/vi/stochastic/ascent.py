"""The course of a stochastic fit: rounds of steps at a rate that falls whenever the ELBO stops rising.

It ends when the averages of two rounds agree, much as in Welandawe and others (2024).
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ppl.arrays import Floats
from ppl.inference.gaussian import Gaussian
from ppl.inference.shape import Shape
from ppl.inference.vi.approximation import Approximation
from ppl.inference.vi.audit import LEAST_PAIRS, MOST_RESIDUAL, audit
from ppl.inference.vi.boundary import NEAR_END, at_ends, ends
from ppl.inference.vi.curvature import mean_shape
from ppl.inference.vi.families import FamilyName, FullRank, choose_family
from ppl.inference.vi.joint import Joint
from ppl.inference.vi.optimum import NEGLIGIBLE, Optimum, State, no_room
from ppl.inference.vi.stochastic.climber import OVERHEAD, Climber
from ppl.inference.vi.stochastic.estimates import Estimator
from ppl.inference.vi.stochastic.starts import Division


@dataclass(frozen=True)
class Stage:
    rate: float  # in standard deviations a step
    steps: int  # in a round
    memory: float  # of the size of the gradient, in steps
    haste: float  # multiplies the rate of many points, whose units are those of the stiffest way that each can move


ROUGH, MIDDLE, FINE = Stage(0.2, 60, 10, 5), Stage(0.06, 120, 100, 2), Stage(0.02, 200, 500, 1)
VISITS = 0.15  # to each row in a round, for each of its steps, where rows have parameters of their own
MOST_ROUNDS, MOST_DOUBLINGS = 60, 3
LEAST_GAIN, MOST_COUNTED = 0.005, 10_000  # nats in a round, for each unknown up to so many
SETTLED, CREEP = 0.04, 0.4  # standard deviations
# In the units of `Density.cost`: after the first no more starts are tried, and after the second no more is averaged.
PILOT_WORK, AMPLE_WORK, SHAPE_WORK = 1.5e9, 1e10, 1e9
MOST_PILOTS, MOST_SHAPE_PAIRS = 4, 4
MOST_FULL_RANK = 50  # unknowns, unless it is asked for: each correlation is learnt from noise
RUNAWAY = 1e15
TRACED_STEPS = 20  # in each figure of the trace


@dataclass
class Course:
    """One start's progress."""

    climber: Climber
    latest: Approximation
    state: State = "converged"
    height: float = -math.inf  # the mean ELBO in the last round
    error: float = 0.0  # and its standard error
    trace: list[float] = field(default_factory=list)
    path: list[Gaussian] = field(default_factory=list)  # the points after each round at the finest rate


class Ascent:
    def __init__(self, joint: Joint, division: Division, asked: FamilyName | None) -> None:
        size, self._joint, self._division = len(division.spread), joint, division
        beyond: FamilyName = "mean-field" if division.is_amortized else "low-rank"
        self._family = choose_family(size, 0, asked or ("full-rank" if size <= MOST_FULL_RANK else beyond))
        [self._generator] = np.random.default_rng(joint.run.seed).spawn(1)
        self._estimator = Estimator(joint, division.plate, self._generator)
        self._seed = int(self._generator.integers(2**63))
        self._pilots: list[Course] = []
        self._best: Course | None = None
        self._rivals: list[Approximation] = []
        self._shape: Shape | None = None  # of the curvature, where it was found to describe the posterior
        self._steps, self._work = 0, 0.0

    @property
    def latest(self) -> Approximation | None:
        return self._best.latest if self._best else None

    @property
    def figures(self) -> dict[str, Any]:
        division, trace = self._division, self._best.trace if self._best else []
        family = "amortized" if division.is_amortized else self._family.name if len(division.spread) else "mean-field"
        rows = {"plate": division.plate.name, "batch": division.plate.batch} if division.plate else {}
        counts = {"gradients": self._estimator.gradients, "iterations": self._steps}
        return {"family": family, "elbo_trace": trace} | counts | rows

    def first_look(self) -> Approximation:
        """Where the first start levels off. A run goes on from there."""
        return self._pilot().latest

    def run(self) -> Optimum:
        course = self._completed(self._best_pilot())
        found = Optimum(course.latest, course.state, None, self._rivals, self._shape)
        if course.state == "runaway":
            return replace(found, unrest=np.nan_to_num(_extents(course.latest), nan=np.inf))
        if not (course.latest.peak and (limits := ends(self._joint.density, course.latest))):
            return found
        result = at_ends(self._joint, course.latest, limits, self._common_draws(course.latest, LEAST_PAIRS))
        inside = [position for position, _ in limits if abs(result.centre[position]) != NEAR_END]
        creep = np.where(np.isin(np.arange(result.size), inside), _creep(course), 0)
        found = replace(found, approximation=result)
        return replace(found, state="creeping", unrest=creep) if creep.any() else found

    def _completed(self, course: Course) -> Course:
        if isinstance(found := course.latest.gaussian, FullRank) and course.state != "runaway":
            course.climber.start_from(self._family.near(found.mean, found.shape))
            course.latest = course.climber.average()
        for stage in MIDDLE, FINE:
            if course.state == "runaway":
                return course
            if stage is MIDDLE or self._shape:
                self._reshape(course)
            self._plateau(course, stage)
        stage = FINE
        for _ in range(MOST_DOUBLINGS):
            before = course.latest
            if course.state != "converged" or (stage is not FINE and self._is_enough(before)):
                break
            self._round(course, stage)
            if course.latest.change_from(before) < SETTLED:
                break
            stage = replace(stage, steps=2 * stage.steps)
        return course

    def _is_enough(self, here: Approximation) -> bool:
        """Past the budget, only points that the checks might find fault with are worth more steps."""
        if self._work <= AMPLE_WORK or not here.peak:
            return self._work > AMPLE_WORK
        residuals = audit(self._joint, here, LEAST_PAIRS, self._generator).residuals
        return bool(residuals[here.points].max() < 0.6 * MOST_RESIDUAL)

    def _best_pilot(self) -> Course:
        """Several starts, while they are cheap, each to its first plateau."""
        last = self._pilots[-1] if self._pilots else self._pilot()
        while last.state != "runaway" and len(self._pilots) < MOST_PILOTS and self._work < PILOT_WORK:
            last = self._pilot()
        if last.state == "runaway":
            self._best = last
            return last
        heights = [
            _mean(self._joint.value_and_gradient(self._common_draws(each.latest, 1))[0]) + each.latest.entropy
            for each in self._pilots
        ]
        self._best = best = self._pilots[int(np.argmax(heights))]
        near = [
            each
            for each, y in zip(self._pilots, heights, strict=True)
            if y > max(heights) - NEGLIGIBLE - 3 * each.error
        ]
        self._rivals, self._pilots = [each.latest for each in near if each is not best], []
        return best

    def _pilot(self) -> Course:
        """Full rank finds its way along ridges."""
        family = FullRank if len(self._division.spread) <= MOST_FULL_RANK else self._family
        climber = self._division.climber(self._joint, self._estimator, family, len(self._pilots), self._generator)
        self._pilots.append(course := Course(climber, climber.average()))
        self._best = self._best or course
        self._plateau(course, ROUGH)
        return course

    def _plateau(self, course: Course, stage: Stage) -> None:
        highest = -math.inf
        for _ in range(MOST_ROUNDS):
            self._round(course, stage)
            if course.state == "runaway":
                return
            if course.height < highest + LEAST_GAIN * min(course.latest.size, MOST_COUNTED):
                course.state = "converged"
                return
            highest = course.height
            if stage is ROUGH and self._shape_pairs(course.latest) == MOST_SHAPE_PAIRS:
                self._reshape(course)
        course.state = "unconverged"

    def _round(self, course: Course, stage: Stage) -> None:
        climber, estimator = course.climber, self._estimator
        # Far from the optimum, an anchor would add more noise than it takes away.
        estimator.anchor_at(None if stage is ROUGH or estimator.own.size else course.latest.centre)
        passes = stage.steps / estimator.epoch
        if estimator.own.size and not self._division.is_amortized:
            passes = max(passes, VISITS * stage.steps)
        elif estimator.own.size and stage.rate == FINE.rate:  # with no anchor, only whole passes cancel the noise
            passes = max(passes, stage.steps / FINE.steps)
        heights = np.empty(round(estimator.epoch * (math.ceil(passes) if passes > 0.5 else passes)))
        for number in range(len(heights)):
            if self._joint.run.stop.is_set():
                course.latest = climber.average()
                self._joint.run.check()
            if number == (0 if stage.rate == FINE.rate else len(heights) // 2):
                climber.restart_average()
            heights[number] = climber.step(stage.rate, stage.memory, stage.haste)
            self._steps += 1
            if number % TRACED_STEPS == 0:
                self._joint.run.progress("optimising", self._steps, None)
            if climber.is_stuck:
                raise no_room()
        self._work += len(heights) * (OVERHEAD + climber.pairs * climber.pair_work)
        latest, valid = climber.average(), heights[np.isfinite(heights)]
        course.trace += [_mean(each) for each in np.array_split(heights, max(1, len(heights) // TRACED_STEPS))]
        course.height, course.error = _mean(valid), float(valid.std() / math.sqrt(len(valid))) if len(valid) else 0.0
        course.latest = latest
        course.path += [latest.peak] if latest.peak and stage.rate == FINE.rate else []
        if not _extents(latest).max() < RUNAWAY:
            course.state = "runaway"

    def _reshape(self, course: Course) -> None:
        """Take directions from the curvature, if the Gaussian that it implies is better. In a network it is not."""
        here, generator, pairs = course.latest, self._generator, self._shape_pairs(course.latest)
        if not (gaussian := here.gaussian) or isinstance(gaussian, FullRank):
            return
        held, size = self._joint.holding(here.draw(1, generator)[0][0], here.spread), len(here.spread)
        shape = mean_shape(held, gaussian, gaussian.conditional_sd, generator, pairs)
        standard = generator.standard_normal((max(4, 16 * pairs), size))
        standard = np.vstack([standard, -standard])
        now = held.value_and_gradient(gaussian.place(standard))[0] + gaussian.root.log_volume
        gains = held.value_and_gradient(gaussian.mean + shape.stretch(standard))[0] + shape.log_volume - now
        self._shape = shape if gains.mean() > -1 else None
        if self._shape:
            course.climber.start_from(gaussian.reshaped(shape))

    def _shape_pairs(self, here: Approximation) -> int:
        """Of draws at which it is affordable to measure the whole of the curvature."""
        work = 4 * max(1, len(here.spread)) * (self._joint.density.cost + 100 * here.size)
        return int(min(SHAPE_WORK / work, MOST_SHAPE_PAIRS))

    def _common_draws(self, approximation: Approximation, least_pairs: int) -> Floats:
        """From the same random numbers each time, to compare approximations on all the rows."""
        pairs = int(np.clip(1e8 / (self._joint.density.cost + 100 * approximation.size), least_pairs, 100))
        return approximation.draw(2 * pairs, np.random.default_rng(self._seed), antithetic=True)[0]


def _creep(course: Course) -> Floats:
    """How far each point has gone at the finest rate, if that is far and it went the same way in every round."""
    found, steps = np.zeros(course.latest.size), np.diff([each.mean for each in course.path], axis=0)
    gone = np.abs(steps.sum(axis=0)) / course.path[-1].sd
    found[course.latest.points] = gone * ((gone > CREEP) & (np.ptp(np.sign(steps), axis=0) == 0))
    return found


def _extents(approximation: Approximation) -> Floats:
    """How far each entry reaches. Encoded ones are left at zero, since it would take a pass over the rows."""
    found = np.zeros(approximation.size)
    found[approximation.points] = np.abs(approximation.peak.mean) / RUNAWAY if approximation.peak else 0
    listed = replace(approximation, moments=None) if approximation.encoder else approximation
    for positions, gaussian in listed.gaussians:
        found[positions] = np.abs(gaussian.mean) / RUNAWAY + gaussian.sd
    return found


def _mean(values: Floats) -> float:
    """Of those that are finite."""
    valid = values[np.isfinite(values)]
    return float(valid.mean()) if len(valid) else -math.inf
