"""A factor graph, and its simplest form: one with no loop that is only an accident of how the model was written."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ppl.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Batch:
    """Factors whose tables have one shape."""

    nodes: Ints  # (slot, factor)
    table: Floats  # (*states of each slot, factor), in logs

    def where(self, chosen: Bools) -> "Batch":
        return Batch(self.nodes[:, chosen], self.table[..., chosen])

    def without(self, slot: int, table: Floats) -> "Batch":
        return Batch(np.delete(self.nodes, slot, axis=0), table)


def simplified(batches: Iterable[Batch]) -> list[Batch]:
    """Each factor varies with each of its nodes, which are distinct. Of two or more nodes, none is within another."""
    by_shape: dict[tuple[int, ...], list[Batch]] = defaultdict(list)
    for batch in (each for whole in batches for reduced in _reduced(whole) for each in _in_order(reduced)):
        by_shape[batch.table.shape[:-1]].append(batch)
    done: list[Batch] = []
    for shape in sorted(by_shape, key=len, reverse=True):
        batch = _merged(by_shape[shape])
        for larger in done if len(shape) > 1 else ():
            for slots in itertools.combinations(range(len(larger.nodes)), len(shape)):
                if shape == tuple(larger.table.shape[slot] for slot in slots):
                    batch = _absorbed(batch, larger, slots)
        done += [batch] if batch.table.size else []
    return done


def has_loops(batches: Sequence[Batch], count: int) -> bool:
    """A forest has an edge for each node but its roots. A factor joins its first node to each of the others."""
    pairs = [batch.nodes[[0, slot]] for batch in batches for slot in range(1, len(batch.nodes))]
    edges, root = np.hstack([np.empty((2, 0), dtype=int), *pairs]), np.arange(count)
    while ((ends := root[edges])[0] != ends[1]).any():
        np.minimum.at(root, ends.max(axis=0), ends.min(axis=0))
        while (root != root[root]).any():
            root = root[root]
    return bool(edges.shape[1] > np.count_nonzero(root != np.arange(count)))


def _reduced(batch: Batch) -> Iterator[Batch]:
    """Without the slots that repeat a node, and those that make no difference."""
    for first, second in itertools.combinations(range(len(batch.nodes)), 2):
        if (same := batch.nodes[first] == batch.nodes[second]).any():
            repeating, batch = batch.where(same), batch.where(~same)
            diagonal = np.moveaxis(np.diagonal(repeating.table, axis1=first, axis2=second), -1, first)
            yield from _reduced(repeating.without(second, diagonal))
    for slot in range(len(batch.nodes)):
        if (flat := (batch.table == batch.table.take([0], slot)).all(axis=tuple(range(len(batch.nodes))))).any():
            idle, batch = batch.where(flat), batch.where(~flat)
            yield from _reduced(idle.without(slot, np.moveaxis(idle.table, slot, 0)[0]))
    if batch.table.size:
        yield batch


def _in_order(batch: Batch) -> Iterator[Batch]:
    orders = np.argsort(batch.nodes, axis=0)
    labels = _labels(orders)
    for label in range(labels.max() + 1):
        part, order = batch.where(labels == label), orders[:, (labels == label).argmax()]
        yield Batch(part.nodes[order], part.table.transpose(*order, -1))


def _merged(batches: Sequence[Batch]) -> Batch:
    """Factors over the same nodes become one."""
    nodes, table = np.hstack([each.nodes for each in batches]), np.concatenate([each.table for each in batches], -1)
    labels = _labels(nodes)
    order = np.argsort(labels, kind="stable")
    firsts = np.flatnonzero(np.diff(labels[order], prepend=-1))
    return Batch(nodes[:, order[firsts]], np.add.reduceat(table[..., order], firsts, axis=-1))


def _absorbed(batch: Batch, larger: Batch, slots: tuple[int, ...]) -> Batch:
    """Moves each factor into one that has its nodes in these slots, and gives those that are left."""
    count = larger.nodes.shape[1]
    labels = _labels(np.hstack([larger.nodes[list(slots)], batch.nodes]))
    host_of = np.full(len(labels), -1)
    host_of[labels[:count]] = np.arange(count)
    hosts = host_of[labels[count:]]
    others = tuple(slot for slot in range(len(larger.nodes)) if slot not in slots)
    larger.table[..., hosts[hosts >= 0]] += np.expand_dims(batch.table[..., hosts >= 0], others)
    return batch.where(hosts < 0)


def _labels(columns: Ints) -> Ints:
    """Equal columns get equal numbers, from 0 up."""
    labels = np.zeros(columns.shape[1], dtype=np.int64)
    for row in columns:
        labels = np.unique(labels * (row.max() + 1) + row, return_inverse=True)[1]
    return labels
