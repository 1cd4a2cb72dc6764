"""The search for the best member of a family: from each distinct start, and then on more draws until it settles."""

import math
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal

import numpy as np

from ppl.arrays import Floats
from ppl.errors import InferenceError
from ppl.inference.optimiser import HISTORY, Iterate, ascend
from ppl.inference.start import Starts
from ppl.inference.vi.curvature import Shape, measure_shape
from ppl.inference.vi.families import Gaussian, LowRank, distance
from ppl.inference.vi.joint import Joint
from ppl.inference.vi.objective import Objective, base_draws
from ppl.memory import reserve

TOLERANCE = 1e-5  # on the squared gradient, for each unknown: an error of about 0.003 standard deviations
ROUNDS, STEPS = 40, 25  # each round takes its units afresh from the approximation so far
STALE = 1.5  # a change in a log standard deviation that ends a round early
RUNAWAY = 1e9  # times wider than the start
MOST_CLIMBS = 4
APART = 2.0  # standard deviations between distinct modes
VALLEY = 0.5  # nats below both
NEGLIGIBLE = 5.0  # nats of ELBO below the best
SETTLED = 0.1  # the most that fresh draws may move a mean, in standard deviations, or a log standard deviation
CHEAP_WORK, MOST_WORK = 1e6, 2e10  # for one value of the objective, in the units of `Density.cost`
MOST_CHEAP_PAIRS, DOUBLINGS = 256, 6
MOST_VALUES = 5e6  # in base draws that may still be doubled


@dataclass(frozen=True)
class Optimum:
    gaussian: Gaussian
    elbo: float
    state: Literal["converged", "unconverged", "runaway", "overfitted"]
    unrest: Floats  # (size,): how far each coordinate moved last, or has grown if it ran away
    draws: int  # the base draws that it was fitted to
    rivals: tuple[Gaussian, ...] = ()  # at other modes of some weight


