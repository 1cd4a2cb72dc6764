"""Repeated predictions from each draw of a fit: how their variance splits, and their weights where cells are given."""

from typing import NamedTuple

import numpy as np

from ppl.arrays import Floats, Ints

CLEAR = 3  # standard errors


class Split(NamedTuple):
    """Of each column's variance, the share that is chance, and the standard error of that share."""

    chance: Floats
    error: Floats

    @property
    def learnable(self) -> Floats:
        """Zero where it cannot be told from zero. The root of mere noise would pass for a sizeable sd."""
        return np.where(1 - self.chance < CLEAR * self.error, 0, 1 - self.chance)

    @property
    def most_learnable(self) -> Floats:
        return np.minimum(1 - self.chance + CLEAR * self.error, 1)


class Tally:
    """Columns fall into groups, and each group of each repeat has a weight of its own."""

    def __init__(self, first: Floats, groups: Ints, count: int) -> None:
        self._groups, self.repeats = groups, 0
        self._origin = np.where(np.isfinite(first[0]), first[0], 0)
        self._top = np.full(count, -np.inf)  # the sums are relative to the largest weight so far
        self._weights, self._squared_weights = np.zeros((2, len(first), count))
        self._sums, self._squares, self._chosen = np.zeros((3, *first.shape))

    def add(self, values: Floats, log_weights: Floats, random: np.random.Generator) -> None:
        """(draw, column) and (draw, group)."""
        top = np.maximum(self._top, log_weights.max(axis=0, initial=-1e300))
        with np.errstate(all="ignore"):
            scale, weights, self._top = np.exp(self._top - top), np.exp(log_weights - top), top
            self._weights = self._weights * scale + weights
            self._squared_weights = self._squared_weights * scale**2 + weights**2
            shifted, own = values - self._origin, weights[:, self._groups]
            self._sums = self._sums * scale[self._groups] + own * shifted
            self._squares = self._squares * scale[self._groups] + own * shifted**2
        is_chosen = random.random(weights.shape) * self._weights <= weights
        self._chosen = np.where(is_chosen[:, self._groups], values, self._chosen)
        self.repeats += 1

    def effective_size(self) -> float:
        """Of the group with the most uneven weights."""
        return float((self._weights.sum(axis=0) ** 2 / np.maximum(self._squared_weights.sum(axis=0), 1e-300)).min())

    def resampled(self, random: np.random.Generator) -> Floats:
        """Equally weighted. A draw stays in its place as often as it can, so that groups stay correlated."""
        count, picks = len(self._weights), []
        for weights in self._weights.T:
            relative, own = weights / weights.mean(), np.arange(count)
            moves, excess = random.random(count) > relative, np.maximum(relative - 1, 0)
            if excess.any():
                own[moves] = random.choice(count, moves.sum(), p=excess / excess.sum())
            picks.append(own)
        return np.take_along_axis(self._chosen, np.transpose(picks)[:, self._groups], axis=0)

    def split(self) -> Split:
        """Chance is the variance between repeats from the same draw. Its error is by the delta method, over draws."""
        with np.errstate(all="ignore"):
            positive = np.maximum(self._weights, 1e-300)
            weights, freedom = positive[:, self._groups], (positive - self._squared_weights / positive)[:, self._groups]
            total, all_freedom = weights.sum(axis=0), freedom.sum(axis=0)
            mean = self._sums.sum(axis=0) / total
            within = self._squares - self._sums**2 / weights
            overall = self._squares - 2 * mean * self._sums + mean**2 * weights
            chance, variance = within.sum(axis=0) / all_freedom, overall.sum(axis=0) / total
            share = chance / variance
            influence = (within - chance * freedom) / all_freedom - share * (overall - variance * weights) / total
            error = np.linalg.norm(influence, axis=0) / variance
            return Split(*(np.where(variance > 0, each, variance * 0) for each in (np.clip(share, 0, 1), error)))
