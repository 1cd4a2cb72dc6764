"""The search for the best member of a family: from each distinct start, and then on more draws until it settles."""

import math
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from ppl.arrays import Floats
from ppl.inference.optimiser import HISTORY, Iterate, ascend
from ppl.inference.shape import Shape
from ppl.inference.start import Starts, described
from ppl.inference.vi.approximation import Approximation
from ppl.inference.vi.curvature import base_draws, mean_shape, measure_shape
from ppl.inference.vi.families import LowRank, Member
from ppl.inference.vi.joint import Joint
from ppl.inference.vi.objective import Objective
from ppl.inference.vi.optimum import NEGLIGIBLE, Optimum, State, no_room
from ppl.memory import reserve

TOLERANCE = 1e-5  # on the squared gradient, for each unknown: an error of about 0.003 standard deviations
ROUNDS, STEPS = 40, 25  # each round takes its units afresh from the approximation so far
STALE = 1.5  # a change in a log standard deviation that ends a round early
RUNAWAY = 1e9  # times wider than the start
MOST_CLIMBS = 4
COVERED = 3.0  # standard deviations, within which a start needs no climb of its own
SETTLED = 0.1  # the most that fresh draws may move a mean, in standard deviations, or a log standard deviation
CHEAP_WORK, MOST_WORK = 1e6, 2e10  # for one value of the objective, in the units of `Density.cost`
MOST_CHEAP_PAIRS, DOUBLINGS = 256, 6
MOST_VALUES = 5e6  # in base draws that may still be doubled


@dataclass(frozen=True)
class _End:
    """Of one climb."""

    gaussian: Member
    elbo: float
    state: State
    unrest: Floats
    draws: int  # the base draws that it was fitted to


