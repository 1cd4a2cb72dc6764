"""An objective as one climber sees it: counted, stoppable, and with a memory of its best point."""

from collections.abc import Callable
from concurrent.futures import Executor

import numpy as np

from ppl.arrays import Bools, Floats
from ppl.inference.optimiser import Iterate
from ppl.inference.point.protocols import Objective
from ppl.inference.protocols import Run
from ppl.inference.slices import finite, in_slices

ROUNDS = 16
WIDEST = 1e12  # times an entry's own size
LAST_DIGITS = 1e-13
SLACK = 1e-2  # a curvature, in widths, so small that the entry is not held in place


class Surface:
    def __init__(self, objective: Objective, run: Run, number: int, has_end: Bools) -> None:
        """`has_end` is (2, size): whether the value nears an end of its support as the entry falls, and as it rises."""
        self.objective, self.run, self.has_end = objective, run, has_end
        self.generator = np.random.default_rng([run.seed, number])
        self.threads: Executor | None = None
        self.best: Iterate | None = None
        self.gradients = 0

    def __call__(self, points: Floats) -> tuple[Floats, Floats]:
        slices = in_slices(self.objective.value_and_gradient, points, self.objective.cost, self.run, self.threads)
        self.gradients += len(points)
        return finite(*(np.concatenate(parts) for parts in zip(*slices, strict=True)))

    def at(self, point: Floats) -> Iterate:
        [value], [gradient] = self(point[None])
        found = Iterate(point, float(value), gradient)
        if found.value > (self.best.value if self.best else -np.inf):
            self.best = found
        return found

    def rounding(self, here: Iterate) -> float:
        """A change in the value that means nothing."""
        return 1e-13 * (100 + abs(here.value)) + self.objective.noise

    def scaled(self, here: Iterate, root: Floats) -> tuple[Callable[[Floats], tuple[float, Floats]], Iterate]:
        """The objective in the steps of `stepped`, and its start."""

        def pulled(gradient: Floats) -> Floats:
            return root * gradient if root.ndim == 1 else root @ gradient

        def objective(steps: Floats) -> tuple[float, Floats]:
            there = self.at(stepped(here.position, root, steps))
            return there.value, pulled(there.gradient)

        return objective, Iterate(np.zeros(len(root)), here.value, pulled(here.gradient))

    def bend(self, here: Iterate, moves: Floats) -> Floats:
        """The curvature times each of these small moves. It is one-sided beside a region of zero density."""
        values, gradients = self(np.vstack([here.position - moves, here.position + moves]))
        valid = np.isfinite(values).reshape(2, -1, 1)
        below, above = np.where(valid, gradients.reshape(2, *moves.shape), here.gradient)
        return np.asarray((below - above) / np.maximum(valid.sum(axis=0), 1))

    def widths(self, here: Iterate, widths: Floats, probes: int = 2) -> Floats:
        """Rescales them until a random move of one width changes each gradient by one over its width. A 0 stays."""
        widest = np.where(self.has_end[0], 1, WIDEST * (1 + np.abs(here.position)))
        for _ in range(ROUNDS):
            moves = widths * self._signs(probes)
            values, gradients = self(here.position + np.vstack([moves, -moves]))
            # A fall that the slopes do not account for means that a move has stepped right off a spike.
            accounted = 10 + 2 * np.abs(np.vstack([moves, moves]) * gradients).sum(axis=1)
            if not (valid := values > here.value - accounted - np.abs(widths * here.gradient).sum()).any():
                widths = widths / 10
                continue
            changes = np.abs(widths * (gradients[valid] - here.gradient)).mean(axis=0)
            before, widths = widths, np.minimum(widths * np.clip(changes, 1e-2, 1e4) ** -0.5, widest)
            if ((widths <= 2 * before) & (widths >= before / 2)).all():
                break
        return widths

    def slack(self, here: Iterate, widths: Floats) -> Bools:
        """The entries that have next to no gradient, even after a small move."""
        changes = widths * self.bend(here, 1e-3 * widths * self._signs(2)) / 1e-3
        pulls = np.abs([*changes, widths * here.gradient]).max(axis=0)
        return np.asarray((pulls < SLACK) & (widths > 0))

    def jitter(self, here: Iterate, probes: int) -> Floats:
        """How much the value changes with the last digits of the point."""
        return np.abs(self(here.position * (1 + LAST_DIGITS * self._signs(probes)))[0] - here.value)

    def _signs(self, count: int) -> Floats:
        """Of uneven size, so that the moves of two correlated entries do not cancel."""
        uniform = self.generator.uniform(-1, 1, (count, self.objective.size))
        return np.asarray(uniform + np.copysign(0.5, uniform))


def stepped(point: Floats, root: Floats, steps: Floats) -> Floats:
    """`root` is a width for each entry, or a direction for each step."""
    return point + (root * steps if root.ndim == 1 else steps @ root)
