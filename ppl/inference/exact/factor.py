"""A sparse QR factorisation by one moving dense front (George and Heath 1980).

On a state-space model it is the square-root information smoother, and on a regression it is one dense QR. The normal
equations are never formed, since that would square the condition number.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from ppl.arrays import Floats, Ints
from ppl.inference.exact.ordering import Plan

Report = Callable[[float], None]  # the share that is done. It may raise, to stop the work


@dataclass(frozen=True)
class Panel:
    """Some rows of the triangular factor."""

    columns: Ints  # its pivots, and then the columns that are eliminated later
    values: Floats  # (pivot, column)


@dataclass(frozen=True)
class Factor:
    """|matrix @ x - response|² = |R @ x - rotated|² + misfit, where the row of R for each pivot has its number."""

    panels: list[Panel]
    diagonal: Floats
    rotated: Floats
    misfit: float

    def solve(self, values: Floats, report: Report) -> Floats:
        """R⁻¹ @ values, in their place. They have a column for each problem."""
        for done, panel in enumerate(reversed(self.panels)):
            report(done / len(self.panels))
            count = len(panel.values)
            pivots, later = panel.columns[:count], panel.columns[count:]
            rest = values[pivots] - panel.values[:, count:] @ values[later]
            values[pivots] = np.linalg.solve(panel.values[:, :count], rest)
        return values


def factorise(matrix: sparse.csr_array, response: Floats, plan: Plan, report: Report) -> Factor:
    matrix, response = matrix[plan.rows], response[plan.rows]
    size, starts = matrix.shape[1], matrix.indptr
    positions = np.argsort(plan.columns)[matrix.indices]
    owners = np.repeat(np.arange(matrix.shape[0]), np.diff(starts))
    panels, diagonal, rotated = [], np.empty(size), np.empty(size)
    waiting, carried = np.empty(0, dtype=int), np.empty((0, 1))
    misfit = float(np.square(response[plan.row_cuts[-1] :]).sum())
    cuts = np.column_stack([plan.column_cuts, plan.row_cuts]).tolist()
    for (first, top), (last, bottom) in pairwise(cuts):
        report(first / size)
        entries, count = slice(starts[top], starts[bottom]), last - first
        active = np.unique(np.concatenate([np.arange(first, last), waiting, positions[entries]]))
        height, width = len(carried) + bottom - top, len(active)
        front = np.zeros((max(height, count), width + 1))  # the response is its last column
        front[: len(carried), np.append(active.searchsorted(waiting), width)] = carried
        front[len(carried) + owners[entries] - top, active.searchsorted(positions[entries])] = matrix.data[entries]
        front[len(carried) : height, width] = response[top:bottom]
        triangle = np.asarray(np.linalg.qr(front[_pivot_rows(front[:, :width])], mode="r"))

        columns = plan.columns[active]
        panels.append(Panel(columns, triangle[:count, :width].copy()))
        diagonal[columns[:count]], rotated[columns[:count]] = triangle.diagonal()[:count], triangle[:count, width]
        waiting, carried = active[count:], triangle[count:width, count:]
        misfit += float(np.square(triangle[width:, width]).sum())
    return Factor(panels, diagonal, rotated, misfit)


def _pivot_rows(front: Floats) -> Ints:
    """The rows that elimination would pivot on come first, or heavy rows would swamp light (Powell and Reid 1969)."""
    swaps = lapack.dgetrf(front)[1].tolist()
    rows = np.arange(len(front))
    for row, other in enumerate(swaps):
        rows[row], rows[other] = rows[other], rows[row]
    return rows