class Search:
    def __init__(self, joint: Joint, family: type[Gaussian], starts: Starts, generator: np.random.Generator) -> None:
        self._joint, self._family, self._starts, self._generator = joint, family, starts, generator
        self._size = size = joint.density.size
        self._pair_work = 2 * (joint.density.cost + 100 * size)
        self.latest: Gaussian | None = None  # what to return if the run is stopped
        self.iterations = 0
        self.trace: list[float] = []  # the ELBO after each step, from every start in turn

    def run(self) -> Optimum:
        pairs = max(self._family.pairs(self._size), min(MOST_CHEAP_PAIRS, int(CHEAP_WORK / self._pair_work)))
        best, *others = self._explore(base := self._base(pairs))
        rivals = tuple(
            other.gaussian
            for other in others
            if other.elbo > best.elbo - NEGLIGIBLE and are_separate(self._joint, other.gaussian, best.gaussian)
        )
        if self._family is LowRank and best.state != "runaway":
            best = max(best, self._redirected(best.gaussian, base), key=lambda optimum: optimum.elbo)
        return replace(self._refine(best), rivals=rivals)

    def _redirected(self, gaussian: Gaussian, base: Floats) -> Optimum:
        """The first directions came from one point, and in rough units."""
        shape = mean_shape(self._joint, gaussian, self._generator)
        return self._climb(gaussian.reshaped(shape), base, keep=False)

    def _explore(self, base: Floats) -> list[Optimum]:
        """Climb from each start that no earlier climb accounts for. The best comes first."""
        optima: list[Optimum] = []
        known: list[tuple[Floats, Floats]] = []
        for start in self._starts.points:
            if any((np.abs(start - centre) < (APART + 1) * sd).all() for centre, sd in known):
                continue
            optimum = self._climb(self._first_guess(start, base), base, keep=not optima)
            if optimum.state == "runaway":
                return [optimum]
            optima.append(optimum)
            known += [(start, optimum.gaussian.sd), (optimum.gaussian.mean, optimum.gaussian.sd)]
            if len(optima) == MOST_CLIMBS or optima[0].state == "unconverged":
                break
        return sorted(optima, key=lambda optimum: -optimum.elbo)

    def _refine(self, optimum: Optimum) -> Optimum:
        """Fit again to twice as many fresh draws, until that changes little."""
        for _ in range(DOUBLINGS):
            if optimum.state != "converged":
                return optimum
            before, self.latest = optimum, optimum.gaussian
            optimum = self._climb(before.gaussian, self._base(before.draws), keep=True)
            change = change_between(before.gaussian, optimum.gaussian)
            if change.max() < SETTLED:
                return optimum
            if optimum.draws * self._pair_work > MOST_WORK or optimum.draws * self._size > MOST_VALUES:
                break
        return replace(optimum, state="overfitted", unrest=change) if optimum.state == "converged" else optimum

    def _base(self, pairs: int) -> Floats:
        copies = 8  # base draws, points, gradients, and autograd's own
        reserve(copies * 16 * pairs * self._size, "the base draws of variational inference")
        return base_draws(pairs, self._size, self._generator)

    def _first_guess(self, start: Floats, base: Floats) -> Gaussian:
        """Laplace's approximation where it is better than the start's own rough widths. In a funnel it is not."""
        rough = self._starts.scale
        laplace = measure_shape(self._joint, start[None], rough, 0.01, self._generator)
        for shrinkage in 0.1 ** np.arange(12):
            shapes = [replace(laplace, scale=shrinkage * rough), Shape.diagonal(shrinkage * rough)]
            heights = [self._height(start, shape, base) for shape in shapes]
            if max(heights) > -math.inf:
                return self._family.near(start, shapes[int(np.argmax(heights))])
        raise InferenceError(
            "no-room",
            "the density is zero almost everywhere around the best point found, so no Gaussian fits there",
            hint="state hard limits as the bounds of priors, or use the method `mh`",
        )

    def _height(self, centre: Floats, shape: Shape, base: Floats) -> float:
        """The ELBO, less a constant, of the part of a Gaussian that has positive density."""
        values = self._joint.value_and_gradient(centre + shape.stretch(base))[0]
        valid = np.isfinite(values)
        return values[valid].mean() + math.log(valid.mean()) + shape.log_volume if valid.mean() >= 0.25 else -math.inf

    def _climb(self, gaussian: Gaussian, base: Floats, keep: bool) -> Optimum:
        reserve(16 * (HISTORY + 5) * gaussian.parameter_count, "the optimiser of variational inference")
        tolerance = TOLERANCE * self._size
        for _ in range(ROUNDS):
            anchor, objective = gaussian, Objective(self._joint, gaussian, base)
            here = first = Iterate(np.zeros(anchor.parameter_count), *objective.at_anchor)
            if first.value > -math.inf and first.gradient @ first.gradient < tolerance:
                return Optimum(gaussian, first.value, "converged", np.zeros(self._size), len(base))
            for here in islice(ascend(objective, first), STEPS):
                gaussian = anchor.moved(here.position)
                self.trace.append(here.value)
                self._report(gaussian if keep else None)
                if here.gradient @ here.gradient < tolerance or np.abs(np.log(gaussian.sd / anchor.sd)).max() > STALE:
                    break
            growth = np.maximum(gaussian.sd, np.abs(gaussian.mean) / RUNAWAY**2) / self._starts.scale
            if not growth.max() < RUNAWAY:
                return Optimum(anchor, first.value, "runaway", growth, len(base))
            if here is first:
                break
            if self._escaping(anchor, gaussian):
                return Optimum(gaussian, here.value, "runaway", distance(anchor, gaussian), len(base))
        # Rounding, a kink or an edge can stop the steps short of the tolerance, yet too near to matter.
        near = here.value > -math.inf and here.gradient @ here.gradient < SETTLED**2
        unrest = change_between(anchor, anchor.moved(here.gradient / max(1.0, np.abs(here.gradient).max())))
        return Optimum(gaussian, here.value, "converged" if near else "unconverged", unrest, len(base))

    def _escaping(self, before: Gaussian, after: Gaussian) -> bool:
        """Whether the mean is heading where the density never falls, as it does when classes are separable."""
        length = distance(before, after).max()
        moves = (after.mean - before.mean)[None] / length
        return bool(length > SETTLED and self._joint.stays_level(after.mean, moves, [1e3, 1e6, RUNAWAY])[0])

    def _report(self, gaussian: Gaussian | None) -> None:
        self.iterations += 1
        if gaussian is not None and (gaussian.sd / self._starts.scale).max() < RUNAWAY:
            self.latest = gaussian
        self._joint.run.progress("optimising", self.iterations, None)


def are_separate(joint: Joint, first: Gaussian, second: Gaussian) -> bool:
    """Far apart with a valley between, unlike two places on one ridge."""
    heights = joint.log_density(np.linspace(first.mean, second.mean, 9))
    return bool(distance(first, second).max() > APART and heights.min() < min(heights[0], heights[-1]) - VALLEY)


def mean_shape(joint: Joint, gaussian: Gaussian, generator: np.random.Generator) -> Shape:
    """The inverse of the mean curvature under an approximation, which is the covariance of the best Gaussian."""
    size = len(gaussian.mean)
    centres = gaussian.place(base_draws(min(32, max(4, 500 // size)), size, generator))
    return measure_shape(joint, centres, gaussian.conditional_sd, 0.5, generator)


def change_between(before: Gaussian, after: Gaussian) -> Floats:
    return np.asarray(np.maximum(distance(before, after), np.abs(np.log(after.sd / before.sd))))
