"""Sum-product messages (Kschischang, Frey and Loeliger 2001), all sent at once, in logs."""

from collections.abc import Sequence

import numpy as np

from ppl.arrays import Floats, Ints
from ppl.inference.bp.graph import Batch
from ppl.results.weights import log_sums

CONTRARY = 10  # nats


class Messages:
    """From each factor of two or more nodes to each of them. The states of all the nodes lie in one flat array."""

    def __init__(self, batches: Sequence[Batch], counts: Ints) -> None:
        self.starts, self._counts = np.cumsum(counts) - counts, counts
        self._constant, self._own = 0.0, np.zeros(counts.sum())
        self._batches = [batch for batch in batches if len(batch.nodes) > 1]
        for batch in batches:
            if len(batch.nodes) == 0:
                self._constant += batch.table.sum()
            elif len(batch.nodes) == 1:
                self._own[self._cells_of(batch)[0]] += batch.table
        cells = [each for batch in self._batches for each in self._cells_of(batch)]
        self._shapes, self._ends = [each.shape for each in cells], np.cumsum([each.size for each in cells], dtype=int)
        self._cells = np.concatenate([np.empty(0, dtype=int), *(each.ravel() for each in cells)])
        self._sent = np.zeros(len(self._cells))
        self.work = sum(len(batch.nodes) * batch.table.size for batch in self._batches)  # of one round, in cells

    def send(self, damping: float) -> float:
        """One round. Gives the largest change that it called for, as a share of the message where that is large."""
        arriving, fresh = iter(self._pieces(self._cavities())), np.empty_like(self._sent)
        leaving = iter(self._pieces(fresh))
        for batch in self._batches:
            slots = range(len(batch.nodes))
            spread = [np.expand_dims(next(arriving), _but(slot, slots)) for slot in slots]
            for slot in slots:
                others = _but(slot, slots)
                message = log_sums(sum((spread[other] for other in others), batch.table), others)
                next(leaving)[:] = message - _peak(message, (0,))
        change = np.abs(fresh - self._sent) / (1 + np.abs(self._sent))
        change[fresh == self._sent] = 0
        self._sent = damping * self._sent + (1 - damping) * fresh if damping else fresh
        return float(np.nan_to_num(change.max(initial=0), nan=np.inf))

    def reverse(self) -> None:
        """Start again, with every message against the states that are now believed."""
        self._sent = -CONTRARY * self.marginals()[self._cells]

    def marginals(self) -> Floats:
        """Flat. NaN where a node is left with no possible state."""
        beliefs = self._beliefs()
        return np.asarray(np.exp(beliefs - np.repeat(self._log_totals(beliefs), self._counts)))

    def bethe(self) -> float:
        """The log of the sum over all states, which is exact at the fixed point of a forest."""
        arriving, totals = iter(self._pieces(self._cavities())), self._log_totals(self._beliefs())
        found = self._constant + totals.sum()
        for batch in self._batches:
            slots = range(len(batch.nodes))
            joint = sum((np.expand_dims(next(arriving), _but(slot, slots)) for slot in slots), batch.table)
            found += (log_sums(joint, tuple(slots)) - totals[batch.nodes].sum(axis=0)).sum()
        return float(found)

    def _cells_of(self, batch: Batch) -> list[Ints]:
        sizes = batch.table.shape[:-1]
        return [self.starts[nodes] + np.arange(size)[:, None] for nodes, size in zip(batch.nodes, sizes, strict=True)]

    def _pieces(self, flat: Floats) -> list[Floats]:
        return [piece.reshape(shape) for piece, shape in zip(np.split(flat, self._ends), self._shapes, strict=False)]

    def _gathered(self, values: Floats) -> Floats:
        return np.bincount(self._cells, values, len(self._own)).astype(float, copy=False)

    def _beliefs(self) -> Floats:
        return self._own + self._gathered(self._sent)

    def _cavities(self) -> Floats:
        """What each node believes but for each message. Zeros are counted apart, since they cannot be divided out."""
        is_zero = self._sent == -np.inf
        if not is_zero.any():
            return np.asarray(self._beliefs()[self._cells] - self._sent)
        finite = np.where(is_zero, 0, self._sent)
        ruled_out = self._gathered(is_zero.astype(float))[self._cells] > is_zero
        return np.where(ruled_out, -np.inf, (self._own + self._gathered(finite))[self._cells] - finite)

    def _log_totals(self, beliefs: Floats) -> Floats:
        return np.asarray(np.logaddexp.reduceat(beliefs, self.starts))


def _but(slot: int, slots: range) -> tuple[int, ...]:
    return tuple(other for other in slots if other != slot)


def _peak(values: Floats, axes: tuple[int, ...]) -> Floats:
    """It is finite, so that it can be taken from -inf."""
    return np.asarray(np.maximum(values.max(axis=axes, keepdims=True), np.finfo(float).min))
