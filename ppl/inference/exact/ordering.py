"""The order in which a sparse least-squares problem is factorised, and what that will cost."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from ppl.arrays import Bools, Ints

PANEL = 32  # the fewest columns eliminated at once: with fewer, Python costs more than LAPACK


@dataclass(frozen=True)
class Plan:
    columns: Ints
    rows: Ints  # by their first column, in that order. Rows with no entry come last
    column_cuts: Ints  # where each panel starts, and where the last one stops
    row_cuts: Ints  # the same, for the rows that join the front at each panel
    operations: float
    floats: float  # in the factor and the largest front


def plan(matrix: sparse.csr_array, derived: Ints) -> Plan:
    """The cheapest of a few orders, which differ in how many much-used columns they put last."""
    definitions = matrix[matrix.shape[0] - len(derived) :].tocsc()

    def planned(columns: Ints) -> Plan:
        return _planned(matrix, _readers_first(columns, definitions, derived) if len(derived) else columns)

    best = planned(np.arange(matrix.shape[1]))
    for is_hub in _hubs(matrix):
        if best.operations <= 20 * PANEL**2 * sum(matrix.shape):
            break
        best = min(best, planned(_inwards(matrix, is_hub)), key=lambda each: each.operations)
    return best


def _hubs(matrix: sparse.csr_array) -> Iterator[Bools]:
    levels = np.log2(1 + np.bincount(matrix.indices, minlength=matrix.shape[1])) // 2
    for level in np.unique(levels)[::-1]:
        yield levels > level


def _inwards(matrix: sparse.csr_array, is_hub: Bools) -> Ints:
    """Breadth first and reversed, as in Cuthill and McKee (1969), one connected part at a time, and then the hubs."""
    kept = np.flatnonzero(~is_hub)
    links = matrix[:, kept].tocoo()
    root = len(kept) + matrix.shape[0]  # the nodes are the columns, the rows, and a root that joins the parts

    def graph(starts: Ints, ends: Ints) -> sparse.csr_array:
        return sparse.csr_array((np.ones(len(starts)), (starts, ends)), shape=(root + 1, root + 1))

    starts, ends = links.col, len(kept) + links.row
    parts = csgraph.connected_components(graph(starts, ends), directed=False)[1]
    firsts = np.unique(parts[: len(kept)], return_index=True)[1]
    joined = graph(np.append(starts, np.full(len(firsts), root)), np.append(ends, firsts))
    found = csgraph.breadth_first_order(joined, root, directed=False, return_predecessors=False)
    found = found[found < len(kept)][::-1]
    return np.concatenate([kept[found[np.argsort(parts[found], kind="stable")]], np.flatnonzero(is_hub)])


def _readers_first(columns: Ints, definitions: sparse.csc_array, derived: Ints) -> Ints:
    """Moves each derived column before all that it reads, so that eliminating it is putting in its definition."""
    readers, starts = derived[definitions.indices].tolist(), definitions.indptr.tolist()
    order, is_met = [], [False] * len(columns)
    pending = [(column, False) for column in reversed(columns.tolist())]
    while pending:
        column, is_ready = pending.pop()
        if is_ready:
            order.append(column)
        elif not is_met[column]:
            is_met[column] = True
            pending += [(column, True), *((each, False) for each in readers[starts[column] : starts[column + 1]])]
    return np.array(order)


def _planned(matrix: sparse.csr_array, columns: Ints) -> Plan:
    size, lengths = len(columns), np.diff(matrix.indptr)
    positions = np.argsort(columns)[matrix.indices]
    leading = np.full(len(lengths), size)
    leading[lengths > 0] = np.minimum.reduceat(positions, matrix.indptr[:-1][lengths > 0])
    joins = np.arange(size)  # the step at which each column enters the front
    np.minimum.at(joins, positions, np.repeat(leading, lengths))
    entered = np.cumsum(np.bincount(joins, minlength=size))

    cuts = [0]
    while cuts[-1] < size:  # a panel is as wide as the front, so that factorising what is carried over pays its way
        cuts.append(min(size, max(cuts[-1] + PANEL, int(entered[cuts[-1]]))))
    column_cuts, rows = np.array(cuts), np.argsort(leading, kind="stable")
    row_cuts = np.searchsorted(leading[rows], column_cuts)
    pivots = np.diff(column_cuts)
    widths = (entered[column_cuts[1:] - 1] - column_cuts[:-1]).astype(float)
    heights = np.diff(row_cuts) + np.append(0, widths - pivots)[:-1]
    floats = pivots @ widths + 3 * (heights * widths).max(initial=0)
    return Plan(columns, rows, column_cuts, row_cuts, float(3 * heights @ widths**2), float(floats))
