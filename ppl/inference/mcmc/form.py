"""The coordinates that chains move in: the model as it was written, until their draws call for a recentred form."""

from dataclasses import replace

import numpy as np

from ppl.arrays import Floats
from ppl.inference.kernels.chains import Chains, Draws, Metric
from ppl.inference.mcmc.metric import diagonal, strain
from ppl.inference.protocols import Recentred

SHORTEST_WINDOW = 40
MOST_STRAIN = 4.0
MOST_CHANGES = 2  # each is a compilation
LATEST = 100  # of each chain's kept draws, which a repair goes by


class Form:
    """Kept draws leave it in the written coordinates, so that every check is made on the user's own variables."""

    def __init__(self, chains: Chains, may_change: bool) -> None:
        self._chains, self.written = chains, chains.density
        self._changes_left, self._may_repair = MOST_CHANGES * may_change, may_change
        self._recentred: Recentred | None = None
        self.gradients = 0  # that the changes took

    @property
    def changed(self) -> tuple[str, ...]:
        return self._recentred.variables if self._recentred else ()

    def draw(self, length: int, stage: str) -> Draws:
        draws = self._chains.advance(length, stage)
        if not self._recentred:
            return draws
        count = max(1, draws.statistics["diverging"].sum())
        return replace(
            draws, points=self._as_written(draws.points), brinks=count * self._as_written(draws.brinks / count)
        )

    def reconsider(self, window: Draws) -> Draws | None:
        """If a window of warm-up calls for a new form, take it, and return the window as it is in that form."""
        limit = MOST_STRAIN * (2 if self._recentred else 1)
        if self._changes_left and len(window) >= SHORTEST_WINDOW and strain(window, self._chains.metric) > limit:
            mapped = self._change(replace(window, points=self._as_written(window.points)))
            self._changes_left -= mapped is not None
            return mapped
        return None

    def repair(self, kept: Draws) -> bool:
        """Whether kept draws call for a change that warm-up missed. If so, the chains must warm up again."""
        may_repair, self._may_repair = self._may_repair and not self._recentred, False
        if not may_repair or len(kept) < SHORTEST_WINDOW:
            return False
        every = -(-len(kept) // LATEST)
        if mapped := self._change(replace(kept, points=kept.points[:, (len(kept) - 1) % every :: every])):
            self._chains.use(diagonal(mapped, Metric(self._chains.metric.scale)))
        return mapped is not None

    def _change(self, draws: Draws) -> Draws | None:
        shape, rows = draws.points.shape, draws.points.reshape(-1, self.written.size)
        if (recentred := self.written.recentred(rows)) is None:
            return None
        points = recentred.from_written(rows)
        heights, gradients = recentred.density.value_and_gradient(points)
        self.gradients += 2 * len(rows)
        if not (np.isfinite(heights).all() and np.isfinite(gradients).all()):
            return None
        self._recentred = recentred
        self._chains.aim_at(recentred.density)
        self._chains.move_to(points.reshape(shape)[:, -1])
        return replace(draws, points=points.reshape(shape), gradients=gradients.reshape(shape))

    def _as_written(self, points: Floats) -> Floats:
        if not self._recentred:
            return points
        return self._recentred.to_written(points.reshape(-1, self.written.size)).reshape(points.shape)