class Search:
    def __init__(self, joint: Joint, family: type[Member], starts: Starts) -> None:
        self._joint, self._family, self._starts = joint, family, starts
        [self._generator] = np.random.default_rng(joint.run.seed).spawn(1)
        self._size = size = joint.density.size
        self._pair_work = 2 * (joint.density.cost + 100 * size)
        self._trace: list[float] = []  # the ELBO after each step, from every start in turn
        self.latest: Approximation | None = None

    @property
    def figures(self) -> dict[str, Any]:
        counts = {"gradients": self._starts.gradients, "iterations": len(self._trace)}
        return {"family": self._family.name, "elbo_trace": self._trace} | counts | described(self._starts.symmetries)

    def run(self) -> Optimum:
        pairs = max(self._family.pairs(self._size), min(MOST_CHEAP_PAIRS, int(CHEAP_WORK / self._pair_work)))
        best, *others = self._explore(base := self._base(pairs))
        rivals = [Approximation.of(each.gaussian) for each in others if each.elbo > best.elbo - NEGLIGIBLE]
        if self._family is LowRank and best.state != "runaway":
            # The first directions came from one point, and in rough units.
            shape = mean_shape(self._joint, best.gaussian, best.gaussian.conditional_sd, self._generator)
            best = max(best, self._climb(best.gaussian.reshaped(shape), base, keep=False), key=lambda end: end.elbo)
        best = self._refine(best)
        return Optimum(Approximation.of(best.gaussian), best.state, best.unrest, rivals)

    def _explore(self, base: Floats) -> list[_End]:
        """Climb from each start that no earlier climb accounts for. The best comes first."""
        optima: list[_End] = []
        known: list[tuple[Floats, Floats]] = []
        for start in self._starts.points:
            if any((np.abs(start - centre) < COVERED * sd).all() for centre, sd in known):
                continue
            optimum = self._climb(self._first_guess(start, base), base, keep=not optima)
            if optimum.state == "runaway":
                return [optimum]
            optima.append(optimum)
            known += [(start, optimum.gaussian.sd), (optimum.gaussian.mean, optimum.gaussian.sd)]
            if len(optima) == MOST_CLIMBS or optima[0].state == "unconverged":
                break
        return sorted(optima, key=lambda optimum: -optimum.elbo)

    def _refine(self, optimum: _End) -> _End:
        """Fit again to twice as many fresh draws, until that changes little."""
        for _ in range(DOUBLINGS):
            if optimum.state != "converged":
                return optimum
            before, self.latest = optimum, Approximation.of(optimum.gaussian)
            optimum = self._climb(before.gaussian, self._base(before.draws), keep=True)
            change = before.gaussian.change(optimum.gaussian)
            if change.max() < SETTLED:
                return optimum
            if optimum.draws * self._pair_work > MOST_WORK or optimum.draws * self._size > MOST_VALUES:
                break
        return replace(optimum, state="overfitted", unrest=change) if optimum.state == "converged" else optimum

    def _base(self, pairs: int) -> Floats:
        copies = 8  # base draws, points, gradients, and autograd's own
        reserve(copies * 16 * pairs * self._size, "the base draws of variational inference")
        return base_draws(pairs, self._size, self._generator)

    def _first_guess(self, start: Floats, base: Floats) -> Member:
        """Laplace's approximation where it is better than the start's own rough widths. In a funnel it is not."""
        rough = self._starts.scale
        laplace = measure_shape(self._joint, start[None], rough, 0.01, self._generator)
        for shrinkage in 0.1 ** np.arange(12):
            shapes = [replace(laplace, scale=shrinkage * rough), Shape(shrinkage * rough)]
            heights = [self._height(start, shape, base) for shape in shapes]
            if max(heights) > -math.inf:
                return self._family.near(start, shapes[int(np.argmax(heights))])
        raise no_room()

    def _height(self, centre: Floats, shape: Shape, base: Floats) -> float:
        """The ELBO, less a constant, of the part of a Gaussian that has positive density."""
        values = self._joint.value_and_gradient(centre + shape.stretch(base))[0]
        valid = np.isfinite(values)
        return values[valid].mean() + math.log(valid.mean()) + shape.log_volume if valid.mean() >= 0.25 else -math.inf

    def _climb(self, gaussian: Member, base: Floats, keep: bool) -> _End:
        reserve(16 * (HISTORY + 5) * len(gaussian.paces), "the optimiser of variational inference")
        tolerance = TOLERANCE * self._size
        for _ in range(ROUNDS):
            anchor, objective = gaussian, Objective(self._joint, gaussian, base)
            here = first = Iterate(np.zeros(len(anchor.paces)), *objective.at_anchor)
            if first.value > -math.inf and first.gradient @ first.gradient < tolerance:
                return _End(gaussian, first.value, "converged", np.zeros(self._size), len(base))
            for here in islice(ascend(objective, first), STEPS):
                gaussian = anchor.moved(here.position)
                self._trace.append(here.value)
                self._report(gaussian if keep else None)
                if here.gradient @ here.gradient < tolerance or np.abs(np.log(gaussian.sd / anchor.sd)).max() > STALE:
                    break
            growth = np.maximum(gaussian.sd, np.abs(gaussian.mean) / RUNAWAY**2) / self._starts.scale
            if not growth.max() < RUNAWAY:
                return _End(anchor, first.value, "runaway", growth, len(base))
            if here is first:
                break
            if self._escaping(anchor, gaussian):
                return _End(gaussian, here.value, "runaway", anchor.distance(gaussian), len(base))
        # Rounding, a kink or an edge can stop the steps short of the tolerance, yet too near to matter.
        near = here.value > -math.inf and here.gradient @ here.gradient < SETTLED**2
        unrest = anchor.change(anchor.moved(here.gradient / max(1.0, np.abs(here.gradient).max())))
        return _End(gaussian, here.value, "converged" if near else "unconverged", unrest, len(base))

    def _escaping(self, before: Member, after: Member) -> bool:
        """Whether the mean is heading where the density never falls, as it does when classes are separable."""
        length = before.distance(after).max()
        moves = (after.mean - before.mean)[None] / length
        return bool(length > SETTLED and self._joint.stays_level(after.mean, moves, [1e3, 1e6, RUNAWAY])[0])

    def _report(self, gaussian: Member | None) -> None:
        if gaussian is not None and (gaussian.sd / self._starts.scale).max() < RUNAWAY:
            self.latest = Approximation.of(gaussian)
        self._joint.run.progress("optimising", len(self._trace), None)
