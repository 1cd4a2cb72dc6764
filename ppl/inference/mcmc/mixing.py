"""R-hat and ESS at native speed, since for a small model they would otherwise cost more than the sampling."""

import numpy as np

from ppl.arrays import Floats
from ppl.inference.kernels import loader
from ppl.inference.kernels.layout import RANKING_GAP
from ppl.inference.protocols import Run
from ppl.results.convergence import convergence, normal_scores_by_rank

BLOCK_VALUES = 2**16
HURRIED_DRAWS, HURRIED_VALUES = 2**18, 2**22  # once the run is stopped, more than either are not judged


def mixing(draws: Floats, run: Run, *, native: bool = True) -> tuple[Floats, Floats, Floats]:
    """The `rhat`, `ess_bulk` and `ess_tail` of `convergence`, which still serves the columns that the kernel leaves."""
    chains, length, columns = draws.shape
    figures = np.full((columns, 5), np.nan)
    unjudged = figures[:, 0].copy(), figures[:, 1].copy(), figures[:, 2].copy()
    if run.stop.is_set() and chains * length > HURRIED_DRAWS:
        return unjudged
    if native and length >= 8 and length % 2 == 0:
        halves, half, count = 2 * chains, length // 2, chains * length
        slot_of = (np.arange(halves, dtype=np.int64)[:, None] * (half + RANKING_GAP) + np.arange(half)).ravel()
        table, scratch = normal_scores_by_rank(count), np.zeros(5 * count + halves * RANKING_GAP)
        rows, width = draws.reshape(count, columns), max(8, BLOCK_VALUES // count)
        for first in range(0, columns, width):
            if run.stop.is_set() and draws.size > HURRIED_VALUES:
                return unjudged
            block = np.ascontiguousarray(rows[:, first : first + width].T)
            arrays = (block, block.argsort(), table, slot_of, figures[first:], scratch)
            arguments = np.array([len(block), halves, half, *(array.ctypes.data for array in arrays)], np.int64)
            loader.entry("ranks", run)(arguments.ctypes.data)
    rhat, bulk, tail = np.maximum(figures[:, 0], figures[:, 2]), figures[:, 1], figures[:, 3:].min(axis=1)
    left = np.isnan(figures).any(axis=1)
    if left.any():
        found = convergence(draws[:, :, left])
        rhat[left], bulk[left], tail[left] = found.rhat, found.ess_bulk, found.ess_tail
    return rhat, bulk, tail
