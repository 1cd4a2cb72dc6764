"""Any number of prior draws in bounded memory, by priority sampling (Duffield, Lund and Thorup 2007).

A draw's priority is its likelihood over a uniform number, and those of highest priority are kept. A kept draw weighs
the greater of its likelihood and the best priority left out. Once that passes every likelihood, the weights are all
equal, and this is rejection sampling.
"""

import math

import numpy as np

from ppl.arrays import Floats
from ppl.inference.evidence.weigher import BLOCK_VALUES, Weigher, log_sum
from ppl.memory import reserve


class Pool:
    """All likelihoods and priorities are logs."""

    def __init__(self, weigher: Weigher, room: int) -> None:
        reserve(4 * 8.0 * room * (weigher.model.size + 2), f"{room:,} draws")
        self._weigher, self._room = weigher, room
        self.tried, self.highest = 0, -math.inf
        self._total = self._squares = self._threshold = -math.inf
        self._parts = [(np.empty((0, weigher.model.size)), np.empty(0), np.empty(0))]

    def extend(self, count: int) -> None:
        goal = self.tried + count
        while self.tried < goal:
            points, _, likelihoods = self._weigher.draw(min(goal - self.tried, self._weigher.batch))
            priorities = likelihoods + self._weigher.random.standard_exponential(len(points))
            kept = priorities >= self._threshold
            self._parts.append((points[kept], likelihoods[kept], priorities[kept]))
            self.tried, self.highest = self.tried + len(points), max(self.highest, likelihoods.max())
            self._total = float(np.logaddexp(self._total, log_sum(likelihoods)))
            self._squares = float(np.logaddexp(self._squares, log_sum(2 * likelihoods)))
            if sum(len(part[0]) for part in self._parts) > 2 * self._room:
                self.best()
            self._weigher.run.progress("drawing from the prior", self.tried, goal)

    def best(self) -> tuple[Floats, Floats, Floats]:
        """The points, likelihoods and priorities that there is room for, from the highest priority down.

        A stopped run has less room, since it has no time to copy a vast pool.
        """
        parts, *numbers = zip(*self._parts, strict=True)
        (likelihoods, priorities), size = map(np.concatenate, numbers), self._weigher.model.size
        if was_stopped := (stop := self._weigher.run.stop).is_set():
            self._room = min(self._room, 1 + BLOCK_VALUES // size)
        order = np.argsort(-priorities, kind="stable")
        kept, left = order[: self._room], order[self._room :]
        points, places = np.empty((len(kept), size)), np.full(len(order), -1)
        places[kept] = np.arange(len(kept))
        for part in parts:
            if stop.is_set() and not was_stopped:
                return self.best()
            own, places = places[: len(part)], places[len(part) :]
            points[own[own >= 0]] = part[own >= 0]
        self._threshold = float(priorities[left].max(initial=self._threshold))
        self._parts = [(points, likelihoods[kept], priorities[kept])]
        return self._parts[0]

    def weighted(self) -> tuple[Floats, Floats]:
        """Points and log-weights. An impossible draw has no weight, and a possible one stands in for it."""
        points, likelihoods, _ = self.best()
        is_possible = np.isfinite(likelihoods)
        log_weights = np.where(is_possible, np.maximum(likelihoods, self._threshold), -np.inf)
        return np.where(is_possible[:, None], points, points[0]), log_weights

    @property
    def log_evidence(self) -> float:
        return self._total - math.log(self.tried)

    @property
    def ess(self) -> float:
        """Of all that were tried."""
        return math.exp(2 * self._total - self._squares) if self.highest > -math.inf else 0.0

    @property
    def error(self) -> float:
        return math.sqrt(max(round(1 / self.ess - 1 / self.tried, 16), 0))
